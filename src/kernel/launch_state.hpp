// What the copies of a Launch share: a prepared launch, which is replaced when the caller's arrays change.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "kernel/prepared_launch.hpp"

namespace clfit::detail {

class LaunchState {
 public:
  LaunchState(std::shared_ptr<KernelState> kernel, Range range, std::vector<Argument> arguments);

  /// The launch for the arrays as they are now, which it keeps alive. It is prepared again if a container has
  /// new memory or an offset table has new entries, so this reads every table whole. Refuses a resized
  /// container.
  std::shared_ptr<PreparedLaunch> current();
  /// Prepares the launch again, also for containers that were resized.
  void refresh();

 private:
  struct Version;

  [[nodiscard]] std::shared_ptr<const Version> latest() const;
  std::shared_ptr<const Version> prepare(std::vector<Argument> arguments);
  [[nodiscard]] std::vector<Argument> relocated_arguments(std::vector<Argument> arguments,
                                                          bool may_resize) const;

  const std::shared_ptr<KernelState> kernel_;
  const Range range_;
  /// Guards only the pointer below, so that nothing waits for a device while it is held.
  mutable std::mutex mutex_;
  std::shared_ptr<const Version> latest_;
};

}  // namespace clfit::detail
