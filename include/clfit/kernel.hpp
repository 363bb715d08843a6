// Running an unmodified kernel over data of any size.
#pragma once

#include <concepts>
#include <cstddef>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "clfit/argument.hpp"
#include "clfit/engine.hpp"
#include "clfit/job.hpp"
#include "clfit/range.hpp"
#include "clfit/report.hpp"

using cl_event = struct _cl_event*;

namespace clfit {

struct KernelOptions {
  std::vector<std::string> defines;  ///< Each is "NAME" or "NAME=VALUE".
  std::vector<std::string> include_folders;
  std::string compiler_flags;  ///< Any other options of clBuildProgram.
  /// Runs each slice as a small problem of its own, in which ids and offset tables start at zero, where that
  /// is proved to give the same result. Binaries and built-in kernels always run so.
  bool rebase = false;
};

/// The OpenCL C that a binary or a built-in kernel was compiled from, or only the kernel's signature.
struct KernelSource {
  std::filesystem::path path;  ///< The file is read unless there is a `text`.
  std::string text;
  KernelOptions options;  ///< They are those that it was compiled with.
};

/// One of a kernel's parameters, as its source or its binary declares it.
struct KernelParameter {
  /// A binary without argument information has parameters of the `unknown` kind.
  enum class Kind { value, array, local_memory, unknown };

  std::string name;  ///< It is "arg0", "arg1" and so on where a binary does not tell.
  Kind kind = Kind::unknown;
  /// What it holds or points to, as the device lays it out. It is opaque if it is not known.
  ElementType type;
  /// The source shows that the kernel writes to the array.
  bool is_written = false;
};

namespace detail {
struct KernelState;
class LaunchState;
}  // namespace detail

/// The end of an enqueued launch.
class Event {
 public:
  /// Stands for work that is already done.
  Event() = default;
  /// Takes over one reference to `event`.
  explicit Event(cl_event event);

  /// Throws if the launch failed, or if it reached outside an array.
  void wait() const;
  /// Serves the caller's own wait lists, and is null if the work is already done. This object keeps its
  /// reference.
  [[nodiscard]] cl_event handle() const { return event_.get(); }

 private:
  friend detail::Internals;
  Event(std::in_place_t /*tag*/, std::pair<cl_event, std::function<void()>> state) : Event(state.first) {
    throw_fault_ = std::move(state.second);
  }

  std::shared_ptr<_cl_event> event_;
  std::function<void()> throw_fault_;
};

/// A launch that has been checked and planned once. Values are fixed, and arrays are read anew each time. It
/// checks and plans again if a table of offsets or indices that the plan follows has changed.
class Launch {
 public:
  /// If every array is a DeviceArray, this only puts the kernel on the engine's queue, after what is there.
  /// Otherwise it streams the host arrays, and returns when they are complete.
  Event enqueue() const;
  /// Returns when the outputs are complete.
  Report run(const JobOptions& options = {}) const;
  /// Runs the launch several times more slowly, on one device, and throws "window-too-narrow" if a work-item
  /// reaches outside the declared window of its slice. It can be neither resumed nor shared among ranks.
  Report verify(const JobOptions& options = {}) const;
  /// Says how run() would cut the launch, and runs nothing.
  [[nodiscard]] Plan plan() const;
  /// What checking the launch found. Every plan and report starts with these.
  [[nodiscard]] std::vector<Finding> warnings() const;

  // These give run() and verify() as a Job, for code that handles any kind of job.
  [[nodiscard]] Job job() const;
  [[nodiscard]] Job verifying_job() const;

  /// Checks and plans again, for the offset tables as they are now, so that the next run need not.
  void refresh() const;

 private:
  friend detail::Internals;
  Launch(std::in_place_t /*tag*/, std::shared_ptr<detail::LaunchState> state) : state_(std::move(state)) {}

  std::shared_ptr<detail::LaunchState> state_;
};

/// One kernel of a program, built for an engine's device. `name` may be empty if the program has only one.
/// If the engine has several devices and the first cannot build the kernel or fit a launch, the others run
/// it.
class Kernel {
 public:
  Kernel(const Engine& engine, std::string_view source, const std::string& name = {},
         const KernelOptions& options = {});
  static Kernel from_file(const Engine& engine, const std::filesystem::path& path,
                          const std::string& name = {}, const KernelOptions& options = {});
  /// With its `source`, a binary needs no windows. Without that or argument information in the binary, values
  /// are passed with their C++ types.
  static Kernel from_binary(const Engine& engine, std::span<const std::byte> binary,
                            const std::string& name = {}, const std::optional<KernelSource>& source = {});
  /// Ranks that share a job must read the same binary. With from_binary(), each may have its own.
  static Kernel from_binary_file(const Engine& engine, const std::filesystem::path& path,
                                 const std::string& name = {},
                                 const std::optional<KernelSource>& source = {});
  static Kernel built_in(const Engine& engine, const std::string& name,
                         const std::optional<KernelSource>& source = {});

  [[nodiscard]] const std::string& name() const;
  /// Asks the device's compiler for the layout of any struct, the first time that it is called.
  [[nodiscard]] std::vector<KernelParameter> parameters() const;
  /// Finds a parameter by its name, or by its position as in "2" or "arg2". Throws "arg-count-mismatch" if
  /// the kernel has no such parameter.
  [[nodiscard]] std::size_t position_of(std::string_view parameter) const;

  /// Checks the launch, and plans its slices.
  [[nodiscard]] Launch bind(const Range& range, std::vector<Argument> arguments) const;
  template <std::convertible_to<Argument>... Arguments>
  [[nodiscard]] Launch bind(const Range& range, const Arguments&... arguments) const {
    std::vector<Argument> listed;
    listed.reserve(sizeof...(arguments));
    (listed.emplace_back(arguments), ...);
    return bind(range, std::move(listed));
  }

  /// Binds the launch and runs it once.
  template <class... Arguments>
  Report run(const Range& range, const Arguments&... arguments) const {
    return bind(range, arguments...).run();
  }

 private:
  friend detail::Internals;
  Kernel(std::in_place_t /*tag*/, std::shared_ptr<detail::KernelState> state) : state_(std::move(state)) {}

  std::shared_ptr<detail::KernelState> state_;
};

}  // namespace clfit
