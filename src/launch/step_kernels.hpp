// Picks a launch's kernel for each step, sets its arguments, and launches it.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "exec/engine_state.hpp"
#include "exec/stream/launcher.hpp"
#include "launch/bound_launch.hpp"
#include "launch/grids.hpp"
#include "launch/kernel_state.hpp"
#include "launch/source/inference.hpp"

namespace clfit::launch {

struct StepBuffers {
  /// It has an entry for each of the plan's arrays.
  std::span<const cl_mem> windows;
  std::span<const cl_mem> page_frames;
  /// It has an entry for each of the launch's arrays, if any is paged.
  std::span<const cl_mem> page_tables;
};

struct EnqueuedLaunch {
  device::EventHandle event;  ///< That of its last kernel.
  /// It is null if no access is guarded.
  std::shared_ptr<exec::EnqueuedCheck> check;
};

/// The caller holds the device's mutex.
class StepKernels {
 public:
  /// `inference` is null if the plans follow declared windows. All must outlive this object.
  StepKernels(detail::KernelState& kernel, const BoundLaunch& launch, const Inference* inference);

  /// Builds the kernels for the plan's first, middle and last step. Other steps rarely need others.
  void build(const plan::LaunchPlan& plan);
  /// Runs the work-items `box` of a step. Guards leave a check with the launcher.
  void launch_box(const plan::LaunchPlan& plan, std::size_t step, const Box& box, const StepBuffers& buffers,
                  exec::Launcher& launcher);
  /// How many arrays have a guarded access in the plan's first step.
  [[nodiscard]] std::size_t count_guarded_arrays(const plan::LaunchPlan& plan) const;

  /// If the plan is a single step on device arrays alone, this sets all its arguments and returns true.
  bool prepare_direct(const plan::LaunchPlan& plan);
  /// Puts such a plan on the engine's queue.
  EnqueuedLaunch enqueue_direct(const plan::LaunchPlan& plan);

  /// Returns the function for exec::Binding::place, which is empty on a device that needs none. The function
  /// keeps this object's address.
  std::function<void(cl_mem)> placer_of(std::size_t array);

 private:
  /// One NDRange of a step.
  struct Call {
    BuiltVariant* variant = nullptr;
    PlacedGrid placed;
  };

  [[nodiscard]] std::vector<bool> guarded_sites(const plan::Plan& plan, std::size_t step) const;
  [[nodiscard]] std::vector<frontend::ArrayLayout> layouts_of(const plan::LaunchPlan& plan,
                                                              std::size_t step) const;
  std::vector<Call> calls_of(const plan::LaunchPlan& plan, std::size_t step, const Box& box);
  BuiltVariant& unchanged();
  void set_direct_arguments(const Call& call, const plan::LaunchPlan& plan);
  [[nodiscard]] std::uint64_t word_of(const frontend::Word& word, const plan::LaunchPlan& plan,
                                      std::size_t step, const PlacedGrid& placed) const;
  void set_argument(const BuiltVariant& variant, std::size_t parameter, std::size_t size_bytes,
                    const void* value) const;
  /// Returns the buffer of words, if the call has one. It must last until the call is enqueued.
  device::BufferHandle set_arguments(const Call& call, const plan::LaunchPlan& plan, std::size_t step,
                                     const StepBuffers& buffers, cl_mem status) const;

  detail::KernelState& kernel_;
  detail::DeviceState& device_;
  const BoundLaunch& bound_;
  const Inference* inference_;
  /// The kernel of a binary, which is this launch's own.
  BuiltVariant binary_;
  std::vector<Call> direct_calls_;
  /// The value of BuiltVariant::arguments_of for the arguments of the direct calls.
  std::uint64_t direct_id_;
  std::shared_ptr<exec::EnqueuedCheck> direct_check_;
  device::BufferHandle direct_words_;
};

}  // namespace clfit::launch
