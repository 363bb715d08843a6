#include "exec/enqueued_check.hpp"

#include <algorithm>

namespace clfit::exec {

bool EnqueuedCheck::has_found_fault() const {
  const std::lock_guard lock(mutex_);
  return fault_.has_value();
}

void EnqueuedCheck::throw_fault(const device::QueueHandle& queue) {
  std::unique_lock lock(mutex_);
  if (!fault_) {
    // The read may take long, and the next launch asks has_found_fault() meanwhile.
    lock.unlock();
    std::vector<std::byte> status(check_.size_bytes);
    device::check(device::read_buffer(queue(), buffer(), 0, status.size(), status.data()),
                  "read the status of a kernel's guards");
    std::optional<Finding> found = check_.find_fault(status);
    if (!found) return;
    lock.lock();
    fault_ = std::move(found);
  }
  throw Error(*fault_, Error::Stage::running);
}

void UnreadChecks::add(const std::shared_ptr<EnqueuedCheck>& check) {
  if (std::ranges::find(checks_, check) == checks_.end()) checks_.push_back(check);
}

void UnreadChecks::throw_faults(const device::QueueHandle& queue) {
  while (!checks_.empty()) {
    const std::shared_ptr<EnqueuedCheck> check = std::move(checks_.back());
    checks_.pop_back();
    if (!check->has_found_fault()) check->throw_fault(queue);
  }
}

}  // namespace clfit::exec
