#include "base/error.hpp"

#include <algorithm>
#include <array>
#include <new>
#include <system_error>

namespace clfit {
namespace {

constexpr auto option_names = std::to_array<std::pair<Option, const char*>>({
    {Option::device, "EngineOptions::device"},
    {Option::memory, "EngineOptions::memory_bytes"},
    {Option::max_alloc, "EngineOptions::max_alloc_bytes"},
    {Option::timeout, "EngineOptions::timeout_seconds"},
    {Option::resume, "OutputOptions::resume"},
    {Option::kernel_name, "the kernel's name"},
    {Option::binary, "Kernel::from_binary()"},
    {Option::source, "a KernelSource"},
    {Option::rebase, "KernelOptions::rebase"},
    {Option::defines, "KernelOptions::defines"},
    {Option::local_size, "Range::local"},
    {Option::task, "Range::is_task = true"},
    {Option::no_task, "Range::is_task = false"},
    {Option::verify, "Launch::verify()"},
    {Option::input, "in()"},
    {Option::output, "out()"},
    {Option::value, "a value argument"},
    {Option::shape, "Argument::shaped()"},
    {Option::merge, "Argument::merged()"},
    {Option::type, "Argument::typed()"},
    {Option::global_size, "Range::global"},
    {Option::strip_table, "strip_table()"},
    {Option::along_rows, "Along::rows"},
    {Option::along_columns, "Along::columns"},
    {Option::rounding, "Rounding::requested"},
    {Option::precision, "the element type"},
    {Option::transpose_a, "GemmOptions::transpose_a"},
    {Option::transpose_b, "GemmOptions::transpose_b"},
    {Option::plain_fma, "GemmOptions::plain_fma"},
    {Option::last_axis, "ImageOptions::last_axis"},
});
static_assert(option_names.size() == static_cast<std::size_t>(Option::last_axis) + 1);

const char* name_in_library(Option option) {
  return std::ranges::find(option_names, option, &std::pair<Option, const char*>::first)->second;
}

/// An enumerator's name with hyphens for its underscores.
template <std::size_t size>
struct HyphenatedName {
  constexpr HyphenatedName(const char (&name)[size]) {
    std::replace_copy(name, name + size, letters, '_', '-');
  }
  char letters[size]{};
};

template <HyphenatedName name>
constexpr std::string_view hyphenated = name.letters;

}  // namespace

std::string_view to_string(FindingId id) {
#define CLFIT_TEXT(name) hyphenated<#name>,
  static constexpr std::array texts{CLFIT_FINDING_IDS(CLFIT_TEXT)};
#undef CLFIT_TEXT
  return texts.at(static_cast<std::size_t>(id));
}

std::string to_string(const OptionChange& change) {
  // The value of a shape is "NAME=D0,D1".
  if (const std::size_t equals = change.value.find('=');
      change.option == Option::shape && equals != std::string::npos)
    return "Argument::shaped({" + change.value.substr(equals + 1) + "}) for \"" +
           change.value.substr(0, equals) + '"';
  return name_in_library(change.option) + (change.value.empty() ? "" : " = " + change.value);
}

std::string to_string(const Finding& finding) {
  std::string text = finding.severity == Severity::error ? "error[" : "warning[";
  text += finding.id + "]: " + finding.message;
  if (!finding.where.empty()) text += "\n  at " + finding.where;
  if (!finding.fix.empty()) text += "\n  fix: " + finding.fix;
  return text;
}

Error::Error(Finding finding, Stage stage)
    : std::runtime_error(to_string(finding)), finding_(std::move(finding)), stage_(stage) {}

Fix::Fix(std::string_view pattern, std::initializer_list<OptionChange> options) : changes(options) {
  for (const OptionChange& change : changes) {
    const std::size_t place = pattern.find("{}");
    text.append(pattern.substr(0, place)).append(to_string(change));
    pattern = pattern.substr(place + 2);
  }
  text += pattern;
}

Fix operator+(Fix first, const Fix& second) {
  first.text += second.text;
  first.changes.insert(first.changes.end(), second.changes.begin(), second.changes.end());
  return first;
}

Finding make_finding(FindingId id, Severity severity, std::string message, Fix fix, std::string where) {
  return {std::string(to_string(id)), severity,         std::move(message),
          std::move(fix.text),        std::move(where), std::move(fix.changes)};
}

void set_fix(Finding& finding, Fix fix) {
  finding.fix = std::move(fix.text);
  finding.changes = std::move(fix.changes);
}

void refuse(Finding finding) { throw Error(std::move(finding), Error::Stage::before_launch); }

void refuse(FindingId id, std::string message, Fix fix, std::string where) {
  refuse(make_finding(id, Severity::error, std::move(message), std::move(fix), std::move(where)));
}

void fail(FindingId id, std::string message, Fix fix, std::string where) {
  throw Error(make_finding(id, Severity::error, std::move(message), std::move(fix), std::move(where)),
              Error::Stage::running);
}

bool is_failure_to_start_thread(const std::exception& error) {
  const auto* const from_system = dynamic_cast<const std::system_error*>(&error);
  return from_system != nullptr && from_system->code() == std::errc::resource_unavailable_try_again;
}

Error error_in(const std::exception_ptr& failure) {
  const auto while_running = [](FindingId id, std::string message, Fix fix = {}) {
    return Error(make_finding(id, Severity::error, std::move(message), std::move(fix)),
                 Error::Stage::running);
  };
  try {
    std::rethrow_exception(failure);
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return while_running(
        FindingId::out_of_host_memory, "the host ran out of memory.",
        {"free some memory, or lower {} if the device is a CPU, whose buffers are host memory.",
         {{Option::memory}}});
  } catch (const std::exception& error) {
    if (!is_failure_to_start_thread(error)) return while_running(FindingId::internal_error, error.what());
    return while_running(
        FindingId::out_of_host_memory, "a thread could not be started.",
        "raise the limit on memory (ulimit -d, ulimit -v) or on processes (ulimit -u, or the container's).");
  } catch (...) {
    return while_running(FindingId::internal_error, "the caller's own code threw.");
  }
}

}  // namespace clfit
