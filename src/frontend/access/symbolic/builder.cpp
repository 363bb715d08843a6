#include "frontend/access/symbolic/builder.hpp"

namespace clfit::frontend::symbolic {
namespace {

constexpr std::size_t most_expressions = std::size_t{1} << 19U;

}  // namespace

std::optional<Wide> folded(Op op, Wide a, Wide b) {
  constexpr Wide largest_factor = power_of_two(32);
  if (std::max(magnitude(a), magnitude(b)) > power_of_two(64)) return std::nullopt;
  switch (op) {
    case Op::add:
      return a + b;
    case Op::subtract:
      return a - b;
    case Op::multiply:
      return std::min(magnitude(a), magnitude(b)) <= largest_factor ? std::optional(a * b) : std::nullopt;
    case Op::divide:
      return b != 0 ? std::optional(a / b) : std::nullopt;
    case Op::remainder:
      return b != 0 ? std::optional(a % b) : std::nullopt;
    case Op::divide_down:
      return b > 0 ? std::optional(divide_down(a, b)) : std::nullopt;
    case Op::bit_and:
      return a & b;
    case Op::bit_or:
      return a | b;
    case Op::bit_xor:
      return a ^ b;
    case Op::min:
      return std::min(a, b);
    case Op::max:
      return std::max(a, b);
    case Op::less:
      return a < b ? 1 : 0;
    case Op::equal:
      return a == b ? 1 : 0;
    default:
      return std::nullopt;
  }
}

std::size_t Builder::Hash::operator()(const Expression& expression) const {
  auto hash = static_cast<std::uint64_t>(expression.value);
  for (const std::uint32_t part :
       {static_cast<std::uint32_t>(expression.op), std::uint32_t{expression.type.bits}, expression.index,
        expression.a, expression.b, expression.c}) {
    hash = (hash ^ part) * 0x9E3779B97F4A7C15U + (hash >> 29U);
  }
  return hash;
}

Id Builder::append(const Expression& expression) {
  if (graph_.expressions.size() >= most_expressions) throw NotModelled{};
  graph_.expressions.push_back(expression);
  return static_cast<Id>(graph_.expressions.size() - 1);
}

Id Builder::intern(Expression expression) {
  for (const Id id : {expression.a, expression.b, expression.c}) {
    const Expression& operand = graph_.expressions[id];
    expression.is_opaque |= operand.is_opaque;
    expression.loop_depth = std::max(expression.loop_depth, operand.loop_depth);
    expression.sources |= operand.sources;
  }
  const auto [entry, is_new] = ids_.try_emplace(expression, 0);
  if (is_new) entry->second = append(expression);
  return entry->second;
}

std::optional<Wide> Builder::constant_of(Id id) const {
  if (id == 0) throw NotModelled{};
  const Expression& expression = graph_.expressions[id];
  return expression.op == Op::constant ? std::optional(expression.value) : std::nullopt;
}

Id Builder::constant(Wide value) { return intern({.op = Op::constant, .type = {}, .value = value}); }

Id Builder::unknown(IntegerType type) {
  return append({.op = Op::unknown, .type = type, .is_opaque = true, .loop_depth = loop_depth});
}

Id Builder::leaf(Op op, std::uint32_t index, IntegerType type) {
  const bool is_id = op == Op::global_id || op == Op::local_id || op == Op::group_id;
  return intern({.op = op, .type = type, .sources = is_id ? 1U << index : 0, .index = index});
}

Id Builder::trip(std::uint32_t loop) {
  return intern({.op = Op::trip,
                 .type = {},
                 .loop_depth = graph_.loops[loop].depth,
                 .sources = 8U << (loop % 29),
                 .index = loop});
}

Id Builder::carried(std::uint32_t loop, IntegerType type) {
  return append({.op = Op::carried,
                 .type = type,
                 .is_opaque = true,
                 .loop_depth = graph_.loops[loop].depth,
                 .index = loop});
}

Id Builder::last(std::uint32_t loop, Id value, Id condition) {
  const std::uint16_t depth = graph_.loops[loop].depth;
  if (graph_.expressions[value].loop_depth < depth) return value;
  return append({.op = Op::last,
                 .type = is_condition(value) ? truth_type : IntegerType{},
                 .is_opaque = true,
                 .loop_depth = static_cast<std::uint16_t>(depth - 1),
                 .index = loop,
                 .a = value,
                 .b = condition});
}

Id Builder::trip_count(std::uint32_t loop, Id condition) {
  // It changes only with those of the outer loops that the condition depends on.
  std::uint16_t depth = 0;
  std::vector<Id> pending{condition};
  for (std::size_t i = 0; i < pending.size(); ++i) {
    const Expression& part = graph_.expressions[pending[i]];
    if (part.loop_depth < graph_.loops[loop].depth) {
      depth = std::max(depth, part.loop_depth);
    } else if (pending.size() < 256) {
      pending.insert(pending.end(), {part.a, part.b, part.c});
    } else {
      depth = static_cast<std::uint16_t>(graph_.loops[loop].depth - 1);
    }
  }
  return append({.op = Op::last,
                 .type = {},
                 .loop_depth = depth,
                 .sources = graph_.expressions[condition].sources,
                 .index = loop,
                 .a = graph_.loops[loop].trip,
                 .b = negation(condition)});
}

Id Builder::load(std::uint32_t array, Id offset, IntegerType type) {
  const Id element =
      intern({.op = Op::element, .type = type, .is_opaque = true, .index = array, .a = offset});
  return append({.op = Op::load, .type = type, .is_opaque = true, .loop_depth = loop_depth, .a = element});
}

Id Builder::binary(Op op, Id a, Id b) {
  const std::optional<Wide> left = constant_of(a);
  const std::optional<Wide> right = constant_of(b);
  if (left && right) {
    if (const std::optional<Wide> value = folded(op, *left, *right)) return constant(*value);
  }
  if ((op == Op::add && left == 0) || (op == Op::multiply && left == 1)) return b;
  if (((op == Op::add || op == Op::subtract) && right == 0) || (op == Op::multiply && right == 1)) return a;
  if (op == Op::multiply && (left == 0 || right == 0)) return constant(0);
  if (op == Op::bit_and && is_condition(a) && is_condition(b)) return both(a, b);
  if (op == Op::bit_or && is_condition(a) && is_condition(b)) return either(a, b);
  if (op == Op::equal && right == 0 && is_condition(a)) return negation(a);
  if (op == Op::equal && right == 1 && is_condition(a)) return a;
  return intern({.op = op, .type = {}, .a = a, .b = b});
}

Id Builder::two_to_the(Id exponent) {
  const std::optional<Wide> value = constant_of(exponent);
  if (value && *value >= 0 && *value < 64) return constant(power_of_two(static_cast<unsigned>(*value)));
  return intern({.op = Op::power_of_two, .type = {}, .a = exponent});
}

Id Builder::fit(Op op, Id value, IntegerType type) {
  if (const std::optional<Wide> number = constant_of(value)) {
    if (op == Op::wrap || type.wrapped(*number) == *number) return constant(type.wrapped(*number));
  }
  const Expression& operand = graph_.expressions[value];
  if (is_condition(value) || (operand.op == Op::wrap && type.range().contains(operand.type.range())))
    return value;
  return intern({.op = op, .type = type, .a = value});
}

Id Builder::convert(Id value, IntegerType from, IntegerType to) {
  if (to == truth_type) return truth(value);
  return to.range().contains(from.range()) ? value : wrap(value, to);
}

Id Builder::select(Id condition, Id if_true, Id if_false) {
  if (const std::optional<Wide> value = constant_of(condition)) return *value != 0 ? if_true : if_false;
  if (if_true == 0 || if_false == 0) return 0;
  if (if_true == if_false) return if_true;
  const Expression test = graph_.expressions[condition];
  if (test.op == Op::negation) return select(test.a, if_false, if_true);
  if (test.op == Op::less && test.a == if_true && test.b == if_false) return binary(Op::min, test.a, test.b);
  if (test.op == Op::less && test.b == if_true && test.a == if_false) return binary(Op::max, test.a, test.b);
  if (is_condition(if_true) && is_condition(if_false)) {
    if (constant_of(if_false) == 0) return both(condition, if_true);
    if (constant_of(if_false) == 1) return either(negation(condition), if_true);
    if (constant_of(if_true) == 0) return both(negation(condition), if_false);
    if (constant_of(if_true) == 1) return either(condition, if_false);
    return either(both(condition, if_true), both(negation(condition), if_false));
  }
  return intern({.op = Op::select, .type = {}, .a = if_true, .b = if_false, .c = condition});
}

bool Builder::is_condition(Id id) const {
  const Expression& expression = graph_.expressions[id];
  if (expression.op == Op::constant) return expression.value == 0 || expression.value == 1;
  return expression.op >= Op::less || expression.type == truth_type;
}

bool Builder::are_opposite(Id a, Id b) const {
  const Expression& first = graph_.expressions[a];
  const Expression& second = graph_.expressions[b];
  return (first.op == Op::negation && first.a == b) || (second.op == Op::negation && second.a == a);
}

Id Builder::both(Id a, Id b) {
  if (const std::optional<Wide> value = constant_of(a)) return *value != 0 ? b : a;
  if (const std::optional<Wide> value = constant_of(b)) return *value != 0 ? a : b;
  if (are_opposite(a, b)) return constant(0);
  return a == b ? a : intern({.op = Op::both, .type = {}, .a = a, .b = b});
}

Id Builder::either(Id a, Id b) {
  if (const std::optional<Wide> value = constant_of(a)) return *value != 0 ? a : b;
  if (const std::optional<Wide> value = constant_of(b)) return *value != 0 ? b : a;
  if (are_opposite(a, b)) return constant(1);
  return a == b ? a : intern({.op = Op::either, .type = {}, .a = a, .b = b});
}

Id Builder::negation(Id condition) {
  if (const std::optional<Wide> value = constant_of(condition)) return constant(*value == 0 ? 1 : 0);
  const Expression& expression = graph_.expressions[condition];
  return expression.op == Op::negation ? expression.a
                                       : intern({.op = Op::negation, .type = {}, .a = condition});
}

Id Builder::truth(Id value) { return is_condition(value) ? value : negation(equal(value, constant(0))); }

PathId Builder::extend(PathId path, Id condition) {
  if (constant_of(condition) == 1) return path;
  const auto [entry, is_new] =
      path_ids_.try_emplace({path, condition}, static_cast<PathId>(graph_.paths.size()));
  if (is_new) {
    graph_.paths.push_back({.parent = path, .length = graph_.paths[path].length + 1, .condition = condition});
  }
  return entry->second;
}

PathId Builder::enter(PathId path, std::uint32_t loop) {
  graph_.paths.push_back({.parent = path, .length = graph_.paths[path].length + 1, .loop = loop});
  return static_cast<PathId>(graph_.paths.size() - 1);
}

std::vector<Id> Builder::conditions_between(PathId ancestor, PathId path) const {
  std::vector<Id> conditions;
  for (; path != ancestor; path = graph_.paths[path].parent) {
    if (graph_.paths[path].condition == 0) throw NotModelled{};
    conditions.push_back(graph_.paths[path].condition);
  }
  std::reverse(conditions.begin(), conditions.end());
  return conditions;
}

Id Builder::all_of(const std::vector<Id>& conditions) {
  Id all = constant(1);
  for (const Id condition : conditions) all = both(all, condition);
  return all;
}

PathId Builder::common_ancestor(PathId a, PathId b) const {
  while (a != b) {
    PathId& longer = graph_.paths[a].length > graph_.paths[b].length ? a : b;
    longer = graph_.paths[longer].parent;
  }
  return a;
}

}  // namespace clfit::frontend::symbolic
