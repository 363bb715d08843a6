// Turns the tree's expressions into those of the graph, cell by cell.
#include <utility>

#include "frontend/access/symbolic/executor.hpp"

namespace clfit::frontend::symbolic {
namespace {

using tree::Operator;

bool is_comparison(Operator op) { return op >= Operator::less && op <= Operator::not_equal; }
bool is_vector(const tree::Type& type) { return type.kind == tree::Type::Kind::vector; }
bool is_pointer(const tree::Type& type) { return type.kind == tree::Type::Kind::pointer; }

/// Whether a true bool becomes 1 or -1 in a lane depends on how the cast is written, and on the compiler.
bool copies_bool_to_lanes(const tree::Node& cast) {
  const tree::Node* operand = cast.children[0];
  if (operand->kind == tree::Node::Kind::cast) operand = operand->children[0];
  return is_vector(*cast.type) && operand->type->kind == tree::Type::Kind::boolean;
}

/// A scalar stands for all lanes.
Id lane_in(const Cells& cells, std::size_t lane) {
  if (cells.size() != 1 && lane >= cells.size()) throw NotModelled{};
  return cells[cells.size() == 1 ? 0 : lane];
}

/// A condition that holds gives 1 in a scalar, and -1 in a lane of a vector.
Id as_number(Builder& build, Id condition, const tree::Type& type) {
  return is_vector(type)
             ? build.select(condition, build.constant(integer_type(type).wrapped(-1)), build.constant(0))
             : condition;
}

}  // namespace

Cells Executor::value(const Node& node) {
  const Nesting nesting(*this, node);
  if (node.type == nullptr) throw NotModelled{};
  return completed(compute(node), *node.type);
}

/// Makes the cells that are missing unknown.
Cells Executor::completed(Cells cells, const Type& type) {
  const std::vector<Cell>& layout = layouts_.of(type);
  charge(layout.size() / 16);
  if (cells.size() != layout.size()) {
    escape(cells);
    cells.assign(layout.size(), 0);
  }
  for (std::size_t i = 0; i < cells.size() && cells.size() <= most_cells_in_variable; ++i) {
    if (cells[i] == 0) cells[i] = build_.unknown(layout[i].type);
  }
  return cells;
}

Cells Executor::compute(const Node& node) {
  switch (node.kind) {
    case Kind::variable:
    case Kind::dereference:
    case Kind::subscript:
    case Kind::member:
    case Kind::swizzle:
    case Kind::compound_literal:
    case Kind::string:
      return read(place(node));
    case Kind::integer:
      if (!is_integral(*node.type)) return {};
      return {build_.constant(integer_type(*node.type).wrapped(node.value))};
    case Kind::floating:
    case Kind::device_macro:
      return {};
    case Kind::load: {
      const Place source = place(*node.children[0]);
      note(node, source);
      return read(source);
    }
    case Kind::address_of: {
      const Place target = place(*node.children[0]);
      escape(target.value.value_or(Cells{}));
      if (target.whole_vector != nullptr) return escape({target.pointer.array, target.pointer.offset});
      if (target.pointer.array == 0) return {build_.constant(no_array), build_.constant(0)};
      return {target.pointer.array, target.pointer.offset};
    }
    case Kind::cast:
      if (copies_bool_to_lanes(node)) return escape(value(*node.children[0]));
      return convert(value(*node.children[0]), *node.children[0]->type, *node.type);
    case Kind::bit_cast: {
      const Type& from = *node.children[0]->type;
      const Cells cells = value(*node.children[0]);
      const bool keeps_lanes = is_integral(from) && is_integral(*node.type) &&
                               lane_count(from) == lane_count(*node.type) &&
                               integer_type(from).bits == integer_type(*node.type).bits;
      return keeps_lanes ? convert(cells, from, *node.type) : escape(cells);
    }
    case Kind::unary:
      return unary(node);
    case Kind::binary:
      return binary_chain(node);
    case Kind::assign: {
      Cells cells = value(*node.children[1]);
      const Place target = place(*node.children[0]);
      note(node, target);
      write(target, cells);
      return cells;
    }
    case Kind::compound_assign:
    case Kind::increment:
      return update(node);
    case Kind::conditional:
      return conditional(node);
    case Kind::call:
      return call(node);
    case Kind::initializer:
      return initialize(node);
    case Kind::statement_value:
      return statement_value(node);
    default:
      throw NotModelled{};
  }
}

Id Executor::condition(const Node& node) { return truth(value(node), *node.type); }

Id Executor::truth(const Cells& cells, const Type& type) {
  if (is_integral(type) && cells.size() == 1) return build_.truth(cells.front());
  escape(cells);
  return build_.unknown(truth_type);
}

Cells Executor::convert(const Cells& cells, const Type& from, const Type& to) {
  if (&from == &to || (is_pointer(from) && is_pointer(to))) return cells;
  if (to.kind == Type::Kind::none) return {};
  if (!is_integral(from)) return escape(cells);
  if (is_pointer(to) && build_.constant_of(cells.front()) == 0) {
    return {build_.constant(no_array), build_.constant(0)};
  }
  if (!is_integral(to) || (is_vector(from) && lane_count(from) != lane_count(to))) return escape(cells);
  Cells converted;
  for (std::size_t lane = 0; lane < lane_count(to); ++lane) {
    converted.push_back(build_.convert(lane_in(cells, lane), integer_type(from), integer_type(to)));
  }
  return converted;
}

Cells Executor::unary(const Node& node) {
  const Type& operand_type = *node.children[0]->type;
  Cells cells = value(*node.children[0]);
  if (node.op == Operator::logical_not && !is_vector(*node.type)) {
    return {build_.negation(truth(cells, operand_type))};
  }
  if (!is_integral(operand_type) || !is_integral(*node.type)) return escape(cells);
  const IntegerType type = integer_type(*node.type);
  for (Id& cell : cells) {
    if (node.op == Operator::negate) {
      cell = build_.result(build_.subtract(build_.constant(0), cell), type);
    } else if (node.op == Operator::bit_not) {
      cell = build_.subtract(build_.constant(type.wrapped(-1)), cell);
    } else if (node.op == Operator::logical_not) {
      cell = as_number(build_, build_.negation(build_.truth(cell)), *node.type);
    } else {
      throw NotModelled{};
    }
  }
  return cells;
}

/// A long sum is a tree that leans left, so it is walked without recursion.
Cells Executor::binary_chain(const Node& node) {
  std::vector<const Node*> chain{&node};
  while (chain.back()->children[0]->kind == Kind::binary) chain.push_back(chain.back()->children[0]);
  Cells left = value(*chain.back()->children[0]);
  for (; !chain.empty(); chain.pop_back()) {
    const Node& link = *chain.back();
    const Node& right = *link.children[1];
    if (link.op == Operator::comma) {
      left = value(right);
    } else if ((link.op == Operator::logical_and || link.op == Operator::logical_or) &&
               !is_vector(*link.type)) {
      left = logical(link, left);
    } else {
      left = operate(link.op, left, *link.children[0]->type, value(right), *right.type, *link.type);
    }
    left = completed(std::move(left), *link.type);
  }
  return left;
}

Cells Executor::logical(const Node& node, const Cells& left) {
  const bool is_and = node.op == Operator::logical_and;
  const Id first = truth(left, *node.children[0]->type);
  State skipping = branch(is_and ? first : build_.negation(first));
  const Id second = condition(*node.children[1]);
  join(state_, std::move(skipping));
  return {is_and ? build_.both(first, second) : build_.either(first, second)};
}

Cells Executor::operate(Operator op, const Cells& left, const Type& left_type, const Cells& right,
                        const Type& right_type, const Type& type) {
  if (is_pointer(left_type) || is_pointer(right_type)) {
    return operate_on_pointer(op, left, left_type, right, right_type);
  }
  const bool is_known = is_integral(left_type) && is_integral(right_type) && is_integral(type);
  if (!is_known) {
    escape(left);
    escape(right);
  }
  if (!is_integral(type)) return {};
  const bool is_logical = op == Operator::logical_and || op == Operator::logical_or;
  Cells cells;
  for (std::size_t lane = 0; lane < lane_count(type); ++lane) {
    if (is_comparison(op) || is_logical) {
      const Id holds =
          is_known ? comparison(op, lane_in(left, lane), lane_in(right, lane)) : build_.unknown(truth_type);
      cells.push_back(as_number(build_, holds, type));
    } else if (is_known) {
      cells.push_back(arithmetic(op, lane_in(left, lane), lane_in(right, lane), integer_type(type)));
    }
  }
  return cells;
}

Cells Executor::operate_on_pointer(Operator op, const Cells& left, const Type& left_type, const Cells& right,
                                   const Type& right_type) {
  if (!is_pointer(left_type)) {
    if (op != Operator::add) throw NotModelled{};
    return operate_on_pointer(op, right, right_type, left, left_type);
  }
  const Type& element = *left_type.element;
  const Wide size_bytes = element.kind == Type::Kind::none ? 1 : element.size_bytes;
  if (is_integral(right_type) && (op == Operator::add || op == Operator::subtract)) {
    const Pointer moved =
        advanced({left[0], left[1]}, right[0], op == Operator::add ? size_bytes : -size_bytes);
    return {moved.array, moved.offset};
  }
  if (!is_pointer(right_type) || left[0] != right[0] || build_.constant_of(left[0]) == no_array) {
    escape(left);
    escape(right);
    return is_comparison(op) ? Cells{build_.unknown(truth_type)} : Cells{};
  }
  const Id distance = build_.fit(Op::checked, build_.subtract(left[1], right[1]),
                                 {static_cast<std::uint8_t>(left_type.size_bytes * 8), true});
  if (is_comparison(op)) return {comparison(op, distance, build_.constant(0))};
  if (op != Operator::subtract || size_bytes == 0) return escape({distance});
  return {build_.binary(Op::divide_down, distance, build_.constant(size_bytes))};
}

Id Executor::arithmetic(Operator op, Id left, Id right, IntegerType type) {
  const auto shift_factor = [&] {
    return build_.two_to_the(build_.binary(Op::bit_and, right, build_.constant(type.bits - 1)));
  };
  // An unsigned constant just below 2^bits acts as a small negative number.
  const auto small = [&](Id id) {
    return !type.is_signed && build_.constant_of(id) ? build_.wrap(id, {type.bits, true}) : id;
  };
  switch (op) {
    case Operator::add:
      return build_.result(build_.add(small(left), small(right)), type);
    case Operator::subtract:
      return build_.result(build_.subtract(small(left), small(right)), type);
    case Operator::multiply:
      return build_.result(build_.multiply(small(left), small(right)), type);
    case Operator::divide:
      return build_.result(build_.binary(Op::divide, left, right), type);
    case Operator::remainder:
      return build_.result(build_.binary(Op::remainder, left, right), type);
    case Operator::shift_left:
      return build_.wrap(build_.multiply(left, shift_factor()), type);
    case Operator::shift_right:
      return build_.binary(Op::divide_down, left, shift_factor());
    case Operator::bit_and:
      return build_.result(build_.binary(Op::bit_and, small(left), small(right)), type);
    case Operator::bit_or:
      return build_.result(build_.binary(Op::bit_or, left, right), type);
    case Operator::bit_xor:
      return build_.result(build_.binary(Op::bit_xor, left, right), type);
    default:
      throw NotModelled{};
  }
}

Id Executor::comparison(Operator op, Id left, Id right) {
  switch (op) {
    case Operator::less:
      return build_.less(left, right);
    case Operator::less_equal:
      return build_.negation(build_.less(right, left));
    case Operator::greater:
      return build_.less(right, left);
    case Operator::greater_equal:
      return build_.negation(build_.less(left, right));
    case Operator::equal:
      return build_.equal(left, right);
    case Operator::not_equal:
      return build_.negation(build_.equal(left, right));
    case Operator::logical_and:
      return build_.both(build_.truth(left), build_.truth(right));
    default:
      return build_.either(build_.truth(left), build_.truth(right));
  }
}

Cells Executor::update(const Node& node) {
  const bool is_increment = node.kind == Kind::increment;
  const Cells amount = is_increment ? Cells{build_.constant(1)} : value(*node.children[1]);
  const Place target = place(*node.children[0]);
  const Type& type = *node.children[0]->type;
  note(node, target);
  const Cells before = read(target);
  Cells after;
  if (is_pointer(type)) {
    Type count_type;
    count_type.kind = Type::Kind::integer;
    count_type.size_bytes = 4;
    after = operate_on_pointer(node.op, before, type, amount,
                               is_increment ? count_type : *node.children[1]->type);
  } else if (is_increment) {
    after = type.kind == Type::Kind::boolean ? escape(before)
                                             : operate(node.op, before, type, amount, type, type);
  } else {
    if (node.computation_type == nullptr) throw NotModelled{};
    const Type& wide = *node.computation_type;
    const Type& amount_type = *node.children[1]->type;
    const Cells widened = completed(convert(before, type, wide), wide);
    const bool is_shift = node.op == Operator::shift_left || node.op == Operator::shift_right;
    const Cells operand = is_shift ? amount : completed(convert(amount, amount_type, wide), wide);
    after = operate(node.op, widened, wide, operand, is_shift ? amount_type : wide, wide);
    after = convert(completed(std::move(after), wide), wide, type);
  }
  after = completed(std::move(after), type);
  write(target, after);
  return is_increment && node.is_postfix ? before : after;
}

Cells Executor::conditional(const Node& node) {
  const Type& test_type = *node.children[0]->type;
  const Cells test = value(*node.children[0]);
  const auto arm = [&](const Node* child) {
    if (child == nullptr) throw NotModelled{};
    Cells cells = value(*child);
    if (is_integral(*node.type)) cells = convert(cells, *child->type, *node.type);
    return completed(std::move(cells), *node.type);
  };
  if (is_vector(test_type)) {
    Cells cells = arm(node.children[1]);
    const Cells if_false = arm(node.children[2]);
    if (test.size() != cells.size()) {
      escape(cells);
      escape(if_false);
      return escape(test);
    }
    for (std::size_t lane = 0; lane < cells.size(); ++lane) {
      const Id signed_test = build_.wrap(test[lane], {integer_type(test_type).bits, true});
      cells[lane] = build_.select(build_.less(signed_test, build_.constant(0)), cells[lane], if_false[lane]);
    }
    return cells;
  }
  const Id holds = truth(test, test_type);
  State other = branch(holds);
  Cells cells = arm(node.children[1]);
  std::swap(state_, other);
  const Cells if_false = arm(node.children[2]);
  join(state_, std::move(other));
  if (cells.size() > most_cells_in_variable) {
    escape(cells);
    escape(if_false);
  }
  for (std::size_t i = 0; i < cells.size(); ++i) cells[i] = build_.select(holds, cells[i], if_false[i]);
  return cells;
}

Cells Executor::initialize(const Node& node) {
  const Type& type = *node.type;
  const std::vector<Cell>& layout = layouts_.of(type);
  Cells cells;
  const auto add_zeros = [&](std::size_t count) {
    for (; count > 0 && cells.size() < layout.size(); --count) {
      cells.push_back(layout[cells.size()].is_of_pointer ? 0 : build_.constant(0));
    }
  };
  bool is_regular = true;
  for (std::size_t i = 0; i < node.children.size(); ++i) {
    const Type* part = type.kind == Type::Kind::array || is_vector(type) ? type.element : &type;
    if (type.kind == Type::Kind::record && i < type.members.size()) part = type.members[i].type;
    if (node.children[i] == nullptr) {
      add_zeros(layouts_.count(*part));
      continue;
    }
    const Cells child = value(*node.children[i]);
    is_regular &=
        node.children[i]->kind != Kind::string && (is_vector(type) || child.size() == layouts_.count(*part));
    cells.insert(cells.end(), child.begin(), child.end());
  }
  add_zeros(layout.size());
  return is_regular ? cells : escape(cells);
}

Cells Executor::statement_value(const Node& node) {
  const std::vector<const Node*>& statements = node.children[0]->children;
  const bool has_value = !statements.empty() && statements.back()->type != nullptr;
  for (std::size_t i = 0; i + (has_value ? 1 : 0) < statements.size(); ++i) execute(statements[i]);
  return has_value ? value(*statements.back()) : Cells{};
}

}  // namespace clfit::frontend::symbolic
