#include "accel/board/rtl/float_cores/models.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "accel/board/rtl/float_cores/description.hpp"
#include "base/text.hpp"
#include "base/text_encoding.hpp"

namespace clfit::accel {
namespace {

int channel_bits(NumberFormat format) { return (format.bits + 7) / 8 * 8; }

/// The ports are the core's, in its order. It computes in every enabled cycle, valid or not, and passes the
/// result and its valid bit through one register for each cycle of latency.
std::string float_core_verilog(const std::string& module_name, const FloatCore& core) {
  const bool is_clocked = core.latency_cycles != 0;
  std::string ports = !is_clocked             ? ""
                      : core.has_clock_enable ? "input wire aclk, input wire aclken,"
                                              : "input wire aclk,";
  std::string valid = "1'b1";
  const auto add_channel = [&](std::string_view name, int bits) {
    ports +=
        fmt::format("\n  input wire s_axis_{0}_tvalid, input wire [{1}:0] s_axis_{0}_tdata,", name, bits - 1);
    valid += fmt::format(" && s_axis_{}_tvalid", name);
    return fmt::format("s_axis_{}_tdata", name);
  };
  std::vector<std::string> operands(3, "0");
  for (int index = 0; index < core.operand_count(); ++index)
    operands[index] = add_channel(std::string(1, static_cast<char>('a' + index)), channel_bits(core.operand));
  const std::string code = core.fixed_code ? std::to_string(*core.fixed_code) : add_channel("operation", 8);

  const int bits = channel_bits(core.result);
  std::string value =
      fmt::format("{{{}, {}'(clfit_float_core_result({}, {}, {}, {}, {}, 32'({}), 64'({})))}}", valid, bits,
                  static_cast<int>(core.operation), core.operand.bits, core.operand.fraction_bits,
                  core.result.bits, core.result.fraction_bits, code, fmt::join(operands, "), 64'("));
  std::string registers;
  std::string steps;
  for (int stage = 1; stage <= core.latency_cycles; ++stage) {
    registers += fmt::format("  reg [{}:0] stage{};\n", bits, stage);
    steps += fmt::format("    stage{} <= {};\n", stage, value);
    value = fmt::format("stage{}", stage);
  }
  if (is_clocked)
    registers += fmt::format("  always @(posedge aclk) if ({}) begin\n{}  end\n",
                             core.has_clock_enable ? "aclken" : "1", steps);
  return fmt::format(
      "module {} ({}\n  output wire m_axis_result_tvalid, output wire [{}:0] m_axis_result_tdata);\n"
      "  import \"DPI-C\" pure function longint unsigned clfit_float_core_result(\n"
      "    int operation, operand_bits, operand_fraction_bits, result_bits, result_fraction_bits, code,\n"
      "    longint unsigned a, b, c);\n"
      "{}  assign {{m_axis_result_tvalid, m_axis_result_tdata}} = {};\nendmodule\n",
      module_name, ports, bits - 1, registers, value);
}

/// It grows with the folders that two files of one place share, and is greatest if they are side by side.
std::ptrdiff_t file_nearness(const std::filesystem::path& one, const std::filesystem::path& other) {
  const std::filesystem::path folder = one.parent_path();
  const std::filesystem::path other_folder = other.parent_path();
  return 1 + std::distance(folder.begin(), std::ranges::mismatch(folder, other_folder).in1) +
         (folder == other_folder ? 1 : 0);
}

}  // namespace

bool is_hollow_float_core(const std::filesystem::path& file_name, const VerilogText& scan,
                          const std::function<bool(const std::string&)>& is_defined) {
  const std::string stem = file_name.stem();
  if (stem.ends_with("_stub") || stem.ends_with("_sim_netlist"))
    return scan.text.find(float_library_prefix) != std::string::npos;
  const auto library = scan.used.lower_bound(float_library_prefix);
  return library != scan.used.end() && library->starts_with(float_library_prefix) &&
         is_float_core_wrapper(scan.text) && !is_defined(*library);
}

void FloatCoreModels::add_place(const GeneratedFiles& files) {
  for (const std::filesystem::path name : files.names()) {
    const std::string extension = lower_case(name.extension().string());
    if (extension != ".tcl" && extension != ".xci" && extension != ".v" && extension != ".vhd") continue;
    const std::string stem = name.stem();
    candidates_[stem].push_back({&files, name});
    // Older tools give this ending to the script's name only, and not to the module's.
    constexpr std::string_view ending = "_ip";
    if (stem.ends_with(ending))
      candidates_[stem.substr(0, stem.size() - ending.size())].push_back({&files, name});
  }
}

void FloatCoreModels::supply(const std::string& module_name, const GeneratedFiles& place,
                             const std::filesystem::path& user, Design& design) const {
  const auto found = candidates_.find(module_name);
  if (found == candidates_.end() || design.float_cores.contains(module_name)) return;
  const auto nearness = [&](const Candidate& each) {
    return each.place == &place ? file_nearness(user, each.name) : 0;
  };
  std::vector<Candidate> candidates = found->second;
  std::ranges::stable_sort(candidates, std::ranges::greater(), nearness);

  std::optional<FloatCore> core;
  const Candidate* chosen = nullptr;
  for (const Candidate& each : candidates) {
    if (core && nearness(each) < nearness(*chosen)) break;
    const std::string path = each.place->source_name(each.name);
    try {
      const std::optional<FloatCore> described =
          read_float_core(each.name, decode_text_file(each.place->read(each.name), path), module_name);
      if (core && described && core != described)
        throw UncoveredFloatCore(
            fmt::format("{} describes it differently", chosen->place->source_name(chosen->name)));
      if (core || !described) continue;
      core = described;
      chosen = &each;
    } catch (const UncoveredFloatCore& reason) {
      design.uncovered_cores[module_name] =
          fmt::format("the floating-point core of {}, which clfit does not model: {}", path, reason.what());
      return;
    }
  }
  if (!core) return;
  design.files.push_back({.path = chosen->place->source_name(chosen->name),
                          .name = fmt::format("float_core{}.sv", design.float_cores.size()),
                          .text = float_core_verilog(module_name, *core),
                          .place_path = chosen->place->source_name()});
  design.float_cores.emplace(module_name, *core);
}

std::string float_core_summary(const std::vector<Design>& designs) {
  std::vector<std::string> parts;
  bool is_exact = true;
  for (const Design& design : designs) {
    if (!design.float_cores.empty())
      parts.push_back(fmt::format("{} in {}", design.float_cores.size(), design.top));
    for (const auto& [name, core] : design.float_cores) is_exact &= core.is_correctly_rounded();
  }
  if (parts.empty()) return "";
  return fmt::format("floating point: clfit's own models stood in for the vendor's cores, {}{}\n",
                     fmt::join(parts, ", "),
                     is_exact ? "" : "; the real exp, log, reciprocal and rsqrt may differ in the last bit");
}

}  // namespace clfit::accel
