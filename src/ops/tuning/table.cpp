#include "ops/tuning/tuning.hpp"

#include <fmt/format.h>

#include <span>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/text_encoding.hpp"
#include "io/text/line_reader.hpp"

namespace clfit::ops {
namespace {

constexpr std::string_view tuning_format = "clfit-tuning";
constexpr std::string_view tuning_version = "1";

std::vector<std::string_view> words_of(std::string_view text) {
  std::vector<std::string_view> words;
  while (!(text = trimmed(text)).empty()) {
    words.push_back(text.substr(0, text.find_first_of(" \t")));
    text.remove_prefix(words.back().size());
  }
  return words;
}

/// What follows the first word is a device's own name, so it keeps its letter case and may hold a #. The
/// result is empty if the line is not a whole heading.
std::optional<std::string> section_name(std::string_view line) {
  const std::size_t close = line.rfind(']');
  const std::string_view after = trimmed(line.substr(close + 1));
  if (!after.empty() && !after.starts_with('#')) return std::nullopt;
  const std::string_view name = trimmed(line.substr(1, close - 1));
  const std::size_t blank = std::min(name.find_first_of(" \t"), name.size());
  return lower_case(name.substr(0, blank)) + (blank < name.size() ? " " : "") +
         std::string(trimmed(name.substr(blank)));
}

/// The result is empty unless each word is NAME=NUMBER.
std::optional<Parameters> parameters_in(std::span<const std::string_view> words) {
  Parameters parameters;
  for (const std::string_view word : words) {
    const std::size_t equals = std::min(word.find('='), word.size() - 1);
    const auto value = parsed_number<std::uint64_t>(word.substr(equals + 1));
    if (!value) return std::nullopt;
    parameters[std::string(word.substr(0, equals))] = *value;
  }
  return parameters;
}

}  // namespace

TuningTable parse_tuning_table(std::string_view text, const std::string& name) {
  const auto decoded = decode_text_file(text, name);
  TuningTable table;
  TuningTable::mapped_type* section = nullptr;
  bool has_header = false;
  std::uint64_t line_number = 0;
  const auto require = [&](bool holds, std::string_view rule) {
    if (holds) return;
    refuse(FindingId::bad_tuning_file, fmt::format("{}, line {}: {}.", name, line_number, rule),
           "mend the line, or delete the file and tune again.");
  };
  for (std::string_view rest = decoded; !rest.empty();) {
    const std::string_view line = trimmed(io::take_line(rest));
    ++line_number;
    const std::string entry = lower_case(line.substr(0, line.find('#')));
    const std::vector<std::string_view> words = words_of(entry);
    if (words.empty()) continue;
    if (!std::exchange(has_header, true)) {
      require(words.size() == 2 && words[0] == tuning_format,
              fmt::format("a tuning file starts with \"{} {}\"", tuning_format, tuning_version));
      require(words[1] == tuning_version,
              fmt::format("its version is not {}, the one that this clfit reads", tuning_version));
    } else if (line.starts_with('[')) {
      const std::optional<std::string> heading = section_name(line);
      require(heading.has_value(), "a section's name ends with ]");
      section = &table[*heading];
    } else {
      require(section != nullptr && words.size() >= 3,
              "an entry is a kernel, a type and parameters, below a [section]");
      const std::optional<Parameters> parameters = parameters_in(std::span(words).subspan(2));
      require(parameters.has_value(), "a parameter is a name, = and a whole number, without blanks");
      (*section)[fmt::format("{} {}", words[0], words[1])] = *parameters;
    }
  }
  return table;
}

std::string format_tuning_table(const TuningTable& table) {
  std::string text = fmt::format("{} {}\n", tuning_format, tuning_version);
  for (const auto& [section, entries] : table) {
    text += fmt::format("\n[{}]\n", section);
    for (const auto& [entry, parameters] : entries) {
      text += entry;
      for (const auto& [name, value] : parameters) text += fmt::format(" {}={}", name, value);
      text += '\n';
    }
  }
  return text;
}

}  // namespace clfit::ops
