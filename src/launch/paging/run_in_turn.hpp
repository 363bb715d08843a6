// Runs the steps of a plan that has arrays in turn or in pages, and moves those arrays.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "launch/paging/page_cache.hpp"
#include "launch/source/inference.hpp"
#include "launch/step_kernels.hpp"

namespace clfit::launch {

/// The host holds the state that finished slices have left. A slice that misses a page is undone from there,
/// and runs again once its pages have come; if they are too many, it is cut. This lasts for one run.
class RunInTurn {
 public:
  /// All must outlive this.
  RunInTurn(const detail::KernelState& kernel, const BoundLaunch& launch, const Inference& inference,
            StepKernels& kernels, const plan::LaunchPlan& plan);

  /// `buffers` has what the executor has brought.
  void run_step(std::size_t step, std::span<const cl_mem> buffers, exec::Launcher& launcher);

 private:
  /// An array that is moved from here.
  struct MovedArray {
    std::size_t array = 0;
    std::span<std::byte> host;
    /// `host` points here if the caller's array is not to be changed yet, or is not laid out as on the
    /// device.
    std::vector<std::byte> copy;
    bool is_copy = false;
    bool has_warned = false;
  };

  [[nodiscard]] bool is_written(std::size_t array) const {
    return inference_.spec().arrays[array].is_written;
  }
  [[nodiscard]] bool undoes() const { return inference_.spec().needs_undo && plan_.frames.may_miss(); }
  [[nodiscard]] exec::Launcher& launcher() const { return transfers_.launcher(); }
  [[nodiscard]] memory::SharedBuffer allocate(std::uint64_t size_bytes) const;

  void begin();
  [[nodiscard]] MovedArray open(std::size_t array) const;
  void close(MovedArray& moved) const;
  /// Moves the step's windows of the arrays that go in turn, and the device arrays that may need undoing.
  void move_windows(TraceSpan::Lane lane, const std::function<bool(std::size_t part)>& is_moved);
  void run_slices(const Box& step_box);
  /// Returns false, with all undone, if the slice needs too many pages at once.
  bool run_slice(const Box& box, bool can_be_cut);
  frontend::GuardStatus launch(const Box& box);
  /// How much of the paged arrays the box may touch, as far as that is bounded.
  [[nodiscard]] std::uint64_t bounded_bytes(const Box& box) const;
  void bring_likely_pages(const Box& box);
  void warn_of_pages(std::span<const PageCache::Page> wanted, const Box& box);
  [[noreturn]] void fail_to_fit(const Box& box, std::span<const PageCache::Page> wanted) const;

  const detail::KernelState& kernel_;
  const BoundLaunch& launch_;
  const Inference& inference_;
  StepKernels& kernels_;
  const plan::LaunchPlan& plan_;
  Transfers transfers_;
  bool has_begun_ = false;
  std::vector<MovedArray> in_turn_;
  std::vector<MovedArray> paged_;
  std::optional<PageCache> pages_;
  std::vector<cl_mem> page_tables_;
  std::size_t step_ = 0;
  /// These two have an entry for each of the plan's arrays.
  std::vector<memory::SharedBuffer> own_buffers_;
  std::vector<cl_mem> handles_;
  /// Slices are cut to about this many work-items before they are tried.
  std::uint64_t slice_items_ = unlimited;
};

}  // namespace clfit::launch
