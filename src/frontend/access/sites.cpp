#include "frontend/access/sites.hpp"

#include <algorithm>
#include <unordered_set>

#include "frontend/access/builtin_access.hpp"
#include "frontend/access/points_to.hpp"
#include "frontend/access/walk.hpp"

namespace clfit::frontend {
namespace site_search {

using tree::Node;
using Kind = Node::Kind;

/// Lanes have no address, and compilers load and store their whole vector.
const Node& object_of(const Node& lvalue) {
  const Node* object = &lvalue;
  while (object->kind == Kind::swizzle ||
         (object->kind == Kind::subscript && !is_pointer(*object->children[0]))) {
    object = object->children[0];
  }
  return *object;
}

/// A member of a packed struct is less aligned than its type.
std::uint64_t alignment_of(const Node& object) {
  std::uint64_t bits = 0;
  for (const Node* part = &object; part != nullptr; part = enclosing_object(*part)) {
    bits |= part->alignment_bytes != 0 ? part->alignment_bytes : part->type->alignment_bytes;
    if (part->kind == Kind::member) bits |= part->children[0]->type->members.at(part->value).offset_bytes;
  }
  return std::max<std::uint64_t>(bits & (0 - bits), 1);
}

Accumulation accumulation_of(const Node& node) {
  const bool adds = node.op == tree::Operator::add || node.op == tree::Operator::subtract;
  // An integer that is added to in floating point is rounded each time.
  const bool is_rounded =
      node.computation_type != nullptr && node.computation_type->kind != node.children[0]->type->kind;
  return adds && !is_rounded && !has_kind(node, tree::Type::Kind::boolean) ? Accumulation::add
                                                                           : Accumulation::none;
}

/// Says why a slice would not do what its part of one launch does.
std::optional<std::string> reason_for_one_launch(const Node& node) {
  const auto has = [&](std::string_view text) { return node.name.find(text) != std::string::npos; };
  if (node.kind == Kind::assembly && (has("ctaid") || has("clusterid") || has("envreg") || has("gridid"))) {
    return "asks for its place in the range with inline assembly";
  }
  if (node.kind == Kind::unknown && has_kind(node, tree::Type::Kind::other)) return "uses a block";
  if (!is_builtin_call(node)) return std::nullopt;
  const bool asks_target =
      node.name.starts_with("__") && (has("ctaid") || has("workgroup_id") || has("grid_size"));
  const bool uses_stream = has("_pipe") || has("read_channel_") || has("write_channel_");
  if (asks_target || has("enqueue_kernel") || uses_stream) return "calls " + node.name;
  return std::nullopt;
}

class Search {
 public:
  Search(const tree::Unit& unit, const tree::Function& kernel) : points_to_(find_points_to(unit, kernel)) {
    result_ = {.unit = &unit,
               .kernel = &kernel,
               .functions = points_to_.functions,
               .needs_whole_array = points_to_.needs_whole_array};
  }

  KernelSites run() {
    for (const tree::Function* function : result_.functions) {
      const std::unordered_set<const Node*> unused = unused_values(*function);
      std::unordered_set<const Node*> seen;
      for (const Node* node : post_order(*function->body)) {
        if (seen.insert(node).second) visit(*node, unused.contains(node));
      }
    }
    return std::move(result_);
  }

 private:
  void need_one_launch(const Node& node, std::string reason) {
    if (!result_.needs_one_launch)
      result_.needs_one_launch = Obstacle{std::move(reason), result_.unit->where(node.location)};
  }

  void add(AccessSite site, const Node& operand) {
    const auto found = points_to_.targets.find(&operand);
    if (found == points_to_.targets.end()) return;
    const Targets& targets = found->second;
    if (site.writes && targets.program_scope_variable != nullptr) {
      need_one_launch(*site.node,
                      "writes the program-scope variable " + targets.program_scope_variable->name);
    }
    if (targets.parameters.empty()) return;
    site.parameters.assign(targets.parameters.begin(), targets.parameters.end());
    site.may_reach_others = targets.has_others;
    result_.sites.push_back(std::move(site));
  }

  void visit(const Node& node, bool is_unused) {
    if (auto reason = reason_for_one_launch(node)) need_one_launch(node, std::move(*reason));
    if (is_access(node)) {
      const Node& object = object_of(*node.children[0]);
      add({.node = &node,
           .object = &object,
           .reads = node.kind != Kind::assign,
           .writes = node.kind != Kind::load,
           .accumulation = is_unused ? accumulation_of(node) : Accumulation::none,
           .alignment_bytes = alignment_of(object),
           .size_bytes = object.type->size_bytes},
          *node.children[0]);
    }
    if (!is_builtin_call(node)) return;
    for (const BuiltinAccess& access : accesses_of_builtin(node).value_or(std::vector<BuiltinAccess>())) {
      add({.node = &node,
           .argument = access.pointer_argument,
           .reads = access.reads,
           .writes = access.writes,
           .accumulation = is_unused ? access.accumulation : Accumulation::none,
           .alignment_bytes = access.alignment_bytes,
           .size_bytes = access.size_bytes},
          *node.children[access.pointer_argument]);
    }
  }

  PointsTo points_to_;
  KernelSites result_;
};

}  // namespace site_search

KernelSites find_sites(const tree::Unit& unit, const tree::Function& kernel) {
  return site_search::Search(unit, kernel).run();
}

}  // namespace clfit::frontend
