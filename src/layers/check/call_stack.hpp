// Who called OpenCL.
#pragma once

#include <array>
#include <cstdint>
#include <set>
#include <string>

namespace clfit::layer {

struct CallSite {
  const char* function = "";  ///< The OpenCL function.
  std::array<std::uintptr_t, 10>
      frames{};  ///< Return addresses outside the layer, innermost first; then zeros.
};

/// Takes a microsecond or two.
CallSite capture_call_site(const char* function);

/// Turns call sites into lines, by the debug information of the program and its libraries.
class SourceLines {
 public:
  /// "util.c:9, from main.c:41, in clFinish"; without debug information, "app+0x11f4, in clFinish".
  std::string describe(const CallSite& site);

 private:
  void* information_ = nullptr;
  std::uint64_t load_count_ = 0;  ///< Of the process when that was read.
  std::set<std::uintptr_t> known_modules_;
};

}  // namespace clfit::layer
