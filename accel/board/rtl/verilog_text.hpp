// Reads just enough of Verilog to tell which files a design needs. Verilator reads the rest.
#pragma once

#include <cstddef>
#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace clfit::accel {

struct VerilogInclude {
  std::string name;
  std::size_t position;  ///< Of the name, in VerilogText::text.
};

struct VerilogText {
  using Names = std::set<std::string, std::less<>>;

  /// What synthesis sees: the parts between translate_off and translate_on are blank. Lines keep their
  /// numbers.
  std::string text;
  Names modules;  ///< The modules, interfaces and packages that it defines.
  Names used;     ///< Every name that stands where one of those could, and so some others too.
  std::vector<VerilogInclude> includes;
  bool defines_macros = false;
  bool defines_package = false;
  bool has_axi_signals = false;
};

/// `name` is for the refusal of bytes that are no text.
VerilogText scan_verilog(std::string_view bytes, std::string_view name);

}  // namespace clfit::accel
