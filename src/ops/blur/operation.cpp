#include "ops/blur/operation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "base/element_type.hpp"
#include "base/error.hpp"
#include "ops/arguments.hpp"
#include "ops/blur/kernels.hpp"

namespace clfit::ops {
namespace {

template <class Sum>
void append_taps(const std::vector<double>& taps, std::vector<std::byte>& to) {
  const std::vector<Sum> converted(taps.begin(), taps.end());
  const auto bytes = std::as_bytes(std::span(converted));
  to.insert(to.end(), bytes.begin(), bytes.end());
}

}  // namespace

/// The plan and the kernels with which one device runs one request.
struct BlurOperation::Prepared {
  /// Holds only the formats that the request needs, by their index in the stack.
  std::map<std::size_t, BlurKernels> kernels;
  BlurPlan blur;
};

BlurOperation::BlurOperation(ImageStack stack, const StackArray& source, const StackArray& target,
                             std::optional<exec::JobDescription> description)
    : stack_(std::move(stack)), source_(source), target_(target), description_(std::move(description)) {
  for (const PageFormat& format : stack_.formats) add_layout(format);
  PageStart start;
  for (const std::size_t format : stack_.pages) {
    page_starts_.push_back(start);
    const PageLayout& layout = layouts_[format];
    start.stored_bytes += layout.spec.y.pixels * layout.stored_row_bytes();
    start.device_bytes += layout.spec.y.pixels * layout.spec.x.pixels * layout.spec.pixel_bytes();
  }
}

BlurOperation::BlurOperation(ImageStack stack, RowStream stream)
    : BlurOperation(std::move(stack), {.placement = {ImagePlace::stream}},
                    {.placement = {ImagePlace::stream}}) {
  bands_.emplace(std::move(stream));
}

void BlurOperation::add_layout(const PageFormat& format) {
  const SeparableFilter& filter = format.filter;
  const PixelConverter converter(format.pixels, filter);
  converts_pixels_ |= converter.is_needed();
  const auto on_device = [&](const ImagePlacement& array) {
    const bool is_packed = converter.is_needed() || array.stride_samples == 0;
    return ImagePlacement{array.place,
                          is_packed ? format.columns * converter.device_channels() : array.stride_samples};
  };
  const std::uint64_t float_bytes = scalar_bytes(real_kind_for(converter.device_kind()));
  taps_.resize(round_up(taps_.size(), sizeof(double)));
  const bool wraps = filter.border == Border::wrap;
  layouts_.push_back({converter,
                      {.x = {format.columns, filter.taps_x.size(), wraps},
                       .y = {format.rows, filter.taps_y.size(), wraps},
                       .channels = converter.device_channels(),
                       .sample_bytes = scalar_bytes(converter.device_kind()),
                       .float_bytes = float_bytes,
                       .taps_offset_bytes = taps_.size(),
                       .source = on_device(source_.placement),
                       .target = on_device(target_.placement)}});
  const auto append = float_bytes == 4 ? append_taps<float> : append_taps<double>;
  append(filter.taps_x, taps_);
  append(filter.taps_y, taps_);
}

void BlurOperation::describe(exec::JobDescription& description) const {
  if (description_) description = *description_;
  description.note_output("the target", target_.storage.host);
  if (description_) return;
  const auto& [rows, columns, pixels, filter] = stack_.formats.front();
  description.add(
      "the operation",
      fmt::format("a filter of {} x {} x {} x {} {} with border {}, alpha channel {}, no-data {} and target "
                  "stride {}",
                  stack_.pages.size(), rows, columns, pixels.channels, kind_name(pixels.kind),
                  border_names.at(static_cast<std::size_t>(filter.border)),
                  pixels.alpha_channel ? fmt::to_string(*pixels.alpha_channel) : "none",
                  pixels.no_data ? fmt::to_string(*pixels.no_data) : "none",
                  target_.placement.stride_samples));
  for (const auto& [name, taps] : {std::pair{"taps_x", &filter.taps_x}, {"taps_y", &filter.taps_y}})
    description.add_elements(name, std::as_bytes(std::span(*taps)), numeric_type(TypeKind::f64));
  if (source_.storage.host == nullptr) return;
  description.add_region("the source", source_.storage.host,
                         Region{0, layouts_.front().stored_row_bytes()}.repeated(stack_.pages.size() * rows,
                                                                                 pitch_bytes(source_, {})));
}

void BlurOperation::check_can_run_on(const DeviceInfo& device) const {
  for (std::size_t format = 0; format < layouts_.size() && !device.limits.has_f64; ++format) {
    if (real_kind_for(layouts_[format].converter.device_kind()) != TypeKind::f64) continue;
    refuse(FindingId::f64_unsupported,
           fmt::format("an image of {} is filtered in f64, which {} does not have.",
                       kind_name(stack_.formats[format].pixels.kind), device.name),
           "convert the image to f32, or choose a device with f64; clfit devices lists them.");
  }
}

void BlurOperation::open(const Engine& device) {
  check_can_run_on(device.device());
  Tuning::of(device_state(device));
}

exec::PlannedJob BlurOperation::plan(const Engine& device, const plan::Request& request) {
  detail::DeviceState& state = device_state(device);
  const auto owner = std::make_shared<Prepared>();
  Prepared& prepared = *owner;
  const auto page_at = [&](std::size_t page) {
    const std::size_t format = stack_.pages[page];
    const auto& [converter, spec] = layouts_[format];
    const auto entry =
        prepared.kernels.try_emplace(format, state, converter.device_kind(), stack_.formats[format].filter,
                                     spec, bands_ || converts_pixels_);
    return BlurPage{&entry.first->second.spec(), page_starts_[page].device_bytes};
  };
  prepared.blur = plan_blur(stack_.pages.size(), page_at, state.budget, request);

  exec::PlannedJob planned{.plan = prepared.blur.plan,
                           .bindings = bindings_for(prepared),
                           .owner = owner,
                           .busy_weight = 32768 * device.device().limits.compute_units};
  const auto kernels_for = [this, &prepared](const Box& box) -> BlurKernels& {
    return prepared.kernels.at(stack_.pages[page_of(box)]);
  };
  planned.build = [kernels_for, &blur = prepared.blur, &state](Report& report) {
    for (std::size_t step = 0; step < blur.steps.size(); ++step)
      kernels_for(blur.plan.box(step)).build(state, blur.plan.box(step), blur.steps[step]);
    Tuning::of(state).add_warnings(report);
  };
  planned.launch_step = [kernels_for, &blur = prepared.blur](
                            std::size_t step, std::span<const cl_mem> buffers, exec::Launcher& launcher) {
    kernels_for(blur.plan.box(step)).launch(blur.plan.box(step), blur.steps[step], buffers, launcher);
  };
  return planned;
}

std::vector<exec::Binding> BlurOperation::bindings_for(const Prepared& prepared) {
  std::vector<exec::Binding> bindings(BlurArray::count);
  bindings[BlurArray::taps] = {.host = taps_.data(), .in_place_alignment_bytes = sizeof(double)};
  exec::Binding& source = bindings[BlurArray::source];
  exec::Binding& target = bindings[BlurArray::target];
  const BlurPlan& blur = prepared.blur;
  if (bands_) {
    source.produce = [this, &blur](std::size_t step, std::span<std::byte> window) {
      const Box& box = blur.plan.box(step);
      bands_->produce(layout_of(box), box, blur.steps[step], window);
    };
    target.consume = [this](const Box& box, const Region&, std::span<const std::byte> window,
                            const exec::Store&) { bands_->consume(layout_of(box), box, window); };
    return bindings;
  }
  std::uint64_t load_bytes = 1;
  for (const auto& [format, kernels] : prepared.kernels)
    load_bytes = std::max(load_bytes, kernels.alignment_bytes());
  if (converts_pixels_ || (blur.wraps_round && source_.placement.place == ImagePlace::host)) {
    source.produce = [this, &blur](std::size_t step, std::span<std::byte> window) {
      const Box& box = blur.plan.box(step);
      gather_window(layout_of(box), source_rows(box), blur.steps[step], window.data());
    };
  } else {
    source = binding_of(source_.storage, load_bytes);
  }
  if (converts_pixels_) {
    target.consume = [this](const Box& box, const Region&, std::span<const std::byte> window,
                            const exec::Store& store) { store_results(box, window, store); };
  } else {
    target = binding_of(target_.storage, load_bytes);
  }
  return bindings;
}

std::uint64_t BlurOperation::pitch_bytes(const StackArray& array, const Box& box) const {
  if (array.placement.stride_samples == 0) return layout_of(box).stored_row_bytes();
  return array.placement.stride_samples * scalar_bytes(stack_.formats.front().pixels.kind);
}

HeldRows BlurOperation::source_rows(const Box& box) const {
  return {source_.storage.host + page_starts_[page_of(box)].stored_bytes, 0, pitch_bytes(source_, box)};
}

void BlurOperation::store_results(const Box& box, std::span<const std::byte> window,
                                  const exec::Store& store) const {
  const auto& [rows, columns, unused] = box;
  const PageLayout& layout = layout_of(box);
  std::vector<std::byte> buffer;
  const std::span<const std::byte> results = stored_results(layout, source_rows(box), box, window, buffer);
  const std::uint64_t pitch = pitch_bytes(target_, box);
  const std::uint64_t pixel_bytes = layout.converter.stored_pixel_bytes();
  const std::uint64_t first_byte =
      page_starts_[page_of(box)].stored_bytes + rows.begin * pitch + columns.begin * pixel_bytes;
  const Region region = Region{first_byte, columns.size() * pixel_bytes}.repeated(rows.size(), pitch);
  for_each_row(region, true, [&](std::uint64_t array_offset_bytes, std::uint64_t results_offset_bytes) {
    store(target_.storage.host + array_offset_bytes, results.subspan(results_offset_bytes, region.row_bytes));
  });
}

}  // namespace clfit::ops
