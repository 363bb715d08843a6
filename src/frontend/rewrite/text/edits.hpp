// Changes to a program's text that keep each of its lines at its number.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "frontend/tree/tree.hpp"

namespace clfit::frontend::rewriting {

/// Every name that the rewriter adds starts with an @ in the texts that it makes. This puts `prefix` there.
std::string with_prefix(std::string_view text, std::string_view prefix);

/// Returns a prefix that is nowhere in the text, so that no name of the user's collides with one of ours.
std::string unused_prefix(std::string_view text);

/// The added texts have no line breaks.
class Edits {
 public:
  /// Spans that overlap must nest. Of two wraps with one span, the later encloses the earlier.
  void wrap(tree::Span span, std::string before, std::string after);
  /// It goes outside the wraps that begin or end at that position, and after earlier insertions there.
  void insert(std::uint32_t position, std::string text);
  /// Drops the edits that lie within the span.
  void replace(tree::Span span, std::string text);
  /// Its edits count as later than those that are here.
  void append(const Edits& other) { edits_.insert(edits_.end(), other.edits_.begin(), other.edits_.end()); }

  [[nodiscard]] std::string apply(std::string_view text, std::string_view prefix) const;

 private:
  enum class Kind : std::uint8_t { end_of_wrap, insertion, begin_of_wrap, replacement };

  struct Edit {
    std::uint32_t position = 0;
    Kind kind = Kind::insertion;
    std::uint32_t length = 0;
    std::string text;
  };

  std::vector<Edit> edits_;
};

}  // namespace clfit::frontend::rewriting
