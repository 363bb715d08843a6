// Tracks the OpenCL objects of a program: their references, and which keep which alive. A layer derives its
// own records from Object.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <unordered_map>
#include <vector>

#include "clfit/limits.hpp"
#include "layers/common/opencl.hpp"
#include "layers/common/tracking/call_stack.hpp"

namespace clfit::layer {

enum class Kind : std::uint8_t { context, queue, memory, sampler, program, kernel, event };

/// The kind as a message names it, such as "buffer" or "command queue".
inline const char* noun_of(Kind kind) {
  constexpr std::array nouns{"context", "command queue", "buffer", "sampler", "program", "kernel", "event"};
  return nouns.at(static_cast<std::size_t>(kind));
}

struct DeviceRecord {
  cl_device_id handle = nullptr;
  Limits limits;    ///< The limits that calls are judged by, which options may have replaced.
  int version = 0;  ///< The device's OpenCL version, such as 120 for 1.2.
  int platform_version = 0;
  bool has_partial_groups = false;
  bool has_images = false;
  bool has_compiler = false;
};

struct ContextRecord;

struct Object {
  Kind kind = Kind::context;
  void* handle = nullptr;
  int references = 1;  ///< How many references the program holds.
  int dependents = 0;  ///< How many other objects keep it alive, and can give out its handle.
  std::uint64_t serial = 0;
  CallSite created_at;
  std::shared_ptr<ContextRecord> context;
  std::shared_ptr<Object> parent;  ///< A sub-buffer's buffer, a kernel's program, an event's queue.

  virtual ~Object() = default;
};

struct ContextRecord : Object {
  static constexpr Kind own_kind = Kind::context;
  std::vector<DeviceRecord> devices;
  std::uint64_t live_bytes = 0;
};

/// The objects that the program holds, and the last few thousand that it has released.
class Objects {
 public:
  /// Starts to track a new object.
  template <class Record>
  std::shared_ptr<Record> add(void* handle, std::shared_ptr<ContextRecord> context,
                              std::shared_ptr<Object> parent = {}) {
    auto record = std::make_shared<Record>();
    if (context) ++context->dependents;
    if (parent) ++parent->dependents;
    record->kind = Record::own_kind;
    record->handle = handle;
    record->serial = ++last_serial_;
    record->context = std::move(context);
    record->parent = std::move(parent);
    ++alive_counts_.at(static_cast<std::size_t>(Record::own_kind));
    alive_[handle] = record;
    return record;
  }

  /// Returns null unless the object is alive, through the program's references or through its dependents.
  template <class Record>
  [[nodiscard]] std::shared_ptr<Record> find(const void* handle) const {
    const auto entry = alive_.find(handle);
    const bool is_found = entry != alive_.end() && entry->second->kind == Record::own_kind;
    return is_found ? std::static_pointer_cast<Record>(entry->second) : nullptr;
  }
  [[nodiscard]] Object* find_any(const void* handle) const {
    const auto entry = alive_.find(handle);
    return entry == alive_.end() ? nullptr : entry->second.get();
  }
  [[nodiscard]] bool was_released(const void* handle) const {
    const auto holds = [&](const auto& ring) { return std::ranges::find(ring, handle) != ring.end(); };
    return handle != nullptr && std::ranges::any_of(released_, holds);
  }
  [[nodiscard]] const auto& alive() const { return alive_; }
  [[nodiscard]] std::uint64_t last_serial() const { return last_serial_; }
  [[nodiscard]] std::uint64_t alive_count(Kind kind) const {
    return alive_counts_.at(static_cast<std::size_t>(kind));
  }

  void release(Object& object) {
    if (object.references > 0) --object.references;
    remove_if_unused(object);
  }

 private:
  void remove_if_unused(Object& object) {
    if (object.references > 0 || object.dependents > 0 || find_any(object.handle) != &object) return;
    const std::shared_ptr<Object> last = std::move(alive_.extract(object.handle).mapped());
    --alive_counts_.at(static_cast<std::size_t>(object.kind));
    const std::size_t ring = object.kind == Kind::event ? 1 : 0;
    released_[ring][released_counts_[ring]++ % released_[ring].size()] = object.handle;
    for (Object* holder : {object.parent.get(), static_cast<Object*>(object.context.get())}) {
      if (holder == nullptr) continue;
      --holder->dependents;
      remove_if_unused(*holder);
    }
  }

  std::unordered_map<const void*, std::shared_ptr<Object>> alive_;
  std::array<std::uint64_t, 7> alive_counts_{};
  /// The latest released handles, in one ring buffer for the many events and one for the rest. They are
  /// searched only for a handle that is not alive.
  std::array<std::array<const void*, 4096>, 2> released_{};
  std::array<std::size_t, 2> released_counts_{};
  std::uint64_t last_serial_ = 0;
};

}  // namespace clfit::layer
