// What the executor needs to know about a job, and no more.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "clfit/engine.hpp"
#include "exec/job_description.hpp"
#include "exec/schedule/coordinator.hpp"
#include "exec/stream/launcher.hpp"
#include "memory/buffer_pool.hpp"
#include "model/plan.hpp"

namespace clfit::exec {

/// Where one of a plan's arrays is. Scratch arrays need nothing here.
struct Binding {
  /// The array in host memory. It is only read, unless the plan writes it.
  std::byte* host = nullptr;
  /// An array on the device has this instead, and its windows then have no device bytes.
  cl_mem resident = nullptr;
  /// Scratch that starts as copies of one element has that element instead.
  std::span<const std::byte> repeated_element;
  /// An array that is nowhere in memory as a whole, such as a streamed image, has these two functions
  /// instead, which make and take a step's window. The span holds the window's region as it lies on the
  /// device.
  std::function<void(std::size_t step, std::span<std::byte>)> produce;
  std::function<void(const Box& box, const Region&, std::span<const std::byte>, const Store&)> consume;

  /// Identifies the array's contents in later runs. It is needed if the plan keeps windows on the device.
  memory::ContentId content = 0;
  /// The alignment that the kernels need of a window in order to use host memory in place. Zero forbids that,
  /// and also taking the next window's halo from this one, as for an input that a kernel may write to.
  std::uint64_t in_place_alignment_bytes = 0;
  /// The kernel overwrites all of it. It counts as updated only because its memory is also an input's.
  bool skips_upload = false;
  /// These are added to the flags of the array's buffers.
  cl_mem_flags flags = 0;
  /// If set, it puts each new buffer in the array's memory bank before anything is sent to it.
  std::function<void(cl_mem)> place;
  /// The executor neither allocates nor moves the array's windows, because launch_step does, within the
  /// plan's bytes. It gets no buffer for the array.
  bool is_moved_by_launch = false;
  /// These are set if each piece may accumulate into its own copy of the array, which starts as the identity.
  /// The copies are then folded into `host`.
  std::function<void(std::span<std::byte>)> fill_with_identity;
  std::function<void(const std::byte* part, std::span<std::byte> into)> fold;
};

struct PlannedJob {
  const plan::Plan& plan;
  /// One for each of the plan's arrays.
  std::vector<Binding> bindings;
  /// Launches a step's kernels. It gets a buffer for each array: null where the step needs none.
  std::function<void(std::size_t step, std::span<const cl_mem> buffers, Launcher& launcher)> launch_step;

  /// Keeps the plan alive, and whatever the functions use, except for the caller's arrays.
  std::shared_ptr<const void> owner;
  /// Builds the kernels, before the first step. It may name them in the report, and add warnings.
  std::function<void(Report&)> build;
  /// A slice of less weight than this would leave the device partly idle, or spend its time on overhead.
  std::uint64_t busy_weight = 1;
  /// Why the slices must run in turn on one device, as a clause; empty if they need not.
  std::string unsplittable_reason;
  /// What to do about that. It is empty if windows or a merged output may help.
  std::string unsplittable_fix;
  /// The job's steps take no longer than reading their windows does.
  bool is_memory_bound = false;
  /// The job's time goes on arithmetic, and cutting it finer makes it move more data, as for a dense product.
  bool is_compute_bound = false;

  /// The lowest useful limit on a slice's weight: when a heavier slice is halved, both halves still keep the
  /// device busy.
  [[nodiscard]] std::uint64_t least_weight_limit() const { return 2 * busy_weight - 1; }
  /// Whether to cut the job finer than it must be, so that it notices a stop soon.
  [[nodiscard]] bool is_cut_to_stop(const JobOptions& options) const {
    return options.stop.stop_possible() && !is_memory_bound && !plan.is_cut_only_at_need();
  }
  [[nodiscard]] bool has_device_arrays() const {
    return std::ranges::any_of(bindings, [](const Binding& binding) { return binding.resident != nullptr; });
  }
  [[nodiscard]] bool moves_own_windows() const {
    return std::ranges::any_of(bindings, &Binding::is_moved_by_launch);
  }
  [[nodiscard]] bool has_merged_arrays() const {
    return std::ranges::any_of(bindings, [](const Binding& binding) { return !!binding.fold; });
  }
  /// Puts the output's window, which is in `bytes`, in its array.
  void deliver(const Output& output, std::span<const std::byte> bytes, const Store& store) const {
    if (bytes.empty()) return;
    const Binding& binding = bindings.at(output.array);
    if (binding.consume) return binding.consume(output.box, output.region, bytes, store);
    // The window may come from another plan, so its size tells whether it has its gaps.
    for_each_row(output.region, bytes.size() == output.region.size_bytes(),
                 [&](std::uint64_t array_offset_bytes, std::uint64_t window_offset_bytes) {
                   const auto row = bytes.subspan(window_offset_bytes, output.region.row_bytes);
                   if (output.is_partial) {
                     binding.fold(row.data(), {binding.host + array_offset_bytes, row.size()});
                   } else {
                     store(binding.host + array_offset_bytes, row);
                   }
                 });
  }
};

/// What belongs to one run of an operation.
struct JobContext {
  JobOptions options;
  /// Set if other ranks or earlier runs have a share in the job. If it is null, the engine's is used.
  std::shared_ptr<PieceCoordinator> coordinator;
  /// Whether an address lies in one of `options.outputs`. Such an array already holds its zeros or its
  /// initial values, and perhaps the results of an earlier run, so the operation must not clear it.
  std::function<bool(const void*)> is_output_file = [](const void*) { return false; };

  [[nodiscard]] std::size_t process_count() const { return coordinator ? coordinator->process_count() : 1; }
  [[nodiscard]] bool is_resumable() const { return coordinator && coordinator->is_resumable(); }
};

/// A job that can be planned for any device and budget, and run any number of times. A slow device's thread
/// may go on using it after the run has returned, so it owns all that it needs except the caller's arrays.
///
/// open() and plan() are called with that device's mutex held, and for several devices at once.
class Operation {
 public:
  virtual ~Operation() = default;

  /// Makes whatever calls to the device are needed before planning. It does not touch the caller's arrays.
  virtual void open(const Engine& device) = 0;
  /// Plans for the device's present budget. It may read the caller's inputs, and makes no call to the device.
  virtual PlannedJob plan(const Engine& device, const plan::Request& request) = 0;
  /// Adds the kernel, options and inputs, but nothing that depends on the device or the limits. An array that
  /// is updated is added with the output's own address. Every array that is written is noted as an output.
  virtual void describe(JobDescription& description) const = 0;
  /// What checking the job found. Every plan and report starts with these.
  [[nodiscard]] virtual std::vector<Finding> warnings() const { return {}; }

  /// Called at the start of each run, without a mutex.
  virtual void begin(const JobContext& /*context*/) {}
  /// Called after the last slice, without a mutex. `written` has the windows that this run wrote of the
  /// arrays that start as zeros, without their bytes.
  virtual void conclude(const JobContext& /*context*/, std::span<const Output> /*written*/) {}
};

}  // namespace clfit::exec
