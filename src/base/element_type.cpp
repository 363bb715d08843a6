#include "base/element_type.hpp"

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "base/arithmetic.hpp"
#include "base/error.hpp"
#include "clfit/array_view.hpp"
#include "clfit/detail/storage.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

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

std::optional<ElementType> numeric_type_named(std::string_view name) {
  constexpr std::string_view long_form = "unsigned ";
  const std::string spelling =
      name.starts_with(long_form) ? "u" + std::string(name.substr(long_form.size())) : std::string(name);
  for (auto kind = TypeKind::i8; kind <= TypeKind::f64;
       kind = static_cast<TypeKind>(static_cast<int>(kind) + 1)) {
    if (spelling == kind_name(kind)) return numeric_type(kind);
    for (const std::size_t lanes : {1, 2, 3, 4, 8, 16}) {
      if (spelling == opencl_name(numeric_type(kind, lanes))) return numeric_type(kind, lanes);
    }
  }
  return std::nullopt;
}

std::size_t element_count_of(const std::vector<std::size_t>& shape) {
  std::size_t count = 1;
  for (const std::size_t extent : shape) count = saturating_multiply(count, extent);
  return count;
}

std::string format_shape(const std::vector<std::size_t>& shape) {
  return fmt::format("({}{})", fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
}

void detail::refuse_gaps(std::size_t element_count) {
  refuse(
      FindingId::shape_mismatch,
      fmt::format("an array of {} elements is not contiguous: it has gaps or another order in memory, as a "
                  "block or a strided view of a matrix does.",
                  element_count),
      "copy it to an array of its own; or pass a std::span of all the memory that it reaches, with its "
      "stride as the leading dimension or as an argument.");
}

}  // namespace clfit
