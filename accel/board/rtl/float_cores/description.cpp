#include "accel/board/rtl/float_cores/description.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <nlohmann/json.hpp>
#include <pugixml.hpp>
#include <sstream>
#include <string>
#include <vector>

#include "base/text.hpp"

namespace clfit::accel {
namespace {

constexpr NumberFormat half_format{16, 11};
constexpr NumberFormat single_format{32, 24};
constexpr NumberFormat double_format{64, 53};
constexpr int programmable_comparison = 8;
constexpr int max_core_latency_cycles = 200;

/// An operation's value in a script, and the generics that select it in the other files.
struct OperationNames {
  FloatOperation operation;
  std::string_view in_script;
  std::string_view generic;
  std::string_view subtracting_generic = {};
};

constexpr std::array<OperationNames, 13> operation_names{{
    {FloatOperation::add, "add_subtract", "c_has_add", "c_has_subtract"},
    {FloatOperation::multiply, "multiply", "c_has_multiply"},
    {FloatOperation::divide, "divide", "c_has_divide"},
    {FloatOperation::square_root, "square_root", "c_has_sqrt"},
    {FloatOperation::compare, "compare", "c_has_compare"},
    {FloatOperation::multiply_add, "fma", "c_has_fma", "c_has_fms"},
    {FloatOperation::reciprocal, "reciprocal", "c_has_recip"},
    {FloatOperation::reciprocal_square_root, "rec_square_root", "c_has_recip_sqrt"},
    {FloatOperation::exponential, "exponential", "c_has_exponential"},
    {FloatOperation::logarithm, "logarithm", "c_has_logarithm"},
    {FloatOperation::signed_to_float, "fixed_to_float", "c_has_fix_to_flt"},
    {FloatOperation::float_to_signed, "float_to_fixed", "c_has_flt_to_fix"},
    {FloatOperation::float_to_float, "float_to_float", "c_has_flt_to_flt"},
}};

/// They choose the circuit, or matter only to features that are refused.
constexpr std::array idle_core_settings{"component_name",    "c_xdevicefamily",   "c_part",
                                        "c_mult_usage",      "c_bram_usage",      "c_optimization",
                                        "axi_optimize_goal", "c_accum_input_msb", "c_accum_msb",
                                        "c_accum_lsb",       "result_tlast_behv", "c_tlast_resolution"};

/// A core's settings, in lower case. Each is taken once, so that those which nothing took can be refused.
class CoreSettings {
 public:
  void add(std::string_view name, std::string_view value) {
    if (values_.emplace(lower_case(name), lower_case(value)).first->second != lower_case(value))
      throw UncoveredFloatCore(fmt::format("{} is set twice", name));
  }

  std::string take(std::string_view name, std::string_view otherwise = {}) {
    const auto node = values_.extract(std::string(name));
    if (!node && otherwise.empty()) throw UncoveredFloatCore(fmt::format("{} is not stated", name));
    return node ? node.mapped() : std::string(otherwise);
  }

  int take_number(std::string_view name, int limit, std::string_view otherwise = {}) {
    const std::string value = take(name, otherwise);
    const int number = parsed_number<int>(value).value_or(-1);
    if (number < 0 || number > limit) refuse_value(name, value);
    return number;
  }

  /// Returns the value's position in `choices`.
  int take_choice(std::string_view name, std::initializer_list<std::string_view> choices,
                  std::string_view otherwise) {
    const std::string value = take(name, otherwise);
    const auto* const found = std::ranges::find(choices, value);
    if (found == choices.end()) refuse_value(name, value);
    return static_cast<int>(found - choices.begin());
  }

  bool take_flag(std::string_view name, std::string_view otherwise = "0") {
    return take_choice(name, {"0", "false", "1", "true"}, otherwise) >= 2;
  }

  void require_rest_idle() const {
    for (const auto& [name, value] : values_) {
      const bool is_off = name.find("has_") != std::string::npos && (value == "0" || value == "false");
      if (!is_off && !name.ends_with("_width") &&
          std::ranges::find(idle_core_settings, name) == idle_core_settings.end())
        refuse_value(name, value);
    }
  }

  [[noreturn]] static void refuse_value(std::string_view name, std::string_view value) {
    throw UncoveredFloatCore(fmt::format("{} is {}", name, value));
  }

 private:
  std::map<std::string, std::string> values_;
};

bool is_conversion(FloatOperation operation) {
  using enum FloatOperation;
  return operation == signed_to_float || operation == float_to_signed || operation == float_to_float;
}

std::optional<int> fixed_comparison_code(int comparison) {
  return comparison == programmable_comparison ? std::nullopt : std::optional(comparison_code(comparison));
}

/// Takes what all the files spell alike, and refuses what is left.
FloatCore finished_core(FloatCore core, bool is_unsigned, CoreSettings& settings) {
  using enum FloatOperation;
  core.latency_cycles = settings.take_number("c_latency", max_core_latency_cycles);
  settings.take_choice("c_rate", {"1"}, "1");
  settings.require_rest_idle();
  const auto require_format = [](NumberFormat format, bool is_float) {
    if (is_float ? format == half_format || format == single_format || format == double_format
                 : format.bits <= 64 && format.fraction_bits < format.bits)
      return;
    throw UncoveredFloatCore(fmt::format("it has {} of {} bits, {} of them the fraction",
                                         is_float ? "floats" : "fixed-point numbers", format.bits,
                                         format.fraction_bits));
  };
  require_format(core.operand, core.operation != signed_to_float);
  if (core.operation == compare) {
    core.result = {core.fixed_code == comparison_code(condition_code_comparison) ? 4 : 1, 0};
  } else {
    require_format(core.result, core.operation != float_to_signed);
  }
  if (!is_conversion(core.operation) && core.operation != compare && core.result != core.operand)
    throw UncoveredFloatCore("its result has another precision than its operands");
  if (is_unsigned && core.operation != signed_to_float)
    throw UncoveredFloatCore("it has unsigned numbers outside a conversion to float");
  if (is_unsigned) core.operation = unsigned_to_float;
  return core;
}

/// `side` is "a" or "result".
NumberFormat script_format(CoreSettings& settings, const std::string& side, bool is_float,
                           bool& is_unsigned) {
  const std::string name = side + "_precision_type";
  const std::string type = settings.take(name, "single");
  if (type == "custom") {
    const int fraction_bits = settings.take_number("c_" + side + "_fraction_width", 80);
    return {settings.take_number("c_" + side + "_exponent_width", 80) + fraction_bits, fraction_bits};
  }
  is_unsigned |= type.starts_with("uint");
  if (is_float && type == "half") return half_format;
  if (is_float && type == "single") return single_format;
  if (is_float && type == "double") return double_format;
  if (!is_float && (type == "int32" || type == "uint32")) return {32, 0};
  if (!is_float && (type == "int64" || type == "uint64")) return {64, 0};
  CoreSettings::refuse_value(name, type);
}

/// What a script leaves out has the default that the guide lists.
FloatCore core_of_script(CoreSettings settings) {
  const std::string type = settings.take("operation_type", "add_subtract");
  const auto* const names = std::ranges::find(operation_names, type, &OperationNames::in_script);
  if (names == operation_names.end()) CoreSettings::refuse_value("operation_type", type);
  FloatCore core{.operation = names->operation, .has_clock_enable = settings.take_flag("has_aclken")};
  settings.take_choice("flow_control", {"nonblocking"}, "blocking");
  if (settings.take_flag("maximum_latency", "true")) CoreSettings::refuse_value("maximum_latency", "true");

  const int add_code_or_both = settings.take_choice("add_sub_value", {"add", "subtract", "both"}, "both");
  const int comparison =
      settings.take_choice("c_compare_operation",
                           {"unordered", "less_than", "equal", "less_than_or_equal", "greater_than",
                            "not_equal", "greater_than_or_equal", "condition_code", "programmable"},
                           "programmable");
  if (!names->subtracting_generic.empty())
    core.fixed_code = add_code_or_both > subtract_code ? std::nullopt : std::optional(add_code_or_both);
  if (core.operation == FloatOperation::compare) core.fixed_code = fixed_comparison_code(comparison);

  bool is_unsigned = false;
  core.operand = script_format(settings, "a", core.operation != FloatOperation::signed_to_float, is_unsigned);
  if (is_conversion(core.operation)) {
    core.result =
        script_format(settings, "result", core.operation != FloatOperation::float_to_signed, is_unsigned);
  } else {
    // Vivado derives it from the operands.
    settings.take("result_precision_type", "single");
    core.result = core.operand;
  }
  return finished_core(core, is_unsigned, settings);
}

FloatCore core_of_generics(CoreSettings settings) {
  std::vector<FloatCore> cores;
  for (const OperationNames& names : operation_names) {
    const bool adds = settings.take_flag(names.generic);
    const bool subtracts =
        !names.subtracting_generic.empty() && settings.take_flag(names.subtracting_generic);
    if (!adds && !subtracts) continue;
    cores.push_back(
        {.operation = names.operation,
         .fixed_code = adds && subtracts ? std::nullopt : std::optional(adds ? add_code : subtract_code)});
  }
  FloatCore core = cores.empty() ? FloatCore{} : cores[0];
  const int comparison = settings.take_number("c_compare_operation", programmable_comparison);
  if (core.operation == FloatOperation::compare) core.fixed_code = fixed_comparison_code(comparison);
  core.operand = {settings.take_number("c_a_width", 80), settings.take_number("c_a_fraction_width", 80)};
  core.result = {settings.take_number("c_result_width", 80),
                 settings.take_number("c_result_fraction_width", 80)};
  core.has_clock_enable = settings.take_flag("c_has_aclken");
  if (settings.take("c_throttle_scheme") != "3") CoreSettings::refuse_value("flow_control", "blocking");
  // The operation decides which input channels exist, so their settings are accepted and not used.
  for (const char* channel : {"c_has_b", "c_has_c", "c_has_operation"}) settings.take_flag(channel);
  const bool is_unsigned = settings.take_flag("c_fixed_data_unsigned");
  if (cores.size() == 1) return finished_core(core, is_unsigned, settings);
  for (const char* name : {"c_latency", "c_rate"}) settings.take(name);
  settings.require_rest_idle();
  throw UncoveredFloatCore("it does not select one operation");
}

/// A comment runs from its mark to the end of the line.
std::vector<std::string> description_words(std::string_view text, std::string_view comment_mark,
                                           std::string_view separators) {
  std::vector<std::string> words;
  std::string unix_text(text);
  std::ranges::replace(unix_text, '\r', '\n');
  std::istringstream lines(unix_text);
  for (std::string line; std::getline(lines, line);) {
    line.resize(std::min(line.size(), line.find(comment_mark)));
    std::ranges::replace_if(
        line, [&](char letter) { return separators.find(letter) != std::string_view::npos; }, ' ');
    std::istringstream stream(line);
    for (std::string word; stream >> word;) words.push_back(word);
  }
  return words;
}

std::optional<FloatCore> read_core_script(std::string_view text, std::string_view module_name) {
  const std::vector<std::string> words = description_words(text, "#", "\\[]{}\";");
  const auto has_pair = [&](std::string_view first, std::string_view second) {
    const std::array pair{first, second};
    return std::search(words.begin(), words.end(), pair.begin(), pair.end()) != words.end();
  };
  if (!has_pair("-name", "floating_point") || !has_pair("-module_name", module_name)) return std::nullopt;
  if (std::ranges::count(words, "create_ip") != 1)
    throw UncoveredFloatCore("the script does not make just one core");
  constexpr std::string_view mark = "config.";
  CoreSettings settings;
  auto end_of_settings = words.begin();
  for (auto word = words.begin(); word + 1 != words.end(); ++word) {
    if (!lower_case(*word).starts_with(mark)) continue;
    settings.add(word->substr(mark.size()), word[1]);
    end_of_settings = word;
  }
  // Defaults would stand in for the rest of a script that is cut short.
  if (std::find(end_of_settings, words.end(), "get_ips") == words.end())
    throw UncoveredFloatCore("the script's settings are not followed by get_ips");
  return core_of_script(std::move(settings));
}

std::optional<FloatCore> read_core_wrapper(std::string_view text, bool is_vhdl,
                                           std::string_view module_name) {
  if (!is_float_core_wrapper(text)) return std::nullopt;
  const std::vector<std::string> words = description_words(text, is_vhdl ? "--" : "//", ".(),=>\";");
  if (std::ranges::find(words, module_name) == words.end()) return std::nullopt;
  // The instance comes last, after attributes and declarations that repeat its generics.
  const auto instance = std::find_if(words.rbegin(), words.rend(), [](const std::string& word) {
    return word.starts_with(float_library_prefix);
  });
  CoreSettings settings;
  for (auto word = instance.base(); word != words.end() && word + 1 != words.end(); ++word) {
    if (word->starts_with("C_")) settings.add(word[0], word[1]);
  }
  return core_of_generics(std::move(settings));
}

std::optional<FloatCore> read_core_xml(std::string_view text, std::string_view module_name) {
  pugi::xml_document document;
  if (!document.load_buffer(text.data(), text.size(), pugi::parse_default, pugi::encoding_utf8))
    return std::nullopt;
  const pugi::xml_node instance =
      document.first_element_by_path("spirit:design/spirit:componentInstances/spirit:componentInstance");
  if (instance.child_value("spirit:instanceName") != module_name ||
      std::string_view(instance.child("spirit:componentRef").attribute("spirit:name").value()) !=
          "floating_point")
    return std::nullopt;
  constexpr std::string_view mark = "MODELPARAM_VALUE.";
  CoreSettings settings;
  for (const pugi::xml_node value : instance.child("spirit:configurableElementValues")) {
    const std::string_view name = value.attribute("spirit:referenceId").value();
    if (name.starts_with(mark)) settings.add(name.substr(mark.size()), trimmed(value.child_value()));
  }
  return core_of_generics(std::move(settings));
}

std::optional<FloatCore> read_core_json(std::string_view text, std::string_view module_name) {
  CoreSettings settings;
  try {
    const nlohmann::json document = nlohmann::json::parse(text);
    const nlohmann::json& instance = document.at("ip_inst");
    if (instance.at("xci_name").get<std::string>() != module_name ||
        !instance.at("component_reference").get<std::string>().starts_with("xilinx.com:ip:floating_point:"))
      return std::nullopt;
    for (const auto& item : instance.at("parameters").at("model_parameters").items())
      settings.add(item.key(), item.value().at(0).at("value").get<std::string>());
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
  return core_of_generics(std::move(settings));
}

}  // namespace

bool is_float_core_wrapper(std::string_view text) {
  return text.find("IP VLNV: xilinx.com:ip:floating_point:7.") != std::string_view::npos &&
         text.find("C_THROTTLE_SCHEME") != std::string_view::npos;
}

std::optional<FloatCore> read_float_core(const std::filesystem::path& file_name, std::string_view text,
                                         std::string_view module_name) {
  const std::string extension = lower_case(file_name.extension().string());
  if (extension == ".tcl") return read_core_script(text, module_name);
  if (extension != ".xci") return read_core_wrapper(text, extension == ".vhd", module_name);
  // Newer versions of Vivado write JSON.
  return trimmed(text).starts_with('{') ? read_core_json(text, module_name)
                                        : read_core_xml(text, module_name);
}

}  // namespace clfit::accel
