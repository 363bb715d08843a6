// Making and throwing findings.
#pragma once

#include <exception>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "clfit/error.hpp"

namespace clfit {

/// The way out that a finding offers, with the options that it mentions as data.
struct Fix {
  Fix() = default;
  Fix(std::string sentence) : text(std::move(sentence)) {}
  Fix(const char* sentence) : text(sentence) {}
  /// Puts each option in place of the next "{}", as in Fix("raise {}.", {{Option::memory}}). `pattern` is our
  /// own text: add a user's names with operator+, since they may contain braces.
  Fix(std::string_view pattern, std::initializer_list<OptionChange> options);
  /// The fix of another finding.
  explicit Fix(const Finding& finding) : text(finding.fix), changes(finding.changes) {}

  std::string text;
  std::vector<OptionChange> changes;
};

Fix operator+(Fix first, const Fix& second);

Finding make_finding(FindingId id, Severity severity, std::string message, Fix fix = {},
                     std::string where = {});
void set_fix(Finding& finding, Fix fix);

/// Throws for something found before any launch: usage, input, a build error, a job that cannot fit.
[[noreturn]] void refuse(Finding finding);
[[noreturn]] void refuse(FindingId id, std::string message, Fix fix, std::string where = {});

/// Throws for a job that had started.
[[noreturn]] void fail(FindingId id, std::string message, Fix fix, std::string where = {});

/// Whether it is what std::thread throws when the host cannot start another thread.
bool is_failure_to_start_thread(const std::exception& error);

/// Turns any exception into the error that the library would throw for it.
Error error_in(const std::exception_ptr& failure);

}  // namespace clfit
