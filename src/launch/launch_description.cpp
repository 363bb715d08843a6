// What decides the results of a user's launch, for ranks to compare and for a resume journal to store.
// Journals store these words, so a change to them needs a rule in checkpoint/identity_migration.cpp.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <sstream>
#include <string>

#include "base/element_type.hpp"
#include "base/hash.hpp"
#include "launch/prepared_launch.hpp"
#include "launch/strips/arguments.hpp"
#include "model/index.hpp"
#include "rules/arguments.hpp"

namespace clfit::detail {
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

void describe_program(exec::JobDescription& description, const KernelState& kernel) {
  description.add("defines", fmt::format("[{}]", fmt::join(kernel.options.defines, " ")));
  const std::string text = kernel.is_binary ? "" : kernel.unit->text;
  description.add("the content of the program",
                  exec::describe_hash(kernel.is_binary ? kernel.binary_hash : hash_of_text(text)));
  // Ranks with unlike devices need unlike binaries, so by default they compare only the text of a source.
  if (!kernel.is_same_on_ranks)
    description.entries.back().value_among_ranks =
        exec::describe_hash(hash_of_text(without_file_names(text)));
  description.add("compiler-flags", fmt::format("[{}]", kernel.options.compiler_flags));
  description.entries.back().value_among_ranks = fmt::format("[{}]", kernel.compiler_flags);
  description.add("rebase", fmt::to_string(kernel.is_binary || kernel.options.rebase));
  if (kernel.is_binary && kernel.unit)
    description.add("the content of the source",
                    exec::describe_hash(hash_of_text(without_file_names(kernel.unit->text))));
}

/// Returns text such as "inout as float [y, x], shaped (2, 3), merged by add".
std::string describe_use(const ArgumentData& argument) {
  constexpr std::array uses{"in", "out", "overwrite", "inout"};
  constexpr std::array merges{", merged by add", ", merged by min", ", merged by max"};
  std::string text = uses.at(static_cast<std::size_t>(argument.use));
  if (argument.declared_type) text += " as " + opencl_name(*argument.declared_type);
  if (!argument.text.empty()) {
    text += " [" + argument.text + "]";
  } else if (!argument.window.empty()) {
    text += describe_window(" ", argument.window);
  }
  if (argument.record_elements > 0) text += fmt::format(", in lockstep by {}", argument.record_elements);
  text += launch::describe_strips(argument);
  if (!argument.shape.empty()) text += ", shaped " + format_shape(argument.shape);
  if (argument.merge) text += merges.at(static_cast<std::size_t>(*argument.merge));
  return text;
}

void describe_array(exec::JobDescription& description, const std::string& name, const ArgumentData& argument,
                    bool is_merged) {
  description.add(name, describe_use(argument));
  if (argument.use != ArgumentData::Use::in) {
    for (const Storage& storage : argument.storage) description.note_output(name, storage.host, is_merged);
  }
  if (argument.untyped && argument.is_read()) {
    description.add_array(name, argument.untyped->given);
  } else if (!argument.untyped) {
    for (const Storage& storage : argument.storage) {
      description.add("the size of " + name,
                      fmt::format("{} bytes of {}", storage.size_bytes, opencl_name(argument.type)));
      if (argument.is_read() && storage.device == nullptr)
        description.add_elements(name, {storage.host, storage.size_bytes}, argument.type);
    }
  } else if (!argument.untyped->make) {
    // The type and shape of an output that the library asked for follow from the other entries.
    description.add(name, fmt::format("{} of shape {}", opencl_name(argument.type),
                                      format_shape(argument.untyped->shape)));
  }
  // The tables that a text names are arguments themselves.
  if (!argument.text.empty()) return;
  for_each_term(argument.window, [&](const Term& term) {
    if (term.kind != Term::Kind::entry) return;
    description.add_region("the offset table of " + name, term.table.data,
                           elements_region({0, term.table.size}, scalar_bytes(term.table.kind)));
  });
}

void describe_argument(exec::JobDescription& description, const std::string& name,
                       const ArgumentData& argument, bool is_merged) {
  using Kind = ArgumentData::Kind;
  switch (argument.kind) {
    case Kind::local_memory:
      return description.add(name, fmt::format("{} bytes of local memory", argument.local_bytes));
    case Kind::count:
    case Kind::start:
      return description.add(name, fmt::format("{}({}{})", argument.kind == Kind::count ? "count" : "start",
                                               name_of(argument.id),
                                               argument.end_id ? fmt::format(",{}", *argument.end_id) : ""));
    case Kind::value:
    case Kind::replicated:
      description.add(name, argument.kind == Kind::value ? "a value" : "a replicated value");
      return description.add_elements(name, argument.bytes, argument.type);
    default:
      return describe_array(description, name, argument, is_merged);
  }
}

}  // namespace

void PreparedLaunch::describe(exec::JobDescription& description) const {
  description.add("the operation", "launch");
  description.add("the kernel", kernel_->facts.name);
  describe_program(description, *kernel_);
  if (range_.is_task) description.add("task", fmt::to_string(*range_.is_task));
  for (const auto& [name, sizes] :
       {std::pair{"global", &range_.global}, {"local", &range_.local}, {"offset", &range_.offset}})
    description.add(name, fmt::format("[{}]", fmt::join(*sizes, ",")));
  for (std::size_t parameter = 0; parameter < arguments_->size(); ++parameter) {
    const ArgumentData& argument = (*arguments_)[parameter];
    if (launch::is_unstated_table(argument)) continue;
    const launch::BoundLaunch& bound = on_first_device().bound();
    const bool is_merged = argument.merge && bound.sources[bound.array_of(parameter)].binding.fold;
    describe_argument(description, rules::describe_parameter(kernel_->facts, parameter), argument, is_merged);
  }
}

}  // namespace clfit::detail
