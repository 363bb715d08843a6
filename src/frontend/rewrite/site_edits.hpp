// Sends the address of each wrapped site through Addressing::locate(), at the moment of the access.
#pragma once

#include <cstddef>
#include <string>

#include "frontend/rewrite/addressing.hpp"
#include "frontend/rewrite/text/edits.hpp"
#include "frontend/rewrite/text/tokens.hpp"

namespace clfit::frontend::rewriting {

/// The nodes within an expression must be edited before it.
class SiteEdits {
 public:
  SiteEdits(const KernelSites& sites, Addressing& addressing, const Tokens& tokens, Edits& edits)
      : sites_(sites), addressing_(addressing), tokens_(tokens), edits_(edits) {}

  /// `leave` is the statement that follows each search for an address, and may be empty.
  void wrap(std::size_t site, const std::string& leave);
  /// Makes an asynchronous copy a loop in which each work-item copies its share. `site` is given if it is
  /// wrapped.
  void convert_copy(const tree::Node& call, std::optional<std::size_t> site, const std::string& leave);
  /// Evaluates only the arguments of a built-in, and then `instead`.
  void drop_call(const tree::Node& call, std::string_view instead);

 private:
  std::string declare_located(std::size_t site, std::string_view pointer, const std::string& leave);
  std::string declare_copy(std::size_t site);
  std::string move_pieces(std::size_t site, bool writes, const std::string& leave);
  void wrap_object(std::size_t site, const std::string& leave);
  void wrap_argument(std::size_t site, const std::string& leave);
  /// Whether the access may cross the end of a page, and so works on a private copy.
  [[nodiscard]] bool is_piecewise(std::size_t site) const;

  const KernelSites& sites_;
  Addressing& addressing_;
  const Tokens& tokens_;
  Edits& edits_;
};

}  // namespace clfit::frontend::rewriting
