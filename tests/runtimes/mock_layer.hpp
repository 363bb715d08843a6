// What the parts of the mock layer share. The layer plays the runtime that $MOCK_RUNTIME names at the time of
// each call, so one process can meet several.
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl_layer.h>

#include <cstdlib>
#include <cstring>
#include <string_view>

namespace mock {

/// The real runtime's functions.
inline cl_icd_dispatch real;

/// "xrt" also matches "xrt-one-bank".
inline bool plays(std::string_view runtime) {
  const char* chosen = std::getenv("MOCK_RUNTIME");
  return chosen != nullptr && std::string_view(chosen).starts_with(runtime);
}

/// The last three parameters of a clGet...Info call.
struct Answer {
  std::size_t capacity_bytes;
  void* value;
  std::size_t* size_bytes;

  [[nodiscard]] cl_int with_bytes(const void* bytes, std::size_t count) const {
    if (value != nullptr && capacity_bytes < count) return CL_INVALID_VALUE;
    if (value != nullptr) std::memcpy(value, bytes, count);
    if (size_bytes != nullptr) *size_bytes = count;
    return CL_SUCCESS;
  }
  [[nodiscard]] cl_int with_text(const char* text) const { return with_bytes(text, std::strlen(text) + 1); }
  template <class Value>
  [[nodiscard]] cl_int with(Value number) const {
    return with_bytes(&number, sizeof number);
  }
};

/// Wraps the table's functions so that they behave as XRT's while the layer plays that.
void add_xrt(cl_icd_dispatch& table);

}  // namespace mock
