#include "frontend/access/addresses.hpp"

#include <algorithm>
#include <iterator>
#include <set>

#include "frontend/access/walk.hpp"

namespace clfit::frontend::points_to {

using tree::Node;
using tree::Operator;
using tree::Type;
using Kind = Node::Kind;

namespace {

/// Every layout keeps an address's remainder by this.
constexpr std::int64_t kept_alignment_bytes = 128;

/// The value of a small constant, such as the mask in `address & ~(size_t)(16 - 1)`.
std::optional<std::int64_t> small_constant(const Node& node, int depth = 0) {
  if (node.kind == Kind::integer)
    return node.value > -1024 && node.value < 1024 ? std::optional(node.value) : std::nullopt;
  const bool is_operation = node.kind == Kind::cast || node.kind == Kind::unary || node.kind == Kind::binary;
  const auto left = is_operation && depth < 8 ? small_constant(*node.children[0], depth + 1) : std::nullopt;
  if (!left || node.kind == Kind::cast) return left;
  if (node.op == Operator::bit_not) return ~*left;
  if (node.op == Operator::negate) return -*left;
  const auto right =
      node.op == Operator::subtract ? small_constant(*node.children[1], depth + 1) : std::nullopt;
  return right ? std::optional(*left - *right) : std::nullopt;
}

}  // namespace

bool add(Objects& to, const Objects& more) {
  if (std::includes(to.begin(), to.end(), more.begin(), more.end())) return false;
  Objects both;
  std::set_union(to.begin(), to.end(), more.begin(), more.end(), std::back_inserter(both));
  to = std::move(both);
  return true;
}

bool add(Value& to, const Value& more) {
  const bool has_grown = add(to.pointers, more.pointers);
  return add(to.numbers, more.numbers) || has_grown;
}

bool holds_pointer(const Type& type) {
  std::vector<const Type*> waiting{&type};
  std::set<const Type*> seen;
  while (!waiting.empty()) {
    const Type& next = *waiting.back();
    waiting.pop_back();
    if (next.kind == Type::Kind::pointer) return true;
    if (!seen.insert(&next).second) continue;
    if (next.kind == Type::Kind::array) waiting.push_back(next.element);
    for (const tree::Member& member : next.members) waiting.push_back(member.type);
  }
  return false;
}

bool is_zero(const Node& number) { return small_constant(number) == 0; }

bool is_address(const Node& number) {
  const Node* node = &number;
  while (node->kind == Kind::cast && !is_pointer(*node)) node = node->children[0];
  return is_pointer(*node);
}

MaskResult result_of_mask(Operator op, const Node& mask) {
  using enum MaskResult;
  const auto bits = small_constant(mask);
  if (!bits || *bits < -kept_alignment_bytes || *bits > kept_alignment_bytes) return other;
  if (op == Operator::remainder) return *bits > 0 && kept_alignment_bytes % *bits == 0 ? low_bits : other;
  if (*bits == kept_alignment_bytes) return other;
  if (op == Operator::bit_and) return *bits < 0 ? address : low_bits;
  return (op == Operator::bit_or || op == Operator::bit_xor) && *bits >= 0 ? address : other;
}

}  // namespace clfit::frontend::points_to
