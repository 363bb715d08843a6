// A tree as bytes, in which form it leaves the parser's process and is cached.
#pragma once

#include <bit>
#include <memory>
#include <type_traits>
#include <unordered_map>

#include "frontend/tree/tree.hpp"

namespace clfit::tree {

/// Returns null if the bytes are not those of a unit.
std::shared_ptr<const Unit> decode(std::string_view bytes);

/// Passes all fields of `part` to `visit`. Encoding and decoding share these lists.
template <class Part, class Visit>
void visit_fields(Part& part, Visit&& visit) {
  using Plain = std::remove_const_t<Part>;
  if constexpr (std::is_same_v<Plain, Span>) {
    visit(part.begin, part.end);
  } else if constexpr (std::is_same_v<Plain, Location>) {
    visit(part.file, part.line);
  } else if constexpr (std::is_same_v<Plain, Member>) {
    visit(part.name, part.type, part.offset_bytes);
  } else if constexpr (std::is_same_v<Plain, Type>) {
    visit(part.kind, part.size_bytes, part.alignment_bytes, part.is_signed, part.is_union, part.is_enum,
          part.element, part.count, part.space, part.points_to_const, part.points_to_volatile, part.members,
          part.spelling);
  } else if constexpr (std::is_same_v<Plain, Variable>) {
    visit(part.name, part.type, part.space, part.is_const, part.is_volatile, part.is_program_scope,
          part.initializer, part.record_name, part.declared_array_bytes, part.name_span, part.location,
          part.index);
  } else if constexpr (std::is_same_v<Plain, Node>) {
    visit(part.kind, part.op, part.is_postfix, part.is_lvalue, part.space, part.is_volatile,
          part.alignment_bytes, part.type, part.computation_type, part.children, part.variable, part.function,
          part.name, part.value, part.last_value, part.real, part.lanes, part.span, part.location,
          part.index);
  } else if constexpr (std::is_same_v<Plain, Signature>) {
    visit(part.whole, part.name, part.parameters);
  } else if constexpr (std::is_same_v<Plain, Function>) {
    visit(part.name, part.is_kernel, part.result, part.parameters, part.body, part.signatures,
          part.required_local_size, part.location, part.index);
  } else {
    static_assert(std::is_same_v<Plain, Unit>);
    visit(part.text, part.parse_error, part.file_names, part.types, part.variables, part.nodes,
          part.functions);
  }
}

/// A number takes seven bits to a byte, and a pointer is zero or one more than an index. The sizes of the
/// unit's four tables come first, so that a pointer can be decoded before what it points to.
class Encoder {
 public:
  static std::string encode(const Unit& unit) {
    Encoder encoder;
    for (const Type& type : unit.types)
      encoder.type_numbers_.emplace(&type, encoder.type_numbers_.size() + 1);
    encoder(unit.types.size(), unit.variables.size(), unit.nodes.size(), unit.functions.size(), unit);
    return std::move(encoder.bytes_);
  }

  template <class... Values>
  void operator()(const Values&... values) {
    (put(values), ...);
  }

 private:
  void put_number(std::uint64_t number) {
    for (; number >= 0x80; number >>= 7U) bytes_ += static_cast<char>(number | 0x80U);
    bytes_ += static_cast<char>(number);
  }

  template <class Value>
  void put(const Value& value) {
    if constexpr (std::is_same_v<Value, double>) {
      put_number(std::bit_cast<std::uint64_t>(value));
    } else if constexpr (std::is_same_v<Value, const Type*>) {
      put_number(value != nullptr ? type_numbers_.at(value) : 0);
    } else if constexpr (std::is_pointer_v<Value>) {
      put_number(value != nullptr ? value->index + 1 : 0);
    } else if constexpr (std::is_scalar_v<Value>) {
      put_number(static_cast<std::uint64_t>(value));
    } else if constexpr (std::is_same_v<Value, std::string>) {
      put_number(value.size());
      bytes_ += value;
    } else if constexpr (requires { value.has_value(); }) {
      put(value.has_value());
      if (value) put(*value);
    } else if constexpr (requires { value.size(); }) {
      if constexpr (requires { value.capacity(); }) put_number(value.size());
      for (const auto& item : value) put(item);
    } else {
      visit_fields(value, *this);
    }
  }

  std::string bytes_;
  std::unordered_map<const Type*, std::size_t> type_numbers_;
};

}  // namespace clfit::tree
