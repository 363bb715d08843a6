// Follows work-items through branches, jumps and calls.
#include <utility>

#include "frontend/access/symbolic/executor.hpp"

namespace clfit::frontend::symbolic {
namespace {

constexpr std::size_t most_work = 1'000'000;
constexpr unsigned deepest_nesting = 400;

bool is_case(const tree::Node* node) {
  return node->kind == tree::Node::Kind::case_label || node->kind == tree::Node::Kind::default_label;
}

/// Lists the labels that belong to the switch with this body.
std::vector<const tree::Node*> cases_in(const tree::Node& body) {
  std::vector<const tree::Node*> cases;
  std::vector<const tree::Node*> pending{&body};
  while (!pending.empty()) {
    const tree::Node* node = pending.back();
    pending.pop_back();
    if (node == nullptr || node->kind == tree::Node::Kind::switch_on) continue;
    if (is_case(node)) cases.push_back(node);
    pending.insert(pending.end(), node->children.begin(), node->children.end());
  }
  return cases;
}

}  // namespace

Executor::Nesting::Nesting(Executor& executor, const Node& node) : executor_(executor) {
  executor.charge(1);
  if (executor.nodes_.size() >= deepest_nesting) throw NotModelled{};
  executor.nodes_.push_back(&node);
}

void Executor::charge(std::size_t work) {
  work_ += work;
  if (work_ > most_work) throw NotModelled{};
}

Cells Executor::escape(const Cells& cells) {
  if (!notes_escapes_ || is_rehearsal_ || !state_.is_reached) return {};
  for (const Id cell : cells) {
    if (build_[cell].op == Op::constant || build_[cell].op == Op::unknown) continue;
    charge(1);
    graph_.escapes.push_back({cell, nodes_.empty() ? sites_.kernel->body : nodes_.back()});
  }
  return {};
}

Executor::Executor(const KernelSites& sites, Graph& graph, bool notes_escapes)
    : sites_(sites), graph_(graph), build_(graph), notes_escapes_(notes_escapes) {
  for (std::size_t site = 0; site < sites.sites.size(); ++site) {
    sites_of_node_.emplace(sites.sites[site].node, site);
  }
  for (const tree::Function* function : sites.functions) {
    VariableUses uses = variable_uses(*function->body);
    assigned_.insert(uses.assigned.begin(), uses.assigned.end());
    escaping_.merge(uses.escaping);
  }
}

void Executor::run() {
  std::vector<Cells> arguments;
  for (const tree::Variable* parameter : sites_.kernel->parameters) {
    const std::size_t index = arguments.size();
    Cells& argument = arguments.emplace_back();
    if (parameter->type->kind == Type::Kind::pointer) {
      graph_.address_bits = static_cast<unsigned>(parameter->type->size_bytes * 8);
      argument = {build_.constant(first_array + index), build_.constant(0)};
      continue;
    }
    for (const Cell& cell : layouts_.of(*parameter->type)) {
      // Each launch reads all the scalars, so a large table among them stays unknown.
      if (cell.is_of_pointer || cell.type == truth_type || argument.size() >= 4 * most_cells_in_variable) {
        argument.push_back(0);
        continue;
      }
      argument.push_back(
          build_.leaf(Op::scalar, static_cast<std::uint32_t>(graph_.scalars.size()), cell.type));
      graph_.scalars.push_back({index, cell.offset_bytes, cell.type});
    }
  }
  state_.is_reached = true;
  inline_call(*sites_.kernel, arguments);
  for (Array& array : graph_.arrays) {
    for (Access& access : array.accesses) access.is_opaque |= may_stop_;
  }
}

Cells Executor::inline_call(const tree::Function& function, const std::vector<Cells>& arguments) {
  if (std::find(calls_.begin(), calls_.end(), &function) != calls_.end() ||
      arguments.size() != function.parameters.size()) {
    throw NotModelled{};
  }
  calls_.push_back(&function);
  const std::size_t callers_first_jump = std::exchange(first_jump_of_call_, jumps_.size());
  const PathId path = state_.path;
  for (std::size_t i = 0; i < arguments.size(); ++i) declare(*function.parameters[i], arguments[i]);
  const std::size_t first = allocate(&function, *function.result);
  const std::size_t count = layouts_.count(*function.result);
  const bool has_result = count <= most_cells_in_variable;
  if (has_result) std::fill_n(state_.cells.data() + first, count, 0);

  execute(function.body);
  if (calls_.size() == 1) {
    std::erase_if(jumps_, [](const Jump& jump) { return jump.statement->kind == Kind::return_from; });
  }
  land(first_jump_of_call_, Kind::return_from);
  // What remains is a goto that leads backward, or into a statement that was skipped.
  if (jumps_.size() != first_jump_of_call_) throw NotModelled{};
  rejoin(path, first_jump_of_call_);
  first_jump_of_call_ = callers_first_jump;
  calls_.pop_back();
  state_.cells.resize(cell_count_);
  return has_result ? Cells(state_.cells.data() + first, state_.cells.data() + first + count) : Cells{};
}

void Executor::execute(const Node* statement) {
  if (statement == nullptr) return;
  if (!state_.is_reached && statement->kind != Kind::block && statement->kind != Kind::label) return;
  const Nesting nesting(*this, *statement);
  if (statement->kind == Kind::block) {
    for (const Node* child : statement->children) execute(child);
  } else if (statement->kind == Kind::label) {
    land(first_jump_of_call_, Kind::go_to, statement->name);
    execute(statement->children[0]);
  } else {
    const std::size_t outer = std::exchange(first_jump_of_statement_, jumps_.size());
    run_statement(statement);
    first_jump_of_statement_ = outer;
  }
}

void Executor::run_statement(const Node* statement) {
  switch (statement->kind) {
    case Kind::declaration:
      for (const Node* child : statement->children) {
        const tree::Variable& variable = *child->variable;
        if (variable.is_program_scope) continue;
        // An initializer may read the variable itself.
        declare(variable, std::nullopt);
        if (variable.initializer != nullptr) declare(variable, value(*variable.initializer));
      }
      break;
    case Kind::if_else:
      run_if(*statement);
      break;
    case Kind::for_loop:
    case Kind::while_loop:
    case Kind::do_loop:
      run_loop(*statement);
      break;
    case Kind::switch_on:
      run_switch(*statement);
      break;
    case Kind::go_to:
    case Kind::break_out:
    case Kind::continue_loop:
    case Kind::return_from:
      jump(*statement);
      break;
    case Kind::assembly:
      if (notes_escapes_) throw NotModelled{};
      may_stop_ = true;
      for (const Node* operand : statement->children) {
        if (operand->is_lvalue) {
          place(*operand);
        } else {
          value(*operand);
        }
      }
      break;
    default:
      if (statement->type == nullptr) throw NotModelled{};
      value(*statement);
  }
}

void Executor::run_if(const Node& statement) {
  const Id holds = condition(*statement.children[0]);
  const PathId path = state_.path;
  const std::size_t first_jump = jumps_.size();
  State other = branch(holds);
  execute(statement.children[1]);
  std::swap(state_, other);
  if (statement.children.size() > 2) execute(statement.children[2]);
  join(state_, std::move(other));
  rejoin(path, first_jump);
}

void Executor::run_switch(const Node& statement) {
  const Node& selector = *statement.children[0];
  const Node& body = *statement.children[1];
  if (!is_integral(*selector.type)) throw NotModelled{};
  const IntegerType type = integer_type(*selector.type);
  const Id chosen = value(selector).front();
  escape({chosen});
  const auto matches = [&](const Node& label) {
    const Id first = build_.constant(type.wrapped(label.value));
    const Id last = build_.constant(type.wrapped(label.last_value));
    if (first == last) return build_.equal(chosen, first);
    return build_.both(build_.negation(build_.less(chosen, first)),
                       build_.negation(build_.less(last, chosen)));
  };
  const std::vector<const Node*> cases = cases_in(body);
  Id matches_none = build_.constant(1);
  bool has_default = false;
  for (const Node* label : cases) {
    has_default |= label->kind == Kind::default_label;
    if (label->kind == Kind::case_label)
      matches_none = build_.both(matches_none, build_.negation(matches(*label)));
  }

  const State entry = state_;
  const std::size_t first_jump = jumps_.size();
  const auto admit = [&](Id holds) {
    if (!entry.is_reached || build_.constant_of(holds) == 0) return;
    join(state_, {.is_reached = true, .path = build_.extend(entry.path, holds), .cells = entry.cells});
  };
  state_.is_reached = false;
  std::size_t cases_seen = 0;
  for (const Node* child : body.kind == Kind::block ? body.children : std::vector{&body}) {
    for (; is_case(child); child = child->children[0], ++cases_seen) {
      admit(child->kind == Kind::default_label ? matches_none : matches(*child));
    }
    execute(child);
  }
  if (cases_seen != cases.size()) throw NotModelled{};
  if (!has_default) admit(matches_none);
  land(first_jump, Kind::break_out);
  rejoin(entry.path, first_jump);
}

void Executor::jump(const Node& statement) {
  if (statement.kind == Kind::return_from && !statement.children.empty() &&
      statement.children[0] != nullptr) {
    const Cells result = value(*statement.children[0]);
    const Type& type = *calls_.back()->result;
    const std::size_t first = allocate(calls_.back(), type);
    if (result.size() == layouts_.count(type) && result.size() <= most_cells_in_variable) {
      std::copy(result.begin(), result.end(), state_.cells.data() + first);
    } else {
      escape(result);
    }
  }
  charge(state_.cells.size() / 8);
  jumps_.push_back({&statement, state_});
  state_.is_reached = false;
}

void Executor::land(std::size_t first_jump, Kind kind, std::string_view label) {
  charge(jumps_.size() / 8);
  // The latest jumps come first, since their paths have the most in common.
  for (std::size_t i = jumps_.size(); i-- > first_jump;) {
    Jump& jump = jumps_[i];
    if (jump.statement->kind != kind) continue;
    if (kind == Kind::go_to && jump.statement->name != label) continue;
    // A goto from before a statement into it would bring work-items that the statement's path excludes.
    if (kind == Kind::go_to && i < first_jump_of_statement_) throw NotModelled{};
    join(state_, std::move(jump.state));
    jumps_.erase(jumps_.begin() + static_cast<std::ptrdiff_t>(i));
  }
}

Executor::State Executor::branch(Id condition) {
  escape({condition});
  charge(state_.cells.size() / 8);
  State other = state_;
  const std::optional<Wide> known = build_.constant_of(condition);
  if (known) {
    (*known != 0 ? other : state_).is_reached = false;
  } else {
    other.path = build_.extend(state_.path, build_.negation(condition));
    state_.path = build_.extend(state_.path, condition);
  }
  return other;
}

void Executor::join(State& state, State other) {
  if (!other.is_reached) return;
  if (!state.is_reached) {
    state = std::move(other);
    return;
  }
  const PathId ancestor = build_.common_ancestor(state.path, other.path);
  const std::vector<Id> ours = build_.conditions_between(ancestor, state.path);
  const std::vector<Id> theirs = build_.conditions_between(ancestor, other.path);
  charge(ours.size() + theirs.size() + cell_count_ / 8);
  Id is_theirs = build_.all_of(theirs);
  state.path = build_.extend(ancestor, build_.either(is_theirs, build_.all_of(ours)));
  if (ours.empty() || theirs.empty()) {
    is_theirs = build_.unknown(truth_type);
  } else if (build_.are_opposite(ours.front(), theirs.front())) {
    is_theirs = theirs.front();
  }
  state.cells.resize(cell_count_);
  other.cells.resize(cell_count_);
  for (std::size_t i = 0; i < cell_count_; ++i) {
    if (state.cells[i] == other.cells[i]) continue;
    const auto completed_cell = [&](Id cell) {
      return cell != 0 || !notes_escapes_ ? cell : build_.unknown(offset_type);
    };
    state.cells[i] = build_.select(is_theirs, completed_cell(other.cells[i]), completed_cell(state.cells[i]));
  }
}

void Executor::rejoin(PathId path, std::size_t first_jump) {
  if (jumps_.size() == first_jump) state_.path = path;
}

}  // namespace clfit::frontend::symbolic
