// Combining copies of an output that a kernel accumulates into.
#pragma once

#include <string>

#include "clfit/argument.hpp"
#include "exec/operation.hpp"

namespace clfit::launch {

/// Gives `binding` the functions that fill an array with the operation's identity, and fold one array into
/// another. Integer sums wrap around, as atomics do. Refuses a type that is not made of integers, f32 or f64.
void set_merge(exec::Binding& binding, Merge operation, const ElementType& type, const std::string& what);

}  // namespace clfit::launch
