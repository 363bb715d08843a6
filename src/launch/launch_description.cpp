#include "launch/launch_description.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <sstream>
#include <string>

#include "base/element_type.hpp"
#include "model/index.hpp"
#include "rules/arguments.hpp"

namespace clfit::launch {
namespace {

/// Each rank may keep its copy of the source in another folder.
std::string without_file_names(const std::string& program) {
  std::string text;
  std::istringstream lines(program);
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with("#line")) text += line + '\n';
  }
  return text;
}

void describe_argument(exec::JobDescription& description, const std::string& name,
                       const detail::ArgumentData& argument) {
  using Use = detail::ArgumentData::Use;
  description.add(
      "the use of " + name,
      fmt::format("{} (kind {}, use {}, merge {}, shape [{}], id {} to {}, sizes {} and {})",
                  describe_window("window", argument.window), static_cast<int>(argument.kind),
                  static_cast<int>(argument.use), argument.merge ? static_cast<int>(*argument.merge) : -1,
                  fmt::join(argument.shape, ","), name_of(argument.id), argument.end_id.value_or(0),
                  argument.local_bytes, argument.record_elements));
  if (!argument.bytes.empty()) description.add_elements(name, argument.bytes, argument.type);
  const bool is_read = argument.use == Use::in || argument.use == Use::inout;
  for (const detail::Storage& storage : argument.storage)
    description.add_elements(name, {storage.host, storage.size_bytes},
                             is_read ? argument.type : ElementType{});
  for_each_term(argument.window, [&](const detail::Term& term) {
    if (term.kind != detail::Term::Kind::entry) return;
    description.add_region("the offset table of " + name, static_cast<const std::byte*>(term.table.data),
                           elements_region({0, term.table.size}, scalar_bytes(term.table.kind)));
  });
}

}  // namespace

void describe_launch(exec::JobDescription& description, const detail::KernelState& kernel, const Range& range,
                     std::span<const Argument> arguments) {
  description.add(
      "the operation",
      fmt::format("{} over [{}] in groups of [{}] from [{}]{}{}", kernel.facts.name,
                  fmt::join(range.global, ","), fmt::join(range.local, ","), fmt::join(range.offset, ","),
                  kernel.rebased ? ", rebased" : "", range.is_task.value_or(false) ? ", as a task" : ""));
  description.add("the text of compiler flags", fmt::format("\"{}\"", kernel.compiler_flags));
  const std::string program = kernel.source ? without_file_names(kernel.source->text()) : "";
  description.add_region("the program", reinterpret_cast<const std::byte*>(program.data()),
                         {0, program.size()});
  std::size_t parameter = 0;
  for (const Argument& argument : arguments) {
    describe_argument(description, rules::describe_parameter(kernel.facts, parameter), argument.data());
    parameter += argument.data().parameter_count();
  }
}

}  // namespace clfit::launch
