// A blur of a stack of images, as a job for the executor.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "ops/blur_rows.hpp"
#include "ops/blur_stack.hpp"
#include "run/job.hpp"

namespace clfit::ops {

/// Refuses a page whose sums are in f64 on a device that has none.
void check_device_can_filter(const PageFormat& page, const DeviceInfo& device);

/// All pages are one job, so that devices, ranks and a resumed run share them as they share one image's rows.
class BlurWork : public run::Work {
 public:
  BlurWork(ImageStack stack, const StackArray& source, const StackArray& target);
  BlurWork(ImageStack stack, RowStream stream);

  void open(const Engine& device) override;
  run::Job plan(const Engine& device, const plan::Request& request) override;
  void describe(run::JobDescription& description) const override;

 private:
  struct Planned;

  /// Where a page starts, in the arrays and among the pixels that the device sees.
  struct PageStart {
    std::uint64_t stored_bytes = 0;
    std::uint64_t device_bytes = 0;
  };

  void add_layout(const PageFormat& format);
  std::vector<run::Binding> bindings_for(const Planned& planned);
  [[nodiscard]] const PageLayout& layout_of(const Box& work) const;
  [[nodiscard]] std::uint64_t pitch_bytes(const StackArray& array, const Box& work) const;
  [[nodiscard]] HeldRows source_rows(const Box& work) const;
  void store_results(const Box& work, std::span<const std::byte> window, const run::Store& store) const;

  ImageStack stack_;
  StackArray source_;
  StackArray target_;
  std::optional<RowBands> bands_;    ///< For a stream.
  std::vector<PageLayout> layouts_;  ///< One for each of the stack's formats.
  std::vector<PageStart> page_starts_;
  bool converts_pixels_ = false;
  /// The taps of each format in turn, in the type of its sums.
  std::vector<std::byte> taps_;
};

}  // namespace clfit::ops
