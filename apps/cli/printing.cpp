#include "cli/printing.hpp"

#include <algorithm>
#include <array>
#include <iostream>
#include <utility>

namespace clfit::cli {
namespace {

constexpr auto option_flags = std::to_array<std::pair<Option, const char*>>({
    {Option::device, "--device"},
    {Option::memory, "--memory"},
    {Option::max_alloc, "--max-alloc"},
    {Option::timeout, "--timeout"},
    {Option::resume, "--resume"},
    {Option::kernel_name, "--kernel"},
    {Option::binary, "--binary"},
    {Option::source, "--source"},
    {Option::rebase, "--rebase"},
    {Option::defines, "-D"},
    {Option::local_size, "--local"},
    {Option::task, "--task"},
    {Option::no_task, "--no-task"},
    {Option::verify, "--verify"},
    {Option::input, "--in"},
    {Option::output, "--out"},
    {Option::value, "--set"},
    {Option::shape, "--shape"},
    {Option::merge, "--merge"},
    {Option::type, "NAME:TYPE in place of NAME"},
    {Option::global_size, "--global"},
    {Option::strip_table, "--table"},
    {Option::along_rows, "[rows]"},
    {Option::along_columns, "[columns]"},
    {Option::rounding, "--precision"},
    {Option::precision, "--precision"},
    {Option::transpose_a, "--transpose-a"},
    {Option::transpose_b, "--transpose-b"},
    {Option::plain_fma, "--plain-fma"},
    {Option::last_axis, "--last-axis"},
});
static_assert(option_flags.size() == static_cast<std::size_t>(Option::last_axis) + 1);

const char* flag_of(Option option) {
  return std::ranges::find(option_flags, option, &std::pair<Option, const char*>::first)->second;
}

Finding with_flags(Finding finding) {
  std::size_t place = 0;
  for (const OptionChange& change : std::exchange(finding.changes, {})) {
    const std::string in_library = to_string(change);
    place = finding.fix.find(in_library, place);
    if (place == std::string::npos) break;
    finding.fix.replace(place, in_library.size(),
                        flag_of(change.option) + (change.value.empty() ? "" : " " + change.value));
  }
  return finding;
}

}  // namespace

void print_finding(const Finding& finding) { std::cerr << to_string(with_flags(finding)) << '\n'; }

void reject(FindingId id, std::string message, std::string fix) {
  throw Error({std::string(to_string(id)), Severity::error, std::move(message), std::move(fix)},
              Error::Stage::before_launch);
}

}  // namespace clfit::cli
