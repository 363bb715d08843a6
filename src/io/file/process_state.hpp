// State that all threads of the process share.
#pragma once

#include <mutex>

namespace clfit::io {

/// Gives access to the process's one `State`, and holds its mutex meanwhile. The state is never destroyed,
/// since a signal or another thread may need it after main() has returned.
template <class State>
class Locked {
 public:
  State& operator*() const {
    static auto* const state = new State;
    return *state;
  }
  State* operator->() const { return &**this; }

 private:
  static inline std::mutex mutex_;
  std::lock_guard<std::mutex> lock_{mutex_};
};

}  // namespace clfit::io
