// Tells the planner what a launch with true ids touches, and compares that with the declared windows.
#pragma once

#include <optional>
#include <vector>

#include "launch/source/accesses.hpp"
#include "plan/inferred/spec.hpp"
#include "plan/launch/windows.hpp"

namespace clfit::launch {

/// It is not safe to share between threads.
class Inference {
 public:
  /// Completes the arrays of `launch`. It and `kernel` must outlive this. In a verified launch, the declared
  /// windows stand for the footprints, and every access is guarded. `first` is the same launch on the
  /// engine's first device, unless this is that one.
  Inference(const detail::KernelState& kernel, BoundLaunch& launch, bool is_verified, const Inference* first);
  Inference(const Inference&) = delete;
  Inference& operator=(const Inference&) = delete;

  [[nodiscard]] const plan::InferredSpec& spec() const { return spec_; }
  /// It is empty if no site is guarded.
  [[nodiscard]] const std::vector<bool>& guarded_sites() const { return guarded_sites_; }
  /// The arrays whose values the plans depend on.
  [[nodiscard]] std::vector<std::size_t> tables() const;

  /// Whether tables could bound an output that the plans take as unbounded.
  [[nodiscard]] bool skips_tables_of_outputs() const;

  /// One run that holds the array's declared window for the box, or nothing if it has no window.
  [[nodiscard]] std::optional<Interval> declared_bytes(std::size_t array, const Box& box) const;
  /// Adds a warning for each declared window that some of the plan's slices reach past.
  void check_declared_windows(const plan::Plan& plan, std::vector<Finding>& warnings);

 private:
  [[nodiscard]] bool is_host_output(std::size_t array) const;
  void choose_tables(const Inference* first);
  void add_array(std::size_t array);
  void settle_overwritten(std::size_t array);

  const detail::KernelState& kernel_;
  BoundLaunch& launch_;
  LaunchAccesses accesses_;
  /// It is empty if no array has a window.
  std::optional<plan::KernelWindows> declared_;
  plan::InferredSpec spec_;
  std::vector<bool> guarded_sites_;
};

}  // namespace clfit::launch
