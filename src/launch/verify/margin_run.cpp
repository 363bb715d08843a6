#include "launch/verify/margin_run.hpp"

#include <algorithm>
#include <cstring>

#include "base/bytes.hpp"
#include "device/transfer.hpp"
#include "exec/executor.hpp"
#include "model/index.hpp"

namespace clfit::launch {

MarginRun::MarginRun(DeviceLaunch& launch, const plan::Plan& plan, std::uint64_t margin_bytes)
    : launch_(launch),
      sources_(launch.bound().sources),
      engine_(device_state(launch.kernel().engine)),
      plan_(plan),
      margin_bytes_(margin_bytes),
      arrays_(sources_.size()) {
  for (std::size_t array = 0; array < arrays_.size(); ++array) {
    const plan::KernelArray& described = launch.bound().job.arrays[array];
    ArrayState& state = arrays_[array];
    state.content = memory::new_content_id();
    state.is_written = plan::is_downloaded(described.access) &&
                       launch.kernel().facts.parameters[sources_[array].parameter].writes != Seen::no;
    if (described.on_device || (described.access == plan::Access::read && is_whole(described.window) &&
                                !sources_[array].is_per_step))
      continue;
    std::uint64_t near_bytes = 0;
    for (std::size_t step = 0; step < plan.step_count(); ++step)
      near_bytes = std::max(near_bytes, plan.windows(step)[array].device_bytes);
    // Far enough for an index that is wrong by several times the array.
    const std::uint64_t reach_bytes =
        std::clamp(saturating_multiply(described.size_bytes(), 4), 1_MiB, 256_GiB);
    state.shadow = std::make_unique<GuardedHostBuffer>(
        near_bytes, engine_.device.info.limits.shares_host_memory ? reach_bytes : 0);
  }
}

MarginRun::~MarginRun() {
  for (const ArrayState& state : arrays_) engine_.memory.forget(state.content);
}

void MarginRun::copy_device_array(std::size_t array, std::span<std::byte> host, bool to_device) const {
  if (host.empty()) return;
  const device::Copy copy{host.data(), {.row_bytes = host.size()}, sources_[array].resident()};
  const cl::CommandQueue& queue = engine_.device.kernel_queue;
  engine_.device.keep_order();
  device::check(
      device::outcome_of(to_device ? device::upload(queue, copy) : device::download(queue, copy, {})),
      "copy a device array");
}

void MarginRun::start_step(std::size_t step) {
  step_ = step;
  for (std::size_t array = 0; array < arrays_.size(); ++array) {
    ArrayState& state = arrays_[array];
    const plan::Array& described = plan_.arrays()[array];
    if (state.shadow && !plan_.inherits(step, array)) {
      const Region& region = window_of(array).region;
      state.start.assign(described.packed ? region.size_bytes() : region.span_bytes(), {});
      if ((plan::is_uploaded(described.access) && !sources_[array].skips_upload) ||
          described.access == plan::Access::scratch)
        launch_.read_window(plan_, step, array, state.start);
    } else if (!state.shadow && state.is_written && step == 0) {
      state.start.resize(launch_.bound().job.arrays[array].size_bytes());
      copy_device_array(array, state.start, false);
    }
  }
}

Interval MarginRun::bytes_within_array(std::size_t array) const {
  const std::uint64_t near_bytes = arrays_[array].shadow->near().size();
  if (launch_.bound().job.rebased || sources_[array].is_per_step) return {0, near_bytes};
  const plan::KernelArray& described = launch_.bound().job.arrays[array];
  const plan::Window& window = window_of(array);
  const std::uint64_t window_at = margin_bytes_ + window.lead_bytes;
  return {window_at - round_down(std::min(window_at, window.region.offset_bytes), described.element_bytes),
          window_at + round_down(std::min(near_bytes - window_at,
                                          described.size_bytes() - window.region.offset_bytes),
                                 described.element_bytes)};
}

void MarginRun::lay_out(std::size_t array, const MarginFill& surroundings) {
  ArrayState& state = arrays_[array];
  const ArraySource& source = sources_[array];
  const plan::Window& window = window_of(array);
  const std::span<std::byte> near = state.shadow->near();
  const std::span<std::byte> far = state.shadow->far();
  const std::uint64_t window_at = margin_bytes_ + window.lead_bytes;
  const Interval within = bytes_within_array(array);

  // An offset that merely repeats the last one would give an empty row, as the zeros around a rebased table
  // do.
  const Poison poison =
      surroundings.poison == Poison::high && source.is_offset_table ? Poison::past_high : surroundings.poison;
  const std::vector<std::byte> element = poison_element(source.type, poison, state.start);
  repeat_bytes(element, far);
  std::fill_n(near.begin(), window_at % element.size(), std::byte{0});
  repeat_bytes(element, near.subspan(window_at % element.size()));
  if (surroundings.only_within_array) {
    std::fill_n(near.begin(), within.begin, std::byte{0});
    std::fill(near.subspan(within.end).begin(), near.end(), std::byte{0});
  }
  const bool has_neighbours =
      !launch_.bound().job.rebased && !source.is_per_step && plan::is_uploaded(plan_.arrays()[array].access);
  if (surroundings.poison == Poison::none && has_neighbours) {
    source.read(plan_.box(step_), window.region.offset_bytes - (window_at - within.begin),
                near.subspan(within.begin, within.size()));
  }
  for_each_row(window.region, plan_.arrays()[array].packed, [&](std::uint64_t, std::uint64_t row_at) {
    std::memcpy(&near[window_at + row_at], &state.start[row_at], window.region.row_bytes);
  });
  state.laid.assign(near.begin(), near.end());
  state.laid.insert(state.laid.end(), far.begin(), far.end());
}

void MarginRun::execute() {
  std::vector<plan::Array> described = plan_.arrays();
  std::vector<plan::Window> windows(plan_.windows(step_).begin(), plan_.windows(step_).end());
  std::vector<exec::Binding> bindings;
  for (std::size_t array = 0; array < arrays_.size(); ++array) {
    exec::Binding& binding = bindings.emplace_back(exec::Binding{.resident = sources_[array].resident(),
                                                                 .content = arrays_[array].content,
                                                                 .flags = sources_[array].flags,
                                                                 .place = launch_.placer_of(array)});
    if (has_margins(array)) {
      described[array].access = plan::Access::update;
      windows[array] = {{.row_bytes = windows[array].device_bytes}, windows[array].device_bytes};
      binding.host = arrays_[array].shadow->near().data();
      binding.is_disposable = true;
    } else {
      windows[array].kept = binding.resident == nullptr;
      binding.produce = [this, array](std::size_t, std::span<std::byte> window) {
        launch_.read_window(plan_, step_, array, window);
      };
    }
  }
  plan::Plan one_step(described, plan_.axes(), plan_.budget(), "");
  one_step.add_slice(plan_.box(step_), windows);

  // The kernel's pointer leads to the middle of a larger buffer. A patched kernel moves it there itself,
  // which works on every runtime; any other gets a sub-buffer.
  std::vector<cl::Buffer> middles;
  const auto launch_step = [&](std::size_t, std::span<const cl_mem> buffers, exec::Launcher& launcher) {
    std::vector<cl_mem> handles(buffers.begin(), buffers.end());
    std::vector<std::uint64_t> skipped_bytes(handles.size());
    for (std::size_t array = 0; array < handles.size(); ++array) {
      if (needs_sub_buffer(array)) {
        const Interval middle{margin_bytes_, windows[array].device_bytes - margin_bytes_};
        handles[array] = middles.emplace_back(device::sub_buffer(buffers[array], middle))();
      } else if (has_margins(array)) {
        skipped_bytes[array] = margin_bytes_;
      }
    }
    launch_.launch_step(plan_, step_, handles, launcher, skipped_bytes);
  };
  const Report report = exec::run_on_one_device(engine_, {one_step, std::move(bindings), launch_step});
  for (TraceSpan span : report.trace) {
    span.slice = step_;
    span.start_seconds += report_.seconds;
    span.end_seconds += report_.seconds;
    report_.trace.push_back(std::move(span));
  }
  report_.seconds += report.seconds;
  report_.peak_device_bytes = std::max(report_.peak_device_bytes, report.peak_device_bytes);
  report_.uploaded_bytes += report.uploaded_bytes;
  report_.downloaded_bytes += report.downloaded_bytes;
}

void MarginRun::collect(std::size_t array, TrialOutcome& outcome) {
  ArrayState& state = arrays_[array];
  std::vector<std::byte>& result = outcome.windows[array];
  if (state.is_written) result.resize(state.start.size());
  if (!state.shadow) return copy_device_array(array, result, false);

  const plan::Window& window = window_of(array);
  const std::span<const std::byte> near = state.shadow->near();
  const std::span<const std::byte> far = state.shadow->far();
  const std::uint64_t window_at = margin_bytes_ + window.lead_bytes;
  for_each_row(window.region, plan_.arrays()[array].packed, [&](std::uint64_t, std::uint64_t row_at) {
    if (state.is_written) std::memcpy(&result[row_at], &near[window_at + row_at], window.region.row_bytes);
    std::memcpy(&state.laid[window_at + row_at], &near[window_at + row_at], window.region.row_bytes);
  });
  const auto is_intact = [&](std::span<const std::byte> bytes, std::uint64_t laid_at) {
    return bytes.empty() || std::memcmp(bytes.data(), &state.laid[laid_at], bytes.size()) == 0;
  };
  const bool is_far_intact = is_intact(far, near.size());
  if (is_far_intact && is_intact(near, 0)) return;
  const Interval within = bytes_within_array(array);
  const bool is_whole_array = window.region.size_bytes() == launch_.bound().job.arrays[array].size_bytes();
  outcome.stray_write = {
      array, !is_whole_array &&
                 (!is_far_intact || !is_intact(near.subspan(within.begin, within.size()), within.begin))};
}

TrialOutcome MarginRun::run(std::span<const MarginFill> surroundings) {
  for (std::size_t array = 0; array < arrays_.size(); ++array) {
    if (has_margins(array)) {
      lay_out(array, surroundings[array]);
    } else {
      copy_device_array(array, arrays_[array].start, true);
    }
  }
  execute();
  TrialOutcome outcome{.windows = std::vector<std::vector<std::byte>>(arrays_.size())};
  for (std::size_t array = 0; array < arrays_.size(); ++array) collect(array, outcome);
  return outcome;
}

void MarginRun::finish_step(TrialOutcome outcome) {
  for (std::size_t array = 0; array < arrays_.size(); ++array) {
    ArrayState& state = arrays_[array];
    if (state.is_written) state.start = std::move(outcome.windows[array]);
    if (!state.shadow) {
      copy_device_array(array, state.start, true);
    } else if (plan::is_downloaded(plan_.arrays()[array].access) && !plan_.inherits(step_ + 1, array)) {
      launch_.write_window(array, plan_.box(step_), window_of(array).region, state.start,
                           exec::store_in_memory);
    }
  }
}

}  // namespace clfit::launch
