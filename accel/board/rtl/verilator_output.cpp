#include "accel/board/rtl/verilator_output.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <set>
#include <sstream>
#include <vector>

#include "accel/board/rtl/ports.hpp"
#include "accel/board/rtl/verilator.hpp"
#include "base/text.hpp"

namespace clfit::accel {
namespace {

std::vector<std::string> output_lines(std::string_view text) {
  std::vector<std::string> lines;
  std::istringstream stream{std::string(text)};
  for (std::string line; std::getline(stream, line);) lines.emplace_back(trimmed(line));
  return lines;
}

/// Verilator changes names that C++ could not take, or that it uses itself.
std::string verilog_name_of(std::string member) {
  constexpr std::string_view keyword_mark = "__SYM__";
  constexpr std::string_view second_underscore = "__05F";
  if (member.starts_with(keyword_mark)) member.erase(0, keyword_mark.size());
  for (std::size_t at = 0; (at = member.find(second_underscore, at)) != std::string::npos; ++at)
    member.replace(at, second_underscore.size(), "_");
  return member;
}

std::set<std::string> missing_modules(std::string_view messages) {
  constexpr std::string_view mark = "Cannot find file containing module: '";
  std::set<std::string> names;
  for (std::size_t at = 0; (at = messages.find(mark, at)) != std::string_view::npos;) {
    at += mark.size();
    names.emplace(messages.substr(at, messages.find('\'', at) - at));
  }
  return names;
}

}  // namespace

std::string signal_lines(std::string_view model_header, std::string_view root_header) {
  std::string lines;
  for (const std::string& line : output_lines(model_header)) {
    std::array<char, 16> kind{};
    std::array<char, 1024> member{};
    int high_bit = 0;
    int low_bit = 0;
    // NOLINTNEXTLINE(cert-err34-c): Verilator wrote the numbers.
    if (std::sscanf(line.c_str(), "VL_%15[A-Z0-9](&%1023[A-Za-z0-9_],%d,%d", kind.data(), member.data(),
                    &high_bit, &low_bit) == 4) {
      lines += fmt::format("SIGNAL(\"{}\", {}, {}, {})\n", verilog_name_of(member.data()), member.data(),
                           high_bit - low_bit + 1, !line.starts_with("VL_OUT"));
    } else if (line.starts_with("VL_IN") ||
               (line.starts_with("VlUnpacked<") && line.find('&') != std::string::npos)) {
      // An array has no role on the board, so this has it refused.
      lines += "SIGNAL(\"that is an array\", rootp, 2, true)\n";
    }
  }
  constexpr std::string_view done_end = "__DOT__ap_done;";
  for (const std::string& line : output_lines(root_header)) {
    if (!line.starts_with("CData/*0:0*/ ") || line.find("__DOT__") + done_end.size() != line.size() ||
        !line.ends_with(done_end))
      continue;
    const std::string member = line.substr(line.find(' ') + 1, line.size() - line.find(' ') - 2);
    if (!member.starts_with("__V"))
      lines += fmt::format("SIGNAL(\"{}\", rootp->{}, 1, false)\n", done_signal_name, member);
  }
  return lines;
}

std::string first_errors(std::string_view messages) {
  std::vector<std::string> lines = output_lines(messages);
  const auto is_other = [](const std::string& line) {
    return lower_case(line).find("error") == std::string::npos || line.starts_with("%Error: Exiting") ||
           line.starts_with("...") || line.starts_with(':');
  };
  if (!std::ranges::all_of(lines, is_other)) std::erase_if(lines, is_other);
  lines.resize(std::min<std::size_t>(lines.size(), 4));
  for (std::string& line : lines) line.resize(std::min<std::size_t>(line.size(), 400));
  return fmt::format("{}", fmt::join(lines, "\n  "));
}

void refuse_verilog(const Design& design, std::string_view messages) {
  const std::set<std::string> missing = missing_modules(messages);
  if (missing.empty()) {
    refuse_rtl(design.top, "Verilator says:\n  " + design.with_paths(first_errors(messages)),
               "mend the Verilog, or try a newer Verilator; CLFIT_VERILATOR names one.");
  }
  std::vector<std::string> names;
  for (const std::string& name : missing) {
    if (const auto core = design.uncovered_cores.find(name); core != design.uncovered_cores.end()) {
      names.push_back(fmt::format("{} ({})", name, core->second));
      continue;
    }
    const auto other = std::ranges::find_if(design.other_paths, [&](const std::filesystem::path& path) {
      return path.stem() == name || path.stem() == name + "_ip";
    });
    names.push_back(other == design.other_paths.end() ? name
                    : other->find(".vhd") != std::string::npos
                        ? fmt::format("{} (VHDL, in {})", name, *other)
                        : fmt::format("{} (a vendor's IP, made by {})", name, *other));
  }
  refuse_rtl(
      design.top, fmt::format("there is no Verilog for {}", fmt::join(names, ", ")),
      "write a Verilog model of each, with the same name, ports and latency, and name their folder with "
      "another --rtl. A floating-point core needs none if its _ip.tcl or .xci is in one of the folders and "
      "clfit models it. Or run the "
      "kernel's OpenCL C with --source.");
}

}  // namespace clfit::accel
