#include "ops/tuning/table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <vector>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/text_encoding.hpp"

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

class TuningParser {
 public:
  explicit TuningParser(const std::string& name) : name_(name) {}

  TuningTable parse(std::string_view text) {
    while (!text.empty()) {
      const std::size_t end = std::min(text.find_first_of("\r\n"), text.size());
      const std::string_view line = trimmed(text.substr(0, end));
      text.remove_prefix(std::min(end + (text.substr(end).starts_with("\r\n") ? 2 : 1), text.size()));
      ++line_number_;
      if (!line.empty() && !line.starts_with('#')) read_line(line);
    }
    return std::move(table_);
  }

 private:
  [[noreturn]] void reject(std::string_view cause) const {
    refuse(FindingId::bad_tuning_file, fmt::format("{}, line {}: {}.", name_, line_number_, cause),
           "mend the line, or delete the file and tune again.");
  }

  void read_line(std::string_view line) {
    const std::string entry = lower_case(line.substr(0, line.find('#')));
    const std::vector<std::string_view> words = words_of(entry);
    if (!has_header_) {
      if (words.size() != 2 || words[0] != tuning_format)
        reject(fmt::format("a tuning file starts with \"{} {}\"", tuning_format, tuning_version));
      if (words[1] != tuning_version)
        reject(fmt::format("its version is not {}, the one that this clfit reads", tuning_version));
      has_header_ = true;
    } else if (line.starts_with('[')) {
      section_ = &table_[section_name(line)];
    } else {
      if (section_ == nullptr || words.size() < 3)
        reject("an entry is a kernel, a type and parameters, below a [section]");
      Parameters parameters;
      for (std::size_t index = 2; index < words.size(); ++index) read_parameter(words[index], parameters);
      (*section_)[fmt::format("{} {}", words[0], words[1])] = std::move(parameters);
    }
  }

  /// What follows the first word is a device's own name, so it keeps its letter case and may hold a #.
  [[nodiscard]] std::string section_name(std::string_view line) const {
    const std::size_t close = line.rfind(']');
    const std::string_view after = trimmed(line.substr(close + 1));
    if (!after.empty() && !after.starts_with('#')) reject("a section's name ends with ]");
    const std::string_view name = trimmed(line.substr(1, close - 1));
    const std::size_t blank = std::min(name.find_first_of(" \t"), name.size());
    return lower_case(name.substr(0, blank)) + (blank < name.size() ? " " : "") +
           std::string(trimmed(name.substr(blank)));
  }

  void read_parameter(std::string_view word, Parameters& parameters) const {
    const std::size_t equals = std::min(word.find('='), word.size() - 1);
    std::uint64_t value = 0;
    const auto [end, error] = std::from_chars(word.data() + equals + 1, word.data() + word.size(), value);
    if (error != std::errc() || end != word.data() + word.size())
      reject("a parameter is a name, = and a whole number, without blanks");
    parameters[std::string(word.substr(0, equals))] = value;
  }

  const std::string& name_;
  std::uint64_t line_number_ = 0;
  bool has_header_ = false;
  TuningTable table_;
  TuningTable::mapped_type* section_ = nullptr;
};

}  // namespace

TuningTable parse_tuning_table(std::string_view text, const std::string& name) {
  return TuningParser(name).parse(decode_text_file(text, name));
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
