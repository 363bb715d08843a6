#include "launch/step_kernels.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <set>

#include "base/error.hpp"
#include "base/opencl_names.hpp"
#include "device/banks.hpp"
#include "device/transfer.hpp"
#include "launch/paging/page_cache.hpp"
#include "launch/source/faults.hpp"
#include "rules/arguments.hpp"

namespace clfit::launch {
namespace {

using LayoutKind = frontend::ArrayLayout::Kind;

std::uint64_t new_arguments_id() {
  static std::atomic<std::uint64_t> last_id;
  return ++last_id;
}

/// Whether the step holds some array other than as one run.
bool has_packed_windows(const plan::LaunchPlan& plan, std::size_t step) {
  const std::span<const plan::Window> windows = plan.plan.windows(step);
  for (std::size_t array = 0; array < plan.placements.size(); ++array) {
    const Interval further = plan.placements[array].further_parts;
    if (!windows[array].region.contiguous() ||
        (!further.empty() && windows[further.begin].region.row_bytes > 0))
      return true;
  }
  return false;
}

}  // namespace

StepKernels::StepKernels(detail::KernelState& kernel, const BoundLaunch& launch, const Inference* inference)
    : kernel_(kernel),
      device_(device_state(kernel.engine)),
      bound_(launch),
      inference_(inference),
      direct_id_(new_arguments_id()) {}

std::vector<bool> StepKernels::guarded_sites(const plan::Plan& plan, std::size_t step) const {
  if (inference_ != nullptr) return inference_->guarded_sites();
  return kernel_.can_be_rewritten() ? LaunchAccesses(kernel_, bound_, plan, step).unproved_sites()
                                    : std::vector<bool>();
}

std::size_t StepKernels::count_guarded_arrays(const plan::LaunchPlan& plan) const {
  std::set<std::size_t> parameters;
  const std::vector<bool> guarded =
      plan.plan.step_count() > 0 ? guarded_sites(plan.plan, 0) : std::vector<bool>();
  for (std::size_t site = 0; site < guarded.size(); ++site) {
    const std::vector<std::size_t>& reached = kernel_.analysis->sites.sites[site].parameters;
    if (guarded[site]) parameters.insert(reached.begin(), reached.end());
  }
  for (std::size_t array = 0; array < plan.placements.size(); ++array) {
    if (plan.placements[array].kind == plan::Placement::Kind::paged)
      parameters.insert(bound_.sources[array].parameter);
  }
  return parameters.size();
}

std::vector<frontend::ArrayLayout> StepKernels::layouts_of(const plan::LaunchPlan& plan,
                                                           std::size_t step) const {
  std::vector<frontend::ArrayLayout> layouts(kernel_.facts.parameters.size());
  // All steps that pack anything share one variant, so that a plan needs at most two compilations.
  const bool packs = has_packed_windows(plan, step);
  for (std::size_t array = 0; array < plan.placements.size(); ++array) {
    const plan::Placement& placement = plan.placements[array];
    frontend::ArrayLayout& layout = layouts[bound_.sources[array].parameter];
    if (placement.kind == plan::Placement::Kind::paged) {
      layout = {LayoutKind::paged, plan.frames.buffer_count()};
    } else if (packs && (placement.part_count > 1 || placement.gap_levels > 0)) {
      layout = {LayoutKind::packed, placement.part_count, placement.gap_levels};
    } else if (!placement.starts_at_zero) {
      layout.kind = LayoutKind::shifted;
    }
  }
  return layouts;
}

BuiltVariant& StepKernels::unchanged() {
  if (kernel_.can_be_rewritten())
    return kernel_.variants.find(kernel_,
                                 {std::vector<frontend::ArrayLayout>(kernel_.facts.parameters.size())}, {});
  if (binary_.kernel() == nullptr) binary_.kernel = device::make_kernel(kernel_.program, kernel_.facts.name);
  return binary_;
}

std::vector<StepKernels::Call> StepKernels::calls_of(const plan::LaunchPlan& plan, std::size_t step,
                                                     const Box& box) {
  const plan::LaunchSpec& spec = bound_.spec;
  const Box ids = bound_.ids_of(box);
  const std::vector<PlacedGrid> grids =
      grids_of(spec, ids, !kernel_.can_be_rewritten() || (spec.rebased && kernel_.facts.needs_global_size));
  const bool is_regular = grids.size() == 1 && !plan.frames.may_miss() && !has_large_ids(spec);
  const bool is_slice = !spec.rebased && (!is_regular || ids != spec.ids());
  const bool has_whole_rows = is_slice && is_regular && ids[0] == spec.ids()[0];
  // The rewriter does not know that a write which a late stop withholds may be read through another
  // parameter.
  const bool avoids_branches = device_.device.quirks.fuses_across_statements &&
                               std::ranges::none_of(bound_.sources, &ArraySource::shares_buffer);
  std::vector<Call> calls;
  calls.reserve(grids.size());
  for (const PlacedGrid& placed : grids) {
    BuiltVariant& variant = !kernel_.can_be_rewritten()
                                ? unchanged()
                                : kernel_.variants.find(kernel_,
                                                        {.layouts = layouts_of(plan, step),
                                                         .guarded_sites = guarded_sites(plan.plan, step),
                                                         .is_slice = is_slice,
                                                         .has_whole_rows = has_whole_rows,
                                                         .has_id_base = has_large_ids(spec),
                                                         .avoids_branches = avoids_branches},
                                                        placed.grid);
    calls.push_back({&variant, placed});
  }
  return calls;
}

std::function<void(cl_mem)> StepKernels::placer_of(std::size_t array) {
  if (!device_.device.quirks.banks_follow_arguments) return {};
  return [this, array](cl_mem buffer) {
    unchanged().arguments_of = 0;
    set_argument(unchanged(), bound_.sources[array].parameter, sizeof(cl_mem), &buffer);
    device::make_resident(device_.device, buffer);
  };
}

void StepKernels::build(const plan::LaunchPlan& plan) {
  const std::size_t count = plan.plan.step_count();
  if (count == 0) return;
  for (const std::size_t step : std::set<std::size_t>{0, count / 2, count - 1}) {
    for (const Call& call : calls_of(plan, step, plan.plan.box(step))) {
      call.variant->arguments_of = 0;
      for (const FixedValue& value : bound_.fixed_values)
        set_argument(*call.variant, value.parameter, value.size_bytes,
                     value.bytes.empty() ? nullptr : value.bytes.data());
    }
  }
}

bool StepKernels::prepare_direct(const plan::LaunchPlan& plan) {
  const auto is_resident = [](const ArraySource& source) { return source.binding.resident != nullptr; };
  if (plan.plan.step_count() != 1 || !std::ranges::all_of(bound_.sources, is_resident)) return false;
  direct_calls_ = calls_of(plan, 0, plan.plan.box(0));
  // An argument that the runtime rejects should show before any launch.
  set_direct_arguments(direct_calls_.front(), plan);
  return true;
}

void StepKernels::set_direct_arguments(const Call& call, const plan::LaunchPlan& plan) {
  BuiltVariant& variant = *call.variant;
  const bool needs_check = variant.has_guards && (!direct_check_ || direct_check_->has_found_fault());
  if (variant.arguments_of == direct_id_ && !needs_check) return;
  if (needs_check) direct_check_ = kernel_.variants.enqueued_check(kernel_);
  std::vector<cl_mem> buffers;
  buffers.reserve(bound_.sources.size());
  for (const ArraySource& source : bound_.sources) buffers.push_back(source.binding.resident);
  direct_words_ = set_arguments(call, plan, 0, {buffers}, direct_check_ ? direct_check_->buffer() : nullptr);
  if (direct_calls_.size() == 1 || variant.words.empty()) variant.arguments_of = direct_id_;
}

EnqueuedLaunch StepKernels::enqueue_direct(const plan::LaunchPlan& plan) {
  device::EventHandle event;
  for (const Call& call : direct_calls_) {
    set_direct_arguments(call, plan);
    event = exec::enqueue_kernel(device_.device, call.variant->kernel, kernel_.facts.name, call.placed.grid);
  }
  if (direct_check_) device_.unread_checks.add(direct_check_);
  return {std::move(event), direct_check_};
}

void StepKernels::set_argument(const BuiltVariant& variant, std::size_t parameter, std::size_t size_bytes,
                               const void* value) const {
  const cl_int status =
      device::set_argument(variant.kernel(), static_cast<cl_uint>(parameter), size_bytes, value);
  if (parameter >= kernel_.facts.parameters.size())
    return device::check(status, "set an argument that a rewritten kernel has gained");
  if (status == CL_SUCCESS) return;
  constexpr std::array wrong_arguments{CL_INVALID_ARG_INDEX,  CL_INVALID_ARG_VALUE, CL_INVALID_ARG_SIZE,
                                       CL_INVALID_MEM_OBJECT, CL_INVALID_SAMPLER,   CL_INVALID_VALUE};
  if (std::ranges::find(wrong_arguments, status) == wrong_arguments.end())
    device::fail_call(status, "set " + rules::describe_parameter(kernel_.facts, parameter));
  refuse(status == CL_INVALID_ARG_SIZE ? FindingId::arg_size_mismatch : FindingId::arg_type_mismatch,
         fmt::format("the runtime does not accept these {} bytes for {}: {}.", size_bytes,
                     rules::describe_parameter(kernel_.facts, parameter), describe_status(status)),
         "where a binary does not tell its parameters' types, pass each value in exactly the type that the "
         "kernel declares.");
}

std::uint64_t StepKernels::word_of(const frontend::Word& word, const plan::LaunchPlan& plan, std::size_t step,
                                   const PlacedGrid& placed) const {
  using enum frontend::Word::Kind;
  const plan::LaunchSpec& spec = bound_.spec;
  const std::size_t d = word.index;
  switch (word.kind) {
    case global_size:
      return spec.global.at(d);
    case local_size:
      return spec.local.at(d);
    case global_offset:
      return spec.offset.at(d);
    case group_count:
      return divide_up(spec.global.at(d), spec.local.at(d));
    case first_group:
      return (placed.grid.offset.at(d) + placed.id_base.at(d) - spec.offset.at(d)) / spec.local.at(d);
    case id_base:
      return placed.id_base.at(d);
    case page_shift:
      return std::countr_zero(plan.frames.page_bytes);
    case frame_shift:
      return frame_shift_of(plan.frames);
    default:
      break;
  }
  const std::size_t array = bound_.array_of(word.parameter);
  if (inference_ == nullptr)
    return word.kind == start_bytes ? 0 : bound_.bytes_seen_in(plan.plan.windows(step)[array], array);
  const plan::Window& window = plan.plan.windows(step)[plan.placements[array].plan_array(array, word.index)];
  const Region& region = window.region;
  // A pitch that repeats nothing is beyond every offset.
  constexpr std::uint64_t no_pitch = std::uint64_t{1} << 62U;
  const std::uint64_t row_pitch = region.rows > 1 ? region.row_pitch_bytes : no_pitch;
  const std::uint64_t plane_pitch = region.planes > 1 ? region.plane_pitch_bytes : no_pitch;
  switch (word.kind) {
    case array_bytes:
      return spec.arrays[array].size_bytes();
    case start_bytes:
      return region.offset_bytes - window.lead_bytes;
    case row_bytes:
      return window.lead_bytes + region.row_bytes;
    case rows:
      return region.rows;
    case planes:
      return region.planes;
    case row_pitch_bytes:
      return row_pitch;
    case plane_pitch_bytes:
      return plane_pitch;
    case row_gap_bytes:
      return row_pitch - region.row_bytes;
    case plane_gap_bytes:
      return plane_pitch - region.rows * region.row_bytes;
    case row_pitch_reciprocal:
      return frontend::reciprocal_of(row_pitch);
    default:
      return frontend::reciprocal_of(plane_pitch);
  }
}

device::BufferHandle StepKernels::set_arguments(const Call& call, const plan::LaunchPlan& plan,
                                                std::size_t step, const StepBuffers& buffers,
                                                cl_mem status) const {
  BuiltVariant& variant = *call.variant;
  variant.arguments_of = 0;
  const auto buffer_of = [&](std::size_t array, std::size_t part) {
    if (plan.placements.empty()) return buffers.windows[array];
    if (plan.placements[array].kind == plan::Placement::Kind::paged) return buffers.page_frames[part];
    // Not every driver takes a null buffer for a part that is empty in this step.
    cl_mem buffer = buffers.windows[plan.placements[array].plan_array(array, part)];
    return buffer != nullptr ? buffer : buffers.windows[array];
  };
  const auto set_buffer = [&](std::size_t parameter, cl_mem buffer) {
    set_argument(variant, parameter, sizeof(cl_mem), &buffer);
  };
  for (std::size_t array = 0; array < bound_.sources.size(); ++array)
    set_buffer(bound_.sources[array].parameter, buffer_of(array, 0));
  for (const FixedValue& value : bound_.fixed_values)
    set_argument(variant, value.parameter, value.size_bytes,
                 value.bytes.empty() ? nullptr : value.bytes.data());
  for (const StepValue& value : bound_.step_values) {
    const std::vector<std::byte> bytes = bound_.bytes_in(plan.plan.box(step), value);
    set_argument(variant, value.parameter, bytes.size(), bytes.data());
  }

  std::vector<cl_ulong> words;
  words.reserve(variant.words.size());
  for (const frontend::Word& word : variant.words) words.push_back(word_of(word, plan, step, call.placed));
  device::BufferHandle word_buffer;
  if (variant.has_words_in_buffer) word_buffer = buffer_with(device_.device, std::as_bytes(std::span(words)));
  std::size_t parameter = kernel_.facts.parameters.size();
  for (const frontend::AddedBuffer& added : variant.buffers) {
    using Added = frontend::AddedBuffer::Kind;
    set_buffer(parameter++,
               added.kind == Added::data         ? buffer_of(bound_.array_of(added.parameter), added.index)
               : added.kind == Added::page_table ? buffers.page_tables[bound_.array_of(added.parameter)]
               : added.kind == Added::status     ? status
                                                 : word_buffer());
  }
  for (std::size_t index = 0; index < words.size() && !variant.has_words_in_buffer; ++index)
    set_argument(variant, parameter++, sizeof(cl_ulong), &words[index]);
  return word_buffer;
}

void StepKernels::launch_box(const plan::LaunchPlan& plan, std::size_t step, const Box& box,
                             const StepBuffers& buffers, exec::Launcher& launcher) {
  const std::vector<Call> calls = calls_of(plan, step, box);
  cl_mem status = nullptr;
  if (calls.front().variant->has_guards) {
    const std::size_t status_bytes = kernel_.analysis->status_bytes;
    const device::BufferHandle own = plan.status_array
                                         ? device::BufferHandle()
                                         : buffer_with(device_.device, std::vector<std::byte>(status_bytes));
    status = plan.status_array ? buffers.windows[*plan.status_array] : own();
    if (plan.status_array) {
      launcher.add({device::fill_with_zeros(launcher.device().upload_queue, status, {0, status_bytes}),
                    TraceSpan::Lane::upload, "guards"});
      device::check(device::flush(launcher.device().upload_queue()), "start the uploads");
    }
    const BoundLaunch* verified = inference_ != nullptr && inference_->spec().is_verified ? &bound_ : nullptr;
    launcher.check_afterwards(
        {status, sizeof(frontend::GuardStatus), [this, own, verified](std::span<const std::byte> bytes) {
           return describe_fault(kernel_.facts, *kernel_.analysis, status_in(bytes),
                                 {bound_.spec.dimensions, bound_.spec.rebased}, verified);
         }});
  }
  for (const Call& call : calls) {
    const device::BufferHandle words = set_arguments(call, plan, step, buffers, status);
    launcher.launch(call.variant->kernel, kernel_.facts.name, call.placed.grid);
  }
}

}  // namespace clfit::launch
