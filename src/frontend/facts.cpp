// Finds a kernel's facts by following its pointer parameters through the functions that it calls.
#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "frontend/syntax.hpp"

namespace clfit::frontend {
namespace {

/// What a value may be, over all paths. Joining only adds, so passes over a body come to rest.
struct Flow {
  enum Width : unsigned { by_int = 1, by_uint = 2, by_64_bits = 4 };

  std::set<std::size_t> parameters;  ///< Those that it may point into.
  unsigned widths = 0;               ///< Of the values that make up an integer, or a pointer's offset.
  std::optional<std::int64_t> constant;

  auto operator<=>(const Flow&) const = default;  // NOLINT(modernize-use-nullptr): it compares with 0.

  bool join(const Flow& other) {
    const auto before = std::pair(parameters.size(), widths);
    parameters.insert(other.parameters.begin(), other.parameters.end());
    widths |= other.widths;
    return before != std::pair(parameters.size(), widths);
  }
};

unsigned width_of(const Type& type) {
  if (!type.is_integral() || type.scalar == TypeKind::i64 || type.scalar == TypeKind::u64)
    return Flow::by_64_bits;
  return type.scalar == TypeKind::u32 ? Flow::by_uint : Flow::by_int;
}

/// A value of which only the type is known, such as one from memory.
Flow unknown_value(const Type& type) { return {.widths = type.is_pointer_like() ? 0 : width_of(type)}; }

void raise(Seen& seen, Seen level) { seen = std::max(seen, level); }

class FactFinder {
 public:
  FactFinder(const Unit& unit, KernelFacts& facts) : unit_(unit), facts_(facts) {}

  void run(const Function& kernel) {
    std::vector<Flow> arguments;
    for (std::size_t index = 0; index < kernel.parameter_count; ++index) {
      const Type& type = *kernel.variables[index]->type;
      pointees_.push_back(type.element != nullptr ? &innermost(*type.element) : &type);
      const ParameterKind kind = facts_.parameters[index].kind;
      arguments.push_back(kind == ParameterKind::value ? Flow{.widths = width_of(type)} : Flow{{index}});
    }
    call(kernel, arguments);
  }

 private:
  struct Frame {
    std::vector<Flow> variables;
    Flow result;
    bool changed = false;
  };

  void add_group_dependence(std::string reason) {
    auto& reasons = facts_.group_dependence;
    if (std::find(reasons.begin(), reasons.end(), reason) == reasons.end())
      reasons.push_back(std::move(reason));
  }

  void note_builtin(Builtin builtin, std::string_view name, std::optional<std::int64_t> dimension) {
    using enum Builtin;
    if (depends_on_group_shape(builtin)) add_group_dependence(fmt::format("calls {}", name));
    if (builtin == group_id || builtin == num_groups || builtin == group_function)
      facts_.knows_its_group = true;
    if (builtin == global_size || builtin == num_groups || builtin == global_linear_id)
      facts_.needs_global_size = true;
    if (!is_work_item_function(builtin)) return;
    if (!takes_dimension(builtin) || !dimension) {
      facts_.adapts_to_dimensions = true;
    } else if (*dimension >= 0 && *dimension < 3) {
      std::string& call = (asks_for_id(builtin) ? facts_.id_calls : facts_.size_calls).at(*dimension);
      if (call.empty()) call = fmt::format("{}({})", name, *dimension);
    }
  }

  void access(const Flow& pointer, Seen reads, Seen writes) {
    for (const std::size_t index : pointer.parameters) {
      Parameter& parameter = facts_.parameters[index];
      raise(parameter.reads, reads);
      if (writes == Seen::yes || !parameter.is_const) raise(parameter.writes, writes);
      if (writes != Seen::no && reads != Seen::yes) parameter.may_overwrite = true;
      // Widths only grow, so the last pass decides.
      if (is_last_pass_ && (pointer.widths & Flow::by_64_bits) == 0) {
        parameter.indexed_by_int = parameter.indexed_by_int || (pointer.widths & Flow::by_int) != 0;
        parameter.indexed_by_uint = parameter.indexed_by_uint || (pointer.widths & Flow::by_uint) != 0;
      }
    }
  }

  /// The pointer goes where it cannot be followed.
  void escape(const Flow& pointer) {
    access({pointer.parameters}, Seen::maybe, Seen::maybe);
    for (const std::size_t index : pointer.parameters)
      raise(facts_.parameters[index].reinterpreted, Seen::maybe);
  }

  /// Judges a function by its tokens alone.
  void scan(const Function& start) {
    if (!scanned_.insert(&start).second) return;
    const std::vector<Token>& tokens = unit_.stream.tokens;
    for (const Function* function : reachable_functions(unit_, start)) {
      scanned_.insert(function);
      for (std::size_t at = function->body_token; at + 1 < function->end_token; ++at) {
        const Token& token = tokens[at];
        if (token.is("local") || token.is("__local")) add_group_dependence("uses local memory");
        if (token.is("asm") || token.text.starts_with("__asm")) add_group_dependence("has inline assembly");
        if (!token.is_identifier() || unit_.definitions_of(token.text) != nullptr) continue;
        const Builtin builtin = classify_builtin(token.text);
        if (!is_work_item_function(builtin) && !tokens[at + 1].is("(")) continue;
        const auto literal = at + 3 < function->end_token && tokens[at + 3].is(")")
                                 ? integer_literal(tokens[at + 2])
                                 : std::nullopt;
        note_builtin(builtin, token.text, literal ? std::optional(literal->value) : std::nullopt);
      }
    }
  }

  Flow call(const Function& function, const std::vector<Flow>& arguments) {
    constexpr int max_walk_depth = 2000;
    constexpr std::size_t max_steps = 4'000'000;
    const auto give_up = [&] {
      for (const Flow& argument : arguments) escape(argument);
      scan(function);
      return Flow{.widths = width_of(*function.result)};
    };
    if (function.body == nullptr || depth_ > max_walk_depth || steps_ > max_steps ||
        arguments.size() != function.parameter_count) {
      return give_up();
    }
    const auto [entry, is_new] = results_.try_emplace({&function, is_last_pass_, arguments});
    if (!is_new) return entry->second;
    Frame frame{.variables = std::vector<Flow>(function.variables.size())};
    Frame* const caller = std::exchange(frame_, &frame);
    for (std::size_t slot = 0; slot < arguments.size(); ++slot) {
      store(*function.variables[slot], converted_to(*function.variables[slot]->type, arguments[slot]));
    }
    const bool is_last_call = std::exchange(is_last_pass_, false);
    do {
      frame.changed = false;
      walk(*function.body);
    } while (frame.changed && steps_ <= max_steps);
    if (frame.changed) give_up();
    is_last_pass_ = is_last_call;
    if (is_last_call) walk(*function.body);
    frame_ = caller;
    return entry->second = frame.result;
  }

  void store(const Variable& variable, const Flow& value) {
    if (variable.slot < 0 || variable.is_address_taken) escape(value);
    if (variable.slot < 0) return;
    Flow& held = frame_->variables[variable.slot];
    if (!variable.is_reassigned) held.constant = value.constant;
    frame_->changed = held.join(value) || frame_->changed;
  }

  Flow converted_to(const Type& type, Flow value) {
    if (type.form == Type::Form::pointer) {
      for (const std::size_t index : value.parameters) {
        if (!same_representation(innermost(*type.element), *pointees_[index])) {
          facts_.parameters[index].reinterpreted = Seen::yes;
        }
      }
    } else if (type.form != Type::Form::unknown) {
      if (type.scalar != TypeKind::boolean && type.form != Type::Form::nothing) escape(value);
      value.parameters.clear();
      // Widening keeps a value as narrow as it was.
      if (value.widths != 0 && width_of(type) != Flow::by_64_bits) value.widths = width_of(type);
    }
    value.constant = value.constant && type.is_integral()
                         ? std::optional(converted(*value.constant, type.scalar))
                         : std::nullopt;
    return value;
  }

  void walk(const Statement& statement) {
    ++depth_;
    const Flow value = statement.expression != nullptr ? evaluate(*statement.expression) : Flow{};
    if (statement.kind == Statement::Kind::declare) store(*statement.variable, value);
    if (statement.kind == Statement::Kind::give_back) frame_->result.join(value);
    for (const Statement* child : statement.children) {
      const bool is_dead = statement.kind == Statement::Kind::branch && value.constant &&
                           child == statement.children[*value.constant != 0 ? 1 : 0];
      if (!is_dead) walk(*child);
    }
    if (statement.step != nullptr) evaluate(*statement.step);
    --depth_;
  }

  /// Where an object lies: in the memory of some parameters, or in none.
  Flow locate(const Expression& object) {
    if (object.kind == Expression::Kind::dereference) return evaluate(*object.operands[0]);
    if (object.kind == Expression::Kind::member) {
      if (object.operands.size() > 1) evaluate(*object.operands[1]);
      Flow place = locate(*object.operands[0]);
      // An index into a member says nothing about the index of its record.
      if (object.type->form == Type::Form::array && !place.parameters.empty()) {
        access(place, Seen::no, Seen::no);
        place.widths = Flow::by_64_bits;
      }
      return place;
    }
    if (object.kind != Expression::Kind::variable) escape(evaluate(object));
    return {};
  }

  Flow evaluate(const Expression& expression) {
    ++depth_;
    ++steps_;
    Flow value = evaluate_by_kind(expression);
    --depth_;
    return value;
  }

  Flow evaluate_by_kind(const Expression& expression) {
    using enum Expression::Kind;
    const auto& operands = expression.operands;
    Flow result = unknown_value(*expression.type);
    switch (expression.kind) {
      case constant:
        return {.constant = expression.value};
      case untracked:
        for (const Expression* operand : operands) escape(evaluate(*operand));
        return result;
      case variable:
        if (expression.variable->slot < 0) return result;
        if (expression.variable->is_address_taken) result.join(frame_->variables[expression.variable->slot]);
        return expression.variable->is_address_taken ? result : frame_->variables[expression.variable->slot];
      case dereference:
      case member: {
        Flow place = locate(expression);
        if (expression.type->form == Type::Form::array) return place;
        access(place, Seen::yes, Seen::no);
        if (expression.type->form == Type::Form::unknown) escape(place);
        return result;
      }
      case address_of:
        return locate(*operands[0]);
      case cast:
        return converted_to(*expression.type, evaluate(*operands[0]));
      case binary:
        return combine(expression, evaluate(*operands[0]), evaluate(*operands[1]));
      case conditional: {
        const Flow condition = evaluate(*operands[0]);
        if (condition.constant) return evaluate(*operands[*condition.constant != 0 ? 1 : 2]);
        Flow either;
        either.join(evaluate(*operands[1]));
        either.join(evaluate(*operands[2]));
        return either;
      }
      case comma:
        for (const Expression* operand : operands) result = evaluate(*operand);
        return result;
      case assign:
      case update:
        return modify(expression);
      case call:
        return evaluate_call(expression, result);
    }
    return result;
  }

  static Flow combine(const Expression& expression, Flow left, const Flow& right) {
    const Type& type = *expression.type;
    if (type.is_pointer_like() || type.form == Type::Form::unknown) {
      left.join(right);
      left.constant.reset();
      return left;
    }
    if (left.constant && right.constant && type.is_integral()) {
      const TypeKind kind = working_kind(expression.op, expression.operands[0]->type->scalar,
                                         expression.operands[1]->type->scalar);
      return {.constant = calculate(expression.op, *left.constant, *right.constant, kind)};
    }
    const bool only_shifts =
        (expression.op == Operator::add || expression.op == Operator::subtract) && right.constant;
    return {.widths = only_shifts && width_of(type) == Flow::by_64_bits ? left.widths : width_of(type)};
  }

  Flow modify(const Expression& expression) {
    const Expression& target = *expression.operands[0];
    const bool is_update = expression.kind == Expression::Kind::update;
    Flow value = evaluate(*expression.operands[1]);
    if (target.kind != Expression::Kind::variable) {
      escape(value);
      access(locate(target), is_update ? Seen::yes : Seen::no, Seen::yes);
      return is_update ? unknown_value(*target.type) : value;
    }
    if (is_update) {
      value = target.type->is_pointer_like() ? combine(expression, evaluate(target), value)
                                             : Flow{.widths = width_of(*target.type)};
    }
    store(*target.variable, value);
    return value;
  }

  Flow evaluate_call(const Expression& expression, Flow result) {
    std::vector<Flow> arguments;
    arguments.reserve(expression.operands.size());
    for (const Expression* operand : expression.operands) arguments.push_back(evaluate(*operand));
    if (!expression.callees->empty()) {
      result = {};
      for (const Function* callee : *expression.callees) result.join(call(*callee, arguments));
      return result;
    }
    note_builtin(expression.builtin, expression.token->text,
                 arguments.empty() ? std::nullopt : arguments[0].constant);
    for (std::size_t at = 0; at < arguments.size(); ++at) {
      if (arguments[at].parameters.empty()) continue;
      // The index of a vector load or store is scaled in 64 bits.
      const bool is_indexed =
          expression.builtin == Builtin::vector_load || expression.builtin == Builtin::vector_store;
      if (is_indexed && at > 0 && !arguments[at - 1].constant) arguments[at].widths = Flow::by_64_bits;
      pass_to_builtin(expression.builtin, at, arguments[at]);
      if (expression.builtin == Builtin::atomic && is_atomic_exchange(expression.token->text))
        access(arguments[at], Seen::no, Seen::yes);
    }
    return result;
  }

  void pass_to_builtin(Builtin builtin, std::size_t position, const Flow& pointer) {
    switch (builtin) {
      case Builtin::vector_load:
      case Builtin::atomic_load:
      case Builtin::image_read:
        return access(pointer, Seen::yes, Seen::no);
      case Builtin::vector_store:
      case Builtin::atomic_store:
      case Builtin::image_write:
      case Builtin::stores_in_last:
        return access(pointer, Seen::no, Seen::yes);
      case Builtin::atomic:
        return access(pointer, Seen::yes, Seen::yes);
      case Builtin::async_copy:
        return access(pointer, position == 0 ? Seen::no : Seen::yes, position == 0 ? Seen::yes : Seen::no);
      case Builtin::no_access:
        return;
      default:
        return escape(pointer);
    }
  }

  const Unit& unit_;
  KernelFacts& facts_;
  std::vector<const Type*> pointees_;  ///< Per parameter of the kernel.
  std::map<std::tuple<const Function*, bool, std::vector<Flow>>, Flow> results_;
  std::set<const Function*> scanned_;
  Frame* frame_ = nullptr;
  bool is_last_pass_ = true;
  int depth_ = 0;
  std::size_t steps_ = 0;
};

Parameter parameter_of(const Variable& variable) {
  const Type& type = *variable.type;
  Parameter parameter{.name = std::string(variable.name),
                      .reads = Seen::no,
                      .writes = Seen::no,
                      .reinterpreted = Seen::no,
                      .may_overwrite = false};
  parameter.type = element_type_of(type.form == Type::Form::pointer ? *type.element : type);
  if (type.form == Type::Form::pointer) {
    parameter.kind = ParameterKind::pointer;
    parameter.space = type.element->space;
    parameter.is_const = type.element->is_const || parameter.space == AddressSpace::constant;
  } else if (type.form != Type::Form::unknown) {
    parameter.kind = ParameterKind::value;
    parameter.reads = variable.is_used ? Seen::yes : Seen::no;
  } else if (type.spelling.starts_with("image")) {
    parameter.kind = ParameterKind::image;
    parameter.space = AddressSpace::global;
  } else if (type.spelling == "sampler_t") {
    parameter.kind = ParameterKind::sampler;
  }
  return parameter;
}

}  // namespace

std::vector<const Function*> reachable_functions(const Unit& unit, const Function& start) {
  std::vector<const Function*> reached{&start};
  std::set<const std::vector<const Function*>*> seen;
  for (std::size_t next = 0; next < reached.size(); ++next) {
    for (std::size_t at = reached[next]->body_token; at < reached[next]->end_token; ++at) {
      const Token& token = unit.stream.tokens[at];
      const auto* callees = token.is_identifier() ? unit.definitions_of(token.text) : nullptr;
      if (callees == nullptr || !seen.insert(callees).second) continue;
      for (const Function* callee : *callees) {
        if (callee != &start) reached.push_back(callee);
      }
    }
  }
  return reached;
}

KernelFacts find_facts(const Unit& unit, const Function& kernel) {
  KernelFacts facts{.name = std::string(kernel.name),
                    .where = unit.stream.where(unit.stream.tokens[kernel.name_token]),
                    .from_source = true,
                    .required_local_size = kernel.required_local_size};
  bool uses_local_memory = false;
  for (std::size_t slot = 0; slot < kernel.variables.size(); ++slot) {
    const Variable& variable = *kernel.variables[slot];
    if (slot < kernel.parameter_count) {
      facts.parameters.push_back(parameter_of(variable));
      uses_local_memory = uses_local_memory || facts.parameters.back().space == AddressSpace::local;
    } else if (variable.type->space == AddressSpace::local && variable.is_used) {
      facts.declared_local_bytes += size_of(*variable.type);
      uses_local_memory = true;
    }
  }
  for (const Function* callee : reachable_functions(unit, kernel)) {
    for (std::size_t at = callee->first_token; at < callee->end_token; ++at) {
      const std::string_view word = unit.stream.tokens[at].text;
      facts.names_f64 = facts.names_f64 || (word.starts_with("double") && builtin_number_type(word));
    }
    for (const Variable* variable : callee->variables) {
      uses_local_memory =
          uses_local_memory || (variable->type->space == AddressSpace::local && variable->is_used);
    }
  }
  if (uses_local_memory) facts.group_dependence.emplace_back("uses local memory");
  FactFinder(unit, facts).run(kernel);
  return facts;
}

}  // namespace clfit::frontend
