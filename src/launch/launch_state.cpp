#include "launch/launch_state.hpp"

#include <utility>

#include "device/runtime_use.hpp"
#include "exec/first_device.hpp"
#include "launch/untyped/resolve.hpp"

namespace clfit::detail {

LaunchState::LaunchState(std::shared_ptr<KernelState> kernel, Range range,
                         const std::vector<Argument>& arguments)
    : kernel_(std::move(kernel)),
      range_(std::move(range)),
      arguments_(launch::resolve_arguments(*kernel_, range_, arguments)) {
  refresh();
}

std::shared_ptr<PreparedLaunch> LaunchState::current() {
  // In a forked child, the mutex may be held by a thread that is not there.
  device::check_not_forked();
  std::unique_lock lock(mutex_);
  std::shared_ptr<PreparedLaunch> prepared = latest_;
  lock.unlock();
  return prepared->has_same_tables() ? std::move(prepared) : refresh();
}

std::shared_ptr<PreparedLaunch> LaunchState::refresh() {
  device::check_not_forked();
  std::shared_ptr<PreparedLaunch> prepared =
      exec::on_first_able_device(kernel_->engine, [&](const Engine& able) {
        return device::make_runtime_owner<PreparedLaunch>(kernel_->on_engine(able), range_, arguments_);
      });
  // The replaced launch is destroyed after the lock is, since freeing a device array waits for its device.
  std::shared_ptr<PreparedLaunch> replaced = prepared;
  const std::lock_guard lock(mutex_);
  latest_.swap(replaced);
  return prepared;
}

}  // namespace clfit::detail
