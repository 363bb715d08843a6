// What the code that a kernel reaches does with each variable, and the constants that follow from that.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "frontend/tree/tree.hpp"

namespace clfit::frontend {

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
