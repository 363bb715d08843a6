// Rewrites the kernel in place. A wrapper kernel would be simpler, but gives wrong results on PoCL and
// Oclgrind if the original declares local memory.
#include "frontend/rewrite/rewrite.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <stdexcept>
#include <unordered_map>
#include <unordered_set>

#include "base/text.hpp"
#include "frontend/access/builtin_access.hpp"
#include "frontend/access/walk.hpp"
#include "frontend/rewrite/addressing.hpp"
#include "frontend/rewrite/site_edits.hpp"
#include "frontend/rewrite/stopping/stopping.hpp"

namespace clfit::frontend {
namespace rewriting {

using tree::Function;
using tree::Node;

static_assert(sizeof(GuardStatus) == 64 && sizeof(GuardStatus) <= scratch_offset_bytes);

std::string guards_source() {
  std::string text =
#include "guards.cl.inc"
      ;
  constexpr std::string_view prefix = "clfit_";
  for (std::size_t at = text.find(prefix); at != std::string::npos; at = text.find(prefix, at))
    text.replace(at, prefix.size(), "@");
  return text;
}

/// Without a variant, every site is guarded.
NodeSet guarded_nodes(const KernelSites& sites, const Variant* variant) {
  NodeSet nodes;
  for (std::size_t site = 0; site < sites.sites.size(); ++site) {
    if (variant == nullptr || is_guarded(sites, *variant, site)) nodes.insert(sites.sites[site].node);
  }
  return nodes;
}

OnFailure on_failure(const StopPlan& stops) {
  return stops.stops_late                   ? OnFailure::stops_late
         : stops.stopping_functions.empty() ? OnFailure::goes_on
                                            : OnFailure::stops;
}

class Rewriter {
 public:
  /// `stops` is empty unless work-items stop at the variant's guards.
  Rewriter(const KernelSites& sites, const Variant& variant, unsigned address_bits, const Tokens& tokens,
           StopPlan stops)
      : sites_(sites),
        variant_(variant),
        tokens_(tokens),
        state_(variant.has_words_in_buffer),
        work_items_(variant, state_),
        addressing_(sites, variant, address_bits, on_failure(stops), state_, work_items_),
        site_edits_(sites, addressing_, tokens_, edits_),
        stops_(std::move(stops)),
        needs_state_(stops_.functions_with_state),
        is_stopping_(!stops_.stopping_functions.empty()) {}

  RewrittenKernel run() {
    for (std::size_t site = 0; site < sites_.sites.size(); ++site) {
      if (!addressing_.is_wrapped(site)) continue;
      wrapped_sites_[sites_.sites[site].node].push_back(site);
      converts_copies_ = converts_copies_ || is_async_copy(sites_.sites[site].node->name);
    }
    // A stopped work-item could not take part in a copy.
    converts_copies_ = converts_copies_ || is_stopping_;
    if (const NodeSet guards = guarded_nodes(sites_, &variant_); !guards.empty() && !is_stopping_) {
      end_loops_after_fault(sites_, guards, tokens_, edits_);
    }
    const std::string moves = addressing_.move_parameters(edits_);
    moves_pointers_ = !moves.empty() || !wrapped_sites_.empty();
    for (const Function* function : sites_.functions) edit_body(*function);
    if (!moves_pointers_ && needs_state_.empty()) return {};

    RewrittenKernel result{.local_bytes = stops_.has_votes ? 8U : 0U, .is_changed = true};
    // These add to the state, so they come before all that describes it.
    std::string functions = addressing_.functions();
    functions += work_items_.functions();
    if (is_stopping_) functions += stopping_functions(stops_, state_);
    start(*sites_.kernel,
          fmt::format("{0} {1} {2} {3}", stops_.has_votes ? "__local unsigned int @flags[2];" : "",
                      state_.initialization(), moves, stops_.has_votes ? "@prepare_votes(@flags);" : ""));
    add_parameters(*sites_.kernel, state_.add_parameters(result));
    require_local_size();
    pass_state();
    if (is_stopping_) apply_stops();
    for (const tree::Span& span : tokens_.block_pragmas()) {
      // A statement may then follow it on its line.
      edits_.replace(span, fmt::format("_Pragma(\"{}\")",
                                       trimmed(sites_.unit->text_of(span).substr(std::size("#pragma")))));
    }

    std::string prelude = "#define @INLINE __attribute__((always_inline))\n";
    if (!wrapped_sites_.empty()) {
      prelude += fmt::format("#define @READ_SHARED(word) {}\n",
                             variant_.reads_tables_atomically ? "atomic_or(word, 0U)" : "(*(word))");
      prelude += guards_source();
    }
    const std::string prefix = unused_prefix(sites_.unit->text);
    result.text = with_prefix(prelude + state_.definition() + functions + "#line 1\n", prefix) +
                  edits_.apply(sites_.unit->text, prefix);
    return result;
  }

 private:
  /// Returns whether the node now needs the state.
  bool edit(const Node& node) {
    const auto wrapped = wrapped_sites_.find(&node);
    const bool is_wrapped = wrapped != wrapped_sites_.end();
    const bool is_builtin = is_builtin_call(node);
    if (is_builtin && is_async_copy(node.name) && converts_copies_) {
      site_edits_.convert_copy(node, is_wrapped ? std::optional(wrapped->second[0]) : std::nullopt,
                               leave(stops_, node));
    } else if (is_wrapped) {
      for (const std::size_t site : wrapped->second) site_edits_.wrap(site, leave(stops_, node));
    } else if (is_builtin && node.name == "wait_group_events" && converts_copies_) {
      site_edits_.drop_call(node, "@full_barrier()");
    } else if (is_builtin && node.name == "prefetch" && moves_pointers_) {
      site_edits_.drop_call(node, "(void)0");
    } else if (is_builtin && work_items_.redirect(node, tokens_, edits_)) {
      return true;
    }
    if (stops_.polls.contains(&node))
      edits_.wrap(node.span, fmt::format("({{ @poll(@state); {}", leave(stops_, node)), "; })");
    if (stops_.checks.contains(&node) || (node.function != nullptr && stops_.labels.contains(&node))) {
      const bool has_value = !has_kind(node, tree::Type::Kind::none);
      edits_.wrap(node.span, has_value ? "({ __auto_type @value = (" : "({ (",
                  fmt::format("); {} {} }})", leave(stops_, node), has_value ? "@value;" : ""));
    }
    return is_wrapped;
  }

  void edit_body(const Function& function) {
    std::unordered_set<const Node*> seen;
    for (const Node* node : post_order(*function.body)) {
      if (!seen.insert(node).second) continue;
      if (edit(*node)) needs_state_.insert(&function);
      if (node->kind == Node::Kind::call && node->function != nullptr) calls_.emplace_back(&function, node);
    }
  }

  /// Puts statements before the function's own. Those of several calls keep the order of the calls.
  void start(const Function& function, std::string statements) {
    if (!function.body->children.empty())
      edits_.insert(tokens_.extent_of(*function.body->children[0]).begin, std::move(statements));
  }

  /// Each declaration follows a comma.
  void add_parameters(const Function& function, const std::string& declarations) {
    if (declarations.empty()) return;
    for (const tree::Signature& signature : function.signatures) {
      if (function.parameters.empty()) {
        edits_.replace(signature.parameters, declarations.substr(1));
      } else if (!trimmed(sites_.unit->text_of(signature.parameters)).empty()) {
        edits_.insert(signature.parameters.end, declarations);
      }
    }
  }

  void require_local_size() {
    if (!variant_.required_local_size || sites_.kernel->required_local_size) return;
    for (const tree::Signature& signature : sites_.kernel->signatures) {
      edits_.insert(signature.whole.begin, fmt::format("__attribute__((reqd_work_group_size({}))) ",
                                                       fmt::join(*variant_.required_local_size, ", ")));
    }
  }

  /// A kernel cannot take a private pointer, so one that is called gets the state as a number.
  static std::string state_argument(const Function& callee, const std::string& state) {
    return callee.is_kernel ? fmt::format("(unsigned long){}", state) : state;
  }

  void pass_state() {
    for (bool has_changed = true; has_changed;) {
      has_changed = false;
      for (auto call = calls_.rbegin(); call != calls_.rend(); ++call) {
        if (needs_state_.contains(call->second->function))
          has_changed |= needs_state_.insert(call->first).second;
      }
    }
    for (const auto& [caller, call] : calls_) {
      if (!needs_state_.contains(call->function)) continue;
      const auto vote = stops_.votes_before_calls.find(call);
      const std::string state = vote == stops_.votes_before_calls.end()
                                    ? "@state"
                                    : fmt::format("({{ {} @state; }})", vote->second);
      edits_.insert(call->span.end - 1,
                    (call->children.empty() ? "" : ", ") + state_argument(*call->function, state));
    }
    for (const Function* function : sites_.functions) {
      if (function == sites_.kernel || !needs_state_.contains(function)) continue;
      add_parameters(*function,
                     function->is_kernel ? ", unsigned long @state_address" : ", __private @State* @state");
      if (function->is_kernel)
        start(*function, "__private @State* const @state = (__private @State*)@state_address;");
    }
    empty_broken_callers();
    extend_unevaluated_calls();
  }

  /// The tree lacks the calls within sizeof and typeof, so they are found by their names.
  void extend_unevaluated_calls() {
    std::unordered_set<std::uint32_t> known_ends;
    std::unordered_map<std::string_view, const Function*> callees;
    for (const auto& [caller, call] : calls_) known_ends.insert(call->span.end - 1);
    for (const Function& function : sites_.unit->functions) {
      for (const tree::Signature& signature : function.signatures)
        known_ends.insert(signature.parameters.end);
      const auto [entry, is_new] = callees.try_emplace(function.name, &function);
      // A name does not tell overloads apart.
      if (!is_new || !needs_state_.contains(&function)) entry->second = nullptr;
    }
    for (const auto& [name, inside] : tokens_.calls()) {
      const auto callee = callees.find(name);
      if (callee == callees.end() || callee->second == nullptr || known_ends.contains(inside.end)) continue;
      edits_.insert(inside.end, callee->second->parameters.empty() ? "0" : ", 0");
    }
  }

  /// The kernel does not reach these functions, and their calls lack the added arguments.
  void empty_broken_callers() {
    const std::unordered_set<const Function*> reached(sites_.functions.begin(), sites_.functions.end());
    const auto is_broken = [&](const Node* node) {
      return node->function == sites_.kernel || needs_state_.contains(node->function);
    };
    for (const Function& function : sites_.unit->functions) {
      if (reached.contains(&function)) continue;
      const std::vector<const Node*> nodes = post_order(*function.body);
      if (std::none_of(nodes.begin(), nodes.end(), is_broken)) continue;
      edits_.replace(function.body->span,
                     function.result->kind == tree::Type::Kind::none ? "{}" : "{ __builtin_unreachable(); }");
    }
  }

  void apply_stops() {
    for (const Function* function : stops_.stopping_functions) {
      if (function->result->kind != tree::Type::Kind::record) continue;
      std::string names;
      for (const tree::Variable* parameter : function->parameters) names += parameter->name + ", ";
      start(*function, fmt::format("typedef __typeof__({}({}@state)) @Result;", function->name, names));
    }
    for (const Function* function : stops_.stopping_functions) start(*function, "@KEEP_GOTOS_DIRECT;");
    edits_.append(stops_.edits);
    for (const Function* function : stops_.stopping_functions) {
      const tree::Type::Kind result = function->result->kind;
      const char* value = result == tree::Type::Kind::none     ? ""
                          : result == tree::Type::Kind::record ? "(@Result){}"
                                                               : "0";
      const bool records = stops_.stops_late && function == sites_.kernel;
      edits_.insert(tokens_.extent_of(*function->body->children.back()).end,
                    fmt::format("{}: {} return {};", end_label,
                                records ? "@JOIN; @record_first_failure(@state); @JOIN;" : "", value));
    }
  }

  const KernelSites& sites_;
  const Variant& variant_;
  const Tokens& tokens_;
  Edits edits_;
  State state_;
  WorkItems work_items_;
  Addressing addressing_;
  SiteEdits site_edits_;
  StopPlan stops_;
  std::unordered_map<const Node*, std::vector<std::size_t>> wrapped_sites_;
  std::vector<std::pair<const Function*, const Node*>> calls_;  ///< Each has its caller.
  std::unordered_set<const Function*> needs_state_;
  bool is_stopping_;
  bool converts_copies_ = false;
  bool moves_pointers_ = false;
};

}  // namespace rewriting

RewrittenKernel rewrite(const KernelSites& sites, const Variant& variant, unsigned address_bits) {
  using namespace rewriting;
  const Tokens tokens(sites.unit->text);
  const NodeSet guards = guarded_nodes(sites, &variant);
  StopPlan stops =
      guards.empty() ? StopPlan() : plan_stopping(sites, guards, tokens, variant.avoids_branches);
  if (!stops.obstacle) return Rewriter(sites, variant, address_bits, tokens, std::move(stops)).run();
  const auto is_paged = [](const ArrayLayout& layout) { return layout.kind == ArrayLayout::Kind::paged; };
  if (std::any_of(variant.layouts.begin(), variant.layouts.end(), is_paged)) {
    throw std::logic_error("a kernel that cannot stop has a paged array");
  }
  // No proof holds for a work-item that goes on after a fault.
  Variant all_guarded = variant;
  all_guarded.guarded_sites.assign(sites.sites.size(), true);
  return Rewriter(sites, all_guarded, address_bits, tokens, {}).run();
}

std::size_t status_bytes(const KernelSites& sites) {
  std::uint64_t widest_bytes = 0;
  for (const AccessSite& site : sites.sites)
    widest_bytes = std::max({widest_bytes, site.size_bytes, site.alignment_bytes});
  return rewriting::scratch_offset_bytes + widest_bytes;
}

std::optional<Obstacle> obstacle_to_stopping(const KernelSites& sites, const Variant* variant) {
  using namespace rewriting;
  if (auto obstacle = obstacle_to_repeating(sites)) return obstacle;
  return plan_stopping(sites, guarded_nodes(sites, variant), Tokens(sites.unit->text), false).obstacle;
}

std::optional<Obstacle> obstacle_to_translating(const KernelSites& sites, std::size_t parameter,
                                                unsigned address_bits) {
  if (sites.needs_whole_array.at(parameter)) return sites.needs_whole_array[parameter];
  if (rewriting::can_have_virtual_base(sites, parameter, address_bits)) return std::nullopt;
  for (const AccessSite& site : sites.sites) {
    if (rewriting::is_shared(site) &&
        std::binary_search(site.parameters.begin(), site.parameters.end(), parameter)) {
      return Obstacle{
          "has an access that may reach either of two arrays, which the device's addresses cannot tell apart",
          sites.unit->where(site.node->location)};
    }
  }
  return std::nullopt;
}

}  // namespace clfit::frontend
