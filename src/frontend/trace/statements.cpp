// A work-item's start, and its way through the statements.
#include <algorithm>
#include <cstring>
#include <tuple>
#include <utility>

#include "frontend/access/walk.hpp"
#include "frontend/trace/item_tracer.hpp"

namespace clfit::trace {
namespace {

bool is_label(const Node& node) {
  return node.kind == Node::Kind::case_label || node.kind == Node::Kind::default_label ||
         node.kind == Node::Kind::label;
}

/// Whether a variable never changes, and has the same contents for every work-item.
bool is_table(const Variable& variable) {
  if (variable.initializer == nullptr || variable.is_volatile ||
      !(variable.is_const || variable.space == AddressSpace::constant))
    return false;
  if (variable.is_program_scope) return true;
  return variable.type->kind == Type::Kind::array &&
         std::ranges::none_of(frontend::post_order(*variable.initializer), [](const Node* node) {
           return node->kind == Node::Kind::variable || node->kind == Node::Kind::call;
         });
}

}  // namespace

ItemTracer::ItemTracer(const tree::Unit& unit, const tree::Function& kernel)
    : unit_(unit),
      kernel_(kernel),
      uses_(unit, kernel),
      homes_(unit.variables.size(), {.address = {.array = other_array}}),
      frames_(unit.functions.size()),
      builtins_(unit.nodes.size()) {
  for (const Variable& variable : unit.variables) {
    if (variable.is_program_scope) place(variable, false);
  }
  for (const tree::Function* function : uses_.functions()) {
    frames_[function->index].begin = slots_.size();
    for (const Variable* parameter : function->parameters) place(*parameter, false);
    for (const Node* node : frontend::post_order(*function->body)) {
      if (frontend::is_builtin_call(*node)) builtins_[node->index] = frontend::classify_builtin(node->name);
      if (node->kind != Node::Kind::declaration) continue;
      for (const Node* declared : node->children) place(*declared->variable, function == &kernel);
    }
    frames_[function->index].end = slots_.size();
  }
  // The structs and vectors that the kernel takes by value count as arrays, whose bytes are given.
  for (std::size_t index = 0; index < kernel.parameters.size(); ++index) {
    const Variable& parameter = *kernel.parameters[index];
    if (is_aggregate(*parameter.type))
      homes_[parameter.index].address = address_in(static_cast<int>(index), 0);
  }
  frames_[kernel.index].is_running = true;
  frame_ = &frames_[kernel.index];
}

void ItemTracer::place(const Variable& variable, bool is_of_kernel) {
  Home& home = homes_[variable.index];
  const std::int64_t own_offset_bytes = (std::int64_t{variable.index} + 1) * room_bytes;
  if (is_table(variable)) {
    home.address = address_in(other_array, own_offset_bytes);
  } else if (variable.space == AddressSpace::local) {
    if (!is_of_kernel || variable.type->kind != Type::Kind::array || variable.type->size_bytes == 0) return;
    home.address = address_in(static_cast<int>(kernel_.parameters.size() + local_arrays_.size()), 0);
    local_arrays_.push_back(&variable);
  } else if (variable.is_program_scope) {
    return;
  } else if (is_aggregate(*variable.type) ||
             uses_.use_of(variable) == frontend::VariableUses::Use::addressed) {
    home.address = address_in(private_array, own_offset_bytes);
  } else {
    home.slot = static_cast<int>(slots_.size());
    slots_.emplace_back();
  }
}

void ItemTracer::start(const LaunchValues& launch, Accesses& accesses) {
  launch_ = &launch;
  accesses_ = &accesses;
  accesses.arrays.resize(kernel_.parameters.size());
  for (const Variable* array : local_arrays_)
    accesses.arrays.push_back({.local_name = array->name, .local_bytes = array->type->size_bytes});
  parameter_values_.clear();
  for (const Variable* parameter : kernel_.parameters) {
    const Type& type = *parameter->type;
    const std::span<const std::byte> bytes = launch.arguments[parameter_values_.size()].bytes;
    const int index = static_cast<int>(parameter_values_.size());
    Value& value = parameter_values_.emplace_back(address_in(index, 0));
    if (!is_integral(type) && type.kind != Type::Kind::floating) continue;
    value = {.origin = origin_in(index), .is_known = is_integral(type) && bytes.size() == type.size_bytes};
    if (!value.is_known) continue;
    std::memcpy(&value.bits, bytes.data(), bytes.size());
    value.bits = converted(value.bits, type);
  }
}

std::uint64_t ItemTracer::trace(const ItemId& item, std::uint64_t step_limit, bool may_skip_iterations) {
  item_ = item;
  step_limit_ = step_limit;
  may_skip_iterations_ = may_skip_iterations;
  is_abandoned_ = false;
  path_hash_ = 0;
  may_see_writes_ = false;
  own_writes_.assign(accesses_->arrays.size(), {});
  cells_.clear();
  temporary_count_ = 0;
  followed_lane_count_ = 0;
  are_values_intact_ = true;
  std::ranges::fill(running_slots(), Value{});
  for (std::size_t index = 0; index < parameter_values_.size(); ++index)
    assign(*kernel_.parameters[index], parameter_values_[index]);
  accesses_->steps += 4 + running_slots().size() / 4;
  if (run(*kernel_.body) == Exit::lost_in_function) lose_track();
  return path_hash_;
}

void ItemTracer::add_own_effects(const Node& node, Effects& effects) const {
  using enum Node::Kind;
  const auto may_be_private = [](const std::optional<AddressSpace>& space) {
    return !space || *space == AddressSpace::private_memory;
  };
  if (node.kind == Node::Kind::assign || node.kind == compound_assign || node.kind == increment) {
    const Node& target = *node.children[0];
    if (slot_of(target) >= 0) effects.assigned_slots.push_back(slot_of(target));
    if (slot_of(target) < 0 && may_be_private(target.space)) effects.writes_private = true;
  } else if (node.kind == dereference || node.kind == subscript) {
    if (node.space != AddressSpace::private_memory && node.is_lvalue) effects.touches_memory = true;
  } else if (node.kind == assembly || node.kind == unknown) {
    effects.touches_memory = effects.writes_private = true;
  } else if (node.kind == call) {
    if (builtins_[node.index] == Builtin::barrier) effects.touches_memory = true;
    for (const Node* argument : node.children) {
      const Type& type = *argument->type;
      if (type.kind > Type::Kind::vector) effects.touches_memory = true;
      if (type.kind == Type::Kind::pointer ? may_be_private(type.space) : type.kind == Type::Kind::record)
        effects.writes_private = true;
    }
  }
}

const ItemTracer::Effects& ItemTracer::effects_of(const Node& code) {
  using enum Node::Kind;
  const auto [entry, is_new] = effects_.try_emplace(&code);
  Effects& effects = entry->second;
  if (!is_new) return effects;
  struct Pending {
    const Node* node;
    bool is_in_loop;
    bool is_in_switch;
  };
  for (std::vector<Pending> pending{{&code, false, false}}; !pending.empty();) {
    const auto [node, is_in_loop, is_in_switch] = pending.back();
    pending.pop_back();
    const Node::Kind kind = node->kind;
    add_own_effects(*node, effects);
    if (kind == break_out && !is_in_loop && !is_in_switch) effects.breaks = true;
    if (kind == continue_loop && !is_in_loop) effects.continues = true;
    if (kind == return_from || kind == go_to) effects.returns = true;
    if ((kind == case_label || kind == default_label) && !is_in_switch) effects.has_case = true;
    const bool is_loop = kind == while_loop || kind == do_loop || kind == for_loop;
    const Pending inner{nullptr, is_in_loop || is_loop, is_in_switch || kind == switch_on};
    frontend::for_each_part(*node, [&](const Node& part) { pending.emplace_back(inner).node = &part; });
  }
  return effects;
}

ItemTracer::Exit ItemTracer::skip(const Node& code) {
  const Effects& effects = effects_of(code);
  for (const int slot : effects.assigned_slots) slots_[slot] = {};
  if (effects.touches_memory) lose_track();
  if (effects.writes_private) forget_private();
  if (effects.returns) return Exit::lost_in_function;
  return effects.jumps() ? Exit::lost_in_loop : Exit::none;
}

ItemTracer::Value ItemTracer::skip_expression(const Node& expression) {
  if (skip(expression) == Exit::none) return {};
  lose_track();
  is_abandoned_ = true;
  step_limit_ = 0;
  return {};
}

ItemTracer::Exit ItemTracer::run(const Node& statement) {
  if (++accesses_->steps > step_limit_) return Exit::lost_in_function;
  if (depth_ >= max_depth) return skip(statement);
  ++depth_;
  const Exit exit = run_by_kind(statement);
  --depth_;
  return exit;
}

ItemTracer::Exit ItemTracer::run_all(std::span<const Node* const> statements) {
  for (const Node* statement : statements) {
    if (const Exit exit = run(*statement); exit != Exit::none) return exit;
  }
  return Exit::none;
}

ItemTracer::Exit ItemTracer::run_by_kind(const Node& statement) {
  using enum Node::Kind;
  const std::vector<const Node*>& children = statement.children;
  switch (statement.kind) {
    case block:
      return run_all(children);
    case declaration:
      for (const Node* declared : children) declare(*declared->variable);
      return Exit::none;
    case if_else: {
      const std::optional<bool> truth = evaluate_whole(*children[0]);
      if (!truth) return run_undecided(statement);
      const Node* arm = children[*truth ? 1 : 2];
      return arm != nullptr ? run(*arm) : Exit::none;
    }
    case while_loop:
      return run_loop(statement, children[0], nullptr, *children[1]);
    case do_loop:
      return run_loop(statement, children[1], nullptr, *children[0]);
    case for_loop:
      if (children[0] != nullptr && run(*children[0]) != Exit::none) return Exit::lost_in_function;
      return run_loop(statement, children[1], children[2], *children[3]);
    case switch_on:
      return run_switch(statement);
    case case_label:
    case default_label:
    case label:
      return run(*children[0]);
    case break_out:
      return Exit::break_out;
    case continue_loop:
      return Exit::continue_loop;
    case return_from:
      result_ = !children.empty() && children[0] != nullptr ? evaluate(*children[0]) : Value{};
      return Exit::return_from;
    case go_to:
    case assembly:
    case unknown:
      return skip(statement);
    default:
      evaluate_whole(statement);
      return Exit::none;
  }
}

void ItemTracer::declare(const Variable& variable) {
  const Home& home = homes_[variable.index];
  if (home.slot < 0 && home.address.array != private_array) return;
  const std::int64_t count = temporary_count_;
  assign(variable, variable.initializer != nullptr ? evaluate(*variable.initializer) : Value{});
  // A pointer may lead to a compound literal, which outlives the statement.
  if (temporary_count_ != count && variable.type->kind != Type::Kind::pointer) drop_temporaries_after(count);
}

std::vector<ItemTracer::DoubtfulTouch> ItemTracer::try_arm(const Node& arm) {
  std::vector<DoubtfulTouch> touches;
  const std::vector<Value> saved_slots(running_slots().begin(), running_slots().end());
  const auto saved = std::tuple(cells_, std::exchange(doubtful_touches_, &touches));
  run(arm);
  std::tie(cells_, doubtful_touches_) = saved;
  std::ranges::copy(saved_slots, running_slots().begin());
  accesses_->steps += saved_slots.size();
  return touches;
}

/// Whichever way it goes, it makes the accesses that both arms have.
ItemTracer::Exit ItemTracer::run_undecided(const Node& branch) {
  const Node& first = *branch.children[1];
  if (branch.children[2] == nullptr) return skip(first);
  const Node& second = *branch.children[2];
  std::vector<DoubtfulTouch> common;
  if (effects_of(first).touches_memory && effects_of(second).touches_memory) {
    common = try_arm(first);
    const std::vector<DoubtfulTouch> others = try_arm(second);
    const auto key = [](const DoubtfulTouch& own) {
      return std::tuple(own.address.array, own.address.bits, own.size_bytes, own.is_write);
    };
    std::erase_if(common, [&](const DoubtfulTouch& own) {
      return std::ranges::find(others, key(own), key) == others.end();
    });
  }
  const Exit exit = skip(first);
  for (const DoubtfulTouch& own : common) touch(own.address, own.size_bytes, own.is_write, *own.at);
  return std::max(exit, skip(second));
}

ItemTracer::Exit ItemTracer::run_loop(const Node& loop, const Node* condition, const Node* step,
                                      const Node& body) {
  constexpr int leading_iterations = 2;
  constexpr int max_sampled_iterations = 64;
  for (std::int64_t iteration = 0;; ++iteration) {
    if (may_skip_iterations_ && iteration == leading_iterations && condition != nullptr && step != nullptr)
      go_to_last_iteration(*condition, *step, body);
    if (condition != nullptr && (iteration > 0 || loop.kind != Node::Kind::do_loop)) {
      const std::optional<bool> truth = evaluate_whole(*condition);
      if (!truth) break;
      if (!*truth) return Exit::none;
    }
    if (may_skip_iterations_ && iteration == max_sampled_iterations) break;
    const Exit exit = run(body);
    if (exit == Exit::break_out) return Exit::none;
    if (exit == Exit::return_from || exit == Exit::lost_in_function) return exit;
    if (exit == Exit::lost_in_loop) break;
    if (step != nullptr) evaluate_whole(*step);
  }
  return skip(loop);
}

/// Handles `for (...; i < bound; i += stride)` and its mirror image, where the body changes none of the
/// three.
void ItemTracer::go_to_last_iteration(const Node& condition, const Node& step, const Node& body) {
  using enum Operator;
  const bool has_stride = step.kind == Node::Kind::compound_assign;
  if (condition.op < less || condition.op > greater_equal || (step.op != add && step.op != subtract) ||
      (!has_stride && step.kind != Node::Kind::increment))
    return;
  const Node* tested = condition.children[0];
  if (tested->kind == Node::Kind::cast && tested->type->size_bytes >= tested->children[0]->type->size_bytes)
    tested = tested->children[0];
  const int counter = slot_of(*step.children[0]);
  if (counter < 0 || tested->kind != Node::Kind::load || slot_of(*tested->children[0]) != counter) return;
  const Effects& effects = effects_of(body);
  if (effects.breaks || effects.returns || effects_of(condition).changes_values() ||
      (has_stride && effects_of(*step.children[1]).changes_values()) ||
      std::ranges::count(effects.assigned_slots, counter) != 0)
    return;
  // With all that changes made unknown, whatever can still be evaluated is invariant.
  const std::vector<Value> saved_slots(running_slots().begin(), running_slots().end());
  const auto saved = std::tuple(cells_, are_values_intact_);
  const Value now = std::exchange(slots_[counter], {});
  for (const int slot : effects.assigned_slots) slots_[slot] = {};
  if (effects.writes_private) forget_private();
  const Value bound = evaluate(*condition.children[1]);
  const Value stride = has_stride ? evaluate(*step.children[1]) : known(1);
  const auto is_modest = [](const Value& value) {
    return value.is_integer() && value.bits >= 0 && value.bits < INT64_MAX / 2;
  };
  const bool rises = condition.op == less || condition.op == less_equal;
  if (is_modest(now) && is_modest(bound) && is_modest(stride) && stride.bits > 0 &&
      rises == (step.op == add) && is_integral(*tested->type)) {
    const bool is_strict = condition.op == less || condition.op == greater;
    const std::int64_t distance =
        (rises ? bound.bits - now.bits : now.bits - bound.bits) - (is_strict ? 1 : 0);
    const std::int64_t last = now.bits + (rises ? 1 : -1) * (distance / stride.bits * stride.bits);
    if (distance / stride.bits > 2 && converted(last, *tested->type) == last) {
      slots_[counter] = known(last);
      return;
    }
  }
  std::tie(cells_, are_values_intact_) = saved;
  std::ranges::copy(saved_slots, running_slots().begin());
}

ItemTracer::Exit ItemTracer::run_switch(const Node& selection) {
  const Value selector = evaluate(*selection.children[0]);
  const Type& type = *selection.children[0]->type;
  if (!selector.is_integer() || selection.children[1]->kind != Node::Kind::block) return skip(selection);
  const std::vector<const Node*>& body = selection.children[1]->children;
  const auto is_at_most = [&](std::int64_t left, std::int64_t right) {
    return integers::calculate(Operator::less_equal, left, right, type) == 1;
  };
  std::size_t start = body.size();
  bool is_matched = false;
  for (std::size_t at = 0; at < body.size() && !is_matched; ++at) {
    const Node* statement = body[at];
    for (; is_label(*statement); statement = statement->children[0]) {
      is_matched = is_matched || (statement->kind == Node::Kind::case_label &&
                                  is_at_most(statement->value, selector.bits) &&
                                  is_at_most(selector.bits, statement->last_value));
      if (is_matched || statement->kind == Node::Kind::default_label) start = at;
    }
    if (!is_matched && effects_of(*statement).has_case) return skip(selection);
  }
  const Exit exit = run_all(std::span(body).subspan(start));
  if (exit == Exit::lost_in_loop) return skip(selection);
  return exit == Exit::break_out ? Exit::none : exit;
}

}  // namespace clfit::trace
