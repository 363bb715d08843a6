// What the copies of a Launch share: a prepared launch, which is replaced when an offset table changes.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "launch/prepared_launch.hpp"

namespace clfit::detail {

class LaunchState {
 public:
  LaunchState(std::shared_ptr<KernelState> kernel, Range range, const std::vector<Argument>& arguments);

  /// The launch for the offset tables as they are now. It is prepared again if a table
  /// has new entries, so this reads every table whole.
  std::shared_ptr<PreparedLaunch> current();
  std::shared_ptr<PreparedLaunch> refresh();

 private:
  const std::shared_ptr<KernelState> kernel_;
  const Range range_;
  const std::vector<ArgumentData> arguments_;
  /// Guards only the pointer below, so that nothing waits for a device while it is held.
  std::mutex mutex_;
  std::shared_ptr<PreparedLaunch> latest_;
};

}  // namespace clfit::detail
