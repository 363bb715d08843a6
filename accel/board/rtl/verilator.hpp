// Compiles Verilog to shared libraries with Verilator and a C++ compiler, caches them, and loads them.
#pragma once

#include <vector>

#include "accel/board/rtl/design.hpp"

namespace clfit::accel {

/// A library that was built from a file of glue/. It stays loaded as long as the process lives.
class LoadedLibrary {
 public:
  explicit LoadedLibrary(void* handle = nullptr) : handle_(handle) {}

  template <class Function>
  [[nodiscard]] Function* function(const char* name) const {
    return reinterpret_cast<Function*>(symbol(name));
  }

 private:
  [[nodiscard]] void* symbol(const char* name) const;

  void* handle_;
};

struct VerilatedLibraries {
  LoadedLibrary runtime;
  LoadedLibrary waveform;             ///< Only if the models are traced.
  std::vector<LoadedLibrary> models;  ///< One for each design.
};

/// The name under which a model lists its top module's own ap_done, if it has one.
inline constexpr const char* done_signal_name = "(ap_done)";

/// Refuses Verilog that cannot be built, and a machine that lacks the tools.
VerilatedLibraries load_verilated(const std::vector<Design>& designs, bool is_traced);

}  // namespace clfit::accel
