#include "checkpoint/journal.hpp"

#include <algorithm>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "clfit/argument.hpp"
#include "clfit/limits.hpp"

namespace clfit::checkpoint {
namespace {

/// Cuts the last option off an old entry, and returns its value, if the entry has that option.
std::optional<std::string> take_option(std::string& entry, const std::string& name) {
  const std::string option = " --" + name + " ";
  const std::size_t place = entry.find(option);
  if (place == std::string::npos) return std::nullopt;
  std::string value = entry.substr(place + option.size());
  entry.resize(place);
  return value;
}

/// Returns " as float" for a target such as "2:f32*[y,x]", and nothing for one without a type.
std::string type_in(std::string_view target) {
  target = target.substr(0, target.find_first_of("[*"));
  const std::size_t colon = target.find(':');
  const auto type =
      colon == std::string_view::npos ? std::nullopt : numeric_type_named(trimmed(target.substr(colon + 1)));
  return type ? " as " + opencl_name(*type) : "";
}

std::vector<std::size_t> extents_in(std::string list) {
  std::ranges::replace_if(
      list, [](char letter) { return letter < '0' || letter > '9'; }, ' ');
  std::istringstream words(list);
  std::vector<std::size_t> extents;
  for (std::size_t extent = 0; words >> extent;) extents.push_back(extent);
  return extents;
}

/// Turns the options that 0.1.0 stored for one parameter into the words of launch/launch_description.cpp.
std::string argument_in(std::string entry) {
  entry.insert(0, " ");
  if (std::optional<std::string> value = take_option(entry, "set")) {
    std::erase(*value, ' ');
    return value->starts_with("count(") || value->starts_with("start(") ? *value : "a value";
  }
  if (const auto size = take_option(entry, "scratch"))
    return std::to_string(parse_bytes(*size, "the journal's local memory")) + " bytes of local memory";
  const auto merge = take_option(entry, "merge");
  const std::vector<std::size_t> shape = extents_in(take_option(entry, "shape").value_or(""));
  const auto output = take_option(entry, "out");
  const auto input = take_option(entry, "in");
  const std::string target = input.value_or(output.value_or(""));
  const std::string output_type = type_in(output.value_or(""));
  std::string text = input && output ? "inout" : input ? "in" : "out";
  text += output_type.empty() ? type_in(target) : output_type;
  if (const std::size_t bracket = target.find('['); bracket != std::string::npos)
    text += " " + target.substr(bracket);
  if (!shape.empty()) text += ", shaped " + format_shape(shape);
  return merge ? text + ", merged by " + *merge : text;
}

void update_launch(JobIdentity& identity) {
  identity.front().second = "launch";
  for (auto entry = identity.begin(); entry != identity.end(); ++entry) {
    auto& [name, value] = *entry;
    if (!name.starts_with("argument ") || !value.starts_with("--")) continue;
    value = argument_in(value);
    // A count or a start has no bytes, and no longer has an entry for them.
    if ((value.starts_with("count(") || value.starts_with("start(")) && entry + 1 != identity.end())
      identity.erase(entry + 1);
  }
}

}  // namespace

void update_names(JobIdentity& identity) {
  if (!identity.empty() && identity.front().first == "the command" && identity.front().second == "run")
    update_launch(identity);
  for (auto& [name, value] : identity) {
    if (name == "the command") name = "the operation";
    if (name == "-D") name = "defines";
    name.erase(0, name.find_first_not_of('-'));
  }
  // With a beta of zero, the command recorded the array C although it is never read. Only its order matters.
  constexpr std::size_t beta = 2;
  if (identity.size() > beta + 2 && identity.front().second == "gemm" &&
      (identity[beta].second == "0" || identity[beta].second == "-0")) {
    identity[beta].second = "1";
    const bool is_column_major = identity[identity.size() - 2].second.ends_with("Fortran order");
    identity.resize(identity.size() - 2);
    if (is_column_major) identity.emplace_back("the order of C", "Fortran order");
  }
}

}  // namespace clfit::checkpoint
