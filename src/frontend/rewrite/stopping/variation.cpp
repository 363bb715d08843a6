#include "frontend/rewrite/stopping/variation.hpp"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "frontend/access/builtin_access.hpp"
#include "frontend/access/walk.hpp"

namespace clfit::frontend::rewriting {
namespace {

bool differs_by_itself(const tree::Node& node) {
  if (node.kind == tree::Node::Kind::unknown || node.kind == tree::Node::Kind::assembly) return true;
  if (!is_builtin_call(node)) return false;
  const std::string& name = node.name;
  return name == "get_global_id" || name == "get_local_id" || name.ends_with("linear_id") ||
         name.starts_with("__") || name.find("sub_group") != std::string::npos ||
         !atomic_operation(name).empty();
}

bool may_point_to_private(const tree::Node& node) {
  return is_pointer(node) &&
         node.type->space.value_or(AddressSpace::private_memory) == AddressSpace::private_memory;
}

bool may_read_through_private_pointer(const tree::Node& node) {
  const bool follows_pointer =
      (node.kind == tree::Node::Kind::dereference || node.kind == tree::Node::Kind::subscript) &&
      enclosing_object(node) == nullptr;
  return (follows_pointer || is_builtin_call(node)) &&
         std::any_of(node.children.begin(), node.children.end(),
                     [](const tree::Node* operand) { return may_point_to_private(*operand); });
}

const tree::Node& outermost_object(const tree::Node& lvalue) {
  const tree::Node* object = &lvalue;
  while (const tree::Node* outer = enclosing_object(*object)) object = outer;
  return *object;
}

/// It ignores the order of statements. A variable differs if it is ever given a value that differs, or is
/// given any value by only some of the work-items that declared it.
class VariationAnalysis {
 public:
  VariationAnalysis(const KernelSites& sites, const std::function<bool(const tree::Node&)>& is_source,
                    Addresses addresses)
      : sites_(sites),
        is_source_(is_source),
        addresses_(addresses),
        is_varying_(sites.unit->nodes.size()),
        is_partial_(is_varying_),
        jumps_(sites.unit->nodes.size()),
        control_(sites.unit->nodes.size()),
        has_varying_value_(sites.unit->variables.size()),
        declaration_control_(sites.unit->variables.size()),
        has_varying_result_(sites.unit->functions.size()) {}

  Variation run() {
    std::vector<std::vector<const tree::Node*>> orders;
    for (const tree::Function* function : sites_.functions) {
      orders.push_back(post_order(*function->body));
      find_exposed_variables(orders.back());
    }
    do {
      has_changed_ = false;
      for (std::size_t index = 0; index < orders.size(); ++index) {
        has_varying_goto_ = false;
        first_goto_or_label_ = UINT32_MAX;
        for (auto node = orders[index].rbegin(); node != orders[index].rend(); ++node) pass_control(**node);
        for (const tree::Node* node : orders[index]) evaluate(*sites_.functions[index], *node);
      }
    } while (has_changed_);
    return {std::move(is_varying_), std::move(is_partial_), std::move(jumps_)};
  }

 private:
  using Kind = tree::Node::Kind;

  void mark(std::vector<bool>& flags, std::size_t index, bool is_set = true) {
    if (is_set && !flags[index]) flags[index] = has_changed_ = true;
  }

  void find_exposed_variables(const std::vector<const tree::Node*>& order) {
    std::unordered_set<const tree::Node*> indexed;
    for (auto next = order.rbegin(); next != order.rend(); ++next) {
      const tree::Node& node = **next;
      if ((node.kind == Kind::subscript || node.kind == Kind::dereference) &&
          enclosing_object(node) != nullptr)
        indexed.insert(node.children[0]);
      if (node.kind != Kind::address_of || indexed.contains(&node)) continue;
      const tree::Node& object = outermost_object(*node.children[0]);
      if (object.kind == Kind::variable) exposed_variables_.insert(object.variable);
      const tree::Node* whole = node.children[0];
      while (whole->kind == Kind::member) whole = whole->children[0];
      if (addresses_ == Addresses::fixed && whole->kind == Kind::variable) fixed_addresses_.insert(&node);
    }
  }

  /// Gives each part the innermost node that lets only some work-items reach it.
  void pass_control(const tree::Node& node) {
    const tree::Node* control = control_[node.index];
    has_varying_goto_ = has_varying_goto_ || (node.kind == Kind::go_to && control != nullptr);
    if (node.kind == Kind::go_to || node.kind == Kind::label)
      first_goto_or_label_ = std::min(first_goto_or_label_, node.span.begin);
    if (node.kind == Kind::declaration) {
      for (const tree::Node* child : node.children) declaration_control_[child->variable->index] = control;
    }
    // A goto may leave a loop, and so decides about all of it.
    if (is_loop(node) && (jumps_[node.index].all & Jumps::gotos) != 0)
      first_goto_or_label_ = std::min(first_goto_or_label_, node.span.begin);
    const bool is_split = splits(node, jumps_, is_varying_);
    for_each_part(node, [&](const tree::Node& part) {
      control_[part.index] = is_split && is_conditional_part(node, part) ? &node : control;
      if (node.kind == Kind::block && jumps_[part.index].varying != 0) control = &part;
    });
  }

  void store(const tree::Variable& variable, bool is_varying) {
    if (variable.space == AddressSpace::private_memory) mark(has_varying_value_, variable.index, is_varying);
  }

  void store_through_pointer() {
    if (std::exchange(has_varying_memory_, true)) return;
    has_changed_ = true;
    for (const tree::Variable* variable : exposed_variables_) store(*variable, true);
  }

  void evaluate(const tree::Function& function, const tree::Node& node) {
    bool is_varying = is_source_(node);
    for_each_part(node, [&](const tree::Node& part) { is_varying = is_varying || is_varying_[part.index]; });
    const tree::Node* control = control_[node.index];
    const bool follows_varying_goto = has_varying_goto_ && node.span.end > first_goto_or_label_;
    const bool is_partial = control != nullptr || follows_varying_goto;
    if (node.kind == Kind::variable) is_varying = has_varying_value_[node.variable->index];
    is_partial_[node.index] = is_partial;
    if (fixed_addresses_.contains(&node) && std::exchange(is_varying, false)) store_through_pointer();
    if (node.kind == Kind::compound_literal || may_read_through_private_pointer(node))
      is_varying = is_varying || has_varying_memory_;
    if (node.kind == Kind::statement_value) is_varying = is_varying || follows_varying_goto;
    if (node.kind == Kind::return_from) mark(has_varying_result_, function.index, is_varying || is_partial);
    if (node.kind == Kind::declaration) {
      for (const tree::Node* child : node.children) {
        const tree::Node* initializer = child->variable->initializer;
        store(*child->variable,
              initializer != nullptr && (is_varying_[initializer->index] || follows_varying_goto));
      }
    }
    if (is_access(node) && node.kind != Kind::load) {
      const tree::Node& object = outermost_object(*node.children[0]);
      if (object.kind == Kind::variable) {
        store(*object.variable,
              is_varying || follows_varying_goto || control != declaration_control_[object.variable->index]);
      } else if ((is_varying || is_partial) &&
                 object.space.value_or(AddressSpace::private_memory) == AddressSpace::private_memory) {
        store_through_pointer();
      }
    }
    if (node.kind == Kind::call) {
      for (std::size_t index = 0; index < node.children.size(); ++index) {
        const tree::Node& argument = *node.children[index];
        const bool may_lead_to_private =
            may_point_to_private(argument) || has_kind(argument, tree::Type::Kind::record);
        if (may_lead_to_private && (is_partial || (is_varying && node.function == nullptr)))
          store_through_pointer();
        if (node.function != nullptr)
          store(*node.function->parameters.at(index), is_varying_[argument.index]);
      }
      if (node.function != nullptr) is_varying = has_varying_result_[node.function->index];
    }
    mark(is_varying_, node.index, is_varying);
    const Jumps jumps = jumps_out_of(node, jumps_, is_varying_);
    has_changed_ = has_changed_ || jumps.varying != jumps_[node.index].varying;
    jumps_[node.index] = jumps;
  }

  const KernelSites& sites_;
  const std::function<bool(const tree::Node&)>& is_source_;
  Addresses addresses_;
  std::vector<bool> is_varying_;
  std::vector<bool> is_partial_;
  std::vector<Jumps> jumps_;
  std::vector<const tree::Node*> control_;
  std::vector<bool> has_varying_value_;
  std::vector<const tree::Node*> declaration_control_;
  std::vector<bool> has_varying_result_;
  std::unordered_set<const tree::Variable*> exposed_variables_;  ///< A pointer may lead to these.
  std::unordered_set<const tree::Node*> fixed_addresses_;
  bool has_varying_memory_ = false;
  // These two describe the function that is being evaluated.
  bool has_varying_goto_ = false;
  std::uint32_t first_goto_or_label_ = 0;
  bool has_changed_ = false;
};

}  // namespace

Variation find_variation(const KernelSites& sites, const std::function<bool(const tree::Node&)>& is_source,
                         Addresses addresses) {
  return VariationAnalysis(sites, is_source, addresses).run();
}

std::vector<bool> find_varying_values(const KernelSites& sites) {
  return find_variation(sites, differs_by_itself, Addresses::vary_with_contents).is_varying;
}

}  // namespace clfit::frontend::rewriting
