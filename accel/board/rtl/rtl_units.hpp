// Units that are the user's Verilog.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "accel/board/unit.hpp"

namespace clfit::accel {

/// It must outlive its units. It starts programs and waits for them, and changes the working folder for a
/// moment, so make it and its units before any other thread or child runs.
class RtlUnits {
 public:
  /// Finds each kernel's Verilog in `places`, checks it against the table, and builds it unless it is cached.
  /// A place is a folder or an .xo file, with or without "KERNEL=" before it. No waveform is written if
  /// `waveform_path` is empty.
  RtlUnits(const std::vector<std::string>& places, const HostUnitTable& table,
           const std::filesystem::path& waveform_path);
  ~RtlUnits();

  /// Whether there is Verilog for that kernel of the table.
  [[nodiscard]] bool has(std::size_t kernel_index) const;
  /// Refuses a kernel that has none, with a fix that names both --rtl and --source.
  [[nodiscard]] std::unique_ptr<Unit> make(const UnitSetup& setup);
  /// Null if none is written.
  [[nodiscard]] Waveform* waveform() const;
  /// Lines for the end of a run, or nothing.
  [[nodiscard]] std::string summary() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace clfit::accel
