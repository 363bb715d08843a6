// Asks a device's compiler how it lays out a struct.
#include <fmt/format.h>

#include <bit>
#include <utility>

#include "base/element_type.hpp"
#include "frontend/printer.hpp"
#include "frontend/program.hpp"
#include "frontend/syntax.hpp"

namespace clfit::frontend {
namespace {

/// Gives the value of a constant expression. Writing the probe and reading its words take the same walk.
using MeasureText = std::function<std::uint64_t(const std::string&)>;

/// Corrects the fields of `type`, which lies at `path` and `start_bytes` in the record named `root`.
void measure_members(ElementType& type, const std::string& root, const std::string& path,
                    std::uint64_t start_bytes, const MeasureText& measure) {
  const auto size_at = [&](const std::string& member) {
    return measure(fmt::format("sizeof((({}*)0)->{})", root, member));
  };
  for (Field& field : type.fields) {
    std::string member = path + field.name;
    // The usual &((T*)0)->member is off by one on Mesa.
    const std::uint64_t offset_bytes = measure(fmt::format("__builtin_offsetof({}, {})", root, member));
    field.offset_bytes = offset_bytes - start_bytes;
    std::uint64_t size_bytes = size_at(member);
    for (std::size_t& extent : field.shape) {
      const std::uint64_t whole_bytes = std::exchange(size_bytes, size_at(member += "[0]"));
      extent = size_bytes != 0 ? whole_bytes / size_bytes : 0;
    }
    ElementType& inner = field.type;
    const bool is_union =
        inner.kind == TypeKind::opaque && inner.size_bytes > size_bytes && inner.name.empty();
    if (!is_union) inner.size_bytes = size_bytes;  // An anonymous one is measured by one of its members.
    if (is_integer(inner.kind) && inner.lanes == 1 && std::has_single_bit(size_bytes) && size_bytes <= 8) {
      // The size of an enum or a size_t is the device's choice.
      inner.kind =
          static_cast<TypeKind>(2 * std::countr_zero(size_bytes) + (is_signed_integer(inner.kind) ? 0 : 1));
    }
    measure_members(inner, root, member + ".", offset_bytes, measure);
  }
}

ElementType measure_declared(const Unit& unit, std::string_view kernel, std::size_t index,
                              const MeasureText& measure) {
  const Type* declared = kernel_definition(unit, kernel).variables.at(index)->type;
  const Type& type = innermost(declared->form == Type::Form::pointer ? *declared->element : *declared);
  ElementType element = element_type_of(type);
  if (type.spelling.empty()) return element;
  element.size_bytes = measure(fmt::format("sizeof({})", type.spelling));
  measure_members(element, type.spelling, "", 0, measure);
  return element;
}

}  // namespace

Probe Program::layout_probe(std::string_view kernel, std::size_t parameter) const {
  std::string stores;
  std::size_t word_count = 0;
  measure_declared(unit(), kernel, parameter, [&](const std::string& expression) {
    stores += fmt::format("  clfit_words[{}] = {};\n", word_count++, expression);
    return 0;
  });
  if (word_count == 0) stores = fmt::format("  clfit_words[{}] = 0;\n", word_count++);
  // Only the types matter, and they compile much faster without the functions.
  Replacements removed;
  for (const Function& function : unit().functions) {
    for (std::size_t at = function.first_token; at < function.end_token; ++at) removed[at];
  }
  std::string text = print(unit().stream, removed);
  return {fmt::format("{}__kernel void {}(__global ulong* clfit_words) {{\n{}}}\n", text, Probe::kernel_name,
                      stores),
          word_count};
}

ElementType Program::probed_layout(std::string_view kernel, std::size_t parameter,
                                   std::span<const std::uint64_t> words) const {
  std::size_t next = 0;
  return measure_declared(unit(), kernel, parameter,
                           [&](const std::string&) { return next < words.size() ? words[next++] : 0; });
}

}  // namespace clfit::frontend
