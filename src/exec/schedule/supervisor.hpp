// The caller's thread during a job: it starts the workers, delivers their results and watches for faults.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "clfit/report.hpp"
#include "exec/schedule/worker.hpp"

namespace clfit::exec {

/// Throws "stopped" if the caller has asked for that.
void check_not_stopped(const JobOptions& options, Error::Stage stage);

class Supervisor {
 public:
  /// `whole` is the job's plan for the first device, whose bindings deliver the results. It and `context`
  /// must outlive this. `report` has an entry for each device of the engine.
  Supervisor(const Engine& engine, const JobContext& context, const PlannedJob& whole,
             std::shared_ptr<SharedJobState> shared, Report report)
      : engine_(engine),
        context_(context),
        whole_(whole),
        shared_(std::move(shared)),
        report_(std::move(report)) {}

  /// Settles the job's partition: that of the coordinator if there is one, and else the proposed one. The
  /// caller holds the first device's mutex.
  void open(const std::function<Partition()>& propose);

  // Each of these returns when every result is delivered. Whether it returns or throws, the caller's memory
  // is left alone afterwards.

  /// Runs `planned` on this thread, which holds the first device's mutex.
  void run_alone(const PlannedJob& planned);
  /// Runs the partition with a thread for each active device. The caller holds no device's mutex.
  void run_workers();

  [[nodiscard]] Report& report() { return report_; }
  /// The windows that were written of the arrays that start as zeros, without their bytes.
  [[nodiscard]] const std::vector<Output>& written() const { return written_; }

 private:
  [[nodiscard]] std::size_t piece_count() const { return shared_->partition.pieces.size(); }
  [[nodiscard]] bool has_other_ranks() const { return context_.process_count() > 1; }
  /// Throws what on_progress throws, and "used-after-fork" in a child that it forked.
  void report_progress(std::size_t finished_slices, std::size_t total_slices) const;
  void add_piece_report(SharedJobState::Result& result);
  void create_workers();
  void watch();
  void deliver(SharedJobState::Result result);
  void deliver(const Output& output, const Store& store);
  // These four are called with the job's mutex held. The first releases it meanwhile.
  void fetch_pieces_for_workers(std::unique_lock<std::mutex>& lock);
  void abandon_hung_devices();
  void check_some_device_is_left() const;
  void start_fallback_devices();
  void stop_workers();
  void report_devices();

  const Engine& engine_;
  const JobContext& context_;
  const PlannedJob& whole_;
  std::shared_ptr<SharedJobState> shared_;
  Report report_;
  std::vector<Output> written_;
  std::size_t undelivered_pieces_ = 0;
};

/// Adds the slices, transfers, trace and warnings of `share`, whose devices are the report's from
/// `first_device` on. A warning that the report has already, as from another device, is not repeated.
void add_share(Report& report, std::size_t first_device, Report share);

/// Sets Report::time_spent from Report::trace and Report::seconds.
void sum_up_time(Report& report);

}  // namespace clfit::exec
