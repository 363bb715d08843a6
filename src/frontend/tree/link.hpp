// Joins programs that were compiled apart, as clLinkProgram does.
#pragma once

#include <memory>
#include <span>

#include "frontend/tree/tree.hpp"

namespace clfit::tree {

/// Returns a copy of all the parts. A call of a function that its own part only declares leads to the
/// definition in another part, if exactly one has that name and those parameter types.
///
/// The result is for analysis alone: its text may not build, since the parts may repeat a header.
std::shared_ptr<const Unit> link(std::span<const std::shared_ptr<const Unit>> parts);

}  // namespace clfit::tree
