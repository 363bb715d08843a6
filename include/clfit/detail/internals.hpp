// How the library reaches the private parts of its public classes.
#pragma once

#include <utility>

namespace clfit::detail {

/// A public class befriends this, keeps what it hides in `state_`, and has a private constructor from
/// std::in_place and that state. So no private type shows in a public signature.
struct Internals {
  template <class Object>
  static auto& state_of(Object& object) {
    return object.state_;
  }

  template <class Object, class State>
  static Object make(State&& state) {
    return Object(std::in_place, std::forward<State>(state));
  }
};

}  // namespace clfit::detail
