// Where an OpenCL runtime can be called. Its threads do not survive a fork, and a callback that runs on one
// of them cannot wait for their work. A call from either place would hang, so it is refused.
#pragma once

#include <memory>
#include <utility>

namespace clfit::device {

/// Call this before the calls that start a runtime: listing devices, and making an engine. Refuses as
/// check_may_wait() does, and also if the host has too little memory for a runtime to start.
void begin_runtime_use();

/// Whether this process was forked from one that had started a runtime.
bool is_forked_child();
/// Throws "used-after-fork" if is_forked_child().
void check_not_forked();

/// Whether a runtime called the code that is running on this thread, as it calls an event's callback.
bool is_called_by_runtime();
/// As check_not_forked(), and throws "used-in-callback" if is_called_by_runtime().
void check_may_wait();

/// As std::make_shared, for an object that holds a runtime's objects or threads. A forked child never
/// destroys it: that could wait for a lock or a thread of the parent's, or delete the parent's files.
template <class Owner, class... Arguments>
std::shared_ptr<Owner> make_runtime_owner(Arguments&&... arguments) {
  return {new Owner(std::forward<Arguments>(arguments)...), [](Owner* owner) {
            if (!is_forked_child()) delete owner;
          }};
}

}  // namespace clfit::device
