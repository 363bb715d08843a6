#include "cli/explanations.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <sstream>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "base/status_name.hpp"
#include "base/text.hpp"
#include "cli/spelling.hpp"

namespace clfit::cli {
namespace {

/// An entry starts with "@ NAME SEVERITY". Its "cause:", "cure:" and "see:" may go on in indented lines.
/// Other lines are Markdown for the document alone.
constexpr std::string_view explanations_text =
#include "explanations.txt.inc"
    ;

struct Explanation {
  std::string prose_before;
  std::string name;
  std::string severity;  ///< Empty for a status.
  std::string cause;
  std::string cure;
  std::string see;  ///< Of a status: the ids of the findings that name its causes.

  [[nodiscard]] bool is_status() const { return name.starts_with("CL_"); }
  [[nodiscard]] int code() const {
    for (const StatusName& status : status_names()) {
      if (status.name == name) return status.code;
    }
    return 1;
  }
};

std::vector<Explanation> read_explanations() {
  std::vector<Explanation> table;
  std::istringstream lines(std::string(explanations_text.substr(explanations_text.find('\n') + 1)));
  std::string prose;
  std::string* field = &prose;
  for (std::string line; std::getline(lines, line);) {
    const auto after = [&](char mark) {
      return std::string(trimmed(std::string_view(line).substr(line.find(mark) + 1)));
    };
    if (line.starts_with("@ ")) {
      line = after('@') + ' ';
      table.push_back({std::exchange(prose, {}), line.substr(0, line.find(' ')), after(' ')});
    } else if (line.starts_with("cause: ") || line.starts_with("cure: ") || line.starts_with("see: ")) {
      field = line[0] == 's' ? &table.back().see : line[1] == 'a' ? &table.back().cause : &table.back().cure;
      *field = after(':');
    } else if (line.starts_with("  ") && field != &prose) {
      *field += ' ' + after(' ');
    } else if (!line.empty() || !prose.empty()) {
      field = &prose;
      prose += line + '\n';
    }
  }
  return table;
}

[[noreturn]] void refuse_topic(const std::vector<Explanation>& table, std::string_view topic,
                               std::string_view what) {
  const std::string wanted = lower_case(topic.substr(0, 100));
  std::vector<std::string> close;
  for (const Explanation& entry : table) {
    const std::string name = lower_case(entry.name);
    const bool is_close =
        edit_distance(wanted, name) <= 3 || (wanted.size() > 3 && name.find(wanted) != std::string::npos);
    if (is_close && wanted.size() > 2 && close.size() < 5) close.push_back(entry.name);
  }
  refuse(FindingId::usage, fmt::format("\"{:.100}\" is not {}.", topic, what),
         close.empty() ? "clfit explain --markdown lists them all."
                       : fmt::format("did you mean {}?", fmt::join(close, " or ")));
}

/// "  label: text", in lines of at most 100 columns.
std::string paragraph(std::string_view label, std::string text) {
  constexpr std::size_t max_columns = 100;
  std::erase(text, '`');
  std::istringstream words(text);
  std::string lines;
  std::string line = fmt::format("  {}:", label);
  for (std::string word; words >> word; line += ' ' + word) {
    if (line.size() + word.size() >= max_columns) lines += std::exchange(line, "   ") + '\n';
  }
  return lines + line + '\n';
}

std::string explanation_text(const std::vector<Explanation>& table, const Explanation& entry) {
  std::string text = entry.is_status()
                         ? describe_status(entry.code())
                         : fmt::format("{} ({})", entry.name,
                                       entry.severity == "both" ? "error or warning" : entry.severity);
  text += '\n' + paragraph("cause", entry.cause) + paragraph("cure", entry.cure);
  if (entry.see.empty()) return text;
  text += "\nclfit check -- PROGRAM names the cause, with its numbers, as one of these:\n";
  std::istringstream ids(entry.see);
  for (std::string id; ids >> id;) {
    text += '\n' + explanation_text(
                       table, *std::find_if(table.begin(), table.end(),
                                            [&](const Explanation& other) { return other.name == id; }));
  }
  return text;
}

}  // namespace

std::string explain(std::string_view topic) {
  const std::vector<Explanation> table = read_explanations();
  std::string wanted = lower_case(trimmed(topic));
  if (wanted.empty())
    refuse(FindingId::usage, "there is nothing to explain.",
           "give a status such as -54, its name, or a finding's id.");
  // As it is copied from a finding: "error[id]:".
  if (const std::size_t open = wanted.find('['); open != std::string::npos)
    wanted = wanted.substr(open + 1, wanted.find(']') - open - 1);
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(wanted.data(), wanted.data() + wanted.size(), number);
  const bool is_number = error == std::errc{} && *end == '\0' && number >= INT32_MIN && number <= UINT32_MAX;
  // People drop the sign, and programs print codes as unsigned.
  const std::int64_t code = -std::abs(std::int64_t{static_cast<std::int32_t>(number)});
  for (const Explanation& entry : table) {
    const std::string name = lower_case(entry.name);
    if (is_number ? entry.code() == code : name == wanted || name == "cl_" + wanted)
      return explanation_text(table, entry);
  }
  if (!is_number) refuse_topic(table, topic, "a finding's id or an OpenCL status");
  refuse(FindingId::usage, fmt::format("{} is not a status of OpenCL 3.0.", code),
         "look for it in the vendor's cl_ext.h. NVIDIA's -9999 is an access out of bounds in a kernel, which "
         "clfit check may find.");
}

void require_finding_id(std::string_view id) {
  std::vector<Explanation> table = read_explanations();
  std::erase_if(table, [](const Explanation& entry) { return entry.is_status(); });
  if (std::none_of(table.begin(), table.end(), [&](const Explanation& entry) { return entry.name == id; })) {
    refuse_topic(table, id, "a finding's id");
  }
}

std::string explanations_markdown() {
  std::string text;
  for (const Explanation& entry : read_explanations()) {
    if (!entry.prose_before.empty()) {
      text += fmt::format("{}{}\n\n| {} | Cause | Cure |{}\n|---|---|---|---|\n", text.empty() ? "" : "\n",
                          trimmed(entry.prose_before), entry.is_status() ? "Status" : "Id | Severity",
                          entry.is_status() ? " Findings |" : "");
    }
    std::istringstream ids(entry.see);
    std::string see;
    for (std::string id; ids >> id;) see += fmt::format("{}`{}`", see.empty() ? "" : ", ", id);
    text += entry.is_status() ? fmt::format("| {} `{}` | {} | {} | {} |\n", entry.code(), entry.name,
                                            entry.cause, entry.cure, see)
                              : fmt::format("| `{}` | {} | {} | {} |\n", entry.name, entry.severity,
                                            entry.cause, entry.cure);
  }
  return text;
}

}  // namespace clfit::cli
