// A blur of a stack of images, as a job for the executor.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "exec/operation.hpp"
#include "ops/blur/rows.hpp"

namespace clfit::ops {

/// All pages are one job, so that devices, ranks and a resumed run share them as they share one image's rows.
class BlurOperation : public exec::Operation {
 public:
  /// Each format has been through checked_page(), and the arrays hold the stack and do not overlap. Pages of
  /// several formats need a `description`, which replaces the operation's own.
  BlurOperation(ImageStack stack, const StackArray& source, const StackArray& target,
                std::optional<exec::JobDescription> description = {});
  /// A run uses the stream up, so each run needs a new operation. It runs on one device, without a journal.
  BlurOperation(ImageStack stack, RowStream stream);

  [[nodiscard]] bool has_device_arrays() const {
    return source_.storage.device != nullptr || target_.storage.device != nullptr;
  }
  /// Refuses a device without f64 if the sums of any page are in f64.
  void check_can_run_on(const DeviceInfo& device) const;

  void open(const Engine& device) override;
  exec::PlannedJob plan(const Engine& device, const plan::Request& request) override;
  void describe(exec::JobDescription& description) const override;

 private:
  struct Prepared;

  /// The offset of a page in the host's arrays, and the offset that it would have in the device's pixel
  /// format.
  struct PageStart {
    std::uint64_t stored_bytes = 0;
    std::uint64_t device_bytes = 0;
  };

  void add_layout(const PageFormat& format);
  std::vector<exec::Binding> bindings_for(const Prepared& prepared);
  [[nodiscard]] const PageLayout& layout_of(const Box& box) const {
    return layouts_[stack_.pages[page_of(box)]];
  }
  [[nodiscard]] std::uint64_t pitch_bytes(const StackArray& array, const Box& box) const;
  [[nodiscard]] HeldRows source_rows(const Box& box) const;
  void store_results(const Box& box, std::span<const std::byte> window, const exec::Store& store) const;

  ImageStack stack_;
  StackArray source_;
  StackArray target_;
  std::optional<exec::JobDescription> description_;
  std::optional<RowBands> bands_;    ///< It is empty unless the rows are streamed.
  std::vector<PageLayout> layouts_;  ///< There is one for each of the stack's formats.
  std::vector<PageStart> page_starts_;
  bool converts_pixels_ = false;
  /// Holds the taps of all formats one after another, each in the type that its sums have.
  std::vector<std::byte> taps_;
};

/// Refuses a size, filter or alpha channel that is out of range. An axis without taps gets the single tap 1.
PageFormat checked_page(PageFormat page);

/// Returns `engine`, without any leading devices that cannot run the blur. It refuses if none can.
Engine first_able_engine(const Engine& engine, const std::shared_ptr<BlurOperation>& operation);

}  // namespace clfit::ops
