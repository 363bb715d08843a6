#include "run/window_mover.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/bytes.hpp"
#include "core/host_copy.hpp"
#include "device/host_memory.hpp"

namespace clfit::run {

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
  std::uint64_t bytes = 0;
  for (std::size_t array = 0; array < plan.arrays().size(); ++array) {
    if (plan.arrays()[array].access != Access::scratch) bytes += plan.fresh_bytes(array);
  }
  if (bytes < policy.least_step_bytes * plan.step_count()) return false;
  policy.bytes_until_worthwhile -= std::min(bytes, policy.bytes_until_worthwhile);
  return policy.bytes_until_worthwhile == 0;
}

bool mostly_uploads(const plan::Plan& plan) {
  std::uint64_t upload_bytes = 0;
  std::uint64_t download_bytes = 0;
  for (std::size_t array = 0; array < plan.arrays().size(); ++array) {
    if (plan::is_uploaded(plan.arrays()[array].access)) upload_bytes += plan.fresh_bytes(array);
    if (plan::is_downloaded(plan.arrays()[array].access)) download_bytes += plan.fresh_bytes(array);
  }
  return download_bytes < upload_bytes / 4;
}

}  // namespace

std::span<std::byte> window_in_place(const detail::EngineState& engine, const Job& job, std::size_t step,
                                     std::size_t array) {
  const plan::Window& window = job.plan.windows(step)[array];
  const Binding& binding = job.bindings[array];
  const Access access = job.plan.arrays()[array].access;
  const bool shares_memory = engine.device.info.limits.shares_host_memory && binding.flags == 0;
  if (shares_memory && binding.is_disposable) return {binding.host, window.region.row_bytes};
  // A failed slice must be able to run again, so it may not damage its own input; and the padding before a
  // written window belongs to another slice.
  const bool safe = access == Access::read || (access != Access::update && window.lead_bytes == 0);
  if (!shares_memory || engine.options.transfer == Transfer::copy || !safe || binding.host == nullptr ||
      binding.in_place_alignment_bytes == 0 || !window.region.contiguous() || window.region.row_bytes == 0) {
    return {};
  }
  std::byte* start = binding.host + (window.region.offset_bytes - window.lead_bytes);
  if (reinterpret_cast<std::uintptr_t>(start) % binding.in_place_alignment_bytes != 0) return {};
  return {start, window.lead_bytes + window.region.row_bytes};
}

WindowMover::WindowMover(detail::EngineState& engine, const Job& job, Feed& feed)
    : engine_(engine),
      job_(job),
      feed_(feed),
      slack_bytes_((engine.budget.free_bytes() - job.plan.needed_bytes()) /
                   std::max<std::size_t>(job.bindings.size(), 1)),
      stages_(should_stage(engine.staging, job.plan)),
      mostly_uploads_(stages_ && mostly_uploads(job.plan)),
      idle_images_(job.bindings.size()) {
  // The banks of an earlier job's buffers are those of another kernel's arguments.
  if (engine.device.quirks.banks_follow_arguments) engine.memory.trim_idle(0);
  if (!engine.device.is_almaif()) return;
  // This driver never splits a freed buffer, so a mix of sizes soon exhausts a board that has room.
  engine.memory.trim_idle(0);
  uniform_bytes_ = largest_window_bytes(job.plan, engine.budget.free_bytes());
}

bool WindowMover::is_held(const StepInFlight& step, std::size_t array) const {
  const Order& order = step.order;
  const Access access = job_.plan.arrays()[array].access;
  if (order.held == Held::none || !plan::is_downloaded(access) || step.backups[array]) return false;
  return order.held == Held::all || access == Access::update || job_.bindings[array].consume;
}

bool WindowMover::is_partial(const Order& order, std::size_t array) const {
  return order.held != Held::none && job_.bindings[array].fold;
}

bool WindowMover::can_release(const StepInFlight& step, std::size_t array) const {
  const Binding& binding = job_.bindings[array];
  return is_held(step, array) && step.ends_order && step.order.held == Held::unrepeatable && !binding.fold &&
         !binding.consume;
}

device::SharedBuffer WindowMover::buffer_for(StepInFlight& step, std::size_t array) {
  const plan::Window& window = job_.plan.windows(step.step)[array];
  const auto host = window_in_place(engine_, job_, step.step, array);
  if (!host.empty() && !step.order.is_isolated && !is_held(step, array)) {
    // An input's pages may be read-only. Intel's GPU driver takes those only if the host will not write
    // either.
    const bool read_only = job_.plan.arrays()[array].access == Access::read;
    return engine_.memory.allocate(
        window.device_bytes, read_only ? CL_MEM_READ_ONLY | CL_MEM_HOST_NO_ACCESS : CL_MEM_READ_WRITE, host);
  }
  cl_mem_flags flags = job_.bindings[array].flags;
  if ((flags & (CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY)) == 0) flags |= CL_MEM_READ_WRITE;
  const bool is_uniform = !uniform_bytes_.empty();
  const std::uint64_t bytes = is_uniform ? uniform_bytes_[array] : window.device_bytes;
  const std::uint64_t slack_bytes = window.kept || is_uniform ? 0 : std::min(slack_bytes_, bytes / 8);
  const auto& place = job_.bindings[array].place;
  const std::size_t bank = place ? array + 1 : 0;
  if (auto idle = engine_.memory.take_idle(bytes, bytes + slack_bytes, flags, bank)) return idle;
  device::SharedBuffer fresh = engine_.memory.allocate(bytes, flags, {}, step.new_buffer_bytes);
  if (!fresh) return nullptr;
  step.new_buffer_bytes += bytes;
  fresh->bank = bank;
  if (place) place(fresh->handle());
  return fresh;
}

std::uint64_t WindowMover::image_bytes(std::size_t step, std::size_t array) const {
  const Region& region = job_.plan.windows(step)[array].region;
  return job_.plan.arrays()[array].packed ? region.size_bytes() : region.span_bytes();
}

device::Copy WindowMover::copy_of(StepInFlight& step, std::size_t array, bool through_image) {
  const plan::Window& window = job_.plan.windows(step.step)[array];
  device::Copy copy{job_.bindings[array].host, window.region, step.buffers[array]->handle(),
                    window.lead_bytes, job_.plan.arrays()[array].packed};
  if (copy.host_array != nullptr && !through_image) return copy;
  copy.region = {.row_bytes = image_bytes(step.step, array)};
  HostImage& image = step.images[array];
  if (image.empty() && !idle_images_[array].empty()) {
    image = std::move(idle_images_[array].back());
    idle_images_[array].pop_back();
  }
  // Ragged windows differ a little in size.
  if (image.capacity() < copy.region.row_bytes) {
    image = {};
    const std::uint64_t capacity_bytes = copy.region.row_bytes + copy.region.row_bytes / 8;
    if (!device::has_host_room(capacity_bytes)) device::fail_for_host_room(capacity_bytes);
    image.reserve(capacity_bytes);
  }
  image.resize(copy.region.row_bytes);
  copy.host_array = image.data();
  return copy;
}

std::byte* WindowMover::begin_backup(StepInFlight& step, std::size_t array) {
  if (!can_release(step, array)) return nullptr;
  step.backups[array] = engine_.pinned_pool.borrow(image_bytes(step.step, array));
  return step.backups[array] ? step.backups[array]->bytes().data() : nullptr;
}

void WindowMover::undo(const StepInFlight& step) const {
  for (std::size_t array = 0; array < step.backups.size() && step.downloading; ++array) {
    if (!step.backups[array]) continue;
    const Output window{array, job_.plan.work(step.step), job_.plan.windows(step.step)[array].region};
    job_.deliver(window, step.backups[array]->bytes(), store_in_memory);
  }
}

device::Copy WindowMover::upload_of(StepInFlight& step, std::size_t array) {
  const Binding& binding = job_.bindings[array];
  const bool partial = is_partial(step.order, array);
  const bool must_pack = engine_.device.quirks.loses_rectangular_writes &&
                         !job_.plan.windows(step.step)[array].region.contiguous();
  const device::Copy copy = copy_of(step, array, step.order.is_isolated || partial || must_pack);
  const std::span image(step.images[array]);
  if (partial) {
    binding.fill_with_identity(image);
  } else if (binding.produce) {
    feed_.use_host([&] { binding.produce(step.step, image); }, false);
  } else if (!image.empty()) {
    // An input may be the same memory as an array that is updated.
    const auto& arrays = job_.plan.arrays();
    const bool is_shared = std::none_of(arrays.begin(), arrays.end(), [](const plan::Array& other) {
      return other.access == Access::update;
    });
    const Region& region = job_.plan.windows(step.step)[array].region;
    for_each_row(region, arrays[array].packed, [&](std::uint64_t from_bytes, std::uint64_t to_bytes) {
      // In chunks, since the end of the job waits for the one that is being copied.
      for (std::uint64_t done_bytes = 0; done_bytes < region.row_bytes; done_bytes += 4_MiB) {
        const std::span chunk(binding.host + from_bytes + done_bytes,
                              std::min(region.row_bytes - done_bytes, 4_MiB));
        feed_.use_host([&] { store_in_memory(&image[to_bytes + done_bytes], chunk); }, is_shared);
      }
    });
  }
  return copy;
}

void WindowMover::take_halo(device::Copy& copy, const StepInFlight& step, std::size_t array,
                            StepInFlight& previous) const {
  const Binding& binding = job_.bindings[array];
  const plan::Window& earlier = job_.plan.windows(previous.step)[array];
  const Interval had = earlier.region.span();
  const Interval wanted = copy.region.span();
  if (job_.plan.arrays()[array].access != Access::read || binding.host == nullptr ||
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
    engine_.device.keep_order();
    cl::Event event = device::copy_on_device(engine_.device.kernel_queue, step.buffers[halo.array]->handle(),
                                             halo.bytes, halo.next_buffer, halo.next_offset_bytes);
    step.commands.push_back({std::move(event), TraceSpan::Lane::upload, job_.plan.arrays()[halo.array].name});
  }
}

bool WindowMover::bring(StepInFlight& step, std::size_t array, StepInFlight* previous) {
  const plan::Window& window = job_.plan.windows(step.step)[array];
  const plan::Array& description = job_.plan.arrays()[array];
  const Binding& binding = job_.bindings[array];
  device::SharedBuffer& buffer = step.buffers[array];
  if (window.kept) buffer = engine_.memory.find_kept(binding.content, window.region);
  if (buffer && !(step.order.is_isolated && buffer->is_host_memory())) return true;
  if (std::exchange(buffer, nullptr)) engine_.memory.forget(binding.content);
  buffer = buffer_for(step, array);
  if (!buffer) return false;
  if (window.kept) engine_.memory.keep(binding.content, window.region, buffer);
  if (window.region.row_bytes == 0) return true;

  const cl::CommandQueue& queue = engine_.device.upload_queue;
  const bool is_overwritten = description.access == Access::overwrite || binding.skips_upload;
  if (description.access == Access::write || (is_overwritten && description.may_be_skipped)) {
    const Interval bytes{0, buffer->is_host_memory() ? window.region.row_bytes : window.device_bytes};
    step.commands.push_back(
        {device::fill(queue, buffer->handle(), bytes, 0), TraceSpan::Lane::upload, description.name});
  } else if (!binding.repeated_element.empty()) {
    const Interval bytes{window.lead_bytes, window.lead_bytes + image_bytes(step.step, array)};
    for (cl::Event& event : device::repeat(queue, buffer->handle(), bytes, binding.repeated_element)) {
      step.commands.push_back({std::move(event), TraceSpan::Lane::upload, description.name});
    }
  } else if (plan::is_uploaded(description.access) && !binding.skips_upload && !buffer->is_host_memory()) {
    device::Copy copy = upload_of(step, array);
    if (previous != nullptr && step.images[array].empty()) take_halo(copy, step, array, *previous);
    if (copy.region.row_bytes == 0) return true;
    Command command{{}, TraceSpan::Lane::upload, description.name, copy.region.size_bytes()};
    if (stages_ && device::Stager::can_stage(copy)) {
      command.staged = engine_.stager.upload(copy, mostly_uploads_, begin_backup(step, array));
    } else {
      command.event = device::upload(queue, copy);
    }
    step.commands.push_back(std::move(command));
  }
  return true;
}

bool WindowMover::leaves_with(const StepInFlight& step, std::size_t array) const {
  const plan::Window& window = job_.plan.windows(step.step)[array];
  return plan::is_downloaded(job_.plan.arrays()[array].access) && window.device_bytes > 0 &&
         window.region.row_bytes > 0 && (step.ends_order || !job_.plan.inherits(step.step + 1, array));
}

void WindowMover::start_downloads(StepInFlight& step) {
  if (std::exchange(step.downloading, true)) return;
  const cl::CommandQueue& queue = engine_.device.download_queue;
  const cl::Event last_kernel = step.commands.back().event;
  const device::WaitList after{{&last_kernel(), 1}};
  const std::size_t commands_before = step.commands.size();
  for (std::size_t array = 0; array < step.buffers.size(); ++array) {
    if (!leaves_with(step, array)) continue;
    const std::string& name = job_.plan.arrays()[array].name;
    const std::uint64_t bytes = job_.plan.windows(step.step)[array].region.size_bytes();
    if (step.buffers[array]->is_host_memory()) {
      step.mappings.push_back(device::publish(queue, step.buffers[array]->handle(), {0, bytes}, after));
      step.commands.push_back({step.mappings.back().event, TraceSpan::Lane::download, name});
    } else if (const device::Copy copy = copy_of(step, array, is_held(step, array) || step.order.is_isolated);
               stages_ && device::Stager::can_stage(copy)) {
      step.commands.push_back(
          {{}, TraceSpan::Lane::download, name, bytes, engine_.stager.download(copy, last_kernel)});
    } else {
      step.commands.push_back({device::download(queue, copy, after), TraceSpan::Lane::download, name, bytes});
    }
  }
  if (step.commands.size() > commands_before) device::check(clFlush(queue()), "start the downloads");
  step.has_all_commands = true;
}

void WindowMover::deliver(StepInFlight& step, std::vector<Output>& outputs) {
  for (std::size_t array = 0; array < step.buffers.size(); ++array) {
    HostImage& image = step.images[array];
    if (leaves_with(step, array)) {
      Output output{array, job_.plan.work(step.step), job_.plan.windows(step.step)[array].region,
                    is_partial(step.order, array)};
      const bool held = is_held(step, array) && !can_release(step, array);
      if (can_release(step, array)) {
        job_.deliver(output, image, copy_on_several_cores);
      } else if (held) {
        output.bytes = std::exchange(image, {});
      } else if (step.order.is_isolated) {
        feed_.use_host([&] { job_.deliver(output, image, store_in_memory); }, false);
      } else if (const auto& consume = job_.bindings[array].consume) {
        consume(output.work, output.region, image, store_in_memory);
      }
      if (held || job_.plan.arrays()[array].access == Access::write) outputs.push_back(std::move(output));
    }
    if (!image.empty()) idle_images_[array].push_back(std::move(image));
  }
}

}  // namespace clfit::run
