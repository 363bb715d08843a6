// Asks a device's compiler how it lays out a struct.
#pragma once

#include <span>

#include "clfit/element_type.hpp"
#include "frontend/options.hpp"
#include "frontend/tree/tree.hpp"

namespace clfit::frontend {

/// Returns a probe for the layout of a parameter that is a record or points to one. Parameters of one type
/// give the same text.
Probe layout_probe(const tree::Unit& unit, const tree::Variable& parameter);

/// Returns the parameter's type as the device that wrote `words` lays it out. Enums are signed integers,
/// unions are opaque, and pointers have TypeKind::pointer.
ElementType probed_layout(const tree::Variable& parameter, std::span<const std::uint64_t> words);

}  // namespace clfit::frontend
