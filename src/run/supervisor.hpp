// Runs a job's pieces on every device of an engine, and watches them from the caller's thread.
#pragma once

#include <chrono>
#include <memory>
#include <vector>

#include "run/crew.hpp"
#include "run/host_copies.hpp"

namespace clfit::run {

/// What a device gets for building kernels, however short the timeout: that is about slices, and compilers
/// are slow.
inline constexpr double least_build_seconds = 10;

/// What has been done of a job.
struct Tally {
  std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
  Report report;
  /// For Work::conclude().
  std::vector<Output> written;

  /// The slices, transfers and trace of one device.
  void add(std::size_t seat, Report figures);
  void note(const Job& job, const Output& output);
};

/// Unless the report has one with the same message, as from another device.
void add_new_warning(Report& report, const Finding& warning);

/// Throws "stopped" if the caller has asked for that.
void check_not_stopped(const EngineOptions& options, Error::Stage stage);

/// Whether it is what std::thread throws when the host has no room for another.
bool is_failure_to_start_thread(const std::exception& error);

/// Any exception as the library would throw it.
Error error_in(const std::exception_ptr& failure);

class Supervisor {
 public:
  /// `whole` delivers the results. It and `tally` must outlive this.
  Supervisor(const Engine& engine, const Job& whole, std::vector<Crew::Seat> seats,
             const CopyLimits& copy_limits, Tally& tally);

  /// Asks the engine's ledger for the pieces, if it has one. The caller holds the first device's mutex for
  /// this, and not for run().
  void open(const std::function<Cut()>& propose_cut);
  /// Returns when every piece is delivered. Whether it returns or throws, the caller's memory is then left
  /// alone. `refused_bytes` is what the first device has just refused to hold, or zero.
  void run(std::shared_ptr<Work> work, std::uint64_t refused_bytes);

  [[nodiscard]] const Cut& cut() const { return cut_; }
  [[nodiscard]] std::size_t piece_count() const { return cut_.pieces.size(); }

 private:
  void form_crew(std::shared_ptr<Work> work, std::uint64_t refused_bytes);
  void watch();
  void deliver(Crew::Result result);
  /// These four are called with the crew's mutex held. The first lets go of it meanwhile.
  void grant_wishes(std::unique_lock<std::mutex>& lock);
  void abandon_hung_devices();
  void call_up_standbys();
  void check_some_device_is_left() const;
  void disband();
  void report_seats();

  const Engine& engine_;
  const Job& whole_;
  /// Until the crew takes them.
  std::vector<Crew::Seat> seats_;
  CopyLimits copy_limits_;
  Tally& tally_;
  std::shared_ptr<Ledger> ledger_;
  Cut cut_;
  std::shared_ptr<Crew> crew_;
  std::size_t undelivered_pieces_ = 0;
};

}  // namespace clfit::run
