// From text to the tokens that a compiler would parse.
#pragma once

#include <optional>
#include <span>

#include "frontend/options.hpp"
#include "frontend/token.hpp"

namespace clfit::frontend {

/// Macros that only the device defines stay as they are outside conditions, for its compiler to expand.
TokenStream preprocess(std::string_view text, const Options& options);

/// The truth of an #if whose macros are expanded; nothing if it is malformed or divides by zero.
std::optional<bool> evaluate_condition(std::span<const Token> tokens);

}  // namespace clfit::frontend
