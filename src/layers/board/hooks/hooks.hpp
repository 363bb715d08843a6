// What the layer's versions of OpenCL's functions are built from.
#pragma once

#include <cstring>
#include <new>
#include <span>
#include <string_view>
#include <system_error>
#include <tuple>
#include <type_traits>

#include "layers/board/state.hpp"

namespace clfit::layer::board {

/// A hook throws this to give the program an error.
struct Refusal {
  cl_int status;
};

inline void require(bool condition, cl_int status) {
  if (!condition) throw Refusal{status};
}
inline void require_success(cl_int status) { require(status == CL_SUCCESS, status); }

/// Refuses a call for a reason that lies in the board, which the status alone would not explain.
[[noreturn]] inline void refuse_call(cl_int status, std::string message, std::string fix,
                                     FindingId id = FindingId::accel_call_refused) {
  report(make_finding(id, Severity::error, std::move(message), std::move(fix)));
  throw Refusal{status};
}

/// Calls a function whose last parameter receives its status, and passes a failure on to the program.
auto created_by(auto function, auto... arguments) {
  cl_int status = CL_SUCCESS;
  auto result = function(arguments..., &status);
  require_success(status);
  return result;
}

template <auto hook>
struct Hooked;

/// A hook that returns an object is not given the last parameter, which receives the status.
template <class Result, class... Values, Result (*hook)(Values...)>
struct Hooked<hook> {
  static cl_int status_of(const auto& call) {
    try {
      return call();
    } catch (const Refusal& refusal) {
      return refusal.status;
    } catch (const std::exception&) {
      return CL_OUT_OF_HOST_MEMORY;
    }
  }
  static cl_int from_program(Values... values) requires std::is_same_v<Result, cl_int> {
    return status_of([&] { return hook(values...); });
  }
  static Result from_program(Values... values, cl_int* status_result) requires std::is_pointer_v<Result> {
    Result result = nullptr;
    const cl_int status = status_of([&] {
      result = hook(values...);
      return CL_SUCCESS;
    });
    if (status_result != nullptr) *status_result = status;
    return result;
  }
};
#define CLFIT_BOARD_HOOK(function, hook) table.function = Hooked<hook>::from_program

/// Makes a function fail with CL_INVALID_OPERATION, as it does on a device that lacks the feature.
template <class Result, class... Values>
void leave_out(Result (*&function)(Values...)) {
  function = [](Values... values) -> Result {
    const auto last = std::get<sizeof...(Values) - 1>(std::tuple(values...));
    if constexpr (std::is_same_v<decltype(last), cl_int* const>) {
      if (last != nullptr) *last = CL_INVALID_OPERATION;
    }
    if constexpr (std::is_pointer_v<Result>) {
      return nullptr;
    } else {
      return CL_INVALID_OPERATION;
    }
  };
}

/// The last three parameters of a clGet...Info function.
struct Answer {
  std::size_t capacity_bytes;
  void* destination;
  std::size_t* size_bytes;

  [[nodiscard]] cl_int bytes(const void* source, std::size_t count) const {
    if (destination != nullptr && capacity_bytes < count) return CL_INVALID_VALUE;
    if (destination != nullptr && count != 0) std::memcpy(destination, source, count);
    if (size_bytes != nullptr) *size_bytes = count;
    return CL_SUCCESS;
  }
  template <class Value>
  [[nodiscard]] cl_int value(const std::type_identity_t<Value>& source) const {
    return bytes(&source, sizeof source);  // NOLINT(bugprone-sizeof-expression): some values are handles.
  }
  [[nodiscard]] cl_int text(const std::string& source) const {
    return bytes(source.c_str(), source.size() + 1);
  }
};

void install_device_hooks(cl_icd_dispatch& table);
void install_buffer_hooks(cl_icd_dispatch& table);
void install_program_hooks(cl_icd_dispatch& table);
void install_kernel_hooks(cl_icd_dispatch& table);
void install_launch_hooks(cl_icd_dispatch& table);
void install_event_hooks(cl_icd_dispatch& table);

/// Registers the kernel, and returns its handle.
cl_kernel add_kernel(BoardKernel kernel);
/// Refuses a handle that is no kernel's.
std::shared_ptr<BoardKernel> kernel_of(cl_kernel handle);

}  // namespace clfit::layer::board
