#include "frontend/rewrite/stopping/effects.hpp"

#include <algorithm>

#include "frontend/access/builtin_access.hpp"
#include "frontend/rewrite/stopping/variation.hpp"

namespace clfit::frontend::rewriting {
namespace effects {

using tree::Node;
using Kind = Node::Kind;

const Node& without_casts(const Node& node) {
  const Node* inner = &node;
  while (inner->kind == Kind::cast) inner = inner->children[0];
  return *inner;
}

/// The value of a constant expression, if every integer type holds it and its terms.
std::optional<std::int64_t> small_constant(const Node& node, int most_depth = 6) {
  using enum tree::Operator;
  const Node& inner = without_casts(node);
  const auto of = [&](const Node* part) {
    return part != nullptr && most_depth > 0 ? small_constant(*part, most_depth - 1) : std::nullopt;
  };
  std::optional<std::int64_t> value;
  if (inner.kind == Kind::integer) {
    value = inner.value;
  } else if (inner.kind == Kind::load && inner.children[0]->kind == Kind::variable) {
    if (inner.children[0]->variable->is_const) value = of(inner.children[0]->variable->initializer);
  } else if (inner.kind == Kind::binary &&
             (inner.op == add || inner.op == subtract || inner.op == multiply)) {
    const auto left = of(inner.children[0]);
    const auto right = of(inner.children[1]);
    if (left && right)
      value = inner.op == multiply ? *left * *right : *left + (inner.op == add ? *right : -*right);
  }
  return value >= 0 && value <= INT8_MAX ? value : std::nullopt;
}

/// Whether a loop certainly runs its body, as `for (int half = 16; half > 0; half /= 2)` does.
bool is_entered(const Node& loop) {
  const Node* condition = condition_of(loop);
  if (loop.kind == Kind::do_loop || condition == nullptr || small_constant(*condition) > 0) return true;
  const Node* start = loop.kind == Kind::for_loop ? loop.children[0] : nullptr;
  if (start == nullptr || start->kind != Kind::declaration || start->children.size() != 1) return false;
  const tree::Variable& counter = *start->children[0]->variable;
  const auto value_of = [&](const Node& node) {
    const Node& inner = without_casts(node);
    const bool is_counter =
        inner.kind == Kind::load && inner.children[0]->variable == &counter && counter.initializer != nullptr;
    return small_constant(is_counter ? *counter.initializer : node);
  };
  if (condition->kind != Kind::binary) return value_of(*condition) > 0;
  const auto left = value_of(*condition->children[0]);
  const auto right = value_of(*condition->children[1]);
  using enum tree::Operator;
  const tree::Operator op = condition->op;
  return left && right &&
         (*left < *right ? op == less || op == less_equal
                         : *left > *right && (op == greater || op == greater_equal));
}

}  // namespace effects

bool is_short(const tree::Node& loop) {
  using namespace effects;
  if (loop.kind != Kind::for_loop || std::count(loop.children.begin(), loop.children.end(), nullptr) > 0)
    return false;
  const Node& start = *loop.children[0];
  const Node& condition = *loop.children[1];
  const Node& step = *loop.children[2];
  const bool is_declared = start.kind == Kind::declaration && start.children.size() == 1;
  if ((!is_declared && start.kind != Kind::assign) || start.children[0]->kind != Kind::variable) return false;
  const tree::Variable* counter = start.children[0]->variable;
  const Node* first = is_declared ? counter->initializer : start.children[1];
  if (first != nullptr && first->op == tree::Operator::negate) first = first->children[0];
  const auto uses_counter = [&](const Node& node) {
    return (is_access(node) || node.kind == Kind::address_of) && node.children[0]->variable == counter;
  };
  const auto may_change_counter = [&](const Node* node) {
    return node->kind != Kind::load && uses_counter(*node);
  };
  const std::vector<const Node*> body = post_order(body_of(loop));
  return counter->type->kind == tree::Type::Kind::integer && first != nullptr && small_constant(*first) &&
         step.kind == Kind::increment && step.op == tree::Operator::add && uses_counter(step) &&
         (condition.op == tree::Operator::less || condition.op == tree::Operator::less_equal) &&
         without_casts(*condition.children[0]).kind == Kind::load &&
         uses_counter(without_casts(*condition.children[0])) &&
         small_constant(*condition.children[1]).value_or(INT8_MAX) < INT8_MAX &&
         std::none_of(body.begin(), body.end(), may_change_counter);
}

bool never_repeats(const tree::Node& loop) {
  return condition_of(loop) != nullptr && effects::small_constant(*condition_of(loop)) == 0;
}

bool is_barrier(const tree::Node& node) {
  return is_builtin_call(node) &&
         (node.name == "barrier" || node.name == "work_group_barrier" || node.name == "wait_group_events");
}

bool needs_other_items(const tree::Node& node) {
  if (node.kind == tree::Node::Kind::assembly) return true;
  if (!is_builtin_call(node) || is_barrier(node) || is_async_copy(node.name) || node.name.starts_with("get_"))
    return false;
  const auto has = [&](std::string_view text) { return node.name.find(text) != std::string::npos; };
  return has("sub_group") || has("work_group") || has("__nvvm") || has("__builtin_amdgcn") || has("__sync");
}

bool is_harmless(const tree::Node& expression) {
  using enum tree::Node::Kind;
  const std::vector<const tree::Node*> nodes = post_order(expression);
  return std::all_of(nodes.begin(), nodes.end(), [](const tree::Node* node) {
    if (is_access(*node) &&
        (node->children[0]->kind != variable ||
         (node->kind != load && node->children[0]->space != AddressSpace::private_memory))) {
      return false;
    }
    if (node->op == tree::Operator::divide || node->op == tree::Operator::remainder)
      return effects::small_constant(*node->children[1]) > 0;
    if (node->kind == call)
      return node->function == nullptr && node->name.starts_with("get_") && node->children.size() == 1 &&
             effects::small_constant(*node->children[0]).has_value();
    // These would branch on a variable that was never set.
    return condition_of(*node) == nullptr && node->kind != statement_value && node->kind != unknown;
  });
}

Effects::Effects(const KernelSites& sites, const std::unordered_set<const tree::Node*>& stops)
    : stops_(stops),
      nodes_(sites.unit->nodes.size()),
      jumps_(nodes_.size()),
      is_varying_(find_varying_values(sites)) {
  for (bool has_changed = true; has_changed;) {
    has_changed = false;
    for (auto function = sites.functions.rbegin(); function != sites.functions.rend(); ++function) {
      const OfNode before = of(*(*function)->body);
      for (const tree::Node* node : post_order(*(*function)->body)) {
        jumps_[node->index] = jumps_out_of(*node, jumps_, is_varying_);
        nodes_[node->index] = derive(*node);
      }
      has_changed = has_changed || before != of(*(*function)->body);
    }
  }
}

bool Effects::is_stop(const tree::Node& node) const {
  return stops_.contains(&node) || (node.function != nullptr && of(*node.function->body).may_stop);
}

bool Effects::is_barrier_call(const tree::Node& node) const {
  return is_barrier(node) || (node.function != nullptr && of(*node.function->body).has_barrier);
}

bool Effects::always_has_barrier(const tree::Node& node) const {
  using enum tree::Node::Kind;
  const auto always = [&](const tree::Node* part) { return part != nullptr && of(*part).always_has_barrier; };
  if (is_barrier(node) || (node.function != nullptr && always(node.function->body))) return true;
  if (node.kind == if_else && always(node.children[1]) && node.children.size() > 2 &&
      always(node.children[2]))
    return true;
  if (is_loop(node) && always(&body_of(node)) && effects::is_entered(node)) return true;
  bool is_found = false;
  bool may_have_left = false;
  for_each_part(node, [&](const tree::Node& part) {
    is_found = is_found || (!may_have_left && !is_conditional_part(node, part) && always(&part));
    may_have_left = may_have_left || jumps_of(part).all != 0;
  });
  return is_found;
}

Effects::OfNode Effects::derive(const tree::Node& node) const {
  using enum tree::Node::Kind;
  OfNode result{.may_stop = is_stop(node),
                .has_barrier = is_barrier_call(node),
                .needs_other_items = needs_other_items(node) ||
                                     (node.function != nullptr && of(*node.function->body).needs_other_items),
                .always_has_barrier = always_has_barrier(node),
                .has_case_label = node.kind == case_label || node.kind == default_label};
  for_each_part(node, [&](const tree::Node& part) {
    result.may_stop |= of(part).may_stop;
    result.has_barrier |= of(part).has_barrier;
    result.needs_other_items |= of(part).needs_other_items;
    result.has_case_label |= of(part).has_case_label && node.kind != switch_on;
  });
  return result;
}

}  // namespace clfit::frontend::rewriting
