// Executes a loop twice: first to see how its variables change, and then for a trip that stands for all.
#include <utility>

#include "frontend/access/symbolic/executor.hpp"

namespace clfit::frontend::symbolic {
namespace {

/// Each level of loops doubles the work of a rehearsal that finds the counters of inner loops too.
constexpr unsigned deepest_counted_rehearsal = 4;

void add_conjuncts(Builder& build, Id condition, std::vector<Id>& conjuncts) {
  constexpr std::size_t most_conjuncts = 16;
  std::vector<Id> pending{condition};
  while (!pending.empty() && conjuncts.size() + pending.size() <= most_conjuncts) {
    const Id id = pending.back();
    pending.pop_back();
    const Expression expression = build[id];
    if (expression.op == Op::both) {
      pending.insert(pending.end(), {expression.b, expression.a});
    } else if (expression.op == Op::negation && build[expression.a].op == Op::either) {
      pending.insert(pending.end(),
                     {build.negation(build[expression.a].b), build.negation(build[expression.a].a)});
    } else {
      conjuncts.push_back(id);
    }
  }
  conjuncts.insert(conjuncts.end(), pending.begin(), pending.end());
}

}  // namespace

void Executor::run_loop(const Node& statement) {
  if (statement.kind == Kind::for_loop) execute(statement.children[0]);
  if (!state_.is_reached) return;
  state_.cells.resize(cell_count_);
  const State entry = state_;
  const std::size_t first_jump = first_jump_of_statement_ = jumps_.size();

  const std::uint32_t loop = begin_loop(entry);
  const PathId start = state_.path;
  std::vector<LoopCell> cells = cells_assigned_in(statement);
  for (LoopCell& cell : cells)
    state_.cells[cell.position] = cell.value = build_.carried(loop, cell.cell.type);
  const bool was_rehearsal = std::exchange(is_rehearsal_, true);
  Trip trip = run_trip(statement);
  is_rehearsal_ = was_rehearsal;
  const auto is_unchanged = [&](const LoopCell& cell) {
    return trip.repeating.cells[cell.position] == cell.value;
  };
  if (was_rehearsal && trip.repeating.is_reached && build_.loop_depth > deepest_counted_rehearsal) {
    // The rehearsal of an outer loop must at least know what this one leaves as it is.
    for (const LoopCell& cell : cells) {
      Cells& leaving = trip.leaving.cells;
      if (is_unchanged(cell)) std::replace(leaving.begin(), leaving.end(), cell.value, cell.initial);
    }
    return end_loop(std::move(trip.leaving), loop, start, first_jump);
  }

  jumps_.resize(first_jump);
  --build_.loop_depth;
  if (!trip.repeating.is_reached) {
    state_ = entry;
    state_ = run_trip(statement).leaving;
    return rejoin(entry.path, first_jump);
  }
  std::erase_if(cells, is_unchanged);
  for (LoopCell& cell : cells) {
    if (const Id next = trip.repeating.cells[cell.position]; next != 0)
      cell.step = step_of(next, cell.value, 0);
  }
  run_all_trips(statement, entry, std::move(cells));
}

std::vector<Executor::LoopCell> Executor::cells_assigned_in(const Node& statement) {
  const VariableUses uses = variable_uses(statement);
  charge(uses.node_count / 8);
  std::vector<LoopCell> cells;
  for (const tree::Variable* variable : uses.assigned) {
    const auto first = first_cells_.find(variable);
    if (first == first_cells_.end()) continue;
    std::size_t position = first->second;
    for (const Cell& cell : layouts_.of(*variable->type)) {
      // What one trip leaves for the next must be followed, or else it would escape unnoticed.
      if (notes_escapes_ && state_.cells[position] == 0) state_.cells[position] = build_.unknown(cell.type);
      if (state_.cells[position] != 0) cells.push_back({position, cell, state_.cells[position]});
      ++position;
    }
  }
  return cells;
}

void Executor::run_all_trips(const Node& statement, const State& entry, std::vector<LoopCell> cells) {
  const std::size_t first_jump = jumps_.size();
  const std::uint32_t index = begin_loop(entry);
  const PathId start = state_.path;
  for (LoopCell& cell : cells) {
    cell.value = cell.step ? counter(cell, graph_.loops[index].trip) : build_.carried(index, cell.cell.type);
    state_.cells[cell.position] = cell.value;
  }
  Trip trip = run_trip(statement);

  Loop& loop = graph_.loops[index];
  if (!is_rehearsal_) loop.statement = &statement;
  std::vector<Id> repeats_if{build_.constant(0)};
  if (trip.repeating.is_reached) repeats_if = build_.conditions_between(start, trip.repeating.path);
  for (const Id holds : repeats_if) add_conjuncts(build_, holds, loop.repeats_if);
  loop.is_counted = trip.repeating.is_reached && trip.repeating.path == trip.body_path;
  const Id repeats = build_.all_of(repeats_if);
  const bool has_count =
      loop.is_counted && trip.leaving.is_reached && !build_[repeats].is_opaque && !notes_escapes_;
  const Id count = has_count ? build_.trip_count(index, repeats) : 0;
  for (const LoopCell& cell : cells) {
    if (!cell.step) {
      const Id next = trip.repeating.cells[cell.position];
      loop.carried.push_back({cell.value, cell.initial, next != 0 ? next : build_.unknown(offset_type)});
    } else if (has_count && cell.step->least == cell.step->greatest &&
               trip.leaving.cells.at(cell.position) == cell.value) {
      // A counter that ends as a sum can be a counter of an outer loop too.
      trip.leaving.cells[cell.position] = counter(cell, count);
    }
  }
  end_loop(std::move(trip.leaving), index, start, first_jump);
}

void Executor::end_loop(State leaving, std::uint32_t loop, PathId start, std::size_t first_jump) {
  --build_.loop_depth;
  // Which of the ways out a work-item takes is not known.
  PathId path = graph_.paths[start].parent;
  for (std::size_t i = first_jump; i < jumps_.size(); ++i) {
    const Id takes_jump = build_.unknown(truth_type);
    leave_loop(jumps_[i].state, loop, start, build_.extend(path, takes_jump));
    path = build_.extend(path, build_.negation(takes_jump));
  }
  state_ = std::move(leaving);
  leave_loop(state_, loop, start, path);
}

std::uint32_t Executor::begin_loop(const State& entry) {
  const auto loop = static_cast<std::uint32_t>(graph_.loops.size());
  graph_.loops.emplace_back().depth = ++build_.loop_depth;
  graph_.loops[loop].trip = build_.trip(loop);
  state_ = entry;
  state_.path = build_.enter(entry.path, loop);
  return loop;
}

Executor::Trip Executor::run_trip(const Node& statement) {
  const bool is_for = statement.kind == Kind::for_loop;
  const bool is_do = statement.kind == Kind::do_loop;
  const Node* test = statement.children[is_for || is_do ? 1 : 0];
  const std::size_t first_jump = jumps_.size();
  Trip trip;
  const auto run_part = [&](auto part) {
    // Compilers differ on the loop that a break or continue in a loop's head belongs to.
    const std::size_t jump_count = jumps_.size();
    part();
    if (jumps_.size() != jump_count) throw NotModelled{};
  };
  const auto run_test = [&] {
    if (test != nullptr && state_.is_reached) trip.leaving = branch(loop_condition(condition(*test), 0));
  };
  // A test also runs in a trip that it ends, and which trips those are is known only roughly.
  const bool was_in_test = std::exchange(is_in_test_, true);
  if (!is_do) run_part(run_test);
  is_in_test_ = was_in_test;
  trip.body_path = state_.path;
  execute(is_do ? statement.children.front() : statement.children.back());
  land(first_jump, Kind::continue_loop);
  rejoin(trip.body_path, first_jump);
  if (is_for) run_part([&] { execute(statement.children[2]); });
  if (is_do) run_part(run_test);
  trip.repeating = std::exchange(state_, std::move(trip.leaving));
  land(first_jump, Kind::break_out);
  trip.leaving = state_;
  trip.repeating.cells.resize(cell_count_);
  return trip;
}

/// Turns k < min(a, b) into k < a && k < b, and the like, each part of which is linear.
Id Executor::loop_condition(Id condition, unsigned depth) {
  const bool is_negated = build_[condition].op == Op::negation;
  const Expression test = build_[is_negated ? build_[condition].a : condition];
  if (depth > 3) return condition;
  if (test.op == Op::both && !is_negated) {
    return build_.both(loop_condition(test.a, depth + 1), loop_condition(test.b, depth + 1));
  }
  if (test.op != Op::less) return condition;
  const auto compare = [&](Id a, Id b) {
    return loop_condition(is_negated ? build_.negation(build_.less(a, b)) : build_.less(a, b), depth + 1);
  };
  const Expression left = build_[test.a];
  const Expression right = build_[test.b];
  if (right.op == (is_negated ? Op::max : Op::min) && right.loop_depth < left.loop_depth) {
    return build_.both(compare(test.a, right.a), compare(test.a, right.b));
  }
  if (left.op == (is_negated ? Op::min : Op::max) && left.loop_depth < right.loop_depth) {
    return build_.both(compare(left.a, test.b), compare(left.b, test.b));
  }
  return condition;
}

/// The step is right modulo the range of the variable's type.
std::optional<Executor::Step> Executor::step_of(Id next, Id current, unsigned depth) {
  charge(1);
  if (next == current) return Step{build_.constant(0), build_.constant(0)};
  const Expression expression = build_[next];
  const Expression variable = build_[current];
  const auto is_invariant = [&](Id id) { return build_[id].loop_depth < variable.loop_depth; };
  if (depth > 200 || is_invariant(next) || variable.type == truth_type) return std::nullopt;
  if ((expression.op == Op::wrap || expression.op == Op::checked) &&
      expression.type.bits >= variable.type.bits) {
    return step_of(expression.a, current, depth + 1);
  }
  if (expression.op == Op::add || expression.op == Op::subtract) {
    const bool is_swapped = expression.op == Op::add && is_invariant(expression.a);
    const Id amount = is_swapped ? expression.a : expression.b;
    if (!is_invariant(amount)) return std::nullopt;
    const std::optional<Step> step = step_of(is_swapped ? expression.b : expression.a, current, depth + 1);
    if (!step) return std::nullopt;
    return Step{build_.binary(expression.op, step->least, amount),
                build_.binary(expression.op, step->greatest, amount)};
  }
  if (expression.op != Op::select || notes_escapes_) return std::nullopt;
  // Each select doubles the work, so only a few levels of them are followed.
  const std::optional<Step> first = step_of(expression.a, current, depth + 25);
  const std::optional<Step> second = first ? step_of(expression.b, current, depth + 25) : std::nullopt;
  if (!second) return std::nullopt;
  if (first->least == second->least && first->greatest == second->greatest) return first;
  return Step{build_.binary(Op::min, first->least, second->least),
              build_.binary(Op::max, first->greatest, second->greatest)};
}

Id Executor::counter(const LoopCell& counted, Id trip) {
  const Cell& cell = counted.cell;
  const Step& step = *counted.step;
  Id added = 0;
  if (step.least == step.greatest) {
    const bool wraps = !cell.type.may_overflow() || cell.is_of_pointer;
    added = build_.multiply(wraps ? build_.wrap(step.least, {cell.type.bits, true}) : step.least, trip);
  } else {
    // The sum of the steps may need more bits than the type has, but only its low bits count.
    const Id sum = build_.unknown({65, true});
    added = build_.clamp(sum, build_.multiply(step.least, trip), build_.multiply(step.greatest, trip));
  }
  const Id sum = build_.add(counted.initial, added);
  return cell.is_of_pointer ? sum : build_.result(sum, cell.type);
}

void Executor::leave_loop(State& state, std::uint32_t loop, PathId start, PathId path) {
  if (state.is_reached) {
    const Id leaves = build_.all_of(build_.conditions_between(start, state.path));
    charge(state.cells.size() / 8);
    for (Id& cell : state.cells) cell = build_.last(loop, cell, leaves);
  }
  state.path = path;
}

}  // namespace clfit::frontend::symbolic
