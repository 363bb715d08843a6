// What one element of an array is: the same description serves C++ types, files and kernels.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace clfit {

enum class TypeKind {
  i8,
  u8,
  i16,
  u16,
  i32,
  u32,
  i64,
  u64,
  f16,
  f32,
  f64,
  c64,   ///< Complex, as two f32.
  c128,  ///< Complex, as two f64.
  boolean,
  pointer,
  record,  ///< A struct with named fields.
  opaque,  ///< Anything else, known by its size at most.
};

struct Field;

struct ElementType {
  TypeKind kind = TypeKind::opaque;
  std::size_t size_bytes = 0;  ///< Padding included: 16 for a float3. Zero if unknown.
  std::size_t lanes = 1;       ///< It is 3 for a float3, and 1 for a scalar.
  std::string name;            ///< The name of a struct or an opaque type, if it has one.
  std::vector<Field> fields;   ///< A struct's fields, in declaration order.
};

struct Field {
  std::string name;
  std::size_t offset_bytes = 0;
  ElementType type;
  std::vector<std::size_t> shape;  ///< Extents of an array field, outermost first; else empty.
};

/// A number or a vector of them. Three lanes take the room of four.
ElementType numeric_type(TypeKind kind, std::size_t lanes = 1);

/// Returns the kind's short name, such as "f32" or "c128".
std::string kind_name(TypeKind kind);

/// The type as OpenCL C spells it: "uint", "float3", or a record's name. Complex is a vector of two.
std::string opencl_name(const ElementType& type);

/// Reads the name of a number or vector type, such as "uint", "unsigned int", "float4" or "f32".
std::optional<ElementType> numeric_type_named(std::string_view name);

namespace detail {

/// Whether an image can hold it.
constexpr bool is_sample_kind(TypeKind kind) {
  return kind == TypeKind::u8 || kind == TypeKind::u16 || kind == TypeKind::i16 || kind == TypeKind::i32 ||
         kind == TypeKind::f32 || kind == TypeKind::f64;
}

}  // namespace detail
}  // namespace clfit
