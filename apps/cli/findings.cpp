#include "cli/findings.hpp"

#include <iostream>
#include <utility>

namespace clfit::cli {
namespace {

const char* flag_of(Option option) {
  switch (option) {
    case Option::device:
      return "--device";
    case Option::memory:
      return "--memory";
    case Option::max_alloc:
      return "--max-alloc";
    case Option::timeout:
      return "--timeout";
    case Option::resume:
      return "--resume";
    case Option::kernel_name:
      return "--kernel";
    case Option::binary:
      return "--binary";
    case Option::rebase:
      return "--rebase";
    case Option::defines:
      return "-D";
    case Option::local_size:
      return "--local";
    case Option::task:
      return "--task";
    case Option::no_task:
      return "--no-task";
    case Option::verify:
      return "--verify";
    case Option::input:
      return "--in";
    case Option::output:
      return "--out";
    case Option::value:
      return "--set";
    case Option::local_memory:
      return "--scratch";
    case Option::shape:
      return "--shape";
    case Option::merge:
      return "--merge";
    case Option::rounding:
    case Option::precision:
      return "--precision";
    case Option::transpose_a:
      return "--transpose-a";
    case Option::transpose_b:
      return "--transpose-b";
    case Option::plain_fma:
      return "--plain-fma";
    case Option::last_axis:
      return "--last-axis";
    case Option::deep:
      return "--deep";
  }
  return "";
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
