// Runs one step of a plan again and again, with different data around its windows.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "launch/device_launch.hpp"
#include "launch/verify/guarded_buffer.hpp"
#include "launch/verify/poison.hpp"

namespace clfit::launch {

/// What lies around one array's window. Without poison it is the array's own data, as in an unsliced run.
struct MarginFill {
  Poison poison = Poison::none;
  bool only_within_array = false;
};

struct StrayWrite {
  std::size_t array = 0;
  bool is_within_array = true;
};

struct TrialOutcome {
  /// For each array that the kernel may write: its window afterwards, with any gaps as zeros.
  std::vector<std::vector<std::byte>> windows;
  std::optional<StrayWrite> stray_write;
};

/// The caller holds the engine's mutex for as long as this lives.
class MarginRun {
 public:
  /// `plan` has room for these margins, and must outlive this.
  MarginRun(DeviceLaunch& launch, const plan::Plan& plan, std::uint64_t margin_bytes);
  MarginRun(const MarginRun&) = delete;
  MarginRun& operator=(const MarginRun&) = delete;
  ~MarginRun();

  /// Whether anything is laid around the array: not for device arrays, or inputs that are passed whole.
  [[nodiscard]] bool has_margins(std::size_t array) const { return arrays_[array].shadow != nullptr; }
  /// Whether the kernel gets the array's window as a sub-buffer, with the margins outside it.
  [[nodiscard]] bool needs_sub_buffer(std::size_t array) const {
    return has_margins(array) && !launch_.can_skip_margin(array, margin_bytes_);
  }

  /// Steps are taken in order, and each ends with finish_step.
  void start_step(std::size_t step);
  /// Every run starts from the same data. `surroundings` has an entry for each array.
  TrialOutcome run(std::span<const MarginFill> surroundings);
  /// Makes `outcome` the step's result.
  void finish_step(TrialOutcome outcome);

  /// Of all runs together.
  [[nodiscard]] const Report& report() const { return report_; }

 private:
  struct ArrayState {
    std::unique_ptr<GuardedHostBuffer> shadow;
    std::vector<std::byte> start;  ///< The window, before the step.
    std::vector<std::byte> laid;   ///< The shadow's near and far bytes, before the run.
    bool is_written = false;
    memory::ContentId content = 0;
  };

  /// The near bytes of the shadow that stand for elements of the array.
  [[nodiscard]] Interval bytes_within_array(std::size_t array) const;
  void lay_out(std::size_t array, const MarginFill& surroundings);
  void execute();
  void collect(std::size_t array, TrialOutcome& outcome);
  void copy_device_array(std::size_t array, std::span<std::byte> host, bool to_device) const;
  [[nodiscard]] const plan::Window& window_of(std::size_t array) const { return plan_.windows(step_)[array]; }

  DeviceLaunch& launch_;
  const std::vector<ArraySource>& sources_;
  detail::DeviceState& engine_;
  const plan::Plan& plan_;
  std::uint64_t margin_bytes_;
  std::size_t step_ = 0;
  std::vector<ArrayState> arrays_;
  Report report_;
};

}  // namespace clfit::launch
