#include "frontend/rewrite/stopping/stopping.hpp"

#include <fmt/format.h>

#include "frontend/rewrite/addressing.hpp"
#include "frontend/rewrite/stopping/checks.hpp"
#include "frontend/rewrite/stopping/effects.hpp"
#include "frontend/rewrite/stopping/votes.hpp"
#include "frontend/rewrite/stopping/waiting.hpp"

namespace clfit::frontend::rewriting {
namespace {

/// Names the first node that the predicate accepts, which is a built-in's call or inline assembly.
template <class Predicate>
std::optional<Obstacle> first_use_of(const KernelSites& sites, Predicate predicate) {
  for (const tree::Function* function : sites.functions) {
    for (const tree::Node* node : post_order(*function->body)) {
      if (!predicate(*node)) continue;
      return Obstacle{is_builtin_call(*node) ? "calls " + node->name : "uses inline assembly",
                      sites.unit->where(node->location)};
    }
  }
  return std::nullopt;
}

/// Finds a function with an added vote that only a part of a group may call.
const tree::Node* find_divergent_vote(const KernelSites& sites, const Effects& effects,
                                      std::unordered_map<const tree::Function*, VoteNeeds>& needs) {
  for (bool has_changed = true; has_changed;) {
    has_changed = false;
    for (const tree::Function* function : sites.functions) {
      for (const VoteNeeds::Call& call : needs[function].calls) {
        const tree::Function* callee = call.node->function;
        if (callee == nullptr || effects.of(*callee->body).always_has_barrier ||
            needs[callee].added_vote == nullptr)
          continue;
        if (call.is_divergent) return needs[callee].added_vote;
        if (needs[function].added_vote != nullptr) continue;
        needs[function].added_vote = needs[callee].added_vote;
        has_changed = true;
      }
    }
  }
  return nullptr;
}

/// Makes the kernel's returns stops, where they have a label or would skip the record of a failure.
void redirect_returns(const tree::Function& kernel, StopPlan& plan) {
  for (const tree::Node* node : post_order(*kernel.body)) {
    if (node->kind != tree::Node::Kind::return_from) continue;
    if (plan.stops_late) plan.labels.try_emplace(node, end_label);
    const auto label = plan.labels.find(node);
    if (label == plan.labels.end()) continue;
    constexpr std::uint32_t keyword_bytes = std::string_view("return").size();
    plan.edits.replace({node->span.begin, node->span.begin + keyword_bytes}, "");
    plan.edits.wrap(node->span, "{", fmt::format("@state->is_stopped = true; goto {}; }}", label->second));
  }
}

/// Completes a plan that has only its checks or polls.
StopPlan place_jumps(const KernelSites& sites, NodeSet stops, const Tokens& tokens, StopPlan plan) {
  stops.insert(plan.polls.begin(), plan.polls.end());
  stops.insert(plan.checks.begin(), plan.checks.end());
  const Effects effects(sites, stops);
  std::unordered_map<const tree::Function*, VoteNeeds> needs;
  for (const tree::Function* function : sites.functions) {
    const Effects::OfNode& body = effects.of(*function->body);
    const bool has_goto = (effects.jumps_of(*function->body).all & Jumps::gotos) != 0;
    if (body.has_barrier && (body.may_stop || !has_goto))
      needs[function] = place_votes(sites, *function, effects, tokens, plan);
    if (!body.may_stop) continue;
    plan.stopping_functions.push_back(function);
    plan.functions_with_state.insert(function);
    for (const tree::Node* node : post_order(*function->body)) {
      if (effects.is_stop(*node)) plan.labels.try_emplace(node, end_label);
    }
  }
  const tree::Node* vote = plan.obstacle ? nullptr : find_divergent_vote(sites, effects, needs);
  if (vote != nullptr) plan.obstacle = Obstacle{divergent_vote_reason, sites.unit->where(vote->location)};
  redirect_returns(*sites.kernel, plan);
  if (plan.stops_late) {
    const Effects of_checks(sites, plan.checks);
    std::erase_if(plan.labels, [&](const auto& entry) { return !of_checks.is_stop(*entry.first); });
  }
  return plan;
}

}  // namespace

std::string jump_if_stopped(std::string_view label) {
  return fmt::format("if (@state->is_stopped) goto {};", label);
}

std::string leave(const StopPlan& plan, const tree::Node& node) {
  const auto label = plan.labels.find(&node);
  if (label == plan.labels.end()) return {};
  const bool may_have_voted = plan.has_votes && node.function != nullptr && label->second != end_label;
  return (may_have_voted ? fmt::format("if (@state->has_group_stopped) goto {}; ", end_label) : "") +
         jump_if_stopped(label->second);
}

StopPlan plan_stopping(const KernelSites& sites, const NodeSet& guards, const Tokens& tokens,
                       bool may_stop_late) {
  if (auto obstacle = first_use_of(sites, needs_other_items)) return {.obstacle = std::move(obstacle)};
  Waits waits = find_waits(sites);
  if (waits.evident) return {.obstacle = std::move(waits.evident)};
  // A poll must learn of a failure at once, and what printf or an image is given cannot be taken back.
  may_stop_late = may_stop_late && waits.possible.empty() && !obstacle_to_repeating(sites);
  if (std::optional<NodeSet> checks = may_stop_late ? find_checks(sites, guards) : std::nullopt) {
    StopPlan late = place_jumps(sites, guards, tokens, {.stops_late = true, .checks = std::move(*checks)});
    if (!late.obstacle) return late;
  }
  return place_jumps(sites, guards, tokens, {.polls = std::move(waits.possible)});
}

std::string stopping_functions(const StopPlan& plan, State& state) {
  const auto function = [](std::string_view name, std::string_view body) {
    return fmt::format("@INLINE void @{}(__private @State* @state) {{ {} }}\n", name, body);
  };
  const std::string is_stopped = is_stopped_in(state);
  std::string text;
  if (!plan.polls.empty()) {
    const std::string status = status_in(state);
    text += function("poll", fmt::format("{} = @has_any_stopped({}, &{});", is_stopped, status,
                                         state.member("uint", "poll_count", "0")));
  }
  if (plan.has_votes) {
    const std::string flags = state.member("__local uint*", "flags", "@flags");
    const std::string has_group_stopped = state.member("bool", "has_group_stopped", "false");
    const std::string turn = state.member("uint", "turn", "0");
    text += function("before_barrier", fmt::format("@cast_vote({}, {}, {});", flags, turn, is_stopped));
    text += function("after_barrier", fmt::format("{} = {} = @count_votes({}, &{});", has_group_stopped,
                                                  is_stopped, flags, turn));
    text += function("vote", "@before_barrier(@state); @local_barrier(); @after_barrier(@state);");
  }
  return text;
}

std::optional<Obstacle> obstacle_to_repeating(const KernelSites& sites) {
  if (sites.needs_one_launch) return sites.needs_one_launch;
  return first_use_of(sites, [](const tree::Node& node) {
    return is_builtin_call(node) && (node.name == "printf" || node.name.starts_with("write_image"));
  });
}

void end_loops_after_fault(const KernelSites& sites, const NodeSet& guards, const Tokens& tokens,
                           Edits& edits) {
  const Effects effects(sites, guards);
  for (const tree::Function* function : sites.functions) {
    for (const tree::Node* loop : post_order(*function->body)) {
      const Effects::OfNode& inside = effects.of(*loop);
      if (!is_loop(*loop) || !inside.may_stop || inside.has_barrier || inside.needs_other_items) continue;
      const tree::Span span =
          tokens.header_of(*loop).parts.at(loop->kind == tree::Node::Kind::for_loop ? 1 : 0);
      edits.insert(span.begin,
                   condition_of(*loop) == nullptr ? "!@state->is_stopped && (1" : "!@state->is_stopped && (");
      edits.insert(span.end, ")");
    }
  }
}

}  // namespace clfit::frontend::rewriting
