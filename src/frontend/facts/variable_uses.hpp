// What the code that a kernel reaches does with each variable, and the constants that follow from that.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "frontend/tree/tree.hpp"

namespace clfit::frontend {

/// Calls `visit` with `root` and all that it contains, the initializers of declared variables included, in
/// the order of the source. It does not recurse, so the tree may have any depth.
template <class Visit>
void visit_subtree(const tree::Node& root, Visit visit) {
  std::vector<const tree::Node*> pending{&root};
  while (!pending.empty()) {
    const tree::Node& node = *pending.back();
    pending.pop_back();
    visit(node);
    for (auto child = node.children.rbegin(); child != node.children.rend(); ++child) {
      const bool is_declared = node.kind == tree::Node::Kind::declaration;
      const tree::Node* inner = is_declared ? (*child)->variable->initializer : *child;
      if (inner != nullptr) pending.push_back(inner);
    }
  }
}

class VariableUses {
 public:
  /// Each use includes those before it.
  enum class Use : std::uint8_t { none, read, assigned, addressed };
  /// The values of some parameters, by Variable::index.
  using Arguments = std::map<std::uint32_t, std::int64_t>;

  VariableUses(const tree::Unit& unit, const tree::Function& kernel);

  /// Returns the kernel, and then every function that it may call.
  [[nodiscard]] const std::vector<const tree::Function*>& functions() const { return functions_; }
  /// To select a member or a lane counts as taking the address.
  [[nodiscard]] Use use_of(const tree::Variable& variable) const { return uses_[variable.index]; }

  /// Returns the value of an integer expression that is made of literals, `arguments` and variables that
  /// never change. It gives up on one of more than a few hundred nodes.
  [[nodiscard]] std::optional<std::int64_t> constant_of(const tree::Node& node,
                                                        const Arguments& arguments = {}) const;

 private:
  std::optional<std::int64_t> fold(const tree::Node& node, const Arguments& arguments,
                                   int& spare_steps) const;

  std::vector<const tree::Function*> functions_;
  std::vector<Use> uses_;
};

}  // namespace clfit::frontend
