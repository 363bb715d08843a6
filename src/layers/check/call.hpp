// One OpenCL call on its way through the layer.
#pragma once

#include <fmt/format.h>

#include <cerrno>
#include <span>
#include <utility>

#include "layers/check/state.hpp"

#include "base/error.hpp"
#include "device/driver/info.hpp"

namespace clfit::layer {

struct EntryPoint {
  const char* name = "";
  const char* parameter_names = "";  ///< The names are separated by spaces.
  std::size_t table_offset = 0;
};

/// An argument or a result, as code that serves every entry point sees it.
struct Word {
  /// The first seven match Kind.
  enum class Shape : std::uint8_t {
    context,
    queue,
    memory,
    sampler,
    program,
    kernel,
    event,
    signed_32,
    unsigned_32,
    unsigned_64,
    pointer,
    text,
    sizes,
    event_list,
    event_result,
    status_result,
  };
  void* storage = nullptr;
  Shape shape = Shape::pointer;

  [[nodiscard]] bool is_object() const { return shape <= Shape::event; }
  [[nodiscard]] std::uint64_t bits() const;
  template <class Pointer = void*>
  [[nodiscard]] Pointer as() const {
    return reinterpret_cast<Pointer>(bits());
  }
};

/// Refers to a caller's lambda without copying it.
template <class Argument>
struct Closure {
  void (*function)(void* own, Argument);
  void* own;

  void operator()(Argument argument) const { function(own, argument); }
};

/// A Call holds the layer's lock, except while it is in the driver. It checks the handles among the
/// arguments, reports a failure that no hook has explained, and adds itself to the trace.
class Call {
 public:
  /// `to_driver` calls the driver's function, which it is given, with the arguments as they then are.
  Call(const EntryPoint& entry, std::span<const Word> arguments, Word result, Closure<void*> to_driver);

  /// Runs `hook`. The call reaches the driver exactly once, whatever the hook does or throws.
  void run(Closure<Call&> hook) noexcept;
  [[nodiscard]] int error_number() const { return error_number_; }

  /// Passes the call to the driver, unless that has been done. Returns whether the driver accepted it.
  bool forward();
  [[nodiscard]] cl_int status() const { return status_; }
  [[nodiscard]] const Word& result() const { return result_; }
  [[nodiscard]] const char* name() const { return entry_.name; }
  [[nodiscard]] std::span<const Word> arguments() const { return arguments_; }
  [[nodiscard]] std::string_view parameter_name(std::size_t index) const;
  [[nodiscard]] std::uint64_t start_ns() const { return start_ns_; }

  /// Answers in the driver's place.
  void answer(cl_int status);

  /// Runs `action` without the layer's lock, as every call into the driver must be run.
  template <class Action>
  auto unlocked(Action action) {
    struct Relock {
      std::unique_lock<std::mutex>& lock;
      ~Relock() { lock.lock(); }
    };
    lock_.unlock();
    const Relock relock{lock_};
    return action();
  }

  void report(Finding finding, std::string subject = {});
  /// Reports a finding that rests on the device's limits, which options may have replaced.
  void report_limit(Finding finding, std::string subject = {});
  /// Reports an error for which the specification has the call fail with `status`.
  void violation(FindingId id, cl_int status, const std::string& message, std::string fix,
                 std::string subject = {});
  /// Says that a failure of this call needs no finding of its own.
  void explain_failure() { is_explained_ = true; }
  [[nodiscard]] bool has_error() const { return has_error_; }
  [[nodiscard]] int finding_count() const { return finding_count_; }
  [[nodiscard]] Finding failure() const;

  /// Adds to the call's arguments in the trace. `key` must outlive the call.
  void add_detail(std::string_view key, std::string value);

 private:
  cl_int call_driver();
  void check_handles();
  [[nodiscard]] std::string describe_argument(std::size_t index) const;

  const EntryPoint& entry_;
  std::span<const Word> arguments_;
  Word result_;
  Closure<void*> to_driver_;
  int error_number_ = errno;
  std::unique_lock<std::mutex> lock_;
  cl_int status_ = CL_SUCCESS;
  bool is_forwarded_ = false;
  bool has_error_ = false;
  bool is_explained_ = false;
  int finding_count_ = 0;
  std::uint64_t start_ns_ = 0;
  io::TraceArguments trace_arguments_;
};

/// Reports a handle that is not a live object of `kind`, as invalid-handle or use-after-release. `role`
/// starts the sentence.
void report_bad_handle(Call& call, const void* handle, Kind kind, const std::string& role);

/// Reports context-mismatch unless both are in one context.
void check_same_context(Call& call, const Object& object, const Object& other);

/// Reports size-overflow if `size` is a negative number in disguise.
bool check_not_negative(Call& call, std::uint64_t size, std::string_view what);

}  // namespace clfit::layer
