// Makes the work-item functions answer for the whole launch, in an NDRange that is a part of it.
#pragma once

#include <cstddef>
#include <map>
#include <string>

#include "frontend/rewrite/state.hpp"
#include "frontend/rewrite/text/edits.hpp"
#include "frontend/rewrite/text/tokens.hpp"

namespace clfit::frontend::rewriting {

class WorkItems {
 public:
  WorkItems(const Variant& variant, State& state) : variant_(variant), state_(state) {}

  /// Returns whether it changed the call of this built-in, which then needs @state.
  bool redirect(const tree::Node& call, const Tokens& tokens, Edits& edits);
  /// The global id in the whole launch.
  std::string global_id(std::size_t dimension);
  /// Defines what the changed calls call.
  std::string functions();

 private:
  std::string answer(std::string_view function, std::size_t dimension);

  const Variant& variant_;
  State& state_;
  std::map<std::string, unsigned> dimensions_;  ///< Has a bit for each that a function is asked about.
};

}  // namespace clfit::frontend::rewriting
