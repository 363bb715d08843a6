#include "frontend/rewrite/text/edits.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>
#include <utility>

namespace clfit::frontend::rewriting {
namespace {

/// What must stay of text that is replaced: its line breaks, and the directives that affect what follows.
std::string remains_of(std::string_view text) {
  std::string remains;
  for (std::size_t at = text.find('\n'); at != std::string_view::npos;) {
    const std::size_t next = text.find('\n', at + 1);
    const std::string_view line = text.substr(at + 1, next - at - 1);
    remains += '\n';
    if (line.starts_with('#') &&
        (!line.starts_with("#pragma") || line.starts_with("#pragma OPENCL EXTENSION"))) {
      remains += line;
    }
    at = next;
  }
  return remains;
}

}  // namespace

std::string with_prefix(std::string_view text, std::string_view prefix) {
  std::string result;
  for (const char c : text) result += c == '@' ? prefix : std::string_view(&c, 1);
  return result;
}

std::string unused_prefix(std::string_view text) {
  std::string prefix = "clfit_";
  for (std::uint64_t number = 1; text.find(prefix) != std::string_view::npos; number *= 2) {
    prefix = "clfit" + std::to_string(number) + '_';
  }
  return prefix;
}

void Edits::wrap(tree::Span span, std::string before, std::string after) {
  edits_.push_back({span.begin, Kind::begin_of_wrap, span.end - span.begin, std::move(before)});
  edits_.push_back({span.end, Kind::end_of_wrap, span.end - span.begin, std::move(after)});
}

void Edits::insert(std::uint32_t position, std::string text) {
  edits_.push_back({.position = position, .text = std::move(text)});
}

void Edits::replace(tree::Span span, std::string text) {
  edits_.push_back({span.begin, Kind::replacement, span.end - span.begin, std::move(text)});
}

std::string Edits::apply(std::string_view text, std::string_view prefix) const {
  std::vector<std::size_t> order(edits_.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](std::size_t left, std::size_t right) {
    const Edit& a = edits_[left];
    const Edit& b = edits_[right];
    if (a.position != b.position || a.kind != b.kind)
      return std::tie(a.position, a.kind) < std::tie(b.position, b.kind);
    const auto depth_a = std::tie(a.length, left);
    const auto depth_b = std::tie(b.length, right);
    return a.kind == Kind::begin_of_wrap ? depth_b < depth_a : depth_a < depth_b;
  });
  std::string result;
  std::size_t done = 0;
  for (const std::size_t index : order) {
    const Edit& edit = edits_[index];
    if (edit.position < done) continue;
    result += text.substr(done, edit.position - done);
    // The spaces keep our words apart from the user's.
    result += ' ' + with_prefix(edit.text, prefix) + ' ';
    done = edit.position;
    if (edit.kind != Kind::replacement) continue;
    result += remains_of(text.substr(done, edit.length));
    done += edit.length;
  }
  return result += text.substr(done);
}

}  // namespace clfit::frontend::rewriting
