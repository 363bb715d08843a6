// Launches. A thread of the layer's sends them to the board one at a time, since it has one place for a
// range.
#include "layers/board/hooks/hooks.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <pthread.h>

#include <algorithm>
#include <csignal>
#include <numeric>
#include <thread>

#include "device/driver/info.hpp"

namespace clfit::layer::board {
namespace {

/// Only changed bytes go back, since another queue may be writing to the rest of the program's memory.
void copy_changes(const std::byte* now, const std::vector<std::byte>& before, std::byte* host) {
  constexpr std::size_t stretch_bytes = 4096;
  for (std::size_t start = 0; start < before.size(); start += stretch_bytes) {
    const std::size_t bytes = std::min(stretch_bytes, before.size() - start);
    if (std::memcmp(now + start, &before[start], bytes) == 0) continue;
    for (std::size_t at = start; at < start + bytes; ++at) {
      if (now[at] != before[at]) host[at] = now[at];
    }
  }
}

/// `sent` holds what was copied from the program's memory. It is reused, which spares the page faults.
DispatchTimes run_on_board(const Launch& launch, std::vector<std::vector<std::byte>>& sent) {
  Connection& connection = *state().connection;
  sent.resize(std::max(sent.size(), launch.buffers.size()));
  for (std::size_t index = 0; const auto& [block, host] : launch.buffers) {
    std::byte* const on_board = connection.bytes_of(block);
    sent[index].assign(host, host != on_board ? host + block.bytes : host);
    std::ranges::copy(sent[index++], on_board);
  }
  const DispatchTimes times = connection.run(launch.dispatch);
  for (std::size_t index = 0; const auto& [block, host] : launch.buffers)
    copy_changes(connection.bytes_of(block), sent[index++], host);
  return times;
}

void serve_next_launch(std::vector<std::vector<std::byte>>& sent) {
  std::unique_lock lock(state().mutex);
  state().launch_ready.wait(lock, [] { return !state().ready_launches.empty(); });
  const std::shared_ptr<Launch> launch = std::move(state().ready_launches.front());
  state().ready_launches.pop_front();
  lock.unlock();

  // The handles are given up now, since they would keep the buffers' memory in use on some runtimes.
  const auto status =
      device::info_of(std::exchange(launch->may_start, {})()).get<cl_int>(CL_EVENT_COMMAND_EXECUTION_STATUS);
  DispatchTimes times;
  try {
    if (status >= 0) times = run_on_board(*launch, sent);
  } catch (const std::bad_alloc&) {
    report(make_finding(FindingId::accel_call_refused, Severity::error,
                        "the host had no memory left to copy a launch's buffers to the board.",
                        "create large buffers without CL_MEM_USE_HOST_PTR."));
  }
  lock.lock();
  launch->times = times;
  if (times.has_failed()) state().failed_queues.insert(launch->queue);
  lock.unlock();
  // Runtimes differ widely in what they do after a failed user event, so events.cpp reports the failure.
  next().clSetUserEventStatus(std::exchange(launch->has_ended, {})(), CL_COMPLETE);
}

void start_launch_thread() {
  // The thread inherits this mask, so that it takes none of the program's signals.
  sigset_t all{};
  sigset_t before{};
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  std::thread([] {
    for (std::vector<std::vector<std::byte>> sent;;) serve_next_launch(sent);
  }).detach();
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

void note_ready(cl_event /*event*/, cl_int /*status*/, void* data) {
  const std::unique_ptr<std::shared_ptr<Launch>> launch(static_cast<std::shared_ptr<Launch>*>(data));
  const std::lock_guard lock(state().mutex);
  state().ready_launches.push_back(std::move(*launch));
  state().launch_ready.notify_one();
}

/// In one dimension this is the real driver's choice: the largest size that keeps the preferred multiple.
Triple default_local_size(const Triple& global) {
  Triple local{1, 1, 1};
  for (std::size_t axis = 0; axis < 3; ++axis) {
    const std::uint64_t step = axis == 0 ? std::gcd(preferred_group_multiple, global[0]) : 1;
    std::uint64_t size = max_group_items / items_in(local);
    while (global.at(axis) % size != 0 || size % step != 0) --size;
    local.at(axis) = size;
  }
  return local;
}

void check_local_size(const BoardKernel& kernel, const Dispatch& dispatch) {
  const Triple& local = dispatch.local;
  const Triple& required = kernel.description->required_local_size;
  const std::string start =
      fmt::format("kernel \"{}\" is launched in groups of {}", kernel.name, fmt::join(local, " x "));
  const bool is_too_large = std::ranges::max(local) > max_group_items || items_in(local) > max_group_items;
  if (local != required && items_in(required) != 0 &&
      (is_too_large || items_in(required) <= max_group_items)) {
    refuse_call(CL_INVALID_WORK_GROUP_SIZE,
                fmt::format("{}, but is built for {}.", start, fmt::join(required, " x ")),
                "launch it with the size that it is built for.", FindingId::accel_wrong_local_size);
  }
  if (is_too_large) {
    const std::string message =
        fmt::format("{}, and the almaif driver allows {} items.", start, max_group_items);
    if (local != required) {
      refuse_call(
          CL_INVALID_WORK_GROUP_SIZE, message,
          "use smaller groups, or give the kernel that reqd_work_group_size and make its table again.");
    }
    report(make_finding(
        FindingId::hls_large_group, Severity::warning, message,
        "on a real board, launch it without a local size: the scheduler makes the same groups."));
  }
  for (std::size_t axis = 0; axis < 3; ++axis)
    require(local.at(axis) != 0 && dispatch.global.at(axis) % local.at(axis) == 0,
            CL_INVALID_WORK_GROUP_SIZE);
}

Dispatch dispatch_of(const BoardKernel& kernel, cl_uint dimensions, const std::size_t* offset,
                     const std::size_t* global, const std::size_t* local) {
  require(dimensions >= 1 && dimensions <= 3, CL_INVALID_WORK_DIMENSION);
  require(global != nullptr, CL_INVALID_GLOBAL_WORK_SIZE);
  Dispatch dispatch{
      .kernel = kernel.description, .is_built_in = kernel.is_built_in, .dimensions = dimensions};
  std::copy_n(global, dimensions, dispatch.global.begin());
  if (offset != nullptr) std::copy_n(offset, dimensions, dispatch.offset.begin());
  for (std::size_t axis = 0; axis < 3; ++axis) {
    require(dispatch.global.at(axis) != 0 && dispatch.global.at(axis) <= UINT32_MAX,
            CL_INVALID_GLOBAL_WORK_SIZE);
    require(dispatch.offset.at(axis) <= UINT32_MAX - dispatch.global.at(axis), CL_INVALID_GLOBAL_OFFSET);
  }
  if (kernel.is_built_in && dispatch.offset != Triple{}) {
    refuse_call(
        CL_INVALID_GLOBAL_OFFSET,
        fmt::format("the built-in kernel \"{}\" is launched with an offset, which its packet cannot carry.",
                    kernel.name),
        "load the kernel from a program binary.");
  }
  const Triple& required = kernel.description->required_local_size;
  if (local != nullptr) {
    std::copy_n(local, dimensions, dispatch.local.begin());
  } else {
    const bool has_own_size = items_in(required) != 0 && items_in(required) <= max_group_items;
    dispatch.local = has_own_size ? required : default_local_size(dispatch.global);
  }
  check_local_size(kernel, dispatch);
  return dispatch;
}

/// Packs the arguments into the dispatch, and returns the buffers among them.
std::map<cl_mem, Block> pack_arguments(const BoardKernel& kernel, Dispatch& dispatch) {
  std::map<cl_mem, Block> buffers;
  const std::lock_guard lock(state().mutex);
  for (const KernelArgument& argument : kernel.arguments) {
    require(argument.is_set, CL_INVALID_KERNEL_ARGS);
    if (!argument.value.empty()) {
      state().connection->add_argument(dispatch, argument.value);
    } else if (argument.buffer == nullptr) {
      state().connection->add_argument(dispatch, std::nullopt);
    } else {
      require(state().buffers.contains(argument.buffer), CL_INVALID_MEM_OBJECT);
      state().connection->add_argument(dispatch,
                                       buffers[argument.buffer] = state().buffers[argument.buffer].block);
    }
  }
  return buffers;
}

/// Enqueues the launch's commands, each after the one before, and returns the event of the last. It uses no
/// marker: in PoCL 3.1 that waits for all earlier commands, even on an out-of-order queue.
device::EventHandle enqueue_commands(const std::shared_ptr<Launch>& launch, std::map<cl_mem, Block> buffers,
                                     device::WaitList after) {
  cl_command_queue queue = launch->queue;
  auto* const context = device::info_of(queue).get<cl_context>(CL_QUEUE_CONTEXT);
  require(context != nullptr, CL_INVALID_COMMAND_QUEUE);
  device::BufferHandle placeholder;
  if (buffers.empty()) {
    placeholder = created_by(device::make_buffer, context, CL_MEM_READ_WRITE, 1, nullptr);
    buffers[placeholder()] = {};
  }
  const device::EventHandle has_ended(created_by(next().clCreateUserEvent, context));
  device::EventHandle last;
  std::vector<cl_event> awaited(after.events.begin(), after.events.end());
  const auto in_turn = [&](const auto& enqueue) {
    cl_event event = nullptr;
    enqueue(device::WaitList{awaited}, &event);
    last = device::EventHandle(event);
    awaited = {event};
  };

  for (const auto& buffer : buffers) {
    in_turn([&](device::WaitList list, cl_event* event) {
      void* const host =
          created_by(next().clEnqueueMapBuffer, queue, buffer.first, CL_FALSE, CL_MAP_READ | CL_MAP_WRITE, 0,
                     std::max<std::uint64_t>(buffer.second.bytes, 1), list.size(), list.data(), event);
      launch->buffers.push_back({buffer.second, static_cast<std::byte*>(host)});
    });
  }
  launch->may_start = last;
  launch->has_ended = has_ended;
  require_success(device::call_on_completion(last(), note_ready, new std::shared_ptr(launch)));
  awaited.push_back(has_ended());
  for (std::size_t index = 0; const auto& buffer : buffers) {
    in_turn([&](device::WaitList list, cl_event* event) {
      require_success(next().clEnqueueUnmapMemObject(queue, buffer.first, launch->buffers[index++].host,
                                                     list.size(), list.data(), event));
    });
  }
  return last;
}

cl_int enqueue_launch(cl_command_type type, cl_command_queue queue, const BoardKernel& kernel,
                      Dispatch dispatch, cl_uint wait_count, const cl_event* wait_list, cl_event* event) {
  require(queue != nullptr, CL_INVALID_COMMAND_QUEUE);
  require((wait_count == 0) == (wait_list == nullptr), CL_INVALID_EVENT_WAIT_LIST);
  const std::map<cl_mem, Block> buffers = pack_arguments(kernel, dispatch);
  const auto launch =
      std::make_shared<Launch>(Launch{.dispatch = std::move(dispatch), .queue = queue, .type = type});
  static std::once_flag once;
  std::call_once(once, start_launch_thread);

  const std::lock_guard together(state().enqueue_mutex);
  device::EventHandle last = enqueue_commands(launch, buffers, {{wait_list, wait_count}});
  device::flush(queue);
  if (event == nullptr) return CL_SUCCESS;
  *event = std::exchange(last(), nullptr);
  const std::lock_guard lock(state().mutex);
  state().launches[*event] = launch;
  return CL_SUCCESS;
}

cl_int enqueue_range(cl_command_queue queue, cl_kernel handle, cl_uint dimensions, const std::size_t* offset,
                     const std::size_t* global, const std::size_t* local, cl_uint wait_count,
                     const cl_event* wait_list, cl_event* event) {
  const auto kernel = kernel_of(handle);
  return enqueue_launch(CL_COMMAND_NDRANGE_KERNEL, queue, *kernel,
                        dispatch_of(*kernel, dimensions, offset, global, local), wait_count, wait_list,
                        event);
}

cl_int enqueue_task(cl_command_queue queue, cl_kernel handle, cl_uint wait_count, const cl_event* wait_list,
                    cl_event* event) {
  constexpr std::size_t one = 1;
  const auto kernel = kernel_of(handle);
  return enqueue_launch(CL_COMMAND_TASK, queue, *kernel, dispatch_of(*kernel, 1, nullptr, &one, &one),
                        wait_count, wait_list, event);
}

}  // namespace

void install_launch_hooks(cl_icd_dispatch& table) {
  CLFIT_BOARD_HOOK(clEnqueueNDRangeKernel, enqueue_range);
  CLFIT_BOARD_HOOK(clEnqueueTask, enqueue_task);
  leave_out(table.clEnqueueNativeKernel);
}

}  // namespace clfit::layer::board
