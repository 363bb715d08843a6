#include "frontend/tree/link.hpp"

#include <algorithm>
#include <unordered_map>

namespace clfit::tree {
namespace {

/// Appends a copy of one unit to another, and makes the copy's parts point to each other.
class PartCopier {
 public:
  PartCopier(const Unit& part, Unit& whole) : part_(part), whole_(whole) {}

  void append() {
    whole_.text += part_.text;
    whole_.file_names.insert(whole_.file_names.end(), part_.file_names.begin(), part_.file_names.end());
    for (const Type& type : part_.types) types_[&type] = &whole_.types.emplace_back(type);
    whole_.variables.insert(whole_.variables.end(), part_.variables.begin(), part_.variables.end());
    whole_.nodes.insert(whole_.nodes.end(), part_.nodes.begin(), part_.nodes.end());
    whole_.functions.insert(whole_.functions.end(), part_.functions.begin(), part_.functions.end());
    for (const Type& original : part_.types) {
      Type& type = *types_[&original];
      shift(type.element);
      for (Member& member : type.members) shift(member.type);
    }
    for (const Variable& original : part_.variables) {
      Variable& variable = whole_.variables[first_variable_ + original.index];
      variable.index += first_variable_;
      shift(variable.type, variable.initializer, variable.name_span, variable.location);
    }
    for (const Node& original : part_.nodes) {
      Node& node = whole_.nodes[first_node_ + original.index];
      node.index += first_node_;
      shift(node.type, node.computation_type, node.variable, node.function, node.span, node.location);
      for (const Node*& child : node.children) shift(child);
    }
    for (const Function& original : part_.functions) {
      Function& function = whole_.functions[first_function_ + original.index];
      function.index += first_function_;
      shift(function.result, function.body, function.location);
      for (const Variable*& parameter : function.parameters) shift(parameter);
      for (Signature& signature : function.signatures)
        shift(signature.whole, signature.name, signature.parameters);
    }
  }

 private:
  void shift(auto&... references) { (shift_one(references), ...); }
  void shift_one(const Type*& type) { type = type != nullptr ? types_.at(type) : nullptr; }
  void shift_one(const Variable*& variable) {
    if (variable != nullptr) variable = &whole_.variables[first_variable_ + variable->index];
  }
  void shift_one(const Node*& node) {
    if (node != nullptr) node = &whole_.nodes[first_node_ + node->index];
  }
  void shift_one(const Function*& function) {
    if (function != nullptr) function = &whole_.functions[first_function_ + function->index];
  }
  void shift_one(Span& span) const { span = {span.begin + first_byte_, span.end + first_byte_}; }
  void shift_one(Location& location) const { location.file += first_file_; }

  const Unit& part_;
  Unit& whole_;
  std::unordered_map<const Type*, Type*> types_;
  std::uint32_t first_byte_ = whole_.text.size();
  std::uint32_t first_file_ = whole_.file_names.size();
  std::uint32_t first_variable_ = whole_.variables.size();
  std::uint32_t first_node_ = whole_.nodes.size();
  std::uint32_t first_function_ = whole_.functions.size();
};

/// Two parts have two copies of a type that both use.
bool are_alike_across_parts(const Type* a, const Type* b) {
  for (; a != nullptr && b != nullptr; a = a->element, b = b->element) {
    if (a->kind != b->kind || a->size_bytes != b->size_bytes || a->is_signed != b->is_signed ||
        a->count != b->count || a->space != b->space)
      return false;
  }
  return a == b;
}

}  // namespace

std::shared_ptr<const Unit> link(std::span<const std::shared_ptr<const Unit>> parts) {
  auto whole = std::make_shared<Unit>();
  for (const std::shared_ptr<const Unit>& part : parts) PartCopier(*part, *whole).append();
  std::unordered_map<std::string_view, std::vector<const Function*>> definitions;
  for (const Function& function : whole->functions) definitions[function.name].push_back(&function);
  for (Node& call : whole->nodes) {
    if (call.kind != Node::Kind::call || call.function != nullptr) continue;
    std::vector<const Function*> matches = definitions[call.name];
    std::erase_if(matches, [&](const Function* function) {
      return !are_alike_across_parts(function->result, call.type) ||
             !std::ranges::equal(function->parameters, call.children, are_alike_across_parts, &Variable::type,
                                 &Node::type);
    });
    if (matches.size() == 1) call.function = matches[0];
  }
  return whole;
}

}  // namespace clfit::tree
