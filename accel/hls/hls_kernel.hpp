// A kernel as the files of Vivado HLS or Vitis HLS describe it, and a reader for each of those files. The
// readers refuse, with "bad-hls-header", other files and kernels that the scheduler cannot drive.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "accel/table/table.hpp"

namespace clfit::accel {

/// An input of the unit that has a register.
struct HlsPort {
  std::string name;          ///< It is in lower case if the file has lost the original case.
  std::uint64_t offset = 0;  ///< It counts from the start of the port's own interface.
  std::uint64_t bits = 0;
  bool on_second_interface = false;
  std::string type;  ///< As in TableArgument. It is empty if the file has no types.
  std::uint64_t scalar_bytes = 0;
};

enum class HlsLanguage { unknown, opencl_c, cpp, rtl };

struct HlsKernel {
  std::string source_name;           ///< Messages call the file by this name.
  std::string name;                  ///< A header has it in lower case only.
  std::optional<Protocol> protocol;  ///< It is unknown if the file has lost its comments.
  /// They are in the parameters' order if they have types, and else in that of interfaces and offsets.
  std::vector<HlsPort> ports;
  std::vector<std::string> outputs;  ///< The names of the registers that the unit writes.
  HlsLanguage language = HlsLanguage::unknown;
  std::optional<std::array<std::uint64_t, 3>> local_size;
  std::optional<std::array<std::uint64_t, 3>> max_local_size;
};

/// A file's bytes, and what messages call it.
struct NamedText {
  std::string name;
  std::string bytes;
};

/// Reads the registers from x<kernel>_hw.h, the header that an HLS tool writes for its driver.
HlsKernel parse_hls_header(std::string_view bytes, const std::string& source_name);

/// Reads the modules <kernel>_<bundle>_s_axi.v of one kernel, of which it has one for each control interface.
HlsKernel parse_control_verilog(std::span<const NamedText> files, const std::string& kernel_name);

std::vector<std::string> kernel_names_in_xml(std::string_view bytes, const std::string& source_name);
/// Reads the kernel of a kernel.xml that has this place in kernel_names_in_xml().
HlsKernel parse_kernel_xml(std::string_view bytes, const std::string& source_name, std::size_t index);

/// Turns "fill_fill" into "fill". The kernel flow of 2018.3 to 2019.2 doubles the name in macros and modules.
std::string without_doubled_name(const std::string& name);

}  // namespace clfit::accel
