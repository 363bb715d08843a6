#include "frontend/access/symbolic/cells.hpp"

#include "frontend/access/symbolic/builder.hpp"

namespace clfit::frontend::symbolic {
namespace {

constexpr std::size_t most_cells_in_type = std::size_t{1} << 16U;
constexpr unsigned deepest_type = 200;

std::size_t rank_of(const tree::Type* type) {
  std::size_t rank = 0;
  for (; type != nullptr && type->kind == tree::Type::Kind::array; type = type->element) ++rank;
  return rank;
}

/// Returns the variable that the lvalue is a part of, unless it is reached through a pointer.
const tree::Variable* variable_around(const tree::Node* lvalue) {
  using Kind = tree::Node::Kind;
  while (lvalue != nullptr && lvalue->kind != Kind::variable) {
    if (lvalue->kind != Kind::member && lvalue->kind != Kind::swizzle && lvalue->kind != Kind::subscript) {
      return nullptr;
    }
    const tree::Node* base = lvalue->children[0];
    lvalue = base->type->kind == tree::Type::Kind::pointer ? decayed_array(*base) : base;
  }
  return lvalue != nullptr ? lvalue->variable : nullptr;
}

}  // namespace

bool is_integral(const tree::Type& type) {
  const tree::Type& lane = lane_of(type);
  return lane.kind == tree::Type::Kind::boolean ||
         (lane.kind == tree::Type::Kind::integer && lane.size_bytes >= 1 && lane.size_bytes <= 8);
}

IntegerType integer_type(const tree::Type& type) {
  const tree::Type& lane = lane_of(type);
  if (lane.kind == tree::Type::Kind::boolean) return truth_type;
  return {static_cast<std::uint8_t>(lane.size_bytes * 8), lane.is_signed};
}

const std::vector<Cell>& CellLayouts::of(const tree::Type& type) { return layout(type, 0).cells; }
bool CellLayouts::is_gapless(const tree::Type& type) { return layout(type, 0).is_gapless; }

const CellLayouts::Layout& CellLayouts::layout(const tree::Type& type, unsigned depth) {
  using Kind = tree::Type::Kind;
  if (const auto found = layouts_.find(&type); found != layouts_.end()) return found->second;
  if (depth > deepest_type) throw NotModelled{};
  Layout made;
  const auto append = [&](const Layout& part, std::uint64_t offset_bytes) {
    for (Cell cell : part.cells) {
      cell.offset_bytes += offset_bytes;
      made.cells.push_back(cell);
    }
  };
  if (type.kind == Kind::vector || type.kind == Kind::array) {
    const Layout& element = layout(*type.element, depth + 1);
    made.is_gapless = element.is_gapless && type.count * type.element->size_bytes == type.size_bytes;
    if (!element.cells.empty() && type.count <= most_cells_in_type / element.cells.size()) {
      for (std::uint64_t i = 0; i < type.count; ++i) append(element, i * type.element->size_bytes);
    }
  } else if (type.kind == Kind::record && !type.is_union) {
    std::uint64_t filled_bytes = 0;
    for (const tree::Member& member : type.members) {
      const Layout& part = layout(*member.type, depth + 1);
      if (part.is_gapless) filled_bytes += member.type->size_bytes;
      if (made.cells.size() <= most_cells_in_type) append(part, member.offset_bytes);
    }
    if (made.cells.size() > most_cells_in_type) made.cells = {};
    made.is_gapless = filled_bytes == type.size_bytes;
  } else if (type.kind == Kind::pointer) {
    made.cells.assign(2, {.type = offset_type, .is_of_pointer = true});
  } else {
    if (is_integral(type)) made.cells = {{.type = integer_type(type)}};
    made.is_gapless = is_integral(type) || type.kind == Kind::floating;
  }
  return layouts_.emplace(&type, std::move(made)).first->second;
}

const tree::Node* decayed_array(const tree::Node& pointer) {
  if (pointer.kind != tree::Node::Kind::address_of) return nullptr;
  const tree::Node* array = pointer.children[0];
  return rank_of(array->type) == rank_of(pointer.type->element) + 1 ? array : nullptr;
}

VariableUses variable_uses(const tree::Node& statement) {
  using Kind = tree::Node::Kind;
  VariableUses uses;
  std::unordered_set<const tree::Variable*> assigned;
  std::vector<const tree::Node*> pending{&statement};
  while (!pending.empty()) {
    const tree::Node* node = pending.back();
    pending.pop_back();
    if (node == nullptr) continue;
    ++uses.node_count;
    if (node->kind == Kind::subscript && decayed_array(*node->children[0]) != nullptr) {
      pending.insert(pending.end(), {decayed_array(*node->children[0]), node->children[1]});
      continue;
    }
    pending.insert(pending.end(), node->children.begin(), node->children.end());
    if (node->kind == Kind::declaration) {
      for (const tree::Node* child : node->children) pending.push_back(child->variable->initializer);
    } else if (node->kind == Kind::assign || node->kind == Kind::compound_assign ||
               node->kind == Kind::increment) {
      const tree::Variable* variable = variable_around(node->children[0]);
      if (variable != nullptr && assigned.insert(variable).second) uses.assigned.push_back(variable);
    } else if (node->kind == Kind::address_of || node->kind == Kind::assembly) {
      for (const tree::Node* child : node->children) uses.escaping.insert(variable_around(child));
    }
  }
  return uses;
}

}  // namespace clfit::frontend::symbolic
