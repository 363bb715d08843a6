// Owners of OpenCL objects.
#pragma once

#include <utility>

#include "device/driver/table.hpp"

namespace clfit::device {

/// Holds one reference to an object, or nothing. A copy holds another reference to the same object.
template <class Raw, auto retain, auto release>
class Handle {
 public:
  Handle() = default;
  /// Takes over the caller's reference, or with `retains` takes a new one.
  explicit Handle(Raw raw, bool retains = false) : raw_(raw) {
    if (retains && raw_ != nullptr) (driver.*retain)(raw_);
  }
  Handle(const Handle& other) : Handle(other.raw_, true) {}
  Handle(Handle&& other) noexcept : raw_(std::exchange(other.raw_, nullptr)) {}
  Handle& operator=(Handle other) noexcept {
    std::swap(raw_, other.raw_);
    return *this;
  }
  ~Handle() {
    if (raw_ != nullptr) (driver.*release)(raw_);
  }

  const Raw& operator()() const { return raw_; }
  /// A call that creates an object may store it here, if the handle is empty.
  Raw& operator()() { return raw_; }

 private:
  Raw raw_ = nullptr;
};

using BufferHandle = Handle<cl_mem, &DriverTable::clRetainMemObject, &DriverTable::clReleaseMemObject>;
using ContextHandle = Handle<cl_context, &DriverTable::clRetainContext, &DriverTable::clReleaseContext>;
using EventHandle = Handle<cl_event, &DriverTable::clRetainEvent, &DriverTable::clReleaseEvent>;
using KernelHandle = Handle<cl_kernel, &DriverTable::clRetainKernel, &DriverTable::clReleaseKernel>;
using ProgramHandle = Handle<cl_program, &DriverTable::clRetainProgram, &DriverTable::clReleaseProgram>;
using QueueHandle =
    Handle<cl_command_queue, &DriverTable::clRetainCommandQueue, &DriverTable::clReleaseCommandQueue>;

}  // namespace clfit::device
