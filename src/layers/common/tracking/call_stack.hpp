// Finds the place in the program from which OpenCL was called.
#pragma once

#include <array>
#include <cstdint>
#include <set>
#include <string>

namespace clfit::layer {

struct CallSite {
  const char* function = "";                ///< The OpenCL function.
  std::array<std::uintptr_t, 10> frames{};  ///< The return addresses, innermost first, and then zeros.
};

/// Records the current call stack without the layer's frames, which takes a microsecond or two.
CallSite capture_call_site(const char* function);

/// Turns call sites into lines, by the debug information of the program and its libraries.
class SourceLines {
 public:
  /// Returns a text such as "util.c:9, from main.c:41, in clFinish", or without debug information
  /// "app+0x11f4, in clFinish".
  std::string describe(const CallSite& site);

 private:
  void* information_ = nullptr;
  std::uint64_t load_count_ = 0;  ///< How many modules the process had loaded when `information_` was read.
  std::set<std::uintptr_t> known_modules_;
};

}  // namespace clfit::layer
