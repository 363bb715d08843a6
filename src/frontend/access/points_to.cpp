#include "frontend/access/points_to.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <string>
#include <utility>

#include "frontend/access/addresses.hpp"
#include "frontend/access/builtin_access.hpp"
#include "frontend/access/walk.hpp"

namespace clfit::frontend {
namespace points_to {

using tree::Node;
using tree::Operator;
using tree::Type;
using Kind = Node::Kind;

/// Past this many nodes, all further calls of a function share one context.
constexpr std::size_t most_nodes_in_contexts = 200'000;

/// An array, a variable in one context, or the result of a function in one.
struct Object {
  Value contents;
  bool is_reinterpreted = false;  ///< Its pointers may be read as numbers.
  const tree::Variable* variable = nullptr;
};

/// A function, as one chain of calls reaches it.
struct Context {
  const tree::Function* function = nullptr;
  std::size_t result = 0;
  std::map<const void*, std::size_t> objects;  ///< Of its variables and compound literals.
  std::map<const Node*, Context*> callees;
};

class Analysis {
 public:
  Analysis(const tree::Unit& unit, const tree::Function& kernel)
      : unit_(unit),
        kernel_(kernel),
        unknown_(kernel.parameters.size()),
        null_(unknown_ + 1),
        constants_(unknown_ + 2),
        objects_(unknown_ + 3),
        values_(unit.nodes.size()) {
    result_.needs_whole_array.resize(kernel.parameters.size());
    Context& context = new_context(kernel);
    for (std::size_t index = 0; index < kernel.parameters.size(); ++index) {
      const tree::Variable& parameter = *kernel.parameters[index];
      Objects& pointers = objects_[object_of(context, parameter)].contents.pointers;
      if (holds_pointer(*parameter.type))
        pointers = {parameter.type->kind == Type::Kind::pointer ? index : unknown_};
    }
  }

  PointsTo run() {
    for (const Phase phase : {Phase::following, Phase::forging, Phase::reporting}) {
      phase_ = phase;
      do {
        has_changed_ = false;
        // NOLINTNEXTLINE(modernize-loop-convert): a call adds a context.
        for (std::size_t index = 0; index < contexts_.size(); ++index) evaluate(contexts_[index]);
      } while (has_changed_);
    }
    return std::move(result_);
  }

 private:
  /// Only once all addresses have been followed is it known that a number holds none, and forges a pointer.
  enum class Phase : std::uint8_t { following, forging, reporting };

  [[nodiscard]] bool is_array(std::size_t object) const {
    if (object >= unknown_) return false;
    const Type& type = *kernel_.parameters[object]->type;
    return type.kind == Type::Kind::pointer && type.space != AddressSpace::local;
  }

  [[nodiscard]] Objects arrays_among(const Objects& objects) const {
    Objects arrays;
    std::copy_if(objects.begin(), objects.end(), std::back_inserter(arrays),
                 [&](std::size_t o) { return is_array(o); });
    return arrays;
  }

  std::size_t new_object(const tree::Variable* variable = nullptr) {
    objects_.push_back({.variable = variable});
    return objects_.size() - 1;
  }

  Context& new_context(const tree::Function& function) {
    const auto [order, is_new] = orders_.try_emplace(&function);
    if (is_new) {
      order->second = post_order(*function.body);
      result_.functions.push_back(&function);
    }
    node_count_ += order->second.size();
    return contexts_.emplace_back(Context{.function = &function, .result = new_object()});
  }

  Context& callee_of(Context& caller, const Node& call) {
    Context*& callee = caller.callees[&call];
    if (callee == nullptr) {
      Context*& latest = latest_contexts_[call.function];
      if (latest == nullptr || node_count_ < most_nodes_in_contexts) latest = &new_context(*call.function);
      callee = latest;
    }
    return *callee;
  }

  std::size_t object_of(Context& context, const tree::Variable& variable) {
    const bool is_shared = variable.is_program_scope || variable.space == AddressSpace::local;
    const auto [entry, is_new] = (is_shared ? contexts_.front() : context).objects.try_emplace(&variable);
    if (is_new) {
      entry->second = new_object(&variable);
      if (variable.is_program_scope && holds_pointer(*variable.type)) {
        objects_.back().contents.pointers = {variable.space == AddressSpace::constant ? constants_
                                                                                      : unknown_};
      }
    }
    return entry->second;
  }

  const Value& value_of(const Node* node) const { return values_[node->index]; }

  [[nodiscard]] Value join_of_parts(const Node& node) const {
    Value all;
    for_each_part(node, [&](const Node& part) { add(all, value_of(&part)); });
    return all;
  }

  void need_whole(const Objects& objects, const Node& node, std::string_view reason) {
    if (phase_ != Phase::reporting) return;
    for (const std::size_t object : arrays_among(objects)) {
      std::optional<Obstacle>& obstacle = result_.needs_whole_array[object];
      if (!obstacle) obstacle = Obstacle{std::string(reason), unit_.where(node.location)};
    }
  }

  void store(std::size_t object, const Value& value) {
    has_changed_ |= add(objects_[object].contents, value);
  }

  void store(const Objects& objects, const Value& value, const Node& node) {
    for (const std::size_t object : objects) {
      if (object == null_) continue;
      store(object, value);
      const tree::Variable* variable = objects_[object].variable;
      if (is_array(object) || object == unknown_ || (variable != nullptr && variable->is_program_scope)) {
        need_whole(value.pointers, node, "stores a pointer in global memory");
        need_whole(value.numbers, node, "stores an address in global memory");
      }
    }
  }

  Value load(const Node& lvalue) {
    Value value;
    const bool has_pointer =
        is_pointer(lvalue) || (has_kind(lvalue, Type::Kind::record) && holds_pointer(*lvalue.type));
    for (const std::size_t object : value_of(&lvalue).pointers) {
      const Value& contents = objects_[object].contents;
      add(has_pointer ? value.pointers : value.numbers, contents.numbers);
      if (has_pointer) add(value.pointers, contents.pointers);
      if (has_pointer && (is_array(object) || object == unknown_)) add(value.pointers, {unknown_});
      if (has_pointer && object == constants_) add(value.pointers, {constants_});
      if (is_pointer(lvalue)) continue;
      add(value.numbers, contents.numbers);
      if (!contents.pointers.empty() && (objects_[object].is_reinterpreted || is_in_union(lvalue))) {
        add(value.numbers, contents.pointers);
      }
    }
    return value;
  }

  /// Notes that `node` accesses what `operand` gives.
  void touch(const Node& operand, const Node& node) {
    if (phase_ != Phase::reporting) return;
    Targets& targets = result_.targets[&operand];
    const auto space = is_access(node) ? operand.space : operand.type->space;
    for (const std::size_t object : value_of(&operand).pointers) {
      if (object == null_) continue;
      if (object == unknown_ && space != AddressSpace::private_memory && space != AddressSpace::local) {
        for (std::size_t array = 0; array < unknown_; ++array) {
          need_whole({array}, node, "follows a pointer that comes from memory or from a number");
        }
      }
      if (is_array(object) &&
          space.value_or(AddressSpace::global) == kernel_.parameters[object]->type->space) {
        targets.parameters.insert(object);
        continue;
      }
      targets.has_others = true;
      need_whole({object}, node, "moves a pointer to another address space");
      const tree::Variable* variable = objects_[object].variable;
      if (variable != nullptr && variable->is_program_scope) targets.program_scope_variable = variable;
    }
  }

  /// For code that may do anything with all that its operands lead to.
  Value expose(const Node& node, std::string_view reason) {
    Value all = join_of_parts(node);
    for (bool has_grown = true; has_grown;) {
      has_grown = add(all.pointers, all.numbers);
      for (const std::size_t object : Objects(all.pointers)) has_grown |= add(all, objects_[object].contents);
    }
    need_whole(all.pointers, node, reason);
    const Objects arrays = arrays_among(all.pointers);
    const Value handed_back{all.pointers, arrays};
    for (const std::size_t object : all.pointers) {
      if (object > constants_) store(object, handed_back);
    }
    return handed_back;
  }

  Value convert(const Node& node) {
    const Node& from = *node.children[0];
    Value value = value_of(&from);
    if (has_kind(node, Type::Kind::boolean) || has_kind(node, Type::Kind::none)) return {};
    if (!is_pointer(node)) {
      if (is_pointer(from)) add(value.numbers, std::exchange(value.pointers, {}));
      return value;
    }
    add(value.pointers, std::exchange(value.numbers, {}));
    if (!is_pointer(from) && is_zero(from)) return {{null_}};
    if (!is_pointer(from) && value.pointers.empty() && phase_ != Phase::following) {
      return {{from.type->size_bytes < node.type->size_bytes ? null_ : unknown_}};
    }
    if (from.type->element != node.type->element) {
      for (const std::size_t object : value.pointers)
        has_changed_ |= !std::exchange(objects_[object].is_reinterpreted, true);
    }
    return value;
  }

  /// An offset leads to another object only from a null pointer.
  Value offset(const Value& pointer, const Value& distance) const {
    Value value{pointer.pointers};
    if (std::binary_search(value.pointers.begin(), value.pointers.end(), null_))
      add(value.pointers, distance.numbers);
    return value;
  }

  /// Where two arrays lie, and whether they are one, differs from slice to slice.
  void relate(const Node& node, const Objects& left, const Objects& right) {
    Objects arrays = arrays_among(left);
    const Objects others = arrays_among(right);
    if (arrays.empty() || others.empty()) return;
    const std::size_t separate_count = arrays.size() + others.size();
    add(arrays, others);
    // C orders and subtracts only pointers into one array.
    const bool is_equality = node.op == Operator::equal || node.op == Operator::not_equal;
    if (is_equality ? arrays.size() > 1 : arrays.size() == separate_count) {
      need_whole(arrays, node, "compares the addresses of two arrays");
    }
  }

  Value combine(const Node& node, const Value& left, const Value& right) {
    const Node& first = *node.children[0];
    const Node& second = *node.children[1];
    if (node.op == Operator::comma) return right;
    if (node.op == Operator::logical_and || node.op == Operator::logical_or) return {};
    if (is_pointer(node)) return is_pointer(first) ? offset(left, right) : offset(right, left);
    if (is_pointer(first) || (node.op >= Operator::less && node.op <= Operator::not_equal)) {
      relate(node, left.pointers, right.pointers);
      relate(node, left.numbers, right.numbers);
      return {};
    }
    Value value = left;
    add(value, right);
    if (value.numbers.empty() || node.op == Operator::add) return value;
    if (node.op == Operator::subtract) {
      // The distance between two addresses in one array is no address.
      return left.numbers == right.numbers && arrays_among(left.numbers).size() == 1 && is_address(first) &&
                     is_address(second)
                 ? Value{}
                 : value;
    }
    const bool is_mask_first = left.numbers.empty() && node.op != Operator::remainder;
    const MaskResult result = result_of_mask(node.op, is_mask_first ? first : second);
    if (result != MaskResult::other) return result == MaskResult::address ? value : Value{};
    need_whole(value.numbers, node, "computes with the bits of an address");
    return value;
  }

  Value call_builtin(const Node& call) {
    if (call.name == "printf") {
      const Value all = join_of_parts(call);
      need_whole(all.pointers, call, "prints a pointer");
      return {};
    }
    const auto accesses = accesses_of_builtin(call);
    if (!accesses) return expose(call, "gives a pointer to " + call.name);
    if (accesses->empty()) {
      Value value = join_of_parts(call);
      if (call.name != "select" && call.name != "min" && call.name != "max") {
        need_whole(value.numbers, call, "computes with the bits of an address");
      }
      return is_pointer(call) ? value : Value{{}, value.numbers};
    }
    // Any number that it reads or is given may be stored or returned.
    Value value{{}, join_of_parts(call).numbers};
    for (const BuiltinAccess& access : *accesses) {
      touch(*call.children[access.pointer_argument], call);
      for (const std::size_t object : value_of(call.children[access.pointer_argument]).pointers) {
        add(value.numbers, objects_[object].contents.numbers);
        if (objects_[object].is_reinterpreted) add(value.numbers, objects_[object].contents.pointers);
      }
    }
    for (const BuiltinAccess& access : *accesses) {
      if (access.writes) store(value_of(call.children[access.pointer_argument]).pointers, value, call);
    }
    return value;
  }

  Value call(Context& context, const Node& node) {
    Context& callee = callee_of(context, node);
    const std::size_t count = std::min(node.children.size(), node.function->parameters.size());
    for (std::size_t index = 0; index < count; ++index) {
      store(object_of(callee, *node.function->parameters[index]), value_of(node.children[index]));
    }
    return objects_[callee.result].contents;
  }

  Value access(const Node& node) {
    const Node& lvalue = *node.children[0];
    touch(lvalue, node);
    Value value = node.kind == Kind::assign ? value_of(node.children[1]) : load(lvalue);
    if (node.kind == Kind::compound_assign) value = combine(node, value, value_of(node.children[1]));
    if (node.kind != Kind::load) store(value_of(&lvalue).pointers, value, node);
    return value;
  }

  /// A member or a lane of a value, which is in no object.
  [[nodiscard]] Value part_of_value(const Node& node) const {
    Value value = value_of(node.children[0]);
    if (is_pointer(node)) add(value.pointers, std::exchange(value.numbers, {}));
    if (!is_pointer(node) && node.children[0]->type->is_union) add(value.numbers, value.pointers);
    return value;
  }

  Value evaluate(Context& context, const Node& node) {
    switch (node.kind) {
      case Kind::variable:
        return {{object_of(context, *node.variable)}};
      case Kind::string:
        return {{constants_}};
      case Kind::subscript:
        if (is_pointer(*node.children[0]))
          return offset(value_of(node.children[0]), value_of(node.children[1]));
        [[fallthrough]];
      case Kind::member:
      case Kind::swizzle:
        return node.children[0]->is_lvalue ? value_of(node.children[0]) : part_of_value(node);
      case Kind::address_of:
        if (node.children[0]->is_lvalue) {
          // A pointer to a union's member hides the union.
          if (!is_in_union(*node.children[0])) return value_of(node.children[0]);
          for (const std::size_t object : value_of(node.children[0]).pointers) {
            has_changed_ |= !std::exchange(objects_[object].is_reinterpreted, true);
          }
          return value_of(node.children[0]);
        }
        [[fallthrough]];
      case Kind::compound_literal: {
        const auto [entry, is_new] = context.objects.try_emplace(&node);
        if (is_new) entry->second = new_object();
        store(entry->second, value_of(node.children[0]));
        return {{entry->second}};
      }
      case Kind::load:
        if (!node.children[0]->is_lvalue) return value_of(node.children[0]);
        [[fallthrough]];
      case Kind::assign:
      case Kind::compound_assign:
      case Kind::increment:
        return access(node);
      case Kind::cast:
      case Kind::bit_cast:
        return convert(node);
      case Kind::unary:
        return node.op == Operator::logical_not ? Value{} : value_of(node.children[0]);
      case Kind::binary:
        return combine(node, value_of(node.children[0]), value_of(node.children[1]));
      case Kind::conditional: {
        Value value = value_of(node.children[1]);
        add(value, value_of(node.children[2]));
        return value;
      }
      case Kind::call:
        return node.function == nullptr ? call_builtin(node) : call(context, node);
      case Kind::dereference:
      case Kind::initializer:
      case Kind::statement_value:
      case Kind::label:
        return join_of_parts(node);
      case Kind::block:
        return node.children.empty() ? Value{} : value_of(node.children.back());
      case Kind::declaration:
        for (const Node* child : node.children) {
          const tree::Variable& variable = *child->variable;
          if (variable.initializer != nullptr)
            store(object_of(context, variable), value_of(variable.initializer));
        }
        return {};
      case Kind::return_from:
        store(context.result, join_of_parts(node));
        return {};
      case Kind::assembly:
        return expose(node, "uses inline assembly");
      case Kind::unknown:
        // The tree lacks what a block does.
        for (std::size_t array = 0; array < unknown_ && has_kind(node, Type::Kind::other); ++array)
          need_whole({array}, node, "uses a block");
        return expose(node, "uses a pointer in a construct that clfit does not know");
      default:
        return {};
    }
  }

  void evaluate(Context& context) {
    for (const Node* node : orders_.at(context.function)) values_[node->index] = evaluate(context, *node);
  }

  const tree::Unit& unit_;
  const tree::Function& kernel_;
  // The first objects are what the kernel's parameters point to. These three follow.
  std::size_t unknown_;
  std::size_t null_;
  std::size_t constants_;  ///< Strings, and what a pointer in constant program scope points to.
  std::deque<Object> objects_;
  std::vector<Value> values_;  ///< It has each node's value in the context that was evaluated last.
  std::deque<Context> contexts_;
  std::map<const tree::Function*, Context*> latest_contexts_;
  std::map<const tree::Function*, std::vector<const Node*>> orders_;
  std::size_t node_count_ = 0;
  Phase phase_ = Phase::following;
  bool has_changed_ = false;
  PointsTo result_;
};

}  // namespace points_to

PointsTo find_points_to(const tree::Unit& unit, const tree::Function& kernel) {
  return points_to::Analysis(unit, kernel).run();
}

}  // namespace clfit::frontend
