#include <cstring>
#include <tuple>
#include <utility>

#include "frontend/item_tracer.hpp"

namespace clfit::frontend {

void ItemTracer::start(const LaunchValues& launch, TracedAccesses& footprint) {
  launch_ = &launch;
  footprint_ = &footprint;
  footprint.arrays.resize(kernel_.parameter_count);
  initial_frame_.assign(kernel_.variables.size(), {});
  for (std::size_t index = 0; index < kernel_.variables.size(); ++index) {
    const Variable& variable = *kernel_.variables[index];
    const Type& type = *variable.type;
    Value& value = initial_frame_[index];
    if (index >= kernel_.parameter_count) {
      if (type.form != Type::Form::array || type.space != AddressSpace::local || size_of(type) == 0) continue;
      value = {.array = static_cast<int>(footprint.arrays.size()), .is_known = true};
      footprint.arrays.push_back({.local_name = variable.name, .local_bytes = size_of(type)});
    } else if (type.form != Type::Form::number || type.lanes > 1) {
      value = {.array = static_cast<int>(index), .is_known = true};
    } else {
      const std::span<const std::byte> bytes = launch.arguments[index].bytes;
      value.origin = static_cast<std::int16_t>(index <= INT16_MAX ? static_cast<int>(index) : no_array);
      value.is_known = type.is_integral() && bytes.size() == size_of(type);
      if (value.is_known) std::memcpy(&value.bits, bytes.data(), bytes.size());
      value.bits = converted(value.bits, type.scalar);
    }
  }
}

std::uint64_t ItemTracer::trace(const ItemId& item, std::uint64_t step_limit, bool may_skip_iterations) {
  item_ = item;
  step_limit_ = step_limit;
  may_skip_iterations_ = may_skip_iterations;
  stack_ = initial_frame_;
  path_hash_ = 0;
  may_see_writes_ = false;
  own_writes_.assign(footprint_->arrays.size(), {});
  cells_.clear();
  temporary_count_ = 0;
  followed_lane_count_ = 0;
  are_values_intact_ = true;
  for (std::size_t index = 0; index < kernel_.parameter_count; ++index) {
    const Variable& parameter = *kernel_.variables[index];
    if (parameter.is_address_taken && !is_aggregate(*parameter.type)) assign(index, parameter, stack_[index]);
  }
  footprint_->steps += 4 + stack_.size() / 4;
  if (kernel_.body == nullptr || run(*kernel_.body) == Exit::lost_in_function) lose_track();
  return path_hash_;
}

void ItemTracer::lose_track() { footprint_->skipped_code = may_see_writes_ = true; }

void ItemTracer::collect(const Expression& expression, Effects& effects) {
  using enum Expression::Kind;
  if (expression.kind == Expression::Kind::assign || expression.kind == update) {
    const Variable* target = expression.operands[0]->variable;
    if (target != nullptr && target->slot >= 0) effects.assigned_slots.push_back(target->slot);
    const bool is_private = expression.operands[0]->type->space == AddressSpace::private_memory;
    if (is_private && (target == nullptr || lies_in_memory(*target))) effects.writes_private = true;
  }
  if (expression.kind == dereference) effects.touches_memory = true;
  if (expression.kind == call && expression.builtin == Builtin::barrier) effects.touches_memory = true;
  for (const Expression* operand : expression.operands) {
    const bool may_be_memory = operand->type->form != Type::Form::number;
    if (expression.kind == call && may_be_memory) effects.touches_memory = true;
    const bool may_be_private = operand->type->is_pointer_like()
                                    ? innermost(*operand->type->element).space == AddressSpace::private_memory
                                    : operand->type->form == Type::Form::record;
    if (expression.kind == call && may_be_private) effects.writes_private = true;
    collect(*operand, effects);
  }
}

void ItemTracer::collect(const Statement& statement, Effects& effects) {
  using enum Statement::Kind;
  const bool left_before = effects.leaves;
  const bool continued_before = effects.continues;
  const bool had_case = effects.has_case;
  if (statement.expression != nullptr) collect(*statement.expression, effects);
  if (statement.step != nullptr) collect(*statement.step, effects);
  for (const Statement* child : statement.children) collect(*child, effects);
  if (statement.kind == loop || statement.kind == do_loop) effects.continues = continued_before;
  if (statement.kind == loop || statement.kind == do_loop || statement.kind == select)
    effects.leaves = left_before;
  effects.has_case = statement.kind == select ? had_case : effects.has_case || statement.kind == label;
  effects.leaves = effects.leaves || statement.kind == leave;
  effects.continues = effects.continues || statement.kind == next;
  effects.returns = effects.returns || statement.kind == give_back || statement.kind == jump;
}

ItemTracer::Exit ItemTracer::skip(const Effects& effects) {
  for (const int assigned : effects.assigned_slots) stack_[frame_ + assigned] = {};
  if (effects.touches_memory) lose_track();
  if (effects.writes_private) forget_private();
  if (effects.returns) return Exit::lost_in_function;
  return effects.leaves || effects.continues ? Exit::lost_in_loop : Exit::none;
}

ItemTracer::Exit ItemTracer::run_all(std::span<const Statement* const> statements) {
  for (const Statement* statement : statements) {
    if (const Exit exit = run(*statement); exit != Exit::none) return exit;
  }
  return Exit::none;
}

ItemTracer::Exit ItemTracer::run(const Statement& statement) {
  using enum Statement::Kind;
  if (++footprint_->steps > step_limit_) return Exit::lost_in_function;
  switch (statement.kind) {
    case block:
      return run_all(statement.children);
    case evaluate:
      evaluate_whole(*statement.expression);
      return Exit::none;
    case declare: {
      if (statement.variable->table != nullptr) return Exit::none;
      const std::int64_t count = temporary_count_;
      const Value value = statement.expression != nullptr ? this->evaluate(*statement.expression) : Value{};
      assign(frame_ + statement.variable->slot, *statement.variable, value);
      // A pointer may lead to a compound literal, which outlives the statement.
      if (temporary_count_ != count && statement.variable->type->form != Type::Form::pointer)
        drop_temporaries_after(count);
      return Exit::none;
    }
    case branch: {
      const std::optional<bool> truth = evaluate_whole(*statement.expression);
      return truth ? run(*statement.children[*truth ? 0 : 1]) : run_undecided(statement);
    }
    case loop:
    case do_loop:
      return run_loop(statement);
    case select:
      return run_switch(statement);
    case label:
      return Exit::none;
    case leave:
      return Exit::leave;
    case next:
      return Exit::next;
    case give_back:
      result_ = statement.expression != nullptr ? this->evaluate(*statement.expression) : Value{};
      return Exit::give_back;
    case jump:
      break;
  }
  return Exit::lost_in_function;
}

std::vector<ItemTracer::DoubtfulTouch> ItemTracer::try_arm(const Statement& arm) {
  std::vector<DoubtfulTouch> touches;
  const auto saved = std::tuple(stack_, cells_, std::exchange(doubtful_touches_, &touches));
  run(arm);
  std::tie(stack_, cells_, doubtful_touches_) = saved;
  footprint_->steps += stack_.size();
  return touches;
}

/// Whichever way it goes, it makes the accesses that both arms have.
ItemTracer::Exit ItemTracer::run_undecided(const Statement& branch) {
  const Effects& first = effects_of(*branch.children[0]);
  const Effects& second = effects_of(*branch.children[1]);
  std::vector<DoubtfulTouch> common;
  if (first.touches_memory && second.touches_memory) {
    common = try_arm(*branch.children[0]);
    const std::vector<DoubtfulTouch> others = try_arm(*branch.children[1]);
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

ItemTracer::Exit ItemTracer::run_loop(const Statement& loop) {
  constexpr int leading_iterations = 2;
  constexpr int max_sampled_iterations = 64;
  for (int iteration = 0;; ++iteration) {
    if (may_skip_iterations_ && iteration == leading_iterations) go_to_last_iteration(loop);
    if (loop.expression != nullptr && (iteration > 0 || loop.kind != Statement::Kind::do_loop)) {
      const std::optional<bool> truth = evaluate_whole(*loop.expression);
      if (!truth) break;
      if (!*truth) return Exit::none;
    }
    if (may_skip_iterations_ && iteration == max_sampled_iterations) break;
    const Exit exit = run(*loop.children[0]);
    if (exit == Exit::leave) return Exit::none;
    if (exit == Exit::give_back || exit == Exit::lost_in_function) return exit;
    if (exit == Exit::lost_in_loop) break;
    if (loop.step != nullptr) evaluate_whole(*loop.step);
  }
  return skip(effects_of(loop));
}

/// For `for (...; i < bound; i += stride)` and its mirror image, where the body changes none of the three.
void ItemTracer::go_to_last_iteration(const Statement& loop) {
  using enum Operator;
  const Expression* test = loop.expression;
  const Expression* step = loop.step;
  if (test == nullptr || step == nullptr || test->kind != Expression::Kind::binary || test->op < less ||
      test->op > greater_equal || step->kind != Expression::Kind::update ||
      (step->op != add && step->op != subtract)) {
    return;
  }
  const Variable* counter = step->operands[0]->variable;
  if (counter == nullptr || counter != test->operands[0]->variable || counter->slot < 0 ||
      lies_in_memory(*counter))
    return;
  const Effects& body = effects_of(*loop.children[0]);
  if (body.leaves || body.returns || !effects_of(*test).assigned_slots.empty() ||
      !effects_of(*step->operands[1]).assigned_slots.empty() ||
      std::count(body.assigned_slots.begin(), body.assigned_slots.end(), counter->slot) != 0) {
    return;
  }
  // With all that changes made unknown, whatever can still be evaluated is invariant.
  const std::vector<Value> saved(stack_.begin() + static_cast<std::ptrdiff_t>(frame_), stack_.end());
  const Value now = std::exchange(slot(*counter), {});
  for (const int assigned : body.assigned_slots) stack_[frame_ + assigned] = {};
  const std::vector<Cell> saved_cells = cells_;
  const bool were_values_intact = are_values_intact_;
  if (body.writes_private) forget_private();
  const Value bound = evaluate(*test->operands[1]);
  const Value stride = evaluate(*step->operands[1]);
  const auto is_modest = [](const Value& value) {
    return value.is_integer() && value.bits >= 0 && value.bits < INT64_MAX / 2;
  };
  const bool rises = test->op == less || test->op == less_equal;
  if (is_modest(now) && is_modest(bound) && is_modest(stride) && stride.bits > 0 &&
      rises == (step->op == add)) {
    const std::int64_t distance =
        (rises ? bound.bits - now.bits : now.bits - bound.bits) - (test->op <= greater ? 1 : 0);
    const std::int64_t last = now.bits + (rises ? 1 : -1) * (distance / stride.bits * stride.bits);
    if (distance / stride.bits > 2 && converted(last, counter->type->scalar) == last) {
      slot(*counter) = integer(last);
      return;
    }
  }
  cells_ = saved_cells;
  are_values_intact_ = were_values_intact;
  std::copy(saved.begin(), saved.end(), stack_.begin() + static_cast<std::ptrdiff_t>(frame_));
}

ItemTracer::Exit ItemTracer::run_switch(const Statement& selection) {
  const Value selector = evaluate(*selection.expression);
  const std::vector<const Statement*>& body = selection.children[0]->children;
  if (!selector.is_integer()) return skip(effects_of(selection));
  const TypeKind kind = working_kind(Operator::equal, selection.expression->type->scalar, TypeKind::i32);
  std::size_t start = body.size();
  for (std::size_t at = 0; at < body.size(); ++at) {
    const bool is_label = body[at]->kind == Statement::Kind::label;
    if (!is_label && effects_of(*body[at]).has_case) return skip(effects_of(selection));
    if (!is_label) continue;
    const Expression* value = body[at]->expression;
    if (value != nullptr && value->kind != Expression::Kind::constant) return skip(effects_of(selection));
    if (value != nullptr && converted(value->value, kind) != selector.bits) continue;
    start = at;
    if (value != nullptr) break;
  }
  const Exit exit = run_all(std::span(body).subspan(start));
  if (exit == Exit::lost_in_loop) return skip(effects_of(selection));
  return exit == Exit::leave ? Exit::none : exit;
}

ItemTracer::Value ItemTracer::call(const Function& function, const Expression& expression) {
  constexpr int max_call_depth = 12;
  if (function.body == nullptr || expression.callees->size() > 1 || call_depth_ == max_call_depth ||
      function.parameter_count != expression.operands.size()) {
    for (const Expression* operand : expression.operands) evaluate(*operand);
    lose_track();
    forget_private();
    return {};
  }
  const std::size_t frame = stack_.size();
  stack_.resize(frame + function.variables.size());
  for (std::size_t index = 0; index < function.parameter_count; ++index) {
    const Expression& operand = *expression.operands[index];
    const Value value = convert(evaluate(operand), *operand.type, *function.variables[index]->type);
    assign(frame + index, *function.variables[index], value);
  }
  const std::size_t caller = std::exchange(frame_, frame);
  ++call_depth_;
  const Exit exit = run(*function.body);
  --call_depth_;
  frame_ = caller;
  stack_.resize(frame);
  if (exit == Exit::lost_in_function && effects_of(*function.body).touches_memory) lose_track();
  if (exit == Exit::lost_in_function && effects_of(*function.body).writes_private) forget_private();
  if (exit != Exit::give_back) return {};
  if (!result_.is_aggregate) return result_;
  // The next call takes over the frame.
  const Value kept = temporary();
  store_private(kept, size_of(*function.result), result_);
  return load_private(kept, *function.result);
}

}  // namespace clfit::frontend
