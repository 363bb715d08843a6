// A statement "synchronizes" if it has a barrier, or a jump that decides whether one is reached. No stopped
// work-item may enter one, so a vote goes before it unless none can have stopped since the last vote. Other
// statements are joined into runs, which a stopped work-item jumps over.
//
// A group that votes to stop goes straight to the function's end. If it only skipped its barriers, the paths
// would join again, and PoCL's time to compile doubles with each such join. Stopped work-items meet the
// others at a @JOIN before their path leaves a block, for the reason that guards.cl gives.
#include "frontend/rewrite/stopping/votes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

namespace clfit::frontend::rewriting {
namespace votes {

using tree::Node;
using Kind = Node::Kind;

constexpr int most_nested_statements = 200;
constexpr const char* jump_in_expression = "has a jump within an expression";
constexpr unsigned any_jump = Jumps::breaks | Jumps::continues | Jumps::returns;

/// What holds for a group at a place in the function.
struct Group {
  bool may_have_stopped = false;  ///< Some of its work-items may have stopped.
  bool is_divergent = false;      ///< Only some of them may be here.
};

class Placer {
 public:
  Placer(const tree::Unit& unit, const Effects& effects, const Tokens& tokens, StopPlan& plan)
      : unit_(unit), effects_(effects), tokens_(tokens), plan_(plan) {}

  VoteNeeds run(const tree::Function& function, bool is_kernel) {
    is_kernel_ = is_kernel;
    place_in_sequence(function.body->children, {}, 0);
    for (const auto& [jump, region] : gotos_) {
      if (label_regions_[jump->name] != region) refuse(*jump, "has a goto across a barrier");
    }
    return std::move(needs_);
  }

 private:
  /// Statements in a row that a stopped work-item jumps over.
  struct Run {
    std::string label;  ///< It is empty while no run is open.
    tree::Span span;
    bool has_branch = false;  ///< Its work-items may take different paths.
  };

  /// Whether a work-item may have stopped where a break or a continue leads.
  struct Targets {
    bool after_break = false;
    bool after_continue = false;
  };

  void refuse(const Node& node, std::string reason) {
    if (!plan_.obstacle) plan_.obstacle = Obstacle{std::move(reason), unit_.where(node.location)};
  }

  std::string new_label() { return fmt::format("@skip_{}", ++label_count_); }

  [[nodiscard]] bool synchronizes(const Node& node, unsigned deciding_jumps) const {
    return effects_.of(node).has_barrier || (effects_.jumps_of(node).all & deciding_jumps) != 0;
  }

  /// Returns the text of a vote that the user's code lacks.
  std::string add_vote(const Node& node, Group& group) {
    if (group.is_divergent) refuse(node, divergent_vote_reason);
    needs_.added_vote = &node;
    plan_.has_votes = true;
    group.may_have_stopped = false;
    return "@vote(@state); " + jump_if_stopped(end_label);
  }

  /// Gives the label to each stop in `root` that has none yet.
  void send_stops(const Node& root, const std::string& label) {
    for (const Node* node : post_order(root)) {
      if (effects_.is_stop(*node)) plan_.labels.try_emplace(node, label);
      if (node->kind == Kind::go_to) gotos_.emplace_back(node, region_);
      if (node->kind == Kind::label) label_regions_[node->name] = region_;
    }
  }

  /// Makes a stopped work-item skip an expression, and go on with a value that nothing will use.
  void skip_if_stopped(const Node& root) {
    std::vector<const Node*> waiting{&root};
    while (!waiting.empty()) {
      const Node& node = *waiting.back();
      waiting.pop_back();
      const bool is_list = node.kind == Kind::initializer || node.kind == Kind::declaration;
      // A product must stay in the expression that it may be contracted with.
      const bool is_product = (node.kind == Kind::binary && node.op == tree::Operator::multiply) ||
                              node.op == tree::Operator::negate;
      if (is_list || is_product) {
        for_each_part(node, [&](const Node& part) { waiting.push_back(&part); });
        continue;
      }
      if (is_harmless(node) && !effects_.of(node).may_stop) continue;
      if (node.is_lvalue) refuse(node, "has a guarded access and a call with a barrier in one assignment");
      const std::string label = new_label();
      send_stops(node, label);
      const bool has_value = !has_kind(node, tree::Type::Kind::none);
      plan_.edits.wrap(
          node.span,
          fmt::format("({{ @JOIN; {} {}(", jump_if_stopped(label), has_value ? "__auto_type @kept = " : ""),
          fmt::format("); {}: @JOIN; {}; }})", label, has_value ? "@kept" : ""));
    }
  }

  /// For an expression or a declaration that calls functions with barriers, and that no stopped work-item
  /// enters. Work-items may stop in what is evaluated before such a call, and then vote just before it.
  void place_around_calls(const Node& root, Group group) {
    std::vector<const Node*> earlier;
    const Node* node = &root;
    bool is_conditional = false;
    // This follows the path to the last such call.
    while (!effects_.is_barrier_call(*node)) {
      if (node->kind == Kind::statement_value || node->kind == Kind::unknown)
        return refuse(*node, "has a barrier within an expression");
      const Node* next = nullptr;
      for_each_part(*node, [&](const Node& part) {
        if (effects_.of(part).has_barrier && (next == nullptr || part.span.begin > next->span.begin))
          next = &part;
      });
      // Compilers evaluate the right side of an assignment first, unless it is a struct.
      const bool is_right_first = (node->kind == Kind::assign || node->kind == Kind::compound_assign) &&
                                  !has_kind(*node, tree::Type::Kind::record);
      for_each_part(*node, [&](const Node& part) {
        const bool is_earlier =
            is_right_first ? part.span.begin > next->span.begin : part.span.begin < next->span.begin;
        if (is_earlier ||
            (&part != next && (effects_.of(part).has_barrier || node->kind == Kind::initializer)))
          earlier.push_back(&part);
      });
      is_conditional = is_conditional || is_conditional_part(*node, *next);
      node = next;
    }
    earlier.insert(earlier.end(), node->children.begin(), node->children.end());
    needs_.calls.push_back({node, group.is_divergent || is_conditional});
    if (std::none_of(earlier.begin(), earlier.end(),
                     [&](const Node* part) { return effects_.of(*part).may_stop; }))
      return;
    const bool has_other_call = std::any_of(earlier.begin(), earlier.end(),
                                            [&](const Node* part) { return effects_.of(*part).has_barrier; });
    if (is_conditional || has_other_call || node->function == nullptr) {
      return refuse(*node, "has a guarded access before a barrier in one expression");
    }
    for (const Node* part : earlier) skip_if_stopped(*part);
    plan_.votes_before_calls[node] = add_vote(*node, group);
    plan_.functions_with_state.insert(node->function);
  }

  /// Votes between a condition that decides a barrier and the decision, if a work-item may have stopped by
  /// then.
  void place_in_condition(const Node& statement, tree::Span span, Group& group) {
    const Node* condition = condition_of(statement);
    const bool may_stop = condition != nullptr && effects_.of(*condition).may_stop;
    if (condition != nullptr && effects_.jumps_of(*condition).all != 0 && effects_.of(statement).may_stop)
      refuse(*condition, jump_in_expression);
    if (!may_stop) {
      if (!group.may_have_stopped) return;
      plan_.edits.insert(span.begin, fmt::format("({{ {} }}), {}", add_vote(statement, group),
                                                 condition == nullptr ? "1" : ""));
      return;
    }
    const bool has_barrier = effects_.of(*condition).has_barrier;
    const std::string label = new_label();
    const std::string before =
        has_barrier && group.may_have_stopped ? add_vote(statement, group) : jump_if_stopped(label);
    if (has_barrier) place_around_calls(*condition, group);
    send_stops(*condition, label);
    plan_.edits.insert(span.begin, fmt::format("({{ @JOIN; {} @JOIN; __auto_type @decision = {}(", before,
                                               statement.kind == Kind::switch_on ? "" : "!!"));
    plan_.edits.insert(span.end, fmt::format("); {}: {} @decision; }})", label, add_vote(statement, group)));
  }

  /// Returns whether a work-item may have stopped by the statement's end.
  bool place_in_body(const Node& body, Group group, unsigned deciding_jumps) {
    if (body.kind == Kind::block) return place_in_sequence(body.children, group, deciding_jumps);
    const tree::Span extent = tokens_.extent_of(body);
    plan_.edits.insert(extent.begin, "{");
    const bool may_have_stopped = place_in_sequence({&body}, group, deciding_jumps);
    plan_.edits.insert(extent.end, "}");
    return may_have_stopped;
  }

  bool place_in_branches(const Node& statement, Group group, unsigned deciding_jumps) {
    place_in_condition(statement, tokens_.header_of(statement).inside, group);
    group.is_divergent = group.is_divergent || effects_.splits_group(statement);
    if (statement.kind == Kind::switch_on) {
      const bool outer = std::exchange(targets_.after_break, false);
      const bool may_have_stopped =
          place_in_body(*statement.children[1], group, deciding_jumps & ~unsigned{Jumps::breaks});
      return std::exchange(targets_.after_break, outer) || may_have_stopped;
    }
    bool may_have_stopped = false;
    for (std::size_t index = 1; index < statement.children.size(); ++index) {
      if (statement.children[index] != nullptr)
        may_have_stopped |= place_in_body(*statement.children[index], group, deciding_jumps);
    }
    return may_have_stopped;
  }

  bool place_in_loop(const Node& loop, Group group) {
    const Node& body = body_of(loop);
    const Targets outer = std::exchange(targets_, {});
    const bool is_split = effects_.splits_group(loop);
    group.may_have_stopped |=
        place_in_body(body, {false, group.is_divergent || is_split}, Jumps::breaks | Jumps::returns);
    const Targets inner = std::exchange(targets_, outer);
    group.may_have_stopped = group.may_have_stopped || inner.after_continue;
    if (loop.kind == Kind::for_loop) {
      for (const Node* part : {loop.children[0], loop.children[2]}) {
        if (part == nullptr) continue;
        if (synchronizes(*part, any_jump) && effects_.of(loop).may_stop)
          refuse(*part, "has a barrier in the start or the step of a loop");
        group.may_have_stopped = group.may_have_stopped || effects_.of(*part).may_stop;
        if (group.may_have_stopped) skip_if_stopped(*part);
      }
    }
    // Work-items that all reach a barrier in each turn have also made the same number of turns.
    const bool stays_together = effects_.of(body).always_has_barrier &&
                                (effects_.jumps_of(body).varying & ~unsigned{Jumps::continues}) == 0;
    group.is_divergent = group.is_divergent || (is_split && !stays_together);
    place_in_condition(loop, tokens_.header_of(loop).parts.at(loop.kind == Kind::for_loop ? 1 : 0), group);
    return inner.after_break;
  }

  /// Our votes may expose the user's own branches to PoCL's faults, so those get joins too.
  void close(Run& run, const Group& group, bool is_before_barrier = false) {
    if (!run.label.empty() && group.may_have_stopped) {
      plan_.edits.insert(run.span.end, run.label + ": @JOIN;");
    } else if (run.has_branch && !is_before_barrier) {
      plan_.edits.insert(run.span.end, "@JOIN;");
    }
    if (run.has_branch) plan_.edits.insert(run.span.begin, "@JOIN;");
    run = {};
    ++region_;
  }

  /// In the kernel, a return that no barrier follows is taken as a stop, so that it too passes each @JOIN.
  void place_in_run(const Node& statement, Run& run, Group& group) {
    const std::string& label = join(run, tokens_.extent_of(statement), group);
    send_stops(statement, label);
    const std::vector<const Node*> nodes = post_order(statement);
    run.has_branch = run.has_branch || std::any_of(nodes.begin(), nodes.end(), [&](const Node* node) {
                       return effects_.splits_group(*node) || effects_.is_stop(*node) ||
                              (node->kind == Kind::call && !node->name.starts_with("get_"));
                     });
    group.may_have_stopped = group.may_have_stopped || effects_.of(statement).may_stop;
    if (!is_kernel_ || (effects_.jumps_of(statement).all & Jumps::returns) == 0) return;
    group.may_have_stopped = true;
    for (const Node* node : nodes) {
      if (node->kind == Kind::return_from) plan_.labels.try_emplace(node, label);
    }
  }

  /// Returns where a work-item goes that stops in the statement.
  const std::string& join(Run& run, tree::Span extent, const Group& group) {
    if (run.label.empty()) {
      run.label = new_label();
      run.span.begin = extent.begin;
      if (group.may_have_stopped) plan_.edits.insert(extent.begin, "@JOIN; " + jump_if_stopped(run.label));
    }
    run.span.end = extent.end;
    return run.label;
  }

  /// Returns whether the statement is a barrier that a stopped work-item can take part in, and makes it a
  /// vote if one is due.
  bool place_at_barrier(const Node& statement, tree::Span extent, Group& group) {
    if (!is_barrier(statement)) return false;
    const bool is_wait = statement.name == "wait_group_events";
    for (const Node* argument : statement.children) {
      const std::vector<const Node*> nodes = post_order(*argument);
      const bool has_load =
          std::any_of(nodes.begin(), nodes.end(), [](const Node* node) { return is_access(*node); });
      if (!is_harmless(*argument) || (has_load && !is_wait)) return false;
    }
    if (!std::exchange(group.may_have_stopped, false)) return true;
    plan_.has_votes = true;
    plan_.edits.insert(extent.begin, "@before_barrier(@state);");
    if (!is_wait) plan_.edits.wrap(tokens_.arguments_of(statement).parts[0], "CLK_LOCAL_MEM_FENCE | (", ")");
    plan_.edits.insert(extent.end, "@after_barrier(@state); " + jump_if_stopped(end_label));
    return true;
  }

  /// A stopped work-item takes a jump too, so that it gets to the same vote as the others.
  bool place_at_jump(const Node& statement, Group& group) {
    if (effects_.of(statement).has_barrier) return false;
    if (statement.kind == Kind::break_out) {
      targets_.after_break |= group.may_have_stopped;
    } else if (statement.kind == Kind::continue_loop) {
      targets_.after_continue |= group.may_have_stopped;
    } else if (statement.kind == Kind::return_from) {
      if (group.may_have_stopped || effects_.of(statement).may_stop) {
        for_each_part(statement, [&](const Node& value) { skip_if_stopped(value); });
      }
    } else {
      return false;
    }
    group.may_have_stopped = false;
    return true;
  }

  void place_in_synchronizing(const Node& statement, Run& run, Group& group, unsigned deciding_jumps) {
    const tree::Span extent = tokens_.extent_of(statement);
    close(run, group, is_barrier(statement));
    if (place_at_barrier(statement, extent, group) || place_at_jump(statement, group)) return;
    const bool may_stop = effects_.of(statement).may_stop;
    // A statement without stops is entered only for its joins.
    const bool is_entered = may_stop || (depth_ < most_nested_statements &&
                                         (effects_.jumps_of(statement).all & Jumps::gotos) == 0);
    if (statement.kind == Kind::block && is_entered) {
      group.may_have_stopped = place_in_sequence(statement.children, group, deciding_jumps);
      return;
    }
    const bool is_branch = statement.kind == Kind::if_else || statement.kind == Kind::switch_on;
    const Node* start = statement.kind == Kind::for_loop ? statement.children[0] : nullptr;
    const bool votes_at_condition =
        (may_stop && is_branch) || (start != nullptr && effects_.of(*start).may_stop);
    if (group.may_have_stopped && !votes_at_condition)
      plan_.edits.insert(extent.begin, add_vote(statement, group));
    if ((is_branch || is_loop(statement)) && is_entered) {
      group.may_have_stopped =
          is_branch ? place_in_branches(statement, group, deciding_jumps) : place_in_loop(statement, group);
    } else if (!may_stop) {
      send_stops(statement, join(run, extent, group));
      run.has_branch = true;
    } else if (statement.kind == Kind::label || !effects_.of(statement).has_barrier) {
      refuse(statement, statement.kind == Kind::label ? "has a goto across a barrier" : jump_in_expression);
    } else {
      place_around_calls(statement, group);
      if (statement.kind == Kind::return_from) return;
      send_stops(statement, join(run, extent, group));
      run.has_branch = group.may_have_stopped = true;
    }
    ++region_;
  }

  /// `deciding_jumps` are the kinds of jump out of the sequence that would pass over something that
  /// synchronizes.
  bool place_in_sequence(const std::vector<const Node*>& statements, Group group, unsigned deciding_jumps) {
    if (statements.empty()) return group.may_have_stopped;
    if (depth_ == most_nested_statements)
      refuse(*statements[0], "nests the statements around a barrier too deeply");
    if (plan_.obstacle) return false;
    ++depth_;
    std::vector<unsigned> deciding(statements.size());
    std::vector<bool> leads_to_barrier(statements.size() + 1);
    for (std::size_t index = statements.size(); index-- > 0;) {
      const Node& statement = *statements[index];
      deciding[index] = deciding_jumps;
      if (synchronizes(statement, deciding_jumps)) deciding_jumps = any_jump;
      const bool is_joined_later =
          index + 1 < statements.size() && effects_.of(*statements[index + 1]).has_case_label;
      leads_to_barrier[index] =
          effects_.of(statement).always_has_barrier ||
          (effects_.jumps_of(statement).all == 0 && !is_joined_later && leads_to_barrier[index + 1]);
    }
    const bool is_divergent_at_start = group.is_divergent;
    Run run;
    close(run, group);
    for (std::size_t index = 0; index < statements.size(); ++index) {
      const Node* statement = statements[index];
      for (; statement->kind == Kind::case_label || statement->kind == Kind::default_label;
           statement = statement->children[0]) {
        close(run, group);
        group.is_divergent = group.is_divergent || is_divergent_at_start;
      }
      if (leads_to_barrier[index]) group.is_divergent = false;
      // A jump that the whole group takes would part it from those of its work-items that have stopped.
      const Jumps& jumps = effects_.jumps_of(*statement);
      const bool jumps_together =
          !group.is_divergent && jumps.varying == 0 && (jumps.all & Jumps::gotos) == 0;
      if (jumps_together) deciding[index] = any_jump;
      if (synchronizes(*statement, deciding[index])) {
        place_in_synchronizing(*statement, run, group, deciding[index]);
      } else {
        place_in_run(*statement, run, group);
      }
      if (jumps.varying != 0) group.is_divergent = true;
    }
    close(run, group);
    --depth_;
    return group.may_have_stopped;
  }

  const tree::Unit& unit_;
  const Effects& effects_;
  const Tokens& tokens_;
  StopPlan& plan_;
  VoteNeeds needs_;
  Targets targets_;
  /// A goto must stay within a region, which is one statement that synchronizes, or a row of others.
  std::size_t region_ = 0;
  std::vector<std::pair<const Node*, std::size_t>> gotos_;
  std::map<std::string, std::size_t> label_regions_;
  std::size_t label_count_ = 0;
  int depth_ = 0;
  bool is_kernel_ = false;
};

}  // namespace votes

VoteNeeds place_votes(const KernelSites& sites, const tree::Function& function, const Effects& effects,
                      const Tokens& tokens, StopPlan& plan) {
  return votes::Placer(*sites.unit, effects, tokens, plan).run(function, &function == sites.kernel);
}

}  // namespace clfit::frontend::rewriting
