// Describes a type of the tree as the element of an array.
#pragma once

#include "clfit/element_type.hpp"
#include "frontend/tree/tree.hpp"

namespace clfit::frontend {

/// Returns the type under all array extents.
const tree::Type& innermost(const tree::Type& type);

/// Returns the kind of a number or of a vector's lane, and `opaque` for any other type.
TypeKind number_kind_of(const tree::Type& type);

/// An array has its elements' type, and the members of anonymous structs become fields of their parent.
/// Unions are opaque, and so is a struct that nests over 64 deep or has over 10,000 members in all.
ElementType element_type_of(const tree::Type& type);

/// Returns the type that a parameter has or points to. A record goes by the name that the parameter gives it.
ElementType element_type_of(const tree::Variable& parameter);

}  // namespace clfit::frontend
