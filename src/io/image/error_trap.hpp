// Exceptions across C libraries whose error handlers must not return.
#pragma once

#include <csetjmp>
#include <exception>

namespace clfit::io {

class ErrorTrap {
 public:
  /// Calls into the library, and throws what a callback threw. `calls` may own nothing that needs destroying.
  template <class Calls>
  void around(const Calls& calls) {
    if (setjmp(landing_) != 0) std::rethrow_exception(thrown_);
    calls();
  }

  /// Runs the body of a callback. If that throws, this jumps out of the library to around(), which rethrows.
  template <class Body>
  void inside(const Body& body) {
    try {
      body();
      return;
    } catch (...) {
      thrown_ = std::current_exception();
    }
    std::longjmp(landing_, 1);
  }

 private:
  std::jmp_buf landing_;
  std::exception_ptr thrown_;
};

}  // namespace clfit::io
