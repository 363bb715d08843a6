#include "launch/strips/fields.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "base/arithmetic.hpp"
#include "base/element_type.hpp"
#include "base/error.hpp"
#include "rules/arguments.hpp"

namespace clfit::launch {
namespace {

bool is_told(const ElementType& type) {
  return type.kind != TypeKind::opaque && type.kind != TypeKind::pointer;
}

/// A pair of numbers may be stated by the type of one, and a sign makes no other width.
bool has_same_widths(const ElementType& stated, const ElementType& declared) {
  const std::size_t count =
      std::max({stated.fields.size(), stated.lanes, declared.fields.size(), declared.lanes});
  return std::ranges::equal(as_fields(stated, count).fields, as_fields(declared, count).fields,
                            [](const Field& one, const Field& other) {
                              return one.offset_bytes == other.offset_bytes &&
                                     unsigned_kind(one.type.kind) == unsigned_kind(other.type.kind);
                            });
}

}  // namespace

ElementType generated_type(detail::KernelState& kernel, std::size_t parameter,
                           const detail::ArgumentData& argument, ParameterKind wanted) {
  using enum rules::Argument::Kind;
  const std::string& what = kernel.descriptions[parameter];
  ElementType declared = kernel.device_type(parameter);
  if (auto finding = rules::check_argument(kernel.facts, parameter,
                                           {wanted == ParameterKind::value ? value : array, declared}))
    refuse(std::move(*finding));
  const std::optional<ElementType>& stated = argument.declared_type;
  if (stated && is_told(declared) && !has_same_widths(*stated, declared)) {
    refuse(FindingId::arg_type_mismatch,
           fmt::format("{} is said to hold {}, but is declared {}.", what, opencl_name(*stated),
                       rules::declaration_of(kernel.facts.parameters[parameter])),
           "leave the type out, or check that this is the right parameter.");
  }
  if (is_told(declared)) return declared;
  if (stated && is_told(*stated)) return *stated;
  refuse(FindingId::arg_type_mismatch, fmt::format("the type of {} is not known.", what),
         {"give the kernel's source or signature with {}, or the type with {}.",
          {{Option::source}, {Option::type}}});
}

ElementType as_fields(const ElementType& type, std::size_t count) {
  if (type.kind == TypeKind::record) return type.fields.size() == count ? type : ElementType{};
  if (!is_number(type.kind) || (type.lanes != 1 && type.lanes != count)) return {};
  const ElementType lane = numeric_type(type.kind);
  ElementType record{.kind = TypeKind::record,
                     .size_bytes = std::max(type.size_bytes, count * lane.size_bytes)};
  for (std::size_t field = 0; field < count; ++field)
    record.fields.push_back({"", field * lane.size_bytes, lane});
  return record;
}

bool is_one_integer(const Field& field) {
  return is_integer(field.type.kind) && size_bytes_of(field) == scalar_bytes(field.type.kind);
}

std::uint64_t largest_in(const Field& field) {
  const TypeKind kind = field.type.kind;
  return unlimited >> (64 - 8 * scalar_bytes(kind) + (is_signed_integer(kind) ? 1 : 0));
}

std::string describe_reach(const std::string& name, const Field& field) {
  return fmt::format("the reach of \"{}\", which holds {}", name, opencl_name(field.type));
}

void store_field(const Field& field, std::uint64_t record_bytes, std::span<const std::uint64_t> numbers,
                 std::span<std::byte> records) {
  with_scalar_type(unsigned_kind(field.type.kind), [&]<class Entry>(Entry entry) {
    std::uint64_t at = field.offset_bytes;
    for (const std::uint64_t number : numbers) {
      entry = static_cast<Entry>(number);
      std::memcpy(records.data() + at, &entry, sizeof entry);
      at += record_bytes;
    }
  });
}

}  // namespace clfit::launch
