#include "launch/verify/margin_run.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <new>

#include "base/bytes.hpp"
#include "base/element_type.hpp"
#include "base/error.hpp"
#include "device/transfer.hpp"
#include "exec/executor.hpp"
#include "io/file/descriptor.hpp"
#include "io/file/memory.hpp"
#include "launch/source/faults.hpp"
#include "model/index.hpp"
#include "rules/arguments.hpp"

namespace clfit::launch {

using Lane = TraceSpan::Lane;

/// Some bytes for a window and its margins, and on either side `reach_bytes` of addresses that all lead to
/// one small block. So a device that works in host memory can stray far, and that costs no memory.
class GuardedHostBuffer {
 public:
  GuardedHostBuffer(std::size_t near_bytes, std::size_t reach_bytes) {
    // Each repetition is a mapping, of which a process may have some 65,000. Making one takes about as long
    // as filling and checking 16 KiB of the block.
    const std::size_t most_blocks_a_side =
        std::clamp<std::size_t>(std::lround(std::sqrt(static_cast<double>(reach_bytes) / 16_KiB)), 1, 1024);
    const auto page_bytes = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
    const std::size_t block_bytes = round_up(divide_up(reach_bytes, most_blocks_a_side), page_bytes);
    const std::size_t side_bytes = reach_bytes > 0 ? round_up(reach_bytes, block_bytes) : 0;
    near_bytes = round_up(std::max<std::size_t>(near_bytes, 1), page_bytes);
    constexpr int writable = PROT_READ | PROT_WRITE;
    const std::size_t all_bytes = near_bytes + 2 * side_bytes;
    // Addresses that are only reserved do not count against a limit on the process's data.
    void* start = mmap(nullptr, all_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) throw std::bad_alloc();
    mapping_ = {start, io::Unmap{all_bytes}};
    const std::span all(static_cast<std::byte*>(start), all_bytes);
    near_ = all.subspan(side_bytes, near_bytes);
    far_ = all.first(block_bytes);
    if (mprotect(near_.data(), near_bytes, writable) != 0) throw std::bad_alloc();
    if (side_bytes == 0) return;

    const io::Descriptor block(memfd_create("clfit-margin", MFD_CLOEXEC));
    if (!block.is_open() || ftruncate(block.number(), static_cast<off_t>(block_bytes)) != 0)
      throw std::bad_alloc();
    for (const std::span<std::byte> side : {all.first(side_bytes), all.last(side_bytes)}) {
      for (std::size_t at = 0; at < side_bytes; at += block_bytes) {
        if (mmap(&side[at], block_bytes, writable, MAP_SHARED | MAP_FIXED, block.number(), 0) == MAP_FAILED)
          throw std::bad_alloc();
      }
    }
  }

  /// The bytes for the window and its margins. They are page-aligned, and at least as many as were asked for.
  [[nodiscard]] std::span<std::byte> near() const { return near_; }
  /// The block that all the other addresses lead to. It is empty if `reach_bytes` is zero.
  [[nodiscard]] std::span<std::byte> far() const { return far_; }

 private:
  std::unique_ptr<void, io::Unmap> mapping_;
  std::span<std::byte> near_;
  std::span<std::byte> far_;
};

bool has_margins(const BoundLaunch& launch, std::size_t array) {
  const plan::KernelArray& described = launch.spec.arrays[array];
  return !described.on_device && (described.access != plan::Access::read || !is_whole(described.window) ||
                                  launch.sources[array].is_per_step);
}

std::vector<MarginFill> fills_with(const BoundLaunch& launch, Poison poison) {
  const auto* const found = std::ranges::find(poisons, poison);
  const Poison next =
      found == poisons.end() ? poison : poisons.at((found - poisons.begin() + 1) % poisons.size());
  std::vector<MarginFill> fills;
  fills.reserve(launch.spec.arrays.size());
  for (const plan::KernelArray& array : launch.spec.arrays)
    fills.push_back({plan::is_downloaded(array.access) ? next : poison});
  return fills;
}

bool starts_with_data(const plan::Array& array, const ArraySource& source) {
  return (plan::is_uploaded(array.access) && !source.binding.skips_upload) ||
         array.access == plan::Access::scratch;
}

MarginRun::MarginRun(DeviceLaunch& launch, const plan::LaunchPlan& plan, std::uint64_t margin_bytes,
                     WindowStore store, GuardedBuffers* kept)
    : launch_(launch),
      sources_(launch.bound().sources),
      device_(device_state(launch.kernel().engine)),
      launch_plan_(plan),
      plan_(plan.plan),
      margin_bytes_(margin_bytes),
      store_(std::move(store)),
      arrays_(sources_.size()) {
  for (std::size_t array = 0; array < arrays_.size(); ++array) {
    const plan::KernelArray& described = launch.bound().spec.arrays[array];
    ArrayState& state = arrays_[array];
    state.is_written = plan::is_downloaded(described.access) &&
                       launch.kernel().facts.parameters[sources_[array].parameter].writes != Seen::no;
    if (!has_margins(launch.bound(), array)) continue;
    std::uint64_t near_bytes = 0;
    for (std::size_t step = 0; step < plan_.step_count(); ++step)
      near_bytes = std::max(near_bytes, plan_.windows(step)[array].device_bytes);
    // This is far enough for an index that is wrong by several times the array.
    const std::uint64_t reach_bytes =
        std::clamp(saturating_multiply(described.size_bytes(), 4), 1_MiB, 256_GiB);
    if (kept != nullptr) state.guarded = kept->at(array);
    if (state.guarded && state.guarded->near().size() >= near_bytes) continue;
    state.guarded = std::make_shared<GuardedHostBuffer>(
        near_bytes, device_.device.info.limits.shares_host_memory ? reach_bytes : 0);
    if (kept != nullptr) kept->at(array) = state.guarded;
  }
}

MarginRun::~MarginRun() = default;

void MarginRun::transfer(Lane lane, std::size_t array, cl_mem buffer, std::span<std::byte> host) const {
  if (host.empty()) return;
  const device::Copy copy{host.data(), {.row_bytes = host.size()}, buffer};
  const device::Device& queues = launcher_->device();
  launcher_->add({lane == Lane::upload ? device::upload(queues.upload_queue, copy)
                                       : device::download(queues.download_queue, copy, {}),
                  lane, plan_.arrays()[array].name, host.size()});
  launcher_->wait();
}

void MarginRun::start_step(std::size_t step, std::span<const cl_mem> buffers, exec::Launcher& launcher) {
  step_ = step;
  buffers_ = buffers;
  launcher_ = &launcher;
  launcher.context().note_change();
  launcher.wait();
  for (std::size_t array = 0; array < arrays_.size(); ++array) {
    ArrayState& state = arrays_[array];
    const plan::Array& described = plan_.arrays()[array];
    if (state.guarded && !plan_.inherits(step, array)) {
      const Region& region = window_of(array).region;
      state.start.assign(described.packed ? region.size_bytes() : region.span_bytes(), {});
      use_host([&] { store_.read(array, step, state.start); });
    } else if (!state.guarded && state.is_written && step == 0) {
      state.start.resize(launch_.bound().spec.arrays[array].size_bytes());
      transfer(Lane::download, array, buffers_[array], state.start);
    }
  }
}

Interval MarginRun::bytes_within_array(std::size_t array) const {
  const std::uint64_t near_bytes = arrays_[array].guarded->near().size();
  if (launch_.bound().spec.rebased || sources_[array].is_per_step) return {0, near_bytes};
  const plan::KernelArray& described = launch_.bound().spec.arrays[array];
  const plan::Window& window = window_of(array);
  const std::uint64_t window_at = margin_bytes_ + window.lead_bytes;
  return {window_at - round_down(std::min(window_at, window.region.offset_bytes), described.element_bytes),
          window_at + round_down(std::min(near_bytes - window_at,
                                          described.size_bytes() - window.region.offset_bytes),
                                 described.element_bytes)};
}

void MarginRun::lay_out(std::size_t array, const MarginFill& fill) {
  ArrayState& state = arrays_[array];
  const ArraySource& source = sources_[array];
  const plan::Window& window = window_of(array);
  const std::span<std::byte> near = state.guarded->near();
  const std::span<std::byte> far = state.guarded->far();
  const std::uint64_t window_at = margin_bytes_ + window.lead_bytes;
  const Interval within = bytes_within_array(array);

  // An offset that merely repeats the last one would give an empty row, as the zeros around a rebased table
  // do.
  const Poison poison =
      fill.poison == Poison::high && source.is_offset_table ? Poison::past_high : fill.poison;
  const std::vector<std::byte> element = poison_element(source.type, poison, state.start);
  repeat_bytes(element, far);
  std::fill_n(near.begin(), window_at % element.size(), std::byte{0});
  repeat_bytes(element, near.subspan(window_at % element.size()));
  if (fill.only_within_array) {
    std::fill_n(near.begin(), within.begin, std::byte{0});
    std::fill(near.subspan(within.end).begin(), near.end(), std::byte{0});
  }
  const bool has_neighbours =
      !launch_.bound().spec.rebased && !source.is_per_step && plan::is_uploaded(plan_.arrays()[array].access);
  if (fill.poison == Poison::none && has_neighbours) {
    source.read(plan_.box(step_), window.region.offset_bytes - (window_at - within.begin),
                near.subspan(within.begin, within.size()));
  }
  for_each_row(window.region, plan_.arrays()[array].packed, [&](std::uint64_t, std::uint64_t row_at) {
    std::memcpy(&near[window_at + row_at], &state.start[row_at], window.region.row_bytes);
  });
  state.laid.assign(near.begin(), near.end());
  state.far_element = element;
}

memory::SharedBuffer MarginRun::upload(std::size_t array) {
  const std::span<std::byte> host = arrays_[array].guarded->near().first(window_of(array).device_bytes);
  cl_mem_flags flags = sources_[array].binding.flags;
  // Only a buffer over the guarded memory itself lets accesses beyond the margins land there.
  const bool is_in_place = device_.device.info.limits.shares_host_memory && flags == 0;
  if ((flags & (CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY)) == 0) flags |= CL_MEM_READ_WRITE;
  memory::SharedBuffer buffer =
      device_.memory.allocate(host.size(), flags, is_in_place ? host : std::span<std::byte>());
  if (!buffer)
    fail(FindingId::internal_error, "a verified step does not fit the budget that it was planned for.", "");
  if (is_in_place) return buffer;
  if (const auto place = launch_.kernels().placer_of(array)) place(buffer->handle());
  transfer(Lane::upload, array, buffer->handle(), host);
  return buffer;
}

void MarginRun::download(std::size_t array, const memory::Buffer& buffer) {
  const std::span<std::byte> host = arrays_[array].guarded->near().first(window_of(array).device_bytes);
  if (!buffer.is_host_memory()) return transfer(Lane::download, array, buffer.handle(), host);
  const device::QueueHandle& queue = launcher_->device().download_queue;
  const device::Mapping mapping = device::publish(queue, buffer.handle(), {0, host.size()}, {});
  launcher_->add({mapping.event, Lane::download, plan_.arrays()[array].name});
  launcher_->wait();
  device::unmap(queue, mapping);
}

void MarginRun::execute() {
  std::vector<memory::SharedBuffer> with_margins(arrays_.size());
  std::vector<device::BufferHandle> middles;
  std::vector<cl_mem> handles(buffers_.begin(), buffers_.end());
  for (std::size_t array = 0; array < arrays_.size(); ++array) {
    if (!arrays_[array].guarded) continue;
    with_margins[array] = upload(array);
    handles[array] = with_margins[array]->handle();
    const Interval middle{margin_bytes_, window_of(array).device_bytes - margin_bytes_};
    handles[array] = middles.emplace_back(device::sub_buffer(handles[array], middle))();
  }
  launch_.kernels().launch_box(launch_plan_, step_, plan_.box(step_), {handles}, *launcher_);
  launcher_->wait();
  for (std::size_t array = 0; array < arrays_.size(); ++array) {
    if (with_margins[array]) download(array, *with_margins[array]);
  }
}

void MarginRun::collect(std::size_t array, std::vector<std::byte>& result) {
  ArrayState& state = arrays_[array];
  if (state.is_written) result.resize(state.start.size());
  if (!state.guarded) return transfer(Lane::download, array, buffers_[array], result);

  const plan::Window& window = window_of(array);
  const std::span<const std::byte> near = state.guarded->near();
  const std::span<const std::byte> far = state.guarded->far();
  const std::uint64_t window_at = margin_bytes_ + window.lead_bytes;
  for_each_row(window.region, plan_.arrays()[array].packed, [&](std::uint64_t, std::uint64_t row_at) {
    if (state.is_written) std::memcpy(&result[row_at], &near[window_at + row_at], window.region.row_bytes);
    std::memcpy(&state.laid[window_at + row_at], &near[window_at + row_at], window.region.row_bytes);
  });
  const auto is_intact = [&](std::span<const std::byte> bytes, std::uint64_t laid_at) {
    return bytes.empty() || std::memcmp(bytes.data(), &state.laid[laid_at], bytes.size()) == 0;
  };
  const std::size_t period = std::min(far.size(), state.far_element.size());
  const bool is_far_intact =
      far.empty() || (std::memcmp(far.data(), state.far_element.data(), period) == 0 &&
                      std::memcmp(far.data(), far.data() + period, far.size() - period) == 0);
  if (is_far_intact && is_intact(near, 0)) return;
  const Interval within = bytes_within_array(array);
  fail_at(array, "writes",
          !is_far_intact || !is_intact(near.subspan(within.begin, within.size()), within.begin));
}

void MarginRun::fail_at(std::size_t array, std::string_view verb, bool is_within_array) const {
  const KernelFacts& facts = launch_.kernel().facts;
  const plan::KernelArray& described = launch_.bound().spec.arrays[array];
  const std::string ids = plan::describe_box(plan_, plan_.box(step_));
  if (is_within_array && window_of(array).region.size_bytes() != described.size_bytes())
    throw Error(narrow_window(facts, launch_.bound(), array, "the slice with " + ids, verb),
                Error::Stage::running);
  fail(FindingId::buffer_overrun,
       fmt::format("the slice with {} {} past an end of {}, whose shape is ({}).", ids, verb,
                   rules::describe_parameter(facts, sources_[array].parameter),
                   fmt::join(described.shape, ", ")),
       "check the indices in the kernel, shrink the range, or enlarge the array.");
}

RunOutcome MarginRun::run(std::span<const MarginFill> fill) {
  for (std::size_t array = 0; array < arrays_.size(); ++array) {
    if (arrays_[array].guarded) {
      use_host([&] { lay_out(array, fill[array]); });
    } else {
      transfer(Lane::upload, array, buffers_[array], arrays_[array].start);
    }
  }
  execute();
  RunOutcome outcome(arrays_.size());
  for (std::size_t array = 0; array < arrays_.size(); ++array) collect(array, outcome[array]);
  return outcome;
}

void MarginRun::run_plan(const std::function<RunOutcome()>& run_step) {
  exec::PlannedJob planned = launch_.planned_job({std::shared_ptr<void>(), &launch_plan_});
  for (std::size_t array = 0; array < sources_.size(); ++array) {
    exec::Binding& binding = planned.bindings[array];
    if (has_margins(launch_.bound(), array)) {
      binding = {.is_moved_by_launch = true};
    } else if (binding.resident == nullptr) {
      binding = {
          .produce = std::bind_front(store_.read, array), .flags = binding.flags, .place = binding.place};
    }
  }
  planned.launch_step = [&](std::size_t step, std::span<const cl_mem> buffers, exec::Launcher& launcher) {
    start_step(step, buffers, launcher);
    finish_step(run_step());
  };
  exec::run_on_one_device(device_, planned);
}

void MarginRun::finish_step(RunOutcome outcome) {
  for (std::size_t array = 0; array < arrays_.size(); ++array) {
    ArrayState& state = arrays_[array];
    if (state.is_written) state.start = std::move(outcome[array]);
    if (!state.guarded) {
      transfer(Lane::upload, array, buffers_[array], state.start);
    } else if (plan::is_downloaded(plan_.arrays()[array].access) && !plan_.inherits(step_ + 1, array)) {
      use_host([&] { store_.write(array, step_, state.start); });
    }
  }
}

namespace {

constexpr double huge_float = 1e30;

template <class Scalar>
Scalar scalar_at(std::span<const std::byte> bytes, std::size_t offset_bytes) {
  Scalar value;
  std::memcpy(&value, &bytes[offset_bytes], sizeof value);
  return value;
}

template <class Scalar>
Scalar poison_scalar(Poison poison, std::span<const std::byte> window) {
  using Limit = std::numeric_limits<Scalar>;
  if constexpr (!Limit::is_integer) {
    return poison == Poison::invalid ? Limit::quiet_NaN()
                                     : static_cast<Scalar>(poison == Poison::high ? huge_float : -huge_float);
  } else {
    Scalar value = poison == Poison::low ? 0 : 1;
    for (std::size_t at = 0; at < window.size() && poison != Poison::invalid; at += sizeof value) {
      value = poison == Poison::low ? std::min(value, scalar_at<Scalar>(window, at))
                                    : std::max(value, scalar_at<Scalar>(window, at));
    }
    return poison == Poison::past_high && value < Limit::max() ? static_cast<Scalar>(value + 1) : value;
  }
}

void fill_with_poison(const ElementType& type, Poison poison, std::span<const std::byte> window,
                      std::span<std::byte> to) {
  const auto fill = [&](auto value) { repeat_bytes(std::as_bytes(std::span(&value, 1)), to); };
  if (with_scalar_type(part_kind(type.kind),
                       [&]<class Scalar>(Scalar) { fill(poison_scalar<Scalar>(poison, window)); }))
    return;
  if (type.kind == TypeKind::f16)
    return fill(static_cast<std::uint16_t>(poison == Poison::invalid ? 0x7e00
                                           : poison == Poison::high  ? 0x7bff
                                                                     : 0xfbff));
  if (type.kind == TypeKind::boolean) return fill(poison != Poison::low);
  // Bytes of an unknown type: as an int this is -1, 1 or 0, and as a float the first is a NaN.
  fill(std::int32_t{poison == Poison::invalid ? -1 : poison == Poison::high ? 1 : 0});
  for (const Field& field : type.fields)
    repeat_bytes(poison_element(field.type, poison, {}),
                 to.subspan(field.offset_bytes, size_bytes_of(field)));
}

}  // namespace

std::vector<std::byte> poison_element(const ElementType& type, Poison poison,
                                      std::span<const std::byte> window) {
  std::vector<std::byte> element(type.size_bytes);
  if (poison != Poison::none) fill_with_poison(type, poison, window, element);
  return element;
}

bool shows_poison(const ElementType& type, std::span<const std::byte> truth,
                  std::span<const std::byte> result) {
  bool shows = false;
  with_scalar_type(part_kind(type.kind), [&]<class Scalar>(Scalar) {
    const auto is_ordinary = [](Scalar value) {
      return std::abs(static_cast<double>(value)) < huge_float * 1e-10;
    };
    for (std::size_t at = 0; at < truth.size() && !shows; at += sizeof(Scalar)) {
      shows = is_ordinary(scalar_at<Scalar>(truth, at)) && !is_ordinary(scalar_at<Scalar>(result, at));
    }
  });
  return shows;
}

}  // namespace clfit::launch
