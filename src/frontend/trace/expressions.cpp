// The values of expressions, and the addresses of objects.
#include "frontend/trace/item_tracer.hpp"

namespace clfit::trace {

std::optional<bool> ItemTracer::truth_of(const Value& value) const {
  if (!value.is_known) return std::nullopt;
  if (value.array == no_array) return value.bits != 0;
  const auto index = static_cast<std::size_t>(value.array);
  return index >= launch_->arguments.size() || !launch_->arguments[index].is_null || value.bits != 0;
}

std::optional<bool> ItemTracer::evaluate_whole(const Node& expression) {
  const std::int64_t count = temporary_count_;
  const std::optional<bool> truth = truth_of(evaluate(expression));
  if (temporary_count_ != count) drop_temporaries_after(count);
  return truth;
}

ItemTracer::Value ItemTracer::evaluate_deeper(const Node& expression) {
  if (depth_ >= max_depth) return skip_expression(expression);
  ++depth_;
  const Value value = evaluate_by_kind(expression);
  --depth_;
  return value;
}

ItemTracer::Value ItemTracer::evaluate_by_kind(const Node& expression) {
  using enum Node::Kind;
  const std::vector<const Node*>& children = expression.children;
  switch (expression.kind) {
    case Node::Kind::load:
      if (children[0]->kind == compound_literal) return evaluate(*children[0]);
      return this->load(locate(*children[0]), *children[0]);
    case member:
    case swizzle:
    case subscript:
    case dereference: {
      // An lvalue whose value is not used is not read.
      const Value address = locate(expression);
      return expression.is_lvalue ? Value{} : this->load(address, expression);
    }
    case address_of:
      return locate(*children[0]);
    case compound_literal:
      return evaluate(*children[0]);
    case initializer:
      return evaluate_initializer(expression);
    case cast: {
      const Node& operand = *children[0];
      // A cast is cheap, and most are implicit, so it does not count as a step.
      --accesses_->steps;
      const Value value = evaluate(operand);
      // Whether a true bool becomes 1 or -1 in a lane depends on how it is widened.
      if (expression.type->kind == Type::Kind::vector && operand.kind == cast &&
          operand.children[0]->type->kind == Type::Kind::boolean)
        return {};
      return convert(value, *operand.type, *expression.type);
    }
    case bit_cast: {
      const Value value = evaluate(*children[0]);
      note(value, &ArrayUse::is_bit_cast);
      return calculate_builtin(expression, Builtin::as_type, {&value, 1});
    }
    case unary:
      return operate(expression.op, evaluate(*children[0]), *children[0]->type, known(0), *children[0]->type);
    case binary: {
      // On vectors, && and || evaluate both sides.
      const bool is_logical = expression.op == Operator::logical_and || expression.op == Operator::logical_or;
      if (is_logical && expression.type->kind != Type::Kind::vector) return evaluate_choice(expression);
      const Value left = evaluate(*children[0]);
      const Value right = evaluate(*children[1]);
      if (expression.op == Operator::comma) return right;
      return operate(expression.op, left, *children[0]->type, right, *children[1]->type);
    }
    case conditional:
      return evaluate_choice(expression);
    case Node::Kind::assign:
    case compound_assign:
    case increment:
      return modify(expression);
    case call:
      return expression.function != nullptr ? call_function(expression) : call_builtin(expression);
    case statement_value:
      return evaluate_block(expression);
    case variable:
    case string:
    case floating:
    case device_macro:
      return {};
    default:
      return skip_expression(expression);
  }
}

/// Evaluates a ? b : c, a && b and a || b.
ItemTracer::Value ItemTracer::evaluate_choice(const Node& expression) {
  const std::vector<const Node*>& children = expression.children;
  const Value condition = evaluate(*children[0]);
  if (children[0]->type->kind == Type::Kind::vector) {
    const Value if_set = evaluate(*children[1]);
    const Value if_clear = evaluate(*children[2]);
    if (effects_of(expression).changes_values()) return {};
    return select_lanes(if_clear, if_set, *expression.type, condition, *children[0]->type);
  }
  const std::optional<bool> first = truth_of(condition);
  if (!first) {
    for (const Node* child : std::span(children).subspan(1)) skip_expression(*child);
    return {};
  }
  if (expression.kind == Node::Kind::conditional) return evaluate(*children[*first ? 1 : 2]);
  const bool is_decided = *first == (expression.op == Operator::logical_or);
  const std::optional<bool> truth = is_decided ? first : truth_of(evaluate(*children[1]));
  return truth ? known(*truth ? 1 : 0) : Value{};
}

/// Evaluates ({ ... }).
ItemTracer::Value ItemTracer::evaluate_block(const Node& expression) {
  const std::span statements(expression.children[0]->children);
  if (statements.empty() || effects_of(expression).jumps()) return skip_expression(expression);
  const bool has_value = statements.back()->type != nullptr;
  if (run_all(statements.first(statements.size() - (has_value ? 1 : 0))) != Exit::none)
    return skip_expression(expression);
  return has_value ? evaluate(*statements.back()) : Value{};
}

ItemTracer::Value ItemTracer::advanced(Value address, const Value& count, std::uint64_t stride_bytes) {
  address.bits = static_cast<std::int64_t>(static_cast<std::uint64_t>(address.bits) +
                                           static_cast<std::uint64_t>(count.bits) * stride_bytes);
  address.is_known = address.is_known && count.is_integer() && stride_bytes != 0;
  return address;
}

ItemTracer::Value ItemTracer::locate(const Node& object) {
  using enum Node::Kind;
  if (object.kind == variable) return homes_[object.variable->index].address;
  if (object.kind == string) return {.array = other_array};
  if (object.kind != dereference && object.kind != subscript && object.kind != member &&
      object.kind != swizzle) {
    const Value value = evaluate(object);
    if (value.is_aggregate && value.array == private_array) return address_in(private_array, value.bits);
    return object.kind == unknown ? Value{} : copy_to_temporary(value, *object.type);
  }
  if (depth_ >= max_depth) return skip_expression(object);
  ++depth_;
  const Node& base = *object.children[0];
  const bool is_pointer = base.type->kind == Type::Kind::pointer;
  Value address = is_pointer ? evaluate(base) : locate(base);
  if (is_pointer) note(address, &ArrayUse::is_followed);
  if (object.kind == subscript) {
    const Value index = evaluate(*object.children[1]);
    note(index, &ArrayUse::is_computed_with);
    address = advanced(address, index, object.type->size_bytes);
  } else if (object.kind == member) {
    address =
        advanced(address, known(static_cast<std::int64_t>(base.type->members[object.value].offset_bytes)), 1);
  } else if (object.kind == swizzle) {
    address = advanced(address, object.lanes.size() == 1 ? known(object.lanes[0]) : Value{},
                       object.type->size_bytes);
  }
  --depth_;
  return address;
}

ItemTracer::Value ItemTracer::modify(const Node& expression) {
  const Node& target = *expression.children[0];
  const Type& type = *target.type;
  const bool is_increment = expression.kind == Node::Kind::increment;
  const int slot = slot_of(target);
  if (slot >= 0 && expression.kind == Node::Kind::assign)
    return slots_[slot] = evaluate(*expression.children[1]);
  Value value = is_increment ? known(1) : evaluate(*expression.children[1]);
  const Value address = slot >= 0 ? Value{} : locate(target);
  Value old;
  if (expression.kind != Node::Kind::assign) {
    old = slot >= 0 ? slots_[slot] : load(address, target);
    ++accesses_->steps;
    if (type.kind == Type::Kind::pointer) {
      note(value, &ArrayUse::is_computed_with);
      const std::uint64_t stride_bytes = type.element->size_bytes;
      value = advanced(old, value, expression.op == Operator::add ? stride_bytes : 0 - stride_bytes);
    } else if (is_increment) {
      value = operate(expression.op, old, type, value, type);
    } else {
      const Type& working = *expression.computation_type;
      value =
          operate(expression.op, convert(old, type, working), working, value, *expression.children[1]->type);
      value = convert(value, working, type);
    }
    // A vector is only where it lies, and that is about to change.
    if (expression.is_postfix && old.is_aggregate) old = copy_to_vector(old, type, type);
  }
  if (slot >= 0) {
    slots_[slot] = value;
  } else if (address.array == private_array) {
    store_private(address, type.size_bytes, value);
  } else {
    touch(address, type.size_bytes, true, target);
  }
  return expression.is_postfix ? old : value;
}

ItemTracer::Value ItemTracer::convert(const Value& value, const Type& from, const Type& to) {
  if (is_integral(to) && value.is_integer()) return {converted(value.bits, to), no_array, value.origin, true};
  if (&from == &to || to.kind == Type::Kind::pointer) return value;
  if (to.kind == Type::Kind::boolean && value.is_known) return known(truth_of(value) == true ? 1 : 0);
  const auto is_real = [](const Type& type) {
    return (type.kind == Type::Kind::vector ? *type.element : type).kind == Type::Kind::floating;
  };
  if (is_real(from) != is_real(to) && to.kind != Type::Kind::none) note(value, &ArrayUse::is_computed_with);
  if (is_integer_vector(to)) return copy_to_vector(value, from, to);
  return {.origin = value.origin};
}

ItemTracer::Value ItemTracer::operate(Operator op, const Value& left, const Type& left_type,
                                      const Value& right, const Type& right_type) {
  using enum Operator;
  if (left_type.kind == Type::Kind::pointer || right_type.kind == Type::Kind::pointer)
    return operate_on_pointers(op, left, left_type, right, right_type);
  if (op <= remainder || (op >= less && op <= greater_equal) || op == negate) {
    note(left, &ArrayUse::is_computed_with);
    note(right, &ArrayUse::is_computed_with);
  }
  if (left.is_integer() && right.is_integer() && is_integral(left_type))
    return known(integers::calculate(op, left.bits, right.bits, left_type));
  return left.is_aggregate || right.is_aggregate ? operate_on_lanes(op, left, left_type, right, right_type)
                                                 : Value{};
}

ItemTracer::Value ItemTracer::operate_on_pointers(Operator op, const Value& left, const Type& left_type,
                                                  const Value& right, const Type& right_type) {
  using enum Operator;
  if (left_type.kind != right_type.kind && (op == add || op == subtract)) {
    const bool is_left = left_type.kind == Type::Kind::pointer;
    const std::uint64_t stride_bytes = (is_left ? left_type : right_type).element->size_bytes;
    note(is_left ? right : left, &ArrayUse::is_computed_with);
    return advanced(is_left ? left : right, is_left ? right : left,
                    op == add ? stride_bytes : 0 - stride_bytes);
  }
  if (op == logical_not) op = equal;
  if (!left.is_known || !right.is_known || !integers::is_comparison(op)) return {};
  // It is never destroyed, since a program may launch from a static destructor.
  static const Type& offset_type = *new Type{.kind = Type::Kind::integer, .size_bytes = 8, .is_signed = true};
  if (left.array == right.array) return known(integers::calculate(op, left.bits, right.bits, offset_type));
  if (op < equal || (left.array != no_array && right.array != no_array)) return {};
  return known((truth_of(left) == truth_of(right)) == (op == equal) ? 1 : 0);
}

}  // namespace clfit::trace
