// A blur of a stack of images, as a job for the executor.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "exec/operation.hpp"
#include "ops/blur/rows.hpp"
#include "ops/blur/stack.hpp"

namespace clfit::ops {

/// Refuses a page whose sums are in f64 on a device that has none.
void check_device_can_filter(const PageFormat& page, const DeviceInfo& device);

/// All pages are one job, so that devices, ranks and a resumed run share them as they share one image's rows.
class BlurOperation : public exec::Operation {
 public:
  BlurOperation(ImageStack stack, const StackArray& source, const StackArray& target);
  BlurOperation(ImageStack stack, RowStream stream);

  void open(const Engine& device) override;
  exec::PlannedJob plan(const Engine& device, const plan::Request& request) override;
  void describe(exec::JobDescription& description) const override;

 private:
  struct Planned;

  /// Where a page starts, in the arrays and among the pixels that the device sees.
  struct PageStart {
    std::uint64_t stored_bytes = 0;
    std::uint64_t device_bytes = 0;
  };

  void add_layout(const PageFormat& format);
  std::vector<exec::Binding> bindings_for(const Planned& planned);
  [[nodiscard]] const PageLayout& layout_of(const Box& box) const;
  [[nodiscard]] std::uint64_t pitch_bytes(const StackArray& array, const Box& box) const;
  [[nodiscard]] HeldRows source_rows(const Box& box) const;
  void store_results(const Box& box, std::span<const std::byte> window, const exec::Store& store) const;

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
