// The types of OpenCL C.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/kernel_facts.hpp"

namespace clfit::frontend {

struct Record;

struct Type {
  enum class Form : std::uint8_t { unknown, nothing, number, pointer, array, record };

  Form form = Form::unknown;
  TypeKind scalar = TypeKind::opaque;  ///< Of a number.
  std::uint8_t lanes = 1;
  bool is_const = false;
  AddressSpace space = AddressSpace::private_memory;  ///< Where an object of this type lies.
  int depth = 0;                                      ///< Of nesting through `element`.
  const Type* element = nullptr;                      ///< Of a pointer or an array.
  std::uint64_t count = 0;                            ///< Of an array; 0 if unknown.
  const Record* record = nullptr;
  std::uint64_t alignment_bytes = 0;  ///< Where an attribute has set it.
  std::string spelling;               ///< How source text names a record or an unknown type.

  [[nodiscard]] bool is_pointer_like() const { return form == Form::pointer || form == Form::array; }
  /// A single integer or bool.
  [[nodiscard]] bool is_integral() const {
    return form == Form::number && lanes == 1 && (scalar <= TypeKind::u64 || scalar == TypeKind::boolean);
  }
  [[nodiscard]] bool is_integer_vector() const {
    return form == Form::number && lanes > 1 && scalar <= TypeKind::u64;
  }
};

struct Member {
  std::string name;  ///< Empty for an anonymous struct or union.
  const Type* type = nullptr;
  bool is_packed = false;
  std::uint64_t alignment_bytes = 0;  ///< Where an attribute has raised it.
  std::uint64_t offset_bytes = 0;
};

struct Record {
  bool is_union = false;
  bool is_defined = false;  ///< Its definition has begun. Another one, even inside that, makes a new record.
  std::vector<Member> members;
  std::uint64_t size_bytes = 0;  ///< 0 if unknown.
  std::uint64_t alignment_bytes = 1;
  int depth = 0;
  std::uint64_t leaf_count = 0;  ///< Members, counted through nested records.
};

/// On a 64-bit device; 0 if unknown.
std::uint64_t size_of(const Type& type);
std::uint64_t alignment_of(const Type& type);

/// Gives a record whose members are complete its offsets, size and alignment.
/// `pack_bytes` is the limit that #pragma pack puts on its members' alignment.
void lay_out(Record& record, bool is_packed, std::uint64_t min_alignment_bytes, std::uint64_t pack_bytes);

/// Looks inside anonymous members too; the offset is from the start of `record`.
std::optional<Member> find_member(const Record& record, std::string_view name);

/// Whether the two describe the same bytes, qualifiers aside.
bool same_representation(const Type& a, const Type& b);

/// The type under all array extents.
const Type& innermost(const Type& type);

/// "float4", "uint", "size_t"; nothing for other names.
std::optional<Type> builtin_number_type(std::string_view name);

/// The members of anonymous structs become fields of their parent. Unions are opaque.
ElementType element_type_of(const Type& whole);

}  // namespace clfit::frontend
