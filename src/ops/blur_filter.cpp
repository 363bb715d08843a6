#include "ops/blur_filter.hpp"

#include <fmt/format.h>

#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "core/bytes.hpp"
#include "core/element_type.hpp"
#include "core/error.hpp"
#include "ops/operand_checks.hpp"
#include "run/executor.hpp"

namespace clfit::ops {
namespace {

using ImagePlace = plan::ImagePlacement::Place;

constexpr double largest_sigma = 1000;
constexpr std::size_t most_taps = 65535;
/// The kernels count along an axis, and its mirror image, in an int.
constexpr std::uint64_t longest_side = 1'000'000'000;

std::vector<double> gaussian_taps(double sigma) {
  if (!(sigma >= 0 && sigma <= largest_sigma)) {
    refuse("bad-filter", fmt::format("sigma is {}, but must be from 0 to {} pixels.", sigma, largest_sigma),
           sigma > 0 ? "to blur more widely, shrink the image first." : "give 0 to leave an axis alone.");
  }
  const int radius = static_cast<int>(std::floor(4 * sigma + 0.5));
  if (radius == 0) return {1};
  std::vector<double> taps;
  for (int distance = -radius; distance <= radius; ++distance)
    taps.push_back(std::exp(-0.5 / (sigma * sigma) * (distance * distance)));
  const double sum = std::accumulate(taps.begin(), taps.end(), 0.0);
  for (double& tap : taps) tap /= sum;
  return taps;
}

void check_taps(std::string_view name, const std::vector<double>& taps, TypeKind real_kind) {
  if (taps.size() > most_taps) {
    refuse("bad-filter", fmt::format("{} has {} taps; the limit is {}.", name, taps.size(), most_taps),
           "shrink the image first, or apply a shorter filter several times.");
  }
  const double largest =
      real_kind == TypeKind::f32 ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
  for (std::size_t index = 0; index < taps.size(); ++index) {
    if (std::abs(taps[index]) <= largest) continue;
    refuse(
        "bad-filter",
        fmt::format("{}[{}] is {}, which is no finite {}.", name, index, taps[index], kind_name(real_kind)),
        "check how the taps were computed.");
  }
}

void check_image_shape(const ImageShape& shape) {
  if (shape.channels < 1 || shape.channels > 4) {
    refuse("shape-mismatch",
           fmt::format("the image has {} channels, but 1 to 4 are possible.", shape.channels),
           "filter the channels in groups; if they are planes, filter each as an image of its own.");
  }
  if (shape.rows > longest_side || shape.columns > longest_side / shape.channels) {
    refuse("size-too-large",
           fmt::format("the image has {} rows of {} x {} samples; the limit is {} for each.", shape.rows,
                       shape.columns, shape.channels, longest_side),
           "check the shape, or split the image.");
  }
}

/// An image is a row-major matrix of samples.
detail::DenseOperand as_matrix(const detail::ImageOperand& image) {
  const ImageShape& shape = image.shape;
  return {image.storage,
          {shape.rows, shape.columns * shape.channels, Layout::row_major, shape.row_stride_samples}};
}

plan::ImagePlacement checked_image(std::string_view name, const detail::ImageOperand& image) {
  check_image_shape(image.shape);
  const plan::DensePlacement matrix = checked_placement(name, as_matrix(image), scalar_bytes(image.kind));
  return {matrix.on_device ? ImagePlace::device : ImagePlace::host, matrix.row_stride_elements};
}

void check_image_pair(const detail::ImageOperand& source, const detail::ImageOperand& target) {
  const auto size = [](const ImageShape& shape) {
    return fmt::format("{} x {} x {}", shape.rows, shape.columns, shape.channels);
  };
  if (size(source.shape) != size(target.shape)) {
    refuse("shape-mismatch",
           fmt::format("the source is {} and the target {} (rows x columns x channels).", size(source.shape),
                       size(target.shape)),
           "give both one size; only their row strides may differ.");
  }
  check_apart("the source", as_matrix(source), "the target", as_matrix(target), scalar_bytes(source.kind));
}

std::uint64_t preferred_step_bytes(const plan::BlurJob& job, const Limits& limits) {
  // A stream should need little of the host's memory, and copies should overlap the kernels.
  const bool is_copied = job.source.place == ImagePlace::host || job.target.place == ImagePlace::host;
  if (job.source.place == ImagePlace::stream || (is_copied && !limits.shares_host_memory)) return 64_MiB;
  // Scratch larger than this would be allocated anew for every call.
  return job.fusion == plan::Fusion::none ? 256_MiB : unlimited;
}

void check_real_kind(TypeKind sample_kind, const DeviceInfo& device) {
  if (real_kind_for(sample_kind) != TypeKind::f64 || device.limits.has_f64) return;
  refuse("f64-unsupported",
         fmt::format("an image of {} is filtered in f64, which {} does not have.", kind_name(sample_kind),
                     device.name),
         "convert the image to f32, or choose a device with f64; clfit devices lists them.");
}

}  // namespace

/// A blur as one device runs it.
struct PlannedBlur {
  /// The caller holds the device's mutex.
  PlannedBlur(detail::EngineState& device, const plan::BlurJob& image_job, const plan::Request& request)
      : job(image_job), shape(choose_blur_shape(Tuning::of(device), job)) {
    job.fusion = shape.fusion;
    job.lanes = shape.pass_lanes;
    job.preferred_step_bytes = preferred_step_bytes(job, device.device.info.limits);
    job.is_in_place = device.works_in_host_memory() && job.source.place != ImagePlace::stream;
    blur = plan::plan_blur(job, device.budget, request);
  }

  plan::BlurJob job;
  BlurKernelShape shape;
  plan::BlurPlan blur;
  std::optional<BlurKernels> kernels;
};

/// One image, in arrays or as a stream.
class ImageFilter::Call : public run::Work {
 public:
  Call(const ImageFilter& filter, const plan::BlurJob& job, const detail::Storage& source,
       const detail::Storage& target, std::unique_ptr<RowBands> bands)
      : sample_kind_(filter.sample_kind_),
        filter_(filter.filter_),
        job_(job),
        source_(source),
        target_(target),
        bands_(std::move(bands)),
        wide_taps_(filter_.taps_x) {
    wide_taps_.insert(wide_taps_.end(), filter_.taps_y.begin(), filter_.taps_y.end());
    if (job.real_bytes == 4) narrow_taps_.assign(wide_taps_.begin(), wide_taps_.end());
  }

  void open(const Engine& device) override {
    check_real_kind(sample_kind_, device.device());
    Tuning::of(device.state());
  }

  run::Job plan(const Engine& device, const plan::Request& request) override {
    const auto owner = std::make_shared<PlannedBlur>(device.state(), job_, request);
    PlannedBlur& planned = *owner;
    run::Job job{.plan = planned.blur.plan,
                 .bindings = bindings_for(planned),
                 .owner = owner,
                 .busy_weight = 32768 * device.device().limits.compute_units};
    job.build = [this, &planned, &state = device.state()](Report& report) {
      planned.kernels.emplace(state, sample_kind_, filter_, planned.shape, planned.job, planned.blur);
      Tuning::of(state).add_warnings(report);
    };
    job.launch_step = [&planned](std::size_t step, std::span<const cl_mem> buffers, run::Launcher& launcher) {
      planned.kernels->launch(step, buffers, launcher);
    };
    return job;
  }

 private:
  std::vector<run::Binding> bindings_for(const PlannedBlur& planned) {
    std::vector<run::Binding> bindings(plan::BlurArray::count);
    bindings[plan::BlurArray::taps] = {.host = narrow_taps_.empty()
                                                   ? reinterpret_cast<std::byte*>(wide_taps_.data())
                                                   : reinterpret_cast<std::byte*>(narrow_taps_.data()),
                                       .in_place_alignment_bytes = job_.real_bytes};
    run::Binding& source = bindings[plan::BlurArray::source];
    run::Binding& target = bindings[plan::BlurArray::target];
    if (bands_) {
      source.produce = std::bind_front(&RowBands::produce, bands_.get(), std::cref(planned.blur));
      target.consume = [this](const Box& work, const Region&, std::span<const std::byte> window,
                              const run::Store&) { bands_->consume(work, window); };
      return bindings;
    }
    // Only the GPU kernel moves vectors that must be aligned.
    const std::uint64_t load_bytes =
        job_.sample_bytes *
        (planned.job.fusion == plan::Fusion::with_built_in_taps ? planned.shape.fused_lanes : 1);
    target = {.host = target_.host, .resident = target_.device, .in_place_alignment_bytes = load_bytes};
    if (planned.blur.wraps_round && job_.source.place == ImagePlace::host) {
      source.produce = [this, &planned](std::size_t step, std::span<std::byte> window) {
        gather_window(job_, {source_.host, 0, job_.source.stride_samples * job_.sample_bytes},
                      planned.blur.steps[step], window.data());
      };
    } else {
      source = {.host = source_.host, .resident = source_.device, .in_place_alignment_bytes = load_bytes};
    }
    return bindings;
  }

  TypeKind sample_kind_;
  SeparableFilter filter_;
  plan::BlurJob job_;
  detail::Storage source_;
  detail::Storage target_;
  std::unique_ptr<RowBands> bands_;  ///< For a stream.
  std::vector<double> wide_taps_;
  std::vector<float> narrow_taps_;
};

ImageFilter::ImageFilter(const Engine& engine, TypeKind sample_kind, SeparableFilter filter)
    : engine_(engine), sample_kind_(sample_kind), filter_(std::move(filter)) {
  check_real_kind(sample_kind, engine.device());
  const TypeKind real_kind = real_kind_for(sample_kind);
  check_taps("taps_x", filter_.taps_x, real_kind);
  check_taps("taps_y", filter_.taps_y, real_kind);
  if (filter_.taps_x.empty()) filter_.taps_x = {1};
  if (filter_.taps_y.empty()) filter_.taps_y = {1};
}

plan::BlurJob ImageFilter::job_for(const ImageShape& shape, const plan::ImagePlacement& source,
                                   const plan::ImagePlacement& target) const {
  const bool wraps = filter_.border == Border::wrap;
  return {.x = {shape.columns, filter_.taps_x.size(), wraps},
          .y = {shape.rows, filter_.taps_y.size(), wraps},
          .channels = shape.channels,
          .sample_bytes = scalar_bytes(sample_kind_),
          .real_bytes = scalar_bytes(real_kind_for(sample_kind_)),
          .source = source,
          .target = target};
}

plan::BlurJob ImageFilter::streamed_job(const ImageShape& shape) const {
  check_image_shape(shape);
  const plan::ImagePlacement rows{ImagePlace::stream, shape.columns * shape.channels};
  return job_for(shape, rows, rows);
}

Report ImageFilter::apply(const detail::ImageOperand& source, const detail::ImageOperand& target) const {
  const plan::ImagePlacement source_placement = checked_image("the source", source);
  const plan::ImagePlacement target_placement = checked_image("the target", target);
  check_image_pair(source, target);
  return run::execute(engine_,
                      std::make_shared<Call>(*this, job_for(source.shape, source_placement, target_placement),
                                             source.storage, target.storage, nullptr));
}

plan::Plan ImageFilter::plan_for_stream(const ImageShape& shape) const {
  const std::lock_guard lock(engine_.state().mutex);
  return PlannedBlur(engine_.state(), streamed_job(shape), {}).blur.plan;
}

Report ImageFilter::apply(const ImageShape& shape, const RowStream& stream) const {
  const plan::BlurJob job = streamed_job(shape);
  return run::execute(engine_, std::make_shared<Call>(*this, job, detail::Storage{}, detail::Storage{},
                                                      std::make_unique<RowBands>(job, stream)));
}

}  // namespace clfit::ops

namespace clfit::detail {

SeparableFilter separable_form(const Gaussian& gaussian) {
  return {ops::gaussian_taps(gaussian.sigma_x), ops::gaussian_taps(gaussian.sigma_y), gaussian.border};
}

Report filter_image(const Engine& engine, const ImageOperand& source, const ImageOperand& target,
                    const SeparableFilter& filter) {
  return ops::ImageFilter(engine, source.kind, filter).apply(source, target);
}

}  // namespace clfit::detail
