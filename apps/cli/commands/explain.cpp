// Prints the causes and cures of findings and status codes, from explain/explanations.txt.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdint>
#include <memory>
#include <sstream>
#include <utility>
#include <vector>

#include "cli/commands/commands.hpp"
#include "cli/printing.hpp"

namespace clfit::cli {
namespace {

/// An entry starts with "@ ID SEVERITY" for a finding, or "@ NAME NUMBER" for a status. Its "cause:", "cure:"
/// and "see:" may continue on indented lines. All other lines are Markdown, which only docs/findings.md
/// shows.
constexpr std::string_view explanations_text =
#include "explanations.txt.inc"
    ;

struct Explanation {
  std::string prose_before;
  std::string name;
  std::string severity_or_code;
  std::string cause;
  std::string cure;
  std::string see;  ///< For a status, the ids of the findings that name its causes.

  [[nodiscard]] bool is_status() const { return name.starts_with("CL_"); }
};

std::string in_lower_case(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return text;
}

std::vector<Explanation> read_explanations() {
  std::vector<Explanation> table;
  std::istringstream lines(std::string(explanations_text.substr(explanations_text.find('\n') + 1)));
  std::string prose;
  std::string* field = &prose;
  for (std::string line; std::getline(lines, line);) {
    const auto after = [&](char mark) { return trimmed(line.substr(line.find(mark) + 1)); };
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

[[noreturn]] void reject_topic(const std::vector<Explanation>& table, std::string_view topic,
                               std::string_view what) {
  const std::string wanted = in_lower_case(std::string(topic.substr(0, 100)));
  std::vector<std::string> close;
  for (const Explanation& entry : table) {
    const std::string name = in_lower_case(entry.name);
    const bool is_close =
        edit_distance(wanted, name) <= 3 || (wanted.size() > 3 && name.find(wanted) != std::string::npos);
    if (is_close && wanted.size() > 2 && close.size() < 5) close.push_back(entry.name);
  }
  reject(FindingId::usage, fmt::format("\"{:.100}\" is not {}.", topic, what),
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
  std::string text = fmt::format(
      "{} ({})", entry.name, entry.severity_or_code == "both" ? "error or warning" : entry.severity_or_code);
  text += '\n' + paragraph("cause", entry.cause) + paragraph("cure", entry.cure);
  if (entry.see.empty()) return text;
  text += "\nclfit check -- PROGRAM names the cause, with its numbers, as one of these:\n";
  std::istringstream ids(entry.see);
  for (std::string id; ids >> id;)
    text += '\n' + explanation_text(table, *std::ranges::find(table, id, &Explanation::name));
  return text;
}

/// Takes a finding's id, or a status by number or by name. Refuses anything else, and names what is closest.
std::string explain(std::string_view topic) {
  const std::vector<Explanation> table = read_explanations();
  std::string wanted = in_lower_case(trimmed(topic));
  if (wanted.empty())
    reject(FindingId::usage, "there is nothing to explain.",
           "give a status such as -54, its name, or a finding's id.");
  // People paste the start of a finding: "error[id]:".
  if (const std::size_t open = wanted.find('['); open != std::string::npos)
    wanted = wanted.substr(open + 1, wanted.find(']') - open - 1);
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(wanted.data(), wanted.data() + wanted.size(), number);
  const bool is_number = error == std::errc{} && *end == '\0' && number >= INT32_MIN && number <= UINT32_MAX;
  // People drop the sign, and programs print codes as unsigned.
  const std::int64_t code = -std::abs(std::int64_t{static_cast<std::int32_t>(number)});
  for (const Explanation& entry : table) {
    const std::string name = in_lower_case(entry.name);
    if (is_number ? entry.severity_or_code == std::to_string(code) : name == wanted || name == "cl_" + wanted)
      return explanation_text(table, entry);
  }
  if (!is_number) reject_topic(table, topic, "a finding's id or an OpenCL status");
  reject(FindingId::usage, fmt::format("{} is not a status of OpenCL 3.0.", code),
         "look for it in the vendor's cl_ext.h. NVIDIA's -9999 is an access out of bounds in a kernel, which "
         "clfit check may find.");
}

/// The whole table, as docs/findings.md.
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
    text += entry.is_status() ? fmt::format("| {} `{}` | {} | {} | {} |\n", entry.severity_or_code,
                                            entry.name, entry.cause, entry.cure, see)
                              : fmt::format("| `{}` | {} | {} | {} |\n", entry.name, entry.severity_or_code,
                                            entry.cause, entry.cure);
  }
  return text;
}

}  // namespace

void require_finding_id(std::string_view id) {
  std::vector<Explanation> table = read_explanations();
  std::erase_if(table, [](const Explanation& entry) { return entry.is_status(); });
  if (std::ranges::count(table, id, &Explanation::name) == 0) reject_topic(table, id, "a finding's id");
}

void add_explain_command(CLI::App& app) {
  CLI::App& command =
      *app.add_subcommand("explain", "Print the causes and cures of a status code or a finding");
  const auto topic = std::make_shared<std::string>();
  CLI::Option* given =
      command.add_option("CODE|ID", *topic, "Such as -54, CL_INVALID_WORK_GROUP_SIZE or missing-sync");
  const CLI::Option* whole =
      command.add_flag("--markdown")->description("Print the whole table")->excludes(given);
  command.callback([topic, whole] { print_result(*whole ? explanations_markdown() : explain(*topic)); });
}

}  // namespace clfit::cli
