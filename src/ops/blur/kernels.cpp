#include "ops/blur/kernels.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>

#include "base/bytes.hpp"
#include "base/element_type.hpp"

namespace clfit::ops {

/// These two must match the structs Axis and Rows in blur_common.cl.
struct AxisArgument {
  cl_int pixels;
  cl_int first;
  cl_int count;
  cl_int window_first;
  cl_int window_count;
  cl_int taps;
  cl_int border;
};
struct RowsArgument {
  cl_ulong start;
  cl_ulong pitch;
};

namespace {

constexpr std::string_view blur_common_source =
#include "blur_common.cl.inc"
    ;
constexpr std::string_view blur_cpu_source =
#include "blur_cpu.cl.inc"
    ;
constexpr std::string_view blur_gpu_source =
#include "blur_gpu.cl.inc"
    ;
constexpr std::string_view blur_passes_source =
#include "blur_passes.cl.inc"
    ;

/// This is BATCH in blur_cpu.cl and blur_passes.cl.
constexpr std::uint64_t batch_sums = 8;

/// The CPU kernel's private memory, which has to stay in a core's second-level cache.
constexpr std::uint64_t ring_bytes = 272_KiB;
constexpr std::uint64_t line_samples = 4096;

std::uint64_t ring_rows(const BlurSpec& spec) { return std::bit_ceil(spec.y.taps + batch_sums - 1); }

BlurKernelShape cpu_blur_shape(const Target& target, const Parameters& tuned, const BlurSpec& spec) {
  const std::uint64_t lanes =
      std::clamp<std::uint64_t>(target.native_vector_bytes, 16, 64) / spec.float_bytes;
  const std::uint64_t ring_samples = ring_bytes / spec.float_bytes / (ring_rows(spec) + 1);
  const std::uint64_t block_samples =
      round_down(std::min(ring_samples, tuned.at("block_samples")), batch_sums * lanes);
  const bool fits = block_samples > 0 &&
                    block_samples + (spec.x.taps - 1) * spec.channels + batch_sums * lanes <= line_samples;
  return {.fusion = fits ? Fusion::with_taps_array : Fusion::none,
          .fused_lanes = lanes,
          .pass_lanes = lanes,
          .block_samples = block_samples,
          .wanted_groups = tuned.at("groups_per_unit") * target.info.limits.compute_units};
}

/// Settings for items whose waiting sums take up to `sum_bytes` of their registers. The count of groups is a
/// multiple of how many run at once on a compute unit, or the last few would run alone. Measured on an H200.
struct GpuSetting {
  std::uint64_t sum_bytes;
  std::uint64_t batch_rows;
  std::uint64_t groups_per_unit;
};

BlurKernelShape gpu_blur_shape(const Target& target, const Parameters& tuned, const BlurSpec& spec) {
  const Limits& limits = target.info.limits;
  // The tuning benchmark uses sigma 2, so its results apply to the second of these.
  const std::array<GpuSetting, 4> gpu_settings{
      {{160, 4, 8}, {320, tuned.at("batch_rows"), tuned.at("groups_per_unit")}, {480, 8, 6}, {720, 4, 6}}};
  const std::uint64_t most_items = std::bit_floor(target.most_group_items());
  BlurKernelShape shape{.fused_lanes = 16 / spec.float_bytes,
                        .group_items = std::min(most_items, tuned.at("group_items"))};
  const auto sum_bytes = [&] { return spec.y.taps * shape.fused_lanes * spec.float_bytes; };
  while (shape.fused_lanes > 1 && sum_bytes() > gpu_settings.back().sum_bytes) shape.fused_lanes /= 2;
  const auto setting = std::ranges::find_if(
      gpu_settings, [&](const GpuSetting& known) { return sum_bytes() <= known.sum_bytes; });
  if (setting == gpu_settings.end()) return shape;

  const std::uint64_t halo_samples = round_up(spec.x.taps / 2 * spec.channels, shape.fused_lanes);
  const std::uint64_t row_bytes =
      (shape.group_items * shape.fused_lanes + 2 * halo_samples) * spec.float_bytes;
  // Runtimes take a little local memory for themselves.
  shape.batch_rows = std::min(setting->batch_rows, limits.local_memory_bytes / 16 * 15 / (2 * row_bytes));
  shape.wanted_groups = setting->groups_per_unit * limits.compute_units;
  // An item fetches its share of the halos into registers too.
  if (shape.batch_rows > 0 && halo_samples <= 2 * shape.group_items)
    shape.fusion = Fusion::with_built_in_taps;
  return shape;
}

std::string type_options(TypeKind sample_kind, std::uint64_t lanes) {
  // Compilers print their warnings to the terminal, which a library must not.
  std::string options =
      fmt::format("-w -DSAMPLE={} -DREAL={} -DLANES={}", opencl_name(numeric_type(sample_kind)),
                  opencl_name(numeric_type(real_kind_for(sample_kind))), lanes);
  if (!is_integer(sample_kind)) return options;
  const std::int64_t levels = std::int64_t{1} << (8 * scalar_bytes(sample_kind));
  const std::int64_t lowest = is_signed_integer(sample_kind) ? -levels / 2 : 0;
  return options + fmt::format(" -DLOWEST={} -DHIGHEST={}", lowest, lowest + levels - 1);
}

/// Writes the weights of one axis as macros, in hexadecimal so that no bit is lost.
std::string tap_macros(char axis, const std::vector<double>& taps, std::uint64_t float_bytes) {
  std::string list;
  for (const double tap : taps) {
    list += float_bytes == 4 ? fmt::format("{:a}f, ", static_cast<double>(static_cast<float>(tap)))
                             : fmt::format("{:a}, ", tap);
  }
  return fmt::format("#define TAP_COUNT_{0} {1}\n#define TAPS_{0} {2}\n", axis, taps.size(), list);
}

cl_int as_int(std::uint64_t value) { return static_cast<cl_int>(value); }

AxisArgument axis_argument(const BlurAxis& axis, Border border, const Interval& results,
                           const Interval& window) {
  return {as_int(axis.pixels),   as_int(results.begin), as_int(results.size()),     as_int(window.begin),
          as_int(window.size()), as_int(axis.taps),     static_cast<cl_int>(border)};
}

}  // namespace

struct BlurKernels::Arguments {
  RowsArgument source;
  RowsArgument target;
  AxisArgument x;
  AxisArgument y;
  /// Selects the build of blur_gpu.cl with ALIGNED set.
  bool is_aligned;
};

BlurKernels::BlurKernels(detail::DeviceState& state, TypeKind sample_kind, const SeparableFilter& filter,
                         const BlurSpec& spec, bool is_buffered)
    : sample_kind_(sample_kind), filter_(filter), spec_(spec) {
  Tuning& tuning = Tuning::of(state);
  const Target& target = tuning.target();
  const Parameters tuned =
      tuning.parameters(target.is_cpu() ? blur_cpu_tunable() : blur_gpu_tunable(), real_kind_for(sample_kind))
          .value();
  shape_ = target.is_cpu() ? cpu_blur_shape(target, tuned, spec) : gpu_blur_shape(target, tuned, spec);
  spec_.fusion = shape_.fusion;
  spec_.lanes = shape_.pass_lanes;
  spec_.is_in_place = state.works_in_host_memory() && !is_buffered;
  // Scratch larger than this would be allocated anew for every call.
  if (shape_.fusion == Fusion::none) spec_.preferred_step_bytes = 256_MiB;
  // Buffers should take little of the host's memory, and copies should overlap the kernels.
  const bool is_copied = spec.source.place == ImagePlace::host || spec.target.place == ImagePlace::host;
  if (is_buffered || (is_copied && !state.device.info.limits.shares_host_memory))
    spec_.preferred_step_bytes = 64_MiB;
}

void BlurKernels::build(detail::DeviceState& state, const Box& box, const BlurStep& step) {
  const auto compile = [&](const std::string& macros, std::string_view source, const std::string& options) {
    const std::uint64_t lanes = step.is_fused ? shape_.fused_lanes : shape_.pass_lanes;
    return state.programs.from_source(fmt::format("{}{}{}", macros, blur_common_source, source),
                                      fmt::format("{} {}", type_options(sample_kind_, lanes), options));
  };
  const auto compile_fused = [&](bool is_aligned) {
    if (shape_.fusion == Fusion::with_taps_array) {
      return compile("", blur_cpu_source,
                     fmt::format("-DBATCH={} -DLINE_SAMPLES={} -DRING_VECTORS={}", batch_sums, line_samples,
                                 ring_bytes / spec_.float_bytes / shape_.fused_lanes));
    }
    return compile(tap_macros('X', filter_.taps_x, spec_.float_bytes) +
                       tap_macros('Y', filter_.taps_y, spec_.float_bytes),
                   blur_gpu_source,
                   fmt::format("-DCHANNELS={} -DGROUP_ITEMS={} -DBATCH_ROWS={} -DALIGNED={:d}",
                               spec_.channels, shape_.group_items, shape_.batch_rows, is_aligned));
  };
  if (step.is_fused) {
    const bool is_aligned = arguments_of(box, step).is_aligned;
    if (!fused_by_alignment_.contains(is_aligned))
      fused_by_alignment_[is_aligned] = device::make_kernel(compile_fused(is_aligned), "filter_fused");
  } else if (pad_rows_() == nullptr) {
    const device::ProgramHandle program =
        compile("", blur_passes_source, fmt::format("-DBATCH={}", batch_sums));
    pad_rows_ = device::make_kernel(program, "pad_rows");
    filter_rows_ = device::make_kernel(program, "filter_rows");
    filter_columns_ = device::make_kernel(program, "filter_columns");
  }
}

BlurKernels::Arguments BlurKernels::arguments_of(const Box& box, const BlurStep& step) const {
  const Interval rows = box[0];
  const Interval columns = box[1];
  // A device array is one window, with the gaps that it has. Other windows arrive packed.
  const bool has_source = spec_.source.place == ImagePlace::device;
  const bool has_target = spec_.target.place == ImagePlace::device;
  const Interval window_rows = has_source ? Interval{0, spec_.y.pixels} : step.source_rows;
  const Interval window_columns = has_source ? Interval{0, spec_.x.pixels} : step.source_columns;
  const RowsArgument source{
      0, has_source ? spec_.source.stride_samples : window_columns.size() * spec_.channels};
  const RowsArgument target =
      has_target ? RowsArgument{rows.begin * spec_.target.stride_samples + columns.begin * spec_.channels,
                                spec_.target.stride_samples}
                 : RowsArgument{0, columns.size() * spec_.channels};
  const std::uint64_t halo_samples =
      (columns.begin + spec_.x.pixels - window_columns.begin) % spec_.x.pixels * spec_.channels;
  const std::uint64_t all_counts =
      source.pitch | halo_samples | target.start | target.pitch | columns.size() * spec_.channels;
  return {source, target, axis_argument(spec_.x, filter_.border, columns, window_columns),
          axis_argument(spec_.y, filter_.border, rows, window_rows),
          shape_.fusion == Fusion::with_built_in_taps && all_counts % shape_.fused_lanes == 0};
}

void BlurKernels::launch(const Box& box, const BlurStep& step, std::span<const cl_mem> buffers,
                         exec::Launcher& launcher) const {
  if (!step.is_fused) return launch_passes(box, step, buffers, launcher);
  const Arguments arguments = arguments_of(box, step);
  const bool for_cpu = shape_.fusion == Fusion::with_taps_array;
  const std::uint64_t groups_across =
      divide_up(arguments.x.count * spec_.channels,
                for_cpu ? shape_.block_samples : shape_.group_items * shape_.fused_lanes);
  // Each band filters its halo rows again, so a thin one is mostly waste.
  const std::uint64_t bands = std::max<std::uint64_t>(shape_.wanted_groups / groups_across, 1);
  const std::uint64_t band_rows =
      round_up(std::max(divide_up(arguments.y.count, bands), spec_.y.taps), for_cpu ? batch_sums : 1);

  const device::KernelHandle& kernel = fused_by_alignment_.at(arguments.is_aligned);
  const auto set_arguments = [&](const auto&... more) {
    exec::set_arguments(kernel, buffers[BlurArray::source], arguments.source, buffers[BlurArray::target],
                        arguments.target, arguments.x, arguments.y, as_int(spec_.channels), as_int(band_rows),
                        more...);
  };
  if (for_cpu) {
    set_arguments(buffers[BlurArray::taps], as_int(shape_.block_samples), as_int(ring_rows(spec_)));
  } else {
    set_arguments();
  }
  launcher.launch(kernel, "filter_fused",
                  {.dimensions = 2,
                   .global = {groups_across * shape_.group_items, divide_up(arguments.y.count, band_rows), 1},
                   .local = {shape_.group_items, 1, 1}});
}

void BlurKernels::launch_passes(const Box& box, const BlurStep& step, std::span<const cl_mem> buffers,
                                exec::Launcher& launcher) const {
  const auto grid = [&](std::uint64_t row_samples, std::uint64_t rows) {
    return exec::Grid{.dimensions = 2,
                      .global = {round_up(divide_up(row_samples, shape_.pass_lanes), shape_.group_items),
                                 divide_up(rows, batch_sums), 1},
                      .local = {shape_.group_items, 1, 1}};
  };
  const Arguments arguments = arguments_of(box, step);
  const std::uint64_t padded_pitch = spec_.padded_samples(arguments.x.count);
  const std::uint64_t filtered_pitch = spec_.filtered_samples(arguments.x.count);
  const std::uint64_t step_rows = step.source_rows.size();

  AxisArgument source_rows = arguments.y;
  source_rows.first = as_int(step.source_rows.begin);
  source_rows.count = as_int(step_rows);
  exec::set_arguments(pad_rows_, buffers[BlurArray::source], arguments.source, buffers[BlurArray::padded],
                      as_int(padded_pitch), arguments.x, source_rows, as_int(spec_.channels));
  launcher.launch(pad_rows_, "pad_rows", grid(padded_pitch, step_rows));

  exec::set_arguments(filter_rows_, buffers[BlurArray::padded], as_int(padded_pitch),
                      buffers[BlurArray::filtered],
                      RowsArgument{step.earlier_rows * filtered_pitch, filtered_pitch}, as_int(step_rows),
                      buffers[BlurArray::taps], as_int(spec_.x.taps), as_int(spec_.channels));
  launcher.launch(filter_rows_, "filter_rows", grid(filtered_pitch, step_rows));
  if (!step.is_last) return;

  const Interval rows = box[0];
  exec::set_arguments(filter_columns_, buffers[BlurArray::filtered], as_int(filtered_pitch),
                      buffers[BlurArray::target], arguments.target,
                      as_int(arguments.x.count * spec_.channels),
                      axis_argument(spec_.y, filter_.border, rows, spec_.y.halo_of(rows)),
                      buffers[BlurArray::taps], as_int(spec_.x.taps));
  launcher.launch(filter_columns_, "filter_columns", grid(filtered_pitch, rows.size()));
}

}  // namespace clfit::ops
