#include "frontend/facts/variable_uses.hpp"

#include <algorithm>

#include "frontend/access/walk.hpp"
#include "frontend/facts/integers.hpp"

namespace clfit::frontend {

VariableUses::VariableUses(const tree::Unit& unit, const tree::Function& kernel)
    : functions_{&kernel}, uses_(unit.variables.size()) {
  using Kind = tree::Node::Kind;
  std::vector<bool> is_reached(unit.functions.size());
  is_reached[kernel.index] = true;
  const auto note = [&](const tree::Node& node) {
    if (node.function != nullptr && !is_reached[node.function->index]) {
      is_reached[node.function->index] = true;
      functions_.push_back(node.function);
    }
    if (node.kind == Kind::declaration) return;
    const bool assigns =
        node.kind == Kind::assign || node.kind == Kind::compound_assign || node.kind == Kind::increment;
    const Use use = node.kind == Kind::load ? Use::read : assigns ? Use::assigned : Use::addressed;
    for (const tree::Node* child : node.children) {
      if (child != nullptr && child->kind == Kind::variable)
        uses_[child->variable->index] = std::max(uses_[child->variable->index], use);
    }
  };
  for (std::size_t next = 0; next < functions_.size();) {
    for (const tree::Node* node : post_order(*functions_[next++]->body)) note(*node);
  }
}

std::optional<std::int64_t> VariableUses::constant_of(const tree::Node& node,
                                                      const Arguments& arguments) const {
  int spare_steps = 256;
  return fold(node, arguments, spare_steps);
}

std::optional<std::int64_t> VariableUses::fold(const tree::Node& node, const Arguments& arguments,
                                               int& spare_steps) const {
  using Kind = tree::Node::Kind;
  if (--spare_steps < 0 || node.type == nullptr || !integers::is_integral(*node.type)) return std::nullopt;
  const auto child = [&](std::size_t at) { return fold(*node.children[at], arguments, spare_steps); };
  switch (node.kind) {
    case Kind::integer:
      return integers::converted(node.value, *node.type);
    case Kind::variable: {
      const tree::Variable& variable = *node.variable;
      const bool is_fixed = variable.is_const || variable.space == AddressSpace::constant ||
                            (!variable.is_program_scope && use_of(variable) <= Use::read);
      if (!is_fixed || variable.is_volatile) return std::nullopt;
      if (const auto given = arguments.find(variable.index); given != arguments.end()) return given->second;
      return variable.initializer != nullptr ? fold(*variable.initializer, arguments, spare_steps)
                                             : std::nullopt;
    }
    case Kind::load:
    case Kind::cast: {
      const std::optional<std::int64_t> value = child(0);
      return value ? std::optional(integers::converted(*value, *node.type)) : std::nullopt;
    }
    case Kind::conditional: {
      const std::optional<std::int64_t> condition = child(0);
      return condition ? child(*condition != 0 ? 1 : 2) : std::nullopt;
    }
    case Kind::unary:
    case Kind::binary: {
      const std::optional<std::int64_t> left = child(0);
      if (!left) return std::nullopt;
      const bool is_or = node.op == tree::Operator::logical_or;
      const bool is_logical = is_or || node.op == tree::Operator::logical_and;
      if (is_logical && (*left != 0) == is_or) return is_or ? 1 : 0;
      const std::optional<std::int64_t> right = node.kind == Kind::binary ? child(1) : 0;
      if (!right) return std::nullopt;
      if (is_logical) return *right != 0 ? 1 : 0;
      return integers::calculate(node.op, *left, *right, *node.children[0]->type);
    }
    default:
      return std::nullopt;
  }
}

}  // namespace clfit::frontend
