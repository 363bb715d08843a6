// Queries of OpenCL objects, as in info_of(buffer).get<std::size_t>(CL_MEM_SIZE).
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/arithmetic.hpp"
#include "clfit/limits.hpp"
#include "device/driver/calls.hpp"
#include "device/runtime_use.hpp"
#include "model/kernel_facts.hpp"

namespace clfit::device {

/// A clGet...Info function that is bound to its object.
struct Info {
  /// Its parameters are the property's name, the capacity in bytes, the value, and the value's size in bytes.
  std::function<cl_int(cl_uint, std::size_t, void*, std::size_t*)> ask;

  // NOLINTBEGIN(bugprone-sizeof-expression): some values are handles, which are pointers.
  template <class Value>
  cl_int read(cl_uint name, Value& value) const {
    return ask(name, sizeof value, &value, nullptr);
  }
  /// Returns `fallback` if the query fails.
  template <class Value>
  [[nodiscard]] Value get(cl_uint name, Value fallback = {}) const {
    Value value{};
    return read(name, value) == CL_SUCCESS ? value : fallback;
  }
  /// Fails the job if the query fails, as check() does. A layer cannot use it, having no guard against forks.
  template <class Value>
  [[nodiscard]] Value require(cl_uint name, std::string_view action) const {
    check_not_forked();
    Value value{};
    check(read(name, value), action);
    return value;
  }
  /// The list is empty if the query fails.
  template <class Value>
  [[nodiscard]] std::vector<Value> list(cl_uint name) const {
    std::size_t size_bytes = 0;
    if (ask(name, 0, nullptr, &size_bytes) != CL_SUCCESS) return {};
    std::vector<Value> values(divide_up(size_bytes, sizeof(Value)));
    if (ask(name, size_bytes, values.data(), nullptr) != CL_SUCCESS) return {};
    return values;
  }
  // NOLINTEND(bugprone-sizeof-expression)

  /// The text has no terminator and no outer blanks. It is empty if the query fails.
  [[nodiscard]] std::string text(cl_uint name) const;
  /// Returns the status of asking for the value's size, which tells whether the object has this property.
  [[nodiscard]] cl_int status_of(cl_uint name) const;
};

Info info_of(cl_platform_id platform);
Info info_of(cl_device_id device);
Info info_of(cl_context context);
Info info_of(cl_command_queue queue);
Info info_of(cl_mem memory);
Info info_of(cl_program program);
Info info_of(cl_kernel kernel);
Info info_of(cl_event event);
Info image_info_of(cl_mem image);
Info profiling_info_of(cl_event event);
Info build_info_of(cl_program program, cl_device_id device);
Info argument_info_of(cl_kernel kernel, cl_uint index);
Info work_group_info_of(cl_kernel kernel, cl_device_id device);

/// Describes a device as it describes itself, without regard to quirks. A field whose query fails keeps its
/// default.
DeviceInfo query_device(cl_device_id device);

/// A parameter as the runtime describes it, which for a binary may be not at all: it is then unnamed and of
/// kind `other`. Returns nothing for one that the runtime counts but sets itself, as Intel's FPGA runtime
/// does with the two that it appends for printf.
std::optional<Parameter> query_parameter(cl_kernel kernel, cl_uint index);

}  // namespace clfit::device
