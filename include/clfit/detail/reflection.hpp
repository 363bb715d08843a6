// Private. Describes a C++ type as an ElementType, so that it can be compared with a kernel's.
#pragma once

#include <algorithm>
#include <array>
#include <complex>
#include <cstddef>
#include <cstring>
#include <memory>
#include <new>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "clfit/detail/storage.hpp"
#include "clfit/element_type.hpp"

namespace clfit::detail {

/// Returns the kind of a C++ number type, and opaque for any other type.
template <class Number>
constexpr TypeKind kind_of() {
  using Plain = std::remove_cv_t<Number>;
  if constexpr (std::is_same_v<Plain, bool>) {
    return TypeKind::boolean;
  } else if constexpr (std::is_integral_v<Plain>) {
    constexpr bool is_signed = std::is_signed_v<Plain>;
    if (sizeof(Plain) == 1) return is_signed ? TypeKind::i8 : TypeKind::u8;
    if (sizeof(Plain) == 2) return is_signed ? TypeKind::i16 : TypeKind::u16;
    if (sizeof(Plain) == 4) return is_signed ? TypeKind::i32 : TypeKind::u32;
    if (sizeof(Plain) == 8) return is_signed ? TypeKind::i64 : TypeKind::u64;
  } else {
#ifdef __FLT16_MAX__
    if (std::is_same_v<Plain, _Float16>) return TypeKind::f16;
#endif
    if (std::is_same_v<Plain, float>) return TypeKind::f32;
    if (std::is_same_v<Plain, double>) return TypeKind::f64;
    if (std::is_same_v<Plain, std::complex<float>>) return TypeKind::c64;
    if (std::is_same_v<Plain, std::complex<double>>) return TypeKind::c128;
  }
  return TypeKind::opaque;
}

/// Marks an enum whose underlying type the compiler chose, since a device's may choose the other sign.
inline constexpr const char* plain_enum_name = "enum";
/// The name of a field that CLFIT_STRUCT has not named.
inline constexpr const char* unknown_field_name = "?";

template <class Type>
concept PlainEnum = std::is_enum_v<Type> && !requires {
  Type{0};
};

/// A struct that CLFIT_STRUCT describes.
template <class Type>
concept HasNamedFields = requires {
  clfit_element_type(std::type_identity<Type>());
};

/// A host vector type of <CL/cl.h>, such as cl_float4.
template <class Type>
concept OpenClVector = std::is_union_v<Type> && std::is_array_v<decltype(Type::s)> &&
                       sizeof(Type::s) == sizeof(Type);

template <class Type>
Field field_of(std::string name, std::size_t offset_bytes);

// An aggregate is inspected by initialising it from probes, each of which converts to whatever member it
// meets. That tells the members' types, and the bytes that they leave tell their offsets. Structured bindings
// could not do this for C arrays, base classes or packed members.

/// Adds the member that it initialises to `fields`, and sets that member's first byte, at least, to 1.
struct FieldProbe {
  std::vector<Field>* fields;

  template <class Member>
  requires std::is_default_constructible_v<Member> && std::is_move_constructible_v<Member>
  [[gnu::noinline]] operator Member() const {
    if constexpr (std::is_empty_v<Member>) {
      return Member();
    } else if constexpr (PlainEnum<Member>) {
      fields->push_back(field_of<Member>(unknown_field_name, 0));
      return static_cast<Member>(1);
    } else {
      fields->push_back(field_of<Member>(unknown_field_name, 0));
      Member member = Member();
      if (std::is_trivially_copyable_v<Member> || fields->back().type.kind != TypeKind::opaque)
        std::memset(static_cast<void*>(std::addressof(member)), 1, sizeof member);
      return member;
    }
  }
};

/// Each element of a C array takes a probe, and compilers slow down with their number.
inline constexpr std::size_t max_probe_count = 10'000;

template <class Aggregate, std::size_t... position>
constexpr bool takes_probes(std::index_sequence<position...> /*positions*/) {
  return requires(const FieldProbe& probe) { Aggregate{(void(position), probe)...}; };
}

/// Whether the aggregate has a member after those that the probes initialise, which no probe converts to.
template <class Aggregate, std::size_t... position>
constexpr bool has_further_member(std::index_sequence<position...> /*positions*/) {
  return requires(const FieldProbe& probe) { Aggregate{(void(position), probe)..., {}}; };
}

/// Searches from `low` to `high` for the largest number of probes that initialise the aggregate.
template <class Aggregate, std::size_t low, std::size_t high>
constexpr std::size_t probe_count() {
  constexpr std::size_t middle = std::min((low + high + 1) / 2, 2 * low + 8);
  if constexpr (low == high) {
    return low;
  } else if constexpr (takes_probes<Aggregate>(std::make_index_sequence<middle>())) {
    return probe_count<Aggregate, middle, high>();
  } else {
    return probe_count<Aggregate, low, middle - 1>();
  }
}

/// Calls `initialise` on zeroed memory, and returns the record that its probes describe. The result is opaque
/// if their bytes are not all found, as with bit-fields.
ElementType probed_record(std::size_t size_bytes, std::size_t alignment_bytes,
                          void (*initialise)(void* memory, const FieldProbe& probe));

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmissing-braces"
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
#pragma GCC diagnostic ignored "-Wconversion"
template <class Aggregate, std::size_t... position>
ElementType probed_record(std::index_sequence<position...> /*positions*/) {
  return probed_record(sizeof(Aggregate), alignof(Aggregate), [](void* memory, const FieldProbe& probe) {
    ::new (memory) Aggregate{(void(position), probe)...};
  });
}
#pragma GCC diagnostic pop

template <class Type>
inline constexpr bool is_pair = false;
template <class First, class Second>
inline constexpr bool is_pair<std::pair<First, Second>> = std::is_standard_layout_v<std::pair<First, Second>>;

/// The result is opaque for a type that cannot be inspected.
template <class Type>
ElementType element_type_of() {
  using Plain = std::remove_cv_t<Type>;
  if constexpr (HasNamedFields<Plain>) {
    return clfit_element_type(std::type_identity<Plain>());
  } else if constexpr (std::is_enum_v<Plain>) {
    return {kind_of<std::underlying_type_t<Plain>>(), sizeof(Plain), 1,
            PlainEnum<Plain> ? plain_enum_name : ""};
  } else if constexpr (std::is_pointer_v<Plain>) {
    return {TypeKind::pointer, sizeof(void*)};
  } else if constexpr (OpenClVector<Plain>) {
    return {kind_of<std::remove_extent_t<decltype(Plain::s)>>(), sizeof(Plain),
            std::extent_v<decltype(Plain::s)>};
  } else if constexpr (is_pair<Plain>) {
    ElementType pair{TypeKind::record, sizeof(Plain)};
    pair.fields = {field_of<decltype(Plain::first)>("first", 0),
                   field_of<decltype(Plain::second)>("second", offsetof(Plain, second))};
    return pair;
  } else if constexpr (std::is_class_v<Plain> && std::is_aggregate_v<Plain>) {
    using Positions = std::make_index_sequence<probe_count<Plain, 0, max_probe_count>()>;
    if constexpr (Positions::size() > 0 && !has_further_member<Plain>(Positions())) {
      static const ElementType record = probed_record<Plain>(Positions());
      return record;
    }
  }
  // NOLINTNEXTLINE(bugprone-sizeof-expression): a pointer has returned above.
  return {kind_of<Plain>(), sizeof(Plain)};
}

/// How many elements an array holds within its own bytes and with nothing else, as a C array, a std::array or
/// an Eigen::Vector4f does. It is zero for any other type.
template <class Array>
std::size_t inline_extent() {
  if constexpr (std::is_array_v<Array>) {
    return std::extent_v<Array>;
  } else if constexpr (std::is_default_constructible_v<Array> && !HasNamedFields<Array>) {
    const auto sample = std::make_unique<Array>();
    const auto size = static_cast<std::size_t>(std::size(*sample));
    if (static_cast<const void*>(std::data(*sample)) == sample.get() &&
        size * sizeof(element_of<Array>) == sizeof(Array))
      return size;
  }
  return 0;
}

/// An array's extents go to the field's shape, and its innermost element to the field's type.
template <class Type>
Field field_of(std::string name, std::size_t offset_bytes) {
  using Plain = std::remove_cv_t<Type>;
  if constexpr (HostArray<Plain>) {
    if (const std::size_t extent = inline_extent<Plain>(); extent > 0) {
      Field field = field_of<element_of<Plain>>(std::move(name), offset_bytes);
      field.shape.insert(field.shape.begin(), extent);
      return field;
    }
  }
  return {std::move(name), offset_bytes, element_type_of<Plain>(), {}};
}

}  // namespace clfit::detail
