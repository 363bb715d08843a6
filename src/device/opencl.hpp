// The OpenCL 1.2 API. The C++ bindings serve for ownership only: their calls behave differently under
// the macros that a caller of this library may have chosen, so clfit makes the C calls itself.
#pragma once

#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_TARGET_OPENCL_VERSION 120
#include <CL/opencl.hpp>

#include <span>
#include <string_view>

#include "device/query.hpp"
#include "device/runtime_use.hpp"

namespace clfit::device {

[[noreturn]] void fail_call(cl_int status, std::string_view action, bool means_no_memory = false);

/// Fails the job unless `status` is success. `action` completes "could not ...".
inline void check(cl_int status, std::string_view action) {
  if (status != CL_SUCCESS) fail_call(status, action);
}

/// Waits for a command and returns its own status: some runtimes report a failed kernel nowhere else.
/// It throws in a forked child or a runtime's callback, where the wait would never end.
cl_int outcome_of(const cl::Event& event);

/// By the device's clock. Zeros if it was not asked.
struct CommandTimes {
  cl_ulong start_nanoseconds = 0;
  cl_ulong end_nanoseconds = 0;
};

/// Zeros if the event's queue does not record times.
CommandTimes times_of(const cl::Event& event);

/// Events in the form that an enqueue takes them.
struct WaitList {
  std::span<const cl_event> events;

  [[nodiscard]] cl_uint size() const { return static_cast<cl_uint>(events.size()); }
  [[nodiscard]] const cl_event* data() const { return events.empty() ? nullptr : events.data(); }
};

/// A clGet...Info function bound to its object.
template <class Function, class Object>
InfoQuery info_query(Function function, Object object) {
  return [=](std::uint32_t name, std::size_t capacity_bytes, void* value, std::size_t* size_bytes) {
    return function(object, name, capacity_bytes, value, size_bytes);
  };
}

/// A fixed-size answer of a clGet...Info function.
template <class Value, class Function, class Object>
Value info_of(Function function, Object object, cl_uint name, std::string_view action) {
  check_not_forked();
  Value value{};
  // NOLINTNEXTLINE(bugprone-sizeof-expression): handles are pointers.
  check(function(object, name, sizeof(Value), &value, nullptr), action);
  return value;
}

}  // namespace clfit::device
