#include "frontend/types.hpp"

#include <algorithm>
#include <array>

#include "base/arithmetic.hpp"
#include "base/element_type.hpp"

namespace clfit::frontend {
namespace {

/// Larger types count as of unknown size, which keeps sums of sizes from overflowing.
constexpr std::uint64_t max_type_bytes = 1ULL << 40U;
/// Records with more members, nested ones included, are opaque.
constexpr std::uint64_t max_leaf_count = 10'000;

void append_fields(const Record& record, std::uint64_t offset_bytes, std::vector<Field>& fields) {
  for (const Member& member : record.members) {
    const Record* anonymous = member.name.empty() ? member.type->record : nullptr;
    if (anonymous != nullptr && !anonymous->is_union) {
      append_fields(*anonymous, offset_bytes + member.offset_bytes, fields);
      continue;
    }
    Field field{member.name, offset_bytes + member.offset_bytes, element_type_of(*member.type)};
    for (const Type* type = member.type; type->form == Type::Form::array; type = type->element) {
      field.shape.push_back(type->count);
    }
    // An anonymous union goes by the name of its largest member.
    while (field.name.empty() && anonymous != nullptr && !anonymous->members.empty()) {
      const Member& largest = *std::max_element(
          anonymous->members.begin(), anonymous->members.end(),
          [&](auto& a, auto& b) { return anonymous->is_union && size_of(*a.type) < size_of(*b.type); });
      field.name = largest.name;
      anonymous = largest.type->record;
    }
    if (!field.name.empty()) fields.push_back(std::move(field));
  }
}

}  // namespace

std::uint64_t size_of(const Type& type) {
  switch (type.form) {
    case Type::Form::number:
      return scalar_bytes(type.scalar) * (type.lanes == 3 ? 4 : type.lanes);
    case Type::Form::pointer:
      return 8;
    case Type::Form::array: {
      const std::uint64_t bytes = saturating_multiply(type.count, size_of(*type.element));
      return bytes > max_type_bytes ? 0 : bytes;
    }
    case Type::Form::record:
      return type.record->size_bytes;
    default:
      return 0;
  }
}

std::uint64_t alignment_of(const Type& type) {
  if (type.alignment_bytes != 0) return type.alignment_bytes;
  if (type.form == Type::Form::array) return alignment_of(*type.element);
  if (type.form == Type::Form::record) return type.record->alignment_bytes;
  return std::max<std::uint64_t>(size_of(type), 1);
}

void lay_out(Record& record, bool is_packed, std::uint64_t min_alignment_bytes, std::uint64_t pack_bytes) {
  std::uint64_t end_bytes = 0;
  bool is_known = true;
  record.alignment_bytes = std::max<std::uint64_t>(min_alignment_bytes, 1);
  for (Member& member : record.members) {
    const std::uint64_t natural = is_packed || member.is_packed ? 1 : alignment_of(*member.type);
    const std::uint64_t alignment = std::min(std::max(natural, member.alignment_bytes), pack_bytes);
    member.offset_bytes = record.is_union ? 0 : round_up(end_bytes, alignment);
    end_bytes = std::max(end_bytes, member.offset_bytes + size_of(*member.type));
    is_known = is_known && size_of(*member.type) != 0;
    record.alignment_bytes = std::max(record.alignment_bytes, alignment);
    const Record* inner = innermost(*member.type).record;
    record.depth = std::max(record.depth, 1 + (inner != nullptr ? inner->depth : 0));
    record.leaf_count =
        saturating_add(record.leaf_count, saturating_add(inner != nullptr ? inner->leaf_count : 0, 1));
  }
  record.size_bytes =
      is_known && end_bytes <= max_type_bytes ? round_up(end_bytes, record.alignment_bytes) : 0;
}

std::optional<Member> find_member(const Record& record, std::string_view name) {
  for (const Member& member : record.members) {
    if (member.name == name) return member;
    const Record* anonymous = member.name.empty() ? member.type->record : nullptr;
    if (anonymous == nullptr || anonymous->leaf_count > max_leaf_count) continue;
    if (std::optional<Member> inner = find_member(*anonymous, name)) {
      inner->offset_bytes += member.offset_bytes;
      return inner;
    }
  }
  return std::nullopt;
}

bool same_representation(const Type& a, const Type& b) {
  return a.form == b.form && a.scalar == b.scalar && a.lanes == b.lanes && a.record == b.record &&
         (a.form != Type::Form::unknown || a.spelling == b.spelling);
}

const Type& innermost(const Type& type) {
  return type.form == Type::Form::array ? innermost(*type.element) : type;
}

std::optional<Type> builtin_number_type(std::string_view name) {
  using enum TypeKind;
  static constexpr auto scalars = std::to_array<std::pair<std::string_view, TypeKind>>(
      {{"char", i8},          {"uchar", u8},         {"short", i16},         {"ushort", u16},
       {"int", i32},          {"uint", u32},         {"long", i64},          {"ulong", u64},
       {"half", f16},         {"float", f32},        {"double", f64},        {"bool", boolean},
       {"_Bool", boolean},    {"size_t", u64},       {"ptrdiff_t", i64},     {"intptr_t", i64},
       {"uintptr_t", u64},    {"atomic_int", i32},   {"atomic_uint", u32},   {"atomic_long", i64},
       {"atomic_ulong", u64}, {"atomic_float", f32}, {"atomic_double", f64}, {"atomic_flag", i32}});
  static constexpr auto widths = std::to_array<std::pair<std::string_view, std::uint8_t>>(
      {{"", 1}, {"2", 2}, {"3", 3}, {"4", 4}, {"8", 8}, {"16", 16}});
  const std::size_t digits = std::min(name.find_first_of("12348"), name.size());
  for (const auto& [scalar_name, kind] : scalars) {
    if (scalar_name != name.substr(0, digits)) continue;
    for (const auto& [suffix, lanes] : widths) {
      if (suffix == name.substr(digits))
        return Type{.form = Type::Form::number, .scalar = kind, .lanes = lanes};
    }
  }
  return std::nullopt;
}

ElementType element_type_of(const Type& whole) {
  const Type& type = innermost(whole);
  if (type.form == Type::Form::number) return numeric_type(type.scalar, type.lanes);
  if (type.form == Type::Form::pointer) return {.kind = TypeKind::pointer, .size_bytes = size_of(type)};
  ElementType element{.size_bytes = size_of(type), .name = type.spelling};
  if (type.form == Type::Form::nothing) element.name = "void";
  if (type.form != Type::Form::record) return element;
  if (element.name.starts_with("__typeof__")) element.name.clear();
  element.name.erase(0, element.name.find(' ') + 1);
  if (type.record->is_union || type.record->members.empty() || type.record->leaf_count > max_leaf_count)
    return element;
  element.kind = TypeKind::record;
  append_fields(*type.record, 0, element.fields);
  return element;
}

}  // namespace clfit::frontend
