#include "frontend/rewrite/work_items.hpp"

#include <fmt/format.h>

namespace clfit::frontend::rewriting {
namespace {

std::optional<Word::Kind> word_that_answers(std::string_view function) {
  if (function == "get_global_size") return Word::Kind::global_size;
  if (function == "get_enqueued_local_size") return Word::Kind::local_size;
  if (function == "get_num_groups") return Word::Kind::group_count;
  if (function == "get_global_offset") return Word::Kind::global_offset;
  return std::nullopt;
}

unsigned dimensions_asked_by(const tree::Node& call) {
  const tree::Node* dimension = call.children.empty() ? &call : call.children[0];
  if (dimension->kind == tree::Node::Kind::cast) dimension = dimension->children[0];
  const bool is_known =
      dimension->kind == tree::Node::Kind::integer && dimension->value >= 0 && dimension->value < 3;
  return is_known ? 1U << dimension->value : 7U;
}

}  // namespace

bool WorkItems::redirect(const tree::Node& call, const Tokens& tokens, Edits& edits) {
  const std::string& name = call.name;
  const bool differs = name == "get_global_id" ? variant_.has_id_base
                                               : (variant_.is_slice || variant_.has_id_base) &&
                                                     (word_that_answers(name) || name == "get_group_id" ||
                                                      name == "get_global_linear_id");
  if (!differs || (variant_.has_whole_rows && dimensions_asked_by(call) == 1)) return false;
  dimensions_[name] |= dimensions_asked_by(call);
  edits.replace({call.span.begin, tokens.arguments_of(call).inside.begin},
                fmt::format("@{}(@state{}", name, call.children.empty() ? "" : ","));
  return true;
}

std::string WorkItems::global_id(std::size_t dimension) {
  const std::string native = fmt::format("get_global_id({})", dimension);
  return variant_.has_id_base ? native + " + " + state_.word({Word::Kind::id_base, 0, dimension}) : native;
}

std::string WorkItems::answer(std::string_view function, std::size_t dimension) {
  if (const auto kind = word_that_answers(function)) return state_.word({*kind, 0, dimension});
  if (function == "get_global_id") return global_id(dimension);
  // The kernel asks once, as it starts, because PoCL 7.1 miscompiles a call with a computed dimension.
  return state_.member("ulong", fmt::format("group_{}", dimension),
                       fmt::format("{} + get_group_id({})",
                                   state_.argument({Word::Kind::first_group, 0, dimension}), dimension));
}

std::string WorkItems::functions() {
  std::string text;
  for (const auto& [name, dimensions] : dimensions_) {
    std::string value;
    const bool is_linear = name == "get_global_linear_id";
    for (std::size_t d = 0; d < 3; ++d) {
      if (is_linear) {
        value += fmt::format("{} - {}", global_id(d), answer("get_global_offset", d));
        value += d < 2 ? fmt::format(" + {} * (", answer("get_global_size", d)) : "))";
      } else if ((dimensions >> d & 1U) != 0) {
        value += fmt::format("d == {} ? {} : ", d, answer(name, d));
      }
    }
    if (!is_linear) value += name.ends_with("_id") || name.ends_with("_offset") ? '0' : '1';
    text += fmt::format("@INLINE size_t @{}(__private @State* @state{}) {{ return {}; }}\n", name,
                        is_linear ? "" : ", uint d", value);
  }
  return text;
}

}  // namespace clfit::frontend::rewriting
