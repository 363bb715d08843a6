// What an OpenCL C program needs besides its text.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace clfit::frontend {

/// A question for a device's compiler. The caller builds `text` with the program's compiler flags (not its
/// -D and -I), and runs one work-item of `kernel void clfit_probe(global ulong* words)`.
struct Probe {
  static constexpr const char* kernel_name = "clfit_probe";
  std::string text;
  std::size_t word_count = 0;  ///< How many words the buffer must hold. The kernel writes them all.
};

/// Runs a probe and returns its words. What it throws passes through.
using ProbeRunner = std::function<std::vector<std::uint64_t>(const Probe&)>;

/// For each macro name, or call such as "__has_builtin(x)": its expansion by the device's compiler, or
/// nothing if that does not define it.
using DeviceMacros = std::function<std::vector<std::optional<std::string>>(const std::vector<std::string>&)>;

/// Answers each batch of names with one probe.
DeviceMacros device_macros_by_probe(ProbeRunner run);

struct Options {
  std::string file_name = "<source>";  ///< For messages. #include "..." looks in its folder first.
  std::vector<std::string> defines;    ///< As after -D: "NAME", "NAME=VALUE" or "NAME(a)=VALUE".
  std::vector<std::string> include_folders;
  std::map<std::string, std::string> headers;  ///< Name to text; #include finds these before any file.
  /// Asked only when a conditional names a macro that the program has not defined, include guards aside;
  /// then once for all the files read so far. Without it, such macros count as undefined.
  DeviceMacros device_macros;
  unsigned address_bits = 64;  ///< The size of the device's pointers and of its size_t: 32 or 64.
  std::string compiler_flags;  ///< The build options other than -D and -I, such as "-cl-std=CL2.0".
  std::string cache_folder;    ///< Results are kept in a folder within it. If it is empty, none is.
  /// Text that changes whenever an answer of `device_macros` might. If it is empty, a cached result is used
  /// only after its questions have been asked again.
  std::string device_identity;
  /// If the program does not parse, its unit still gets each function whose signature does, with an `unknown`
  /// node as its body.
  bool keeps_signatures = false;
  /// No driver will get the program. So it may use the channels, pipes and headers of FPGA vendors, and a
  /// kernel that it only declares counts as defined, with an empty body.
  bool is_of_binary = false;
};

/// Moves the -D and -I of a clBuildProgram option string into `options`, and returns the other flags.
std::string take_preprocessor_flags(std::string_view build_options, Options& options);

}  // namespace clfit::frontend
