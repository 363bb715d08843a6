// Running an unmodified kernel over data of any size.
#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "clfit/argument.hpp"
#include "clfit/engine.hpp"
#include "clfit/range.hpp"
#include "clfit/report.hpp"

using cl_event = struct _cl_event*;

namespace clfit {

struct KernelOptions {
  std::vector<std::string> defines;  ///< As after -D: "NAME" or "NAME=VALUE".
  std::vector<std::string> include_folders;
  std::string compiler_flags;  ///< Any other options of clBuildProgram.
  /// Leaves the kernel unpatched and runs each slice as a small problem of its own, in which ids and offset
  /// tables start at zero. Binaries and built-in kernels always run so.
  bool rebase = false;
};

namespace detail {
struct KernelState;
class LaunchState;
}  // namespace detail

/// The end of an enqueued launch.
class Event {
 public:
  /// Of work that is already done.
  Event() = default;
  /// Takes over one reference.
  explicit Event(cl_event event);

  /// Throws if the launch failed.
  void wait() const;
  /// For the caller's own wait lists; null if the work is already done. This object keeps its reference.
  [[nodiscard]] cl_event handle() const { return event_.get(); }

 private:
  std::shared_ptr<_cl_event> event_;
};

/// A launch that has been checked and planned once. Values are fixed, and arrays are read anew each time. It
/// checks and plans again if an offset table has changed.
class Launch {
 public:
  explicit Launch(std::shared_ptr<detail::LaunchState> state) : state_(std::move(state)) {}

  /// If every array is a DeviceArray, this only puts the kernel on the engine's queue, after what is there.
  /// Otherwise it streams the host arrays, and returns when they are complete.
  Event enqueue() const;
  /// Returns when the outputs are complete.
  Report run() const;
  /// As run(), but several times slower, and throws "window-too-narrow" if a work-item reaches outside the
  /// window of its slice.
  Report verify() const;
  /// Checks and plans again, for the offset tables as they are now, so that the next run need not.
  void refresh() const;

 private:
  std::shared_ptr<detail::LaunchState> state_;
};

/// One kernel of a program, built for an engine's device. `name` may be empty if the program has only one.
class Kernel {
 public:
  Kernel(const Engine& engine, std::string_view source, const std::string& name = {},
         const KernelOptions& options = {});
  static Kernel from_file(const Engine& engine, const std::filesystem::path& path,
                          const std::string& name = {}, const KernelOptions& options = {});
  /// Without argument information in the binary, values are passed with their C++ types.
  static Kernel from_binary(const Engine& engine, std::span<const std::byte> binary,
                            const std::string& name = {});
  static Kernel built_in(const Engine& engine, const std::string& name);

  /// Checks the launch, and plans its slices.
  [[nodiscard]] Launch bind(const Range& range, const std::vector<Argument>& arguments) const;
  template <std::convertible_to<Argument>... Arguments>
  [[nodiscard]] Launch bind(const Range& range, const Arguments&... arguments) const {
    return bind(range, std::vector<Argument>{Argument(arguments)...});
  }

  /// bind(...).run().
  template <class... Arguments>
  Report run(const Range& range, const Arguments&... arguments) const {
    return bind(range, arguments...).run();
  }

 private:
  explicit Kernel(std::shared_ptr<detail::KernelState> state) : state_(std::move(state)) {}

  std::shared_ptr<detail::KernelState> state_;
};

}  // namespace clfit
