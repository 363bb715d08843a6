// The numbers that clfit writes into a table or into the records of a matrix.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "clfit/argument.hpp"
#include "launch/kernel_state.hpp"

namespace clfit::launch {

/// What the parameter holds or points to: as the kernel declares it, or else as the argument says. Refuses a
/// parameter of another kind than `wanted`, a type that neither tells, and one on which they differ.
ElementType generated_type(detail::KernelState& kernel, std::size_t parameter,
                           const detail::ArgumentData& argument, ParameterKind wanted);

/// Returns `type` as a struct of `count` fields: its own, its lanes, or so many plain numbers in a row. The
/// result has no fields if the type cannot be taken so.
ElementType as_fields(const ElementType& type, std::size_t count);

bool is_one_integer(const Field& field);
/// The field is an integer.
std::uint64_t largest_in(const Field& field);
/// Returns words such as `the reach of "base", which holds ushort`.
std::string describe_reach(const std::string& name, const Field& field);

/// Sets an integer field of consecutive records. Numbers that are too large wrap around.
void store_field(const Field& field, std::uint64_t record_bytes, std::span<const std::uint64_t> numbers,
                 std::span<std::byte> records);

}  // namespace clfit::launch
