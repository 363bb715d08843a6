// A device, its memory budget, and arrays that live on it.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "clfit/detail/internals.hpp"
#include "clfit/job.hpp"
#include "clfit/limits.hpp"
#include "clfit/views.hpp"

using cl_command_queue = struct _cl_command_queue*;

namespace clfit {

/// Every OpenCL device, in the order that device indices count. Empty if there is none.
std::vector<DeviceInfo> devices();

enum class Transfer {
  automatic,  ///< A device that shares the host's memory uses it in place wherever that is safe.
  copy,       ///< Every window is copied.
};

struct EngineOptions {
  /// An index into devices(), a type ("cpu", "gpu", "accelerator") or part of a name; several of those with
  /// commas between; or "all". If empty: $CLFIT_DEVICE, else the first GPU or accelerator, else the first
  /// device.
  std::string device;
  /// The most memory to hold at once on each device. Zero means nine tenths of the device's.
  std::uint64_t memory_bytes = 0;
  /// The largest buffer to make. Zero means the device's own limit, which also caps this.
  std::uint64_t max_alloc_bytes = 0;
  Transfer transfer = Transfer::automatic;
  /// The default of JobOptions::trace. It also makes queue() record times, so a caller's own queue is refused
  /// unless it has profiling enabled.
  bool trace = false;
  /// The default of JobOptions::on_progress.
  std::function<void(std::size_t finished_slices, std::size_t total_slices)> on_progress;
  /// A device that takes longer than this to open, to build a kernel or to run a step is abandoned. The first
  /// two get at least 10 s. Zero means no limit.
  double timeout_seconds = 0;
  /// Cuts jobs so that no launch takes longer. A caller's own queue is refused unless it has profiling
  /// enabled.
  double max_launch_seconds = 0;
  /// The default of JobOptions::stop: it stops every job that has no token of its own.
  std::stop_token stop;
};

namespace detail {
struct EngineState;
}

/// One or more devices, with their programs and memory. Copies share all of that, and calls from several
/// threads take turns on each device. In a child that was forked after OpenCL had been started, every use
/// throws "used-after-fork".
class Engine {
 public:
  explicit Engine(const EngineOptions& options = {});
  /// Launches on the caller's queue, after whatever it already holds. options.device is ignored.
  explicit Engine(cl_command_queue queue, EngineOptions options = {});

  /// The engine's device, or the strongest if it has several. Device arrays live there.
  [[nodiscard]] const DeviceInfo& device() const;
  /// How many devices could be opened.
  [[nodiscard]] std::size_t device_count() const;
  /// The queue that its kernels run on. The engine keeps its reference.
  [[nodiscard]] cl_command_queue queue() const;

 private:
  friend detail::Internals;

  Engine(std::in_place_t /*tag*/, std::shared_ptr<detail::EngineState> state) : state_(std::move(state)) {}

  std::shared_ptr<detail::EngineState> state_;
};

namespace detail {

class DeviceBytes {
 public:
  /// Starts as a copy of `initial`, or as zeros if that is null.
  DeviceBytes(const Engine& engine, std::size_t size_bytes, const void* initial);
  DeviceBytes(const Engine& engine, cl_mem buffer);

  [[nodiscard]] cl_mem handle() const;
  [[nodiscard]] std::size_t size_bytes() const;
  void write(std::span<const std::byte> from, std::size_t offset_bytes) const;
  void read(std::span<std::byte> to, std::size_t offset_bytes) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// count * element_bytes, or the largest size if that overflows.
constexpr std::size_t bytes_of(std::size_t count, std::size_t element_bytes) {
  return count > SIZE_MAX / element_bytes ? SIZE_MAX : count * element_bytes;
}

}  // namespace detail

/// An array that stays on the device between calls, and so costs no transfers. It is one buffer, within
/// the allocation limit, and counts against the engine's budget. Copies share the buffer.
template <class Element>
class DeviceArray {
  static_assert(std::is_trivially_copyable_v<Element> && detail::SelfContained<Element>,
                "a DeviceArray's elements are copied as bytes, so they must hold their data themselves");

 public:
  using value_type = Element;

  /// Makes an array of `size` elements, all zero.
  DeviceArray(const Engine& engine, std::size_t size)
      : bytes_(engine, detail::bytes_of(size, sizeof(Element)), nullptr) {}
  DeviceArray(const Engine& engine, std::span<const Element> initial)
      : bytes_(engine, initial.size_bytes(), initial.data()) {}
  /// The caller's own buffer, from the engine's context. It is retained, and is outside the budget.
  template <std::convertible_to<cl_mem> Handle>  // This keeps a size of 0 from counting as a null handle.
  DeviceArray(const Engine& engine, const Handle& buffer) : bytes_(engine, buffer) {}

  [[nodiscard]] std::size_t size() const { return bytes_.size_bytes() / sizeof(Element); }
  [[nodiscard]] cl_mem handle() const { return bytes_.handle(); }

  /// Transfers wait for earlier launches, and return when done.
  void write(std::span<const Element> from, std::size_t first_element = 0) const {
    bytes_.write(std::as_bytes(from), detail::bytes_of(first_element, sizeof(Element)));
  }
  void read(std::span<Element> to, std::size_t first_element = 0) const {
    bytes_.read(std::as_writable_bytes(to), detail::bytes_of(first_element, sizeof(Element)));
  }
  [[nodiscard]] std::vector<Element> read() const {
    std::vector<Element> elements(size());
    read(elements);
    return elements;
  }

 private:
  detail::DeviceBytes bytes_;
};

template <HostArray Array>
DeviceArray(const Engine&, const Array&) -> DeviceArray<std::remove_const_t<element_of<Array>>>;

}  // namespace clfit
