// Enqueueing a step's kernels.
#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "base/arithmetic.hpp"
#include "device/device.hpp"
#include "exec/enqueued_check.hpp"
#include "exec/stream/slice_source.hpp"
#include "memory/stager.hpp"

namespace clfit::exec {

/// An enqueued command, with what is needed to name it in an error or a trace.
struct Command {
  device::EventHandle event;
  TraceSpan::Lane lane;
  std::string_view name;  ///< The name of the array or kernel, which outlives the run.
  std::uint64_t moved_bytes = 0;
  /// A transfer through pinned memory has this in place of an event.
  std::shared_ptr<memory::StagedCopy> staged;

  /// Waits for the command's end.
  [[nodiscard]] cl_int outcome() const { return staged ? staged->wait() : device::outcome_of(event); }
  [[nodiscard]] device::CommandTimes times() const {
    return staged ? staged->times() : device::times_of(event);
  }
};

/// One NDRange, in work-items. A local size of zero leaves the choice to the runtime.
struct Grid {
  cl_uint dimensions = 1;
  std::array<std::size_t, 3> global{1, 1, 1};
  std::array<std::size_t, 3> local{0, 0, 0};
  std::array<std::size_t, 3> offset{0, 0, 0};
};

/// A 1-D grid of whole groups that covers `items`.
inline Grid line_of(std::size_t items, std::size_t group_items) {
  return {.global = {round_up(items, group_items), 1, 1}, .local = {group_items, 1, 1}};
}

/// Runs `kernel` after the commands in `after` and those already on the kernel queue.
device::EventHandle enqueue_kernel(const device::Device& device, const device::KernelHandle& kernel,
                                   std::string_view name, const Grid& grid, device::WaitList after = {});

/// Sets a kernel's arguments from the first on.
template <class... Values>
void set_arguments(const device::KernelHandle& kernel, const Values&... values) {
  cl_uint index = 0;
  const auto set = [&](const auto& value) {
    if constexpr (requires { value.data(); }) {
      device::check(device::set_argument(kernel(), index++, value.size(), value.data()),
                    "set a kernel argument");
    } else {
      // NOLINTNEXTLINE(bugprone-sizeof-expression): a cl_mem is a pointer.
      device::check(device::set_argument(kernel(), index++, sizeof value, &value), "set a kernel argument");
    }
  };
  (set(values), ...);
}

/// What the executor lends to a step that moves windows itself (Binding::is_moved_by_launch).
struct StepContext {
  SliceSource* source = nullptr;
  SliceBatch batch;
  std::size_t slice = 0;
  bool ends_batch = false;
  /// It starts empty, and is destroyed with the device's mutex held, once the run's commands have ended.
  std::shared_ptr<void>* run_state = nullptr;
  /// The batch's results, as SliceSource::finish() will get them.
  std::vector<Output>* outputs = nullptr;
  /// A step that cuts itself adds the further slices here, for the report.
  std::size_t* further_slices = nullptr;
  /// Returns when the step's commands so far have ended, and throws if one failed.
  std::function<void()> wait;
  /// Must be called before the step changes an array of the caller's, after which the job cannot start over.
  std::function<void()> note_change;
};

/// Runs a step's kernels in turn, once its windows have arrived.
class Launcher {
 public:
  /// `commands` holds the step's uploads, of which the staged ones have ended, and receives its kernels.
  Launcher(const device::Device& device, std::vector<Command>& commands, StepContext context = {})
      : device_(device), commands_(commands), context_(std::move(context)) {}

  /// `name` must outlive the run.
  void launch(const device::KernelHandle& kernel, std::string_view name, const Grid& grid);
  /// Has the status read after the step's kernels. A fault in it ends the job, on every device.
  void check_afterwards(StatusCheck check) { check_ = std::move(check); }
  [[nodiscard]] std::optional<StatusCheck>& check() { return check_; }

  [[nodiscard]] const device::Device& device() const { return device_; }
  [[nodiscard]] const StepContext& context() const { return context_; }
  [[nodiscard]] SliceSource& source() const { return *context_.source; }
  /// Adds a transfer to the step's commands, so that it is checked, counted and traced.
  void add(Command transfer) { commands_.push_back(std::move(transfer)); }
  void wait() const { context_.wait(); }

 private:
  const device::Device& device_;
  std::vector<Command>& commands_;
  StepContext context_;
  std::optional<StatusCheck> check_;
};

}  // namespace clfit::exec
