#include <fmt/format.h>

#include "base/error.hpp"
#include "clfit/engine.hpp"
#include "device/banks.hpp"
#include "device/transfer.hpp"
#include "exec/engine_state.hpp"

namespace clfit::detail {

struct DeviceBytes::State {
  explicit State(Engine owner) : engine(std::move(owner)) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  ~State() {
    if (!counted) return;
    DeviceState& shared = device_state(engine);
    shared.mutex.run_when_free([&shared, freed = std::move(counted)] {
      // The memory is free only once the launches that use it have ended.
      device::finish(shared.device.kernel_queue());
      shared.budget.reserved_bytes -= freed->size_bytes();
    });
  }

  /// Enqueues a command after earlier launches, and waits for it.
  template <class Enqueue>
  void in_order(std::string_view action, Enqueue enqueue) const {
    const std::lock_guard lock(device_state(engine).mutex);
    const device::Device& opened = device_state(engine).device;
    opened.keep_order();
    device::check(device::outcome_of(enqueue(opened.kernel_queue)), action);
  }

  [[nodiscard]] device::Copy copy_of(const std::byte* host, std::size_t host_bytes,
                                     std::size_t offset_bytes) const {
    if (saturating_add(offset_bytes, host_bytes) > size_bytes) {
      refuse(FindingId::shape_mismatch,
             fmt::format("a transfer of {} bytes at byte {} overruns a device array of {} bytes.", host_bytes,
                         offset_bytes, size_bytes),
             "transfer fewer elements, or make the array larger.");
    }
    return {const_cast<std::byte*>(host), {.row_bytes = host_bytes}, buffer(), offset_bytes};
  }

  Engine engine;
  device::BufferHandle buffer;
  std::size_t size_bytes = 0;
  memory::SharedBuffer counted;  ///< Null for the caller's own buffer.
};

DeviceBytes::DeviceBytes(const Engine& engine, std::size_t size_bytes, const void* initial)
    : state_(device::make_runtime_owner<State>(engine)) {
  DeviceState& shared = device_state(engine);
  const std::uint64_t padded_bytes = shared.budget.padded(std::max<std::size_t>(size_bytes, 1));
  {
    const std::lock_guard lock(shared.mutex);
    if (!shared.budget.admits({padded_bytes, padded_bytes})) {
      plan::refuse_to_fit({padded_bytes, padded_bytes}, shared.budget,
                          "a device array is one buffer and cannot be cut.",
                          "pass the host array itself, which is sliced");
    }
    shared.memory.trim_kept(shared.budget.free_bytes() - padded_bytes);
    state_->counted = shared.memory.allocate(padded_bytes, CL_MEM_READ_WRITE);
    shared.budget.reserved_bytes += padded_bytes;
  }
  state_->buffer = device::BufferHandle(state_->counted->handle(), true);
  state_->size_bytes = size_bytes;
  device::prepare_device_array(shared.device, handle());
  if (initial != nullptr) {
    write({static_cast<const std::byte*>(initial), size_bytes}, 0);
  } else {
    state_->in_order("clear a device array", [&](const device::QueueHandle& queue) {
      return device::fill_with_zeros(queue, handle(), {0, padded_bytes});
    });
  }
}

DeviceBytes::DeviceBytes(const Engine& engine, cl_mem buffer)
    : state_(device::make_runtime_owner<State>(engine)) {
  constexpr std::string_view action = "query the caller's buffer";
  if (buffer == nullptr || device::info_of(buffer).require<cl_context>(CL_MEM_CONTEXT, action) !=
                               device_state(engine).device.context()) {
    refuse(FindingId::usage, "the caller's buffer is null, or belongs to another context than the engine's.",
           "create the engine from a queue of the buffer's context.");
  }
  state_->buffer = device::BufferHandle(buffer, true);
  state_->size_bytes = device::info_of(buffer).require<std::size_t>(CL_MEM_SIZE, action);
}

cl_mem DeviceBytes::handle() const { return state_->buffer(); }

std::size_t DeviceBytes::size_bytes() const { return state_->size_bytes; }

void DeviceBytes::write(std::span<const std::byte> from, std::size_t offset_bytes) const {
  const device::Copy copy = state_->copy_of(from.data(), from.size(), offset_bytes);
  if (from.empty()) return;
  state_->in_order("write a device array",
                   [&](const device::QueueHandle& queue) { return device::upload(queue, copy); });
}

void DeviceBytes::read(std::span<std::byte> to, std::size_t offset_bytes) const {
  const device::Copy copy = state_->copy_of(to.data(), to.size(), offset_bytes);
  if (to.empty()) return;
  state_->in_order("read a device array",
                   [&](const device::QueueHandle& queue) { return device::download(queue, copy, {}); });
  // What a launch with a fault left in the array is no result.
  DeviceState& shared = device_state(state_->engine);
  const std::lock_guard lock(shared.mutex);
  shared.unread_checks.throw_faults(shared.device.kernel_queue);
}

}  // namespace clfit::detail
