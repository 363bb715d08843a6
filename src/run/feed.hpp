// What tells an execution which slices to run, and takes their results.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <vector>

#include "clfit/report.hpp"
#include "core/piece.hpp"

namespace clfit::run {

/// Which windows wait in the executor's own memory until their order is complete, so that it can be run
/// again.
enum class Held {
  none,
  unrepeatable,  ///< Those of arrays that are updated, merged or consumed.
  all,
};

/// Consecutive slices that are finished together.
struct Order {
  Interval slices;
  std::size_t piece = 0;
  Held held = Held::none;
  /// The device never touches the caller's memory, so nobody needs to wait for it.
  bool is_isolated = false;
};

class Feed {
 public:
  virtual ~Feed() = default;

  /// Without an order, an execution that is idle ends, and any other finishes a step and asks again.
  virtual std::optional<Order> next(bool is_idle) = 0;
  /// After each step. It may throw, to end the execution.
  virtual void note_step(std::size_t slice, bool ends_slice, double longest_launch_seconds) = 0;
  /// When the runtime begins and ends compiling a kernel that has been launched.
  virtual void note_compiling(bool /*is_compiling*/) {}
  /// Around a launch, in which some runtimes run the kernel: the oldest piece with a kernel that has not
  /// ended, and then nothing.
  virtual void note_launching(std::optional<std::size_t> /*piece*/) {}
  /// `figures` has the transfers and the trace since the last call.
  virtual void finish(const Order& order, std::vector<Output> outputs, Report figures) = 0;
  /// Calls `use`, which reads or writes the caller's memory, or throws if that is no longer allowed.
  /// `is_shared` says that other threads may read it meanwhile, and none writes it.
  virtual void use_host(const std::function<void()>& use, bool /*is_shared*/) { use(); }
};

}  // namespace clfit::run
