// Describing C++ structs, so that clfit can compare them with a kernel's.
#pragma once

#include <cstddef>
#include <type_traits>

#include "clfit/detail/reflection.hpp"
#include "clfit/element_type.hpp"

/// Names a struct's fields. Write it after the struct, in the same namespace:
///
///     CLFIT_STRUCT(Particle, position, mass, flags);
///
/// An aggregate's types and offsets are compared without it. It adds the names, which show fields of one type
/// in the wrong order, and it describes a struct that has a constructor. A field may be a number, an OpenCL
/// vector such as cl_float3, another struct, or an array of these. Up to 64 fields.
#define CLFIT_STRUCT(Struct, ...)                                                                 \
  [[maybe_unused]] inline ::clfit::ElementType clfit_element_type(::std::type_identity<Struct>) { \
    using Described = Struct;                                                                     \
    return {::clfit::TypeKind::record,                                                            \
            sizeof(Struct),                                                                       \
            1,                                                                                    \
            #Struct,                                                                              \
            {CLFIT_DETAIL_RESCAN(CLFIT_DETAIL_FIELDS(__VA_ARGS__))}};                             \
  }                                                                                               \
  static_assert(::std::is_trivially_copyable_v<Struct>, "a kernel's struct is copied as bytes")

// Each rescan of the text lets CLFIT_DETAIL_FIELDS expand once more.
#define CLFIT_DETAIL_FIELDS(field, ...)                                                     \
  ::clfit::detail::field_of<decltype(Described::field)>(#field, offsetof(Described, field)) \
      __VA_OPT__(, CLFIT_DETAIL_FIELDS_LATER CLFIT_DETAIL_CALL(__VA_ARGS__))
#define CLFIT_DETAIL_FIELDS_LATER() CLFIT_DETAIL_FIELDS
#define CLFIT_DETAIL_CALL ()
#define CLFIT_DETAIL_RESCAN(...) \
  CLFIT_DETAIL_16(CLFIT_DETAIL_16(CLFIT_DETAIL_16(CLFIT_DETAIL_16(__VA_ARGS__))))
#define CLFIT_DETAIL_16(...) CLFIT_DETAIL_4(CLFIT_DETAIL_4(CLFIT_DETAIL_4(CLFIT_DETAIL_4(__VA_ARGS__))))
#define CLFIT_DETAIL_4(...) CLFIT_DETAIL_1(CLFIT_DETAIL_1(CLFIT_DETAIL_1(CLFIT_DETAIL_1(__VA_ARGS__))))
#define CLFIT_DETAIL_1(...) __VA_ARGS__
