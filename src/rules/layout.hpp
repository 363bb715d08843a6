// Rules that a struct must keep to mean the same on the host and on the device.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "base/error.hpp"
#include "model/kernel_facts.hpp"

namespace clfit::rules {

/// The extents of an array field as C declares them, such as "[2][3]". It is empty for any other field.
std::string extents_of(const Field& field);

/// Whether the device can read the host's type as numbers of `device_kind`. A complex number counts as its
/// two parts, a bool matches any one-byte type, cl_half matches half, and an enum without a declared type
/// matches either sign.
bool holds_numbers_of(const ElementType& host, TypeKind device_kind);

/// pointer-in-struct (error): `type`, the host's or the device's for parameter `index`, holds a pointer at
/// any depth.
std::optional<Finding> check_no_pointers(const KernelFacts& kernel, std::size_t index,
                                         const ElementType& type);

/// layout-mismatch (error): the sizes differ, or some number lies at another offset or has another type. The
/// message has a side-by-side table, and the fix has matching_declaration(device).
///
/// Only bytes count, not how they are grouped: float[4] matches float4, float[3] and four-lane cl_float3
/// match float3, and host fields that lie wholly in the device's padding or in a union are ignored. Names may
/// differ, but a name that both sides use must be at the same offset. An opaque host field matches no number.
/// If `device` is a number or a vector, the host's struct must hold nothing but some of those.
std::optional<Finding> check_layout(const KernelFacts& kernel, std::size_t index, const ElementType& host,
                                    const ElementType& device);

/// layout-mismatch (error): judges the host's value, or one element of its array. A struct goes to
/// check_layout(), and a type whose fields cannot be inspected is a mismatch. An element that is itself an
/// array, or one given for a union, must hold a whole number of the device's elements. Nothing is reported if
/// the device's type is unknown.
std::optional<Finding> check_elements(const KernelFacts& kernel, std::size_t index, const Field& host,
                                      const ElementType& device);

/// layout-unchecked (error): the host passes a struct, and nothing tells the kernel's layout of it. The
/// struct of a file `needs_repacking`, and its raw bytes are no struct.
std::optional<Finding> check_layout_is_known(const KernelFacts& kernel, std::size_t index,
                                             const ElementType& host, const ElementType& device,
                                             bool needs_repacking);

/// A C++ declaration with the layout of the record `device`, after those of the records in it.
std::string matching_declaration(const ElementType& device);
/// The fix for a host type whose layout is not that of `device`.
std::string how_to_match(const ElementType& device);

}  // namespace clfit::rules
