// One OpenCL call on its way through the layer.
#pragma once

#include <fmt/format.h>

#include <cerrno>
#include <optional>
#include <span>
#include <utility>

#include "base/error.hpp"
#include "device/driver/info.hpp"
#include "layers/check/state.hpp"

namespace clfit::layer {

struct EntryPoint {
  const char* name = "";
  const char* parameter_names = "";  ///< The names are separated by spaces.
  std::size_t table_offset = 0;
};

/// An argument or a result, as code that serves every entry point sees it.
struct Word {
  /// The first seven enumerators have the values of Kind in tracking/objects.hpp.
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
  Call(const EntryPoint& entry, std::span<const Word> arguments, Word result, Closure<void*> to_driver)
      : entry_(entry), arguments_(arguments), result_(result), to_driver_(to_driver) {}

  /// Runs `hook`. The call reaches the driver exactly once, whatever the hook does or throws, and errno ends
  /// as the driver left it.
  void run(Closure<Call&> hook) noexcept;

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

  /// Starts to track the object that the driver has returned, and notes where the program made it.
  template <class Record>
  std::shared_ptr<Record> track(std::shared_ptr<ContextRecord> context, std::shared_ptr<Object> parent = {}) {
    auto record = state().objects.add<Record>(result_.as(), std::move(context), std::move(parent));
    record->created_at = capture_call_site(name());
    return record;
  }

  void report(Finding finding, std::string subject = {});
  void report(FindingId id, Severity severity, std::string message, std::string fix,
              std::string subject = {}) {
    report(make_finding(id, severity, std::move(message), std::move(fix)), std::move(subject));
  }
  /// Reports a finding, if there is one, that rests on the device's limits, which options may have replaced.
  void report_limit(std::optional<Finding> finding, std::string_view subject = {});
  /// Reports an error for which the specification has the call fail with `status`.
  void violation(FindingId id, cl_int status, const std::string& message, std::string fix,
                 std::string subject = {});
  void invalid_value(const std::string& message, std::string fix) {
    violation(FindingId::invalid_value, CL_INVALID_VALUE, message, std::move(fix));
  }
  /// Says that a failure of this call needs no finding of its own.
  void explain_failure() { is_explained_ = true; }
  [[nodiscard]] bool has_error() const { return has_error_; }
  [[nodiscard]] int finding_count() const { return finding_count_; }
  [[nodiscard]] Finding failure() const;

  /// Adds to the call's arguments in the trace. `key` must outlive the call.
  void add_detail(std::string_view key, std::string value) {
    trace_arguments_.emplace_back(key, std::move(value));
  }

 private:
  cl_int call_driver();
  void check_handles();
  [[nodiscard]] std::string describe_argument(std::size_t index) const;

  const EntryPoint& entry_;
  std::span<const Word> arguments_;
  Word result_;
  Closure<void*> to_driver_;
  int error_number_ = errno;
  std::unique_lock<std::mutex> lock_{state().mutex};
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

/// Reports size-overflow, and returns false, if `size` is a negative number that was converted to size_t.
bool check_not_negative(Call& call, std::uint64_t size, std::string_view what);

/// Says how a list's pointer and its length disagree.
inline std::string describe_bad_list(std::string_view list, cl_uint count) {
  return fmt::format("{} is {}NULL, but its length is {}.", list, count == 0 ? "not " : "", count);
}

}  // namespace clfit::layer
