#include "base/element_type.hpp"

#include <array>
#include <string_view>

#include "clfit/array_view.hpp"

namespace clfit {
namespace {

struct KindFacts {
  std::string_view name;
  std::string_view opencl_name;
  std::size_t bytes;
};

const KindFacts& facts_of(TypeKind kind) {
  // The entries are in the order of TypeKind.
  static constexpr std::array<KindFacts, 17> table{{
      {"i8", "char", 1},
      {"u8", "uchar", 1},
      {"i16", "short", 2},
      {"u16", "ushort", 2},
      {"i32", "int", 4},
      {"u32", "uint", 4},
      {"i64", "long", 8},
      {"u64", "ulong", 8},
      {"f16", "half", 2},
      {"f32", "float", 4},
      {"f64", "double", 8},
      {"c64", "float2", 8},
      {"c128", "double2", 16},
      {"bool", "bool", 1},
      {"pointer", "pointer", 0},
      {"struct", "struct", 0},
      {"opaque", "raw bytes", 0},
  }};
  return table.at(static_cast<std::size_t>(kind));
}

}  // namespace

ElementType numeric_type(TypeKind kind, std::size_t lanes) {
  return {.kind = kind, .size_bytes = scalar_bytes(kind) * (lanes == 3 ? 4 : lanes), .lanes = lanes};
}

std::size_t scalar_bytes(TypeKind kind) { return facts_of(kind).bytes; }

std::size_t element_count_of(const Field& field) { return element_count_of(field.shape); }

std::size_t size_bytes_of(const Field& field) { return element_count_of(field) * field.type.size_bytes; }

std::string kind_name(TypeKind kind) { return std::string(facts_of(kind).name); }

std::string opencl_name(const ElementType& type) {
  if (!type.name.empty()) return type.name;
  return std::string(facts_of(type.kind).opencl_name) + (type.lanes > 1 ? std::to_string(type.lanes) : "");
}

}  // namespace clfit
