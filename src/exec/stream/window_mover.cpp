#include "exec/stream/window_mover.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/bytes.hpp"
#include "base/host/parallel.hpp"
#include "device/runtime_use.hpp"

namespace clfit::exec {

using plan::Access;

namespace {

/// Each array's largest window, or nothing if those do not fit together.
std::vector<std::uint64_t> largest_window_bytes(const plan::Plan& plan, std::uint64_t free_bytes) {
  std::vector<std::uint64_t> largest(plan.arrays().size());
  for (std::size_t step = 0; step < plan.step_count(); ++step) {
    for (std::size_t array = 0; array < largest.size(); ++array)
      largest[array] = std::max(largest[array], plan.windows(step)[array].device_bytes);
  }
  if (std::accumulate(largest.begin(), largest.end(), std::uint64_t{0}) > free_bytes) largest.clear();
  return largest;
}

/// Decides whether a job is staged, and counts its bytes towards the next such decision.
bool should_stage(detail::StagingPolicy& policy, const plan::Plan& plan) {
  if (policy.bytes_until_worthwhile == unlimited) return false;
  const std::uint64_t bytes = fresh_bytes_of(plan, is_moved);
  if (bytes < policy.least_step_bytes * plan.step_count()) return false;
  policy.bytes_until_worthwhile -= std::min(bytes, policy.bytes_until_worthwhile);
  return policy.bytes_until_worthwhile == 0;
}

}  // namespace

std::uint64_t fresh_bytes_of(const plan::Plan& plan, bool (*counts)(Access)) {
  std::uint64_t bytes = 0;
  for (std::size_t array = 0; array < plan.arrays().size(); ++array) {
    if (counts(plan.arrays()[array].access)) bytes = saturating_add(bytes, plan.fresh_bytes(array));
  }
  return bytes;
}

std::span<std::byte> window_in_place(const detail::DeviceState& state, const PlannedJob& planned,
                                     std::size_t step, std::size_t array) {
  const plan::Window& window = planned.plan.windows(step)[array];
  const Binding& binding = planned.bindings[array];
  const Access access = planned.plan.arrays()[array].access;
  const bool shares_memory = state.device.info.limits.shares_host_memory && binding.flags == 0;
  // A failed slice must be able to run again, so it may not damage its own input; and the padding before a
  // written window belongs to another slice.
  const bool safe = access == Access::read || (access != Access::update && window.lead_bytes == 0 &&
                                               window.use != plan::WindowUse::only_read);
  if (!shares_memory || state.options.transfer == Transfer::copy || !safe || binding.host == nullptr ||
      binding.in_place_alignment_bytes == 0 || !window.region.contiguous() || window.region.row_bytes == 0) {
    return {};
  }
  std::byte* start = binding.host + (window.region.offset_bytes - window.lead_bytes);
  if (reinterpret_cast<std::uintptr_t>(start) % binding.in_place_alignment_bytes != 0) return {};
  return {start, window.lead_bytes + window.region.row_bytes};
}

WindowMover::WindowMover(detail::DeviceState& state, const PlannedJob& planned, SliceSource& source,
                         bool traces)
    : state_(state),
      queues_(state.queues_for(traces)),
      stager_(state.stager_for(traces)),
      planned_(planned),
      source_(source),
      slack_bytes_((state.budget.free_bytes() - planned.plan.needed_bytes()) /
                   std::max<std::size_t>(planned.bindings.size(), 1)),
      stages_(should_stage(state.staging, planned.plan)),
      mostly_uploads_(stages_ && fresh_bytes_of(planned.plan, plan::is_downloaded) <
                                     fresh_bytes_of(planned.plan, plan::is_uploaded) / 4),
      idle_host_buffers_(planned.bindings.size()) {
  // The banks of an earlier job's buffers are those of another kernel's arguments.
  if (state.device.quirks.banks_follow_arguments) state.memory.trim_idle(0);
  if (!state.device.quirks.never_splits_buffers) return;
  // Buffers of mixed sizes would soon exhaust this device, so all get one size.
  state.memory.trim_idle(0);
  uniform_bytes_ = largest_window_bytes(planned.plan, state.budget.free_bytes());
}

bool WindowMover::is_buffered(const StepInFlight& step, std::size_t array) const {
  const SliceBatch& batch = step.batch;
  const Access access = planned_.plan.arrays()[array].access;
  if (batch.buffering == Buffering::none || !plan::is_downloaded(access)) return false;
  return batch.buffering == Buffering::all || access == Access::update || planned_.bindings[array].consume;
}

bool WindowMover::is_partial(const SliceBatch& batch, std::size_t array) const {
  return batch.buffering != Buffering::none && planned_.bindings[array].fold;
}

bool WindowMover::can_release(const StepInFlight& step, std::size_t array) const {
  const Binding& binding = planned_.bindings[array];
  return is_buffered(step, array) && step.ends_batch && step.batch.buffering == Buffering::updates_only &&
         !binding.fold && !binding.consume;
}

memory::SharedBuffer WindowMover::buffer_for(StepInFlight& step, std::size_t array) {
  const plan::Window& window = planned_.plan.windows(step.step)[array];
  const auto host = window_in_place(state_, planned_, step.step, array);
  if (!host.empty() && !step.batch.is_isolated && !is_buffered(step, array)) {
    // An input's pages may be read-only. Intel's GPU driver takes those only if the host will not write
    // either.
    const bool read_only = planned_.plan.arrays()[array].access == Access::read;
    return state_.memory.allocate(
        window.device_bytes, read_only ? CL_MEM_READ_ONLY | CL_MEM_HOST_NO_ACCESS : CL_MEM_READ_WRITE, host);
  }
  cl_mem_flags flags = planned_.bindings[array].flags;
  if ((flags & (CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY)) == 0) flags |= CL_MEM_READ_WRITE;
  const bool is_uniform = !uniform_bytes_.empty();
  const std::uint64_t bytes = is_uniform ? uniform_bytes_[array] : window.device_bytes;
  const std::uint64_t slack_bytes = window.kept || is_uniform ? 0 : std::min(slack_bytes_, bytes / 8);
  const auto& place = planned_.bindings[array].place;
  const std::size_t bank = place ? array + 1 : 0;
  if (auto idle = state_.memory.take_idle(bytes, bytes + slack_bytes, flags, bank)) return idle;
  memory::SharedBuffer fresh = state_.memory.allocate(bytes, flags, {}, step.new_buffer_bytes);
  if (!fresh) return nullptr;
  step.new_buffer_bytes += bytes;
  fresh->bank = bank;
  if (place) place(fresh->handle());
  return fresh;
}

std::uint64_t WindowMover::host_buffer_bytes(std::size_t step, std::size_t array) const {
  const Region& region = planned_.plan.windows(step)[array].region;
  return planned_.plan.arrays()[array].packed ? region.size_bytes() : region.span_bytes();
}

device::Copy WindowMover::copy_of(StepInFlight& step, std::size_t array, bool through_host_buffer) {
  const plan::Window& window = planned_.plan.windows(step.step)[array];
  device::Copy copy{planned_.bindings[array].host, window.region, step.buffers[array]->handle(),
                    window.lead_bytes, planned_.plan.arrays()[array].packed};
  if (copy.host_array != nullptr && !through_host_buffer) return copy;
  copy.region = {.row_bytes = host_buffer_bytes(step.step, array)};
  HostBuffer& host_buffer = step.host_buffers[array];
  if (host_buffer.empty() && !idle_host_buffers_[array].empty()) {
    host_buffer = std::move(idle_host_buffers_[array].back());
    idle_host_buffers_[array].pop_back();
  }
  // The spare capacity lets the buffer serve later windows that are a little larger.
  if (host_buffer.capacity() < copy.region.row_bytes) {
    host_buffer = {};
    const std::uint64_t capacity_bytes = copy.region.row_bytes + copy.region.row_bytes / 8;
    if (!device::can_allocate_on_host(capacity_bytes)) device::fail_host_allocation(capacity_bytes);
    host_buffer.reserve(capacity_bytes);
  }
  host_buffer.resize(copy.region.row_bytes);
  copy.host_array = host_buffer.data();
  return copy;
}

device::Copy WindowMover::upload_of(StepInFlight& step, std::size_t array) {
  const Binding& binding = planned_.bindings[array];
  const bool partial = is_partial(step.batch, array);
  const bool must_pack = state_.device.quirks.loses_rectangular_writes &&
                         !planned_.plan.windows(step.step)[array].region.contiguous();
  const device::Copy copy = copy_of(step, array, step.batch.is_isolated || partial || must_pack);
  const std::span host_buffer(step.host_buffers[array]);
  if (partial) {
    binding.fill_with_identity(host_buffer);
  } else if (binding.produce) {
    source_.use_host([&] { binding.produce(step.step, host_buffer); }, false);
  } else if (!host_buffer.empty()) {
    // An input may be the same memory as an array that is updated.
    const auto& arrays = planned_.plan.arrays();
    const bool is_shared = std::ranges::count(arrays, Access::update, &plan::Array::access) == 0;
    const Region& region = planned_.plan.windows(step.step)[array].region;
    for_each_row(region, arrays[array].packed, [&](std::uint64_t from_bytes, std::uint64_t to_bytes) {
      // The copy goes in chunks, since a job that ends has to wait for the chunk that is being copied.
      for (std::uint64_t done_bytes = 0; done_bytes < region.row_bytes; done_bytes += 4_MiB) {
        const std::span chunk(binding.host + from_bytes + done_bytes,
                              std::min(region.row_bytes - done_bytes, 4_MiB));
        source_.use_host([&] { store_in_memory(&host_buffer[to_bytes + done_bytes], chunk); }, is_shared);
      }
    });
  }
  return copy;
}

void WindowMover::take_halo(device::Copy& copy, const StepInFlight& step, std::size_t array,
                            StepInFlight& previous) const {
  const Binding& binding = planned_.bindings[array];
  const plan::Window& earlier = planned_.plan.windows(previous.step)[array];
  const Interval had = earlier.region.span();
  const Interval wanted = copy.region.span();
  if (planned_.plan.arrays()[array].access != Access::read || binding.host == nullptr ||
      binding.in_place_alignment_bytes == 0 || !previous.buffers[array] || !earlier.region.contiguous() ||
      !copy.region.contiguous() || wanted.begin < had.begin || wanted.begin >= had.end) {
    return;
  }
  const std::uint64_t halo_bytes = std::min(had.end, wanted.end) - wanted.begin;
  const std::uint64_t begin = earlier.lead_bytes + (wanted.begin - had.begin);
  previous.halos.push_back(
      {array, {begin, begin + halo_bytes}, step.buffers[array]->handle(), copy.buffer_offset_bytes});
  copy.buffer_offset_bytes += halo_bytes;
  copy.region = {wanted.begin + halo_bytes, wanted.size() - halo_bytes};
  if (previous.launched) hand_on_halos(previous);
}

void WindowMover::hand_on_halos(StepInFlight& step) const {
  for (const Halo& halo : std::exchange(step.halos, {})) {
    queues_.keep_order();
    device::EventHandle event =
        device::copy_on_device(queues_.kernel_queue, step.buffers[halo.array]->handle(), halo.bytes,
                               halo.next_buffer, halo.next_offset_bytes);
    step.commands.push_back(
        {std::move(event), TraceSpan::Lane::upload, planned_.plan.arrays()[halo.array].name});
  }
}

bool WindowMover::upload_window(StepInFlight& step, std::size_t array, StepInFlight* previous) {
  const plan::Window& window = planned_.plan.windows(step.step)[array];
  const plan::Array& description = planned_.plan.arrays()[array];
  const Binding& binding = planned_.bindings[array];
  memory::SharedBuffer& buffer = step.buffers[array];
  if (window.kept) buffer = state_.memory.find_kept(binding.content, window.region);
  if (buffer && !(step.batch.is_isolated && buffer->is_host_memory())) return true;
  if (std::exchange(buffer, nullptr)) state_.memory.forget(binding.content);
  buffer = buffer_for(step, array);
  if (!buffer) return false;
  if (window.kept) state_.memory.keep(binding.content, window.region, buffer);
  if (window.region.row_bytes == 0 || window.use == plan::WindowUse::overwritten) return true;

  const device::QueueHandle& queue = queues_.upload_queue;
  const bool is_overwritten = description.access == Access::overwrite || binding.skips_upload;
  if (description.access == Access::write || (is_overwritten && description.may_be_skipped)) {
    const Interval bytes{0, buffer->is_host_memory() ? window.region.row_bytes : window.device_bytes};
    step.commands.push_back(
        {device::fill_with_zeros(queue, buffer->handle(), bytes), TraceSpan::Lane::upload, description.name});
  } else if (!binding.repeated_element.empty()) {
    const Interval bytes{window.lead_bytes, window.lead_bytes + host_buffer_bytes(step.step, array)};
    for (device::EventHandle& event :
         device::repeat(queue, buffer->handle(), bytes, binding.repeated_element)) {
      step.commands.push_back({std::move(event), TraceSpan::Lane::upload, description.name});
    }
  } else if (plan::is_uploaded(description.access) && !binding.skips_upload && !buffer->is_host_memory()) {
    device::Copy copy = upload_of(step, array);
    if (previous != nullptr && step.host_buffers[array].empty()) take_halo(copy, step, array, *previous);
    if (copy.region.row_bytes == 0) return true;
    Command command{{}, TraceSpan::Lane::upload, description.name, copy.region.size_bytes()};
    if (stages_ && memory::Stager::can_stage(copy)) {
      command.staged = stager_.upload(copy, mostly_uploads_);
    } else {
      command.event = device::upload(queue, copy);
    }
    step.commands.push_back(std::move(command));
  }
  return true;
}

bool WindowMover::is_downloaded_after(const StepInFlight& step, std::size_t array) const {
  const plan::Window& window = planned_.plan.windows(step.step)[array];
  return plan::is_downloaded(planned_.plan.arrays()[array].access) && window.device_bytes > 0 &&
         window.region.row_bytes > 0 && window.use != plan::WindowUse::only_read &&
         (step.ends_batch || !planned_.plan.inherits(step.step + 1, array));
}

void WindowMover::start_downloads(StepInFlight& step) {
  if (std::exchange(step.downloading, true)) return;
  const device::QueueHandle& queue = queues_.download_queue;
  const device::EventHandle last_kernel = step.commands.back().event;
  const device::WaitList after{{&last_kernel(), 1}};
  const std::size_t commands_before = step.commands.size();
  if (step.check) {
    HostBuffer& status = step.host_buffers.back();
    status.resize(step.check->size_bytes);
    step.commands.push_back(
        {device::download(queue, {status.data(), {0, status.size()}, step.check->buffer}, after),
         TraceSpan::Lane::download, "guards"});
  }
  for (std::size_t array = 0; array < step.buffers.size(); ++array) {
    if (!is_downloaded_after(step, array) || !step.buffers[array]) continue;
    const std::string& name = planned_.plan.arrays()[array].name;
    const std::uint64_t bytes = planned_.plan.windows(step.step)[array].region.size_bytes();
    if (step.buffers[array]->is_host_memory()) {
      step.mappings.push_back(device::publish(queue, step.buffers[array]->handle(), {0, bytes}, after));
      step.commands.push_back({step.mappings.back().event, TraceSpan::Lane::download, name});
    } else if (const device::Copy copy =
                   copy_of(step, array, is_buffered(step, array) || step.batch.is_isolated);
               stages_ && memory::Stager::can_stage(copy)) {
      step.commands.push_back(
          {{}, TraceSpan::Lane::download, name, bytes, stager_.download(copy, last_kernel)});
    } else {
      step.commands.push_back({device::download(queue, copy, after), TraceSpan::Lane::download, name, bytes});
    }
  }
  if (step.commands.size() > commands_before) device::check(device::flush(queue()), "start the downloads");
  step.has_all_commands = true;
}

void WindowMover::deliver(StepInFlight& step, std::vector<Output>& outputs) {
  for (std::size_t array = 0; array < step.buffers.size(); ++array) {
    HostBuffer& host_buffer = step.host_buffers[array];
    if (is_downloaded_after(step, array)) {
      Output output{planned_.plan.owner_of(array), planned_.plan.box(step.step),
                    planned_.plan.windows(step.step)[array].region, is_partial(step.batch, array)};
      const bool held = step.buffers[array] && is_buffered(step, array) && !can_release(step, array);
      if (!step.buffers[array]) {
        output.is_partial = false;
      } else if (can_release(step, array)) {
        planned_.deliver(output, host_buffer, copy_on_several_cores);
      } else if (held) {
        output.bytes = std::exchange(host_buffer, {});
      } else if (step.batch.is_isolated) {
        source_.use_host([&] { planned_.deliver(output, host_buffer, store_in_memory); }, false);
      } else if (const auto& consume = planned_.bindings[array].consume) {
        consume(output.box, output.region, host_buffer, store_in_memory);
      }
      if (held || planned_.plan.arrays()[array].access == Access::write) outputs.push_back(std::move(output));
    }
    if (!host_buffer.empty()) idle_host_buffers_[array].push_back(std::move(host_buffer));
  }
}

}  // namespace clfit::exec
