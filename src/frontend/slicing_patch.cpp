// Patches a kernel in place so that a slice of its range sees the ids and addresses of the whole.
// A wrapper kernel would be simpler, but gives wrong results on PoCL if the original declares local memory.
#include <fmt/format.h>

#include "base/arithmetic.hpp"
#include "frontend/printer.hpp"
#include "frontend/program.hpp"
#include "frontend/syntax.hpp"

namespace clfit::frontend {
namespace {

/// What a work-item function must answer in dimension `d`.
std::string true_answer(Builtin builtin, std::size_t d, const WholeLaunch& launch) {
  std::string id = fmt::format("get_global_id({})", d) +
                   (launch.id_base.at(d) != 0 ? fmt::format(" + {}UL", launch.id_base.at(d)) : "");
  switch (builtin) {
    case Builtin::global_id:
      return id;
    case Builtin::group_id:
      // The local id lets compilers see that this is the same across a group. The native group id would too,
      // but PoCL 7.1 miscompiles it beside an offset.
      return fmt::format("({} - get_local_id({}) - {}UL) / {}UL", id, d, launch.offset.at(d),
                         launch.local.at(d));
    case Builtin::global_size:
      return fmt::format("{}UL", launch.global.at(d));
    case Builtin::enqueued_local_size:
      return fmt::format("{}UL", launch.local.at(d));
    case Builtin::num_groups:
      return fmt::format("{}UL", divide_up(launch.global.at(d), launch.local.at(d)));
    default:
      return fmt::format("{}UL", launch.offset.at(d));
  }
}

/// The function that stands in for `name`; empty where the native one is right.
std::string stand_in(std::string_view name, unsigned dimension_mask, const WholeLaunch& launch) {
  const Builtin builtin = classify_builtin(name);
  std::string answer;
  if (builtin == Builtin::global_linear_id) {
    answer = "0";
    for (std::size_t d = launch.dimensions; d-- > 0;) {
      // The outermost size does not enter into it.
      answer = fmt::format("({}) * {}UL + ({} - {}UL)", answer,
                           d + 1 < launch.dimensions ? launch.global.at(d) : 0,
                           true_answer(Builtin::global_id, d, launch), launch.offset.at(d));
    }
  } else if (takes_dimension(builtin) && builtin != Builtin::local_id && builtin != Builtin::local_size) {
    bool differs = builtin != Builtin::global_id;
    for (std::size_t d = 0; d < launch.dimensions; ++d) {
      if ((dimension_mask >> d & 1U) == 0) continue;
      differs = differs || launch.id_base.at(d) != 0;
      answer += fmt::format("d == {} ? {} : ", d, true_answer(builtin, d, launch));
    }
    if (!differs) return {};
    answer += asks_for_id(builtin) || builtin == Builtin::global_offset ? "0" : "1";
  } else {
    return {};
  }
  return fmt::format("__attribute__((always_inline)) size_t clfit_{}({}) {{ return {}; }}\n", name,
                     takes_dimension(builtin) ? "uint d" : "void", answer);
}

/// Renames the work-item functions that `kernel` reaches, and returns their stand-ins.
std::string replace_work_item_functions(const Unit& unit, const Function& kernel, const WholeLaunch& launch,
                                        Replacements& replacements) {
  struct Uses {
    unsigned dimension_mask = 0;
    std::vector<std::size_t> tokens;
  };
  std::map<std::string_view, Uses> uses;
  const std::vector<Token>& tokens = unit.stream.tokens;
  for (const Function* function : reachable_functions(unit, kernel)) {
    for (std::size_t at = function->body_token; at + 1 < function->end_token; ++at) {
      const std::string_view name = tokens[at].text;
      if (!name.starts_with("get_") || !is_work_item_function(classify_builtin(name))) continue;
      if (unit.definitions_of(name) != nullptr || tokens[at - 1].is(".") || tokens[at - 1].is("->")) continue;
      const bool has_one_token =
          at + 3 < function->end_token && tokens[at + 1].is("(") && tokens[at + 3].is(")");
      const auto literal = has_one_token ? integer_literal(tokens[at + 2]) : std::nullopt;
      uses[name].dimension_mask |=
          literal && literal->value >= 0 && literal->value < 3 ? 1U << literal->value : 7U;
      uses[name].tokens.push_back(at);
    }
  }
  std::string prelude;
  for (const auto& [name, use] : uses) {
    const std::string function = stand_in(name, use.dimension_mask, launch);
    if (function.empty()) continue;
    prelude += function;
    for (const std::size_t at : use.tokens) replacements[at] = fmt::format("clfit_{}", name);
  }
  return prelude;
}

/// Other kernels that call this one pass no bias.
void extend_calls(const Unit& unit, const Function& caller, std::string_view kernel, const std::string& zeros,
                  Replacements& replacements) {
  const std::vector<Token>& tokens = unit.stream.tokens;
  std::vector<bool> open_calls;
  for (std::size_t at = caller.body_token; at < caller.end_token; ++at) {
    // A prototype inside a body has `void` before the name, and is extended as a declaration.
    if (tokens[at].is("(")) open_calls.push_back(tokens[at - 1].is(kernel) && !tokens[at - 2].is("void"));
    if (!tokens[at].is(")") || open_calls.empty()) continue;
    if (open_calls.back()) replacements[at] = zeros + ")";
    open_calls.pop_back();
  }
}

/// The expression for `pointer` less its bias. The pointer keeps its type wherever the size of what it points
/// to is certain: compilers for Vulkan turn a detour through char* into invalid code if the kernel has
/// atomics.
std::string moved_back(const Type& pointee, std::string_view pointer, std::size_t index) {
  const TypeKind kind = element_type_of(pointee).kind;
  if (pointee.form == Type::Form::number || (pointee.form == Type::Form::record && kind == TypeKind::record))
    return fmt::format("{0} - clfit_bias_{1} / (long)sizeof *{0}", pointer, index);
  return fmt::format("({0} void*)(({0} char*){1} - clfit_bias_{2})",
                     pointee.space == AddressSpace::constant ? "__constant" : "__global", pointer, index);
}

void add_biases(const Unit& unit, const Function& kernel, std::span<const std::size_t> parameters,
                Replacements& replacements) {
  std::string declarations;
  std::string zeros;
  std::string moves;
  for (const std::size_t index : parameters) {
    const Variable& pointer = *kernel.variables.at(index);
    declarations += fmt::format(", long clfit_bias_{}", index);
    zeros += ", 0";
    if (pointer.name.empty() || pointer.type->element == nullptr) continue;
    std::string given(pointer.name);
    if (pointer.type->is_const) {
      given = replacements[pointer.name_token] = fmt::format("clfit_window_{}", index);
      moves += fmt::format(" __typeof__({})", given);
    }
    moves += fmt::format(" {} = {};", pointer.name, moved_back(*pointer.type->element, given, index));
  }
  replacements[kernel.body_token] = "{" + moves;
  for (const Function& function : unit.functions) {
    if (function.name == kernel.name && function.parameter_count != 0) {
      replacements[function.close_token] = declarations + ")";
    }
    if (function.body_token != 0) extend_calls(unit, function, kernel.name, zeros, replacements);
  }
}

}  // namespace

std::string Program::sliced_text(std::string_view kernel, std::span<const std::size_t> biased_parameters,
                                 const WholeLaunch& launch) const {
  const Function& definition = kernel_definition(unit(), kernel);
  Replacements replacements;
  const std::string prelude = replace_work_item_functions(unit(), definition, launch, replacements);
  if (!biased_parameters.empty()) add_biases(unit(), definition, biased_parameters, replacements);
  return prelude + print(unit().stream, replacements);
}

}  // namespace clfit::frontend
