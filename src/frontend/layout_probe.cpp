#include "frontend/layout_probe.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "base/element_type.hpp"
#include "frontend/tree/element_type.hpp"

namespace clfit::frontend {
namespace {

/// Gives the value of a constant expression. Writing the probe and reading its words take the same walk.
using Measure = std::function<std::uint64_t(const std::string&)>;

/// Corrects the fields of `type`, which lies at `path` and `start_bytes` in the record named `root`.
void measure_fields(ElementType& type, const std::string& root, const std::string& path,
                    std::uint64_t start_bytes, const Measure& measure) {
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
    measure_fields(inner, root, member + ".", offset_bytes, measure);
  }
}

ElementType measure_parameter(const tree::Variable& parameter, const Measure& measure) {
  const tree::Type& declared = *parameter.type;
  const tree::Type& type =
      innermost(declared.kind == tree::Type::Kind::pointer ? *declared.element : declared);
  ElementType element = element_type_of(parameter);
  if (type.spelling.empty()) return element;
  element.size_bytes = measure(fmt::format("sizeof({})", type.spelling));
  measure_fields(element, type.spelling, "", 0, measure);
  return element;
}

/// Returns the directives in a function that also hold after it.
std::string lasting_directives_in(std::string_view function) {
  std::string kept = "\n";
  for (std::size_t at = function.find("\n#"); at != std::string_view::npos;
       at = function.find("\n#", at + 1)) {
    const std::string_view line = function.substr(at + 1, function.find('\n', at + 1) - at);
    if (!line.starts_with("#pragma") || line.starts_with("#pragma OPENCL") ||
        line.starts_with("#pragma pack"))
      kept += line;
  }
  return kept;
}

/// Only the types matter to a probe, and they compile much faster with each function's body emptied. The
/// kernels go altogether, since a driver generates code for each.
std::string without_code(const tree::Unit& unit) {
  std::vector<std::pair<tree::Span, bool>> removals;
  for (const tree::Function& function : unit.functions) {
    if (!function.is_kernel) {
      removals.emplace_back(function.body->span, true);
      continue;
    }
    for (const tree::Signature& signature : function.signatures)
      removals.emplace_back(signature.whole, false);
  }
  std::ranges::sort(removals, {}, [](const auto& removal) { return removal.first.begin; });
  std::string text;
  std::uint32_t copied = 0;
  for (const auto& [span, is_body] : removals) {
    if (span.begin < copied) continue;
    text += unit.text_of({copied, span.begin});
    text += (is_body ? "{ for (;;) {} }" : "") + lasting_directives_in(unit.text_of(span));
    copied = span.end;
  }
  return text + unit.text.substr(copied);
}

}  // namespace

Probe layout_probe(const tree::Unit& unit, const tree::Variable& parameter) {
  std::string stores;
  std::size_t word_count = 0;
  measure_parameter(parameter, [&](const std::string& expression) {
    stores += fmt::format("  clfit_words[{}] = {};\n", word_count++, expression);
    return 0;
  });
  if (word_count == 0) stores = fmt::format("  clfit_words[{}] = 0;\n", word_count++);
  return {fmt::format("{}__kernel void {}(__global ulong* clfit_words) {{\n{}}}\n", without_code(unit),
                      Probe::kernel_name, stores),
          word_count};
}

ElementType probed_layout(const tree::Variable& parameter, std::span<const std::uint64_t> words) {
  std::size_t next = 0;
  return measure_parameter(parameter,
                           [&](const std::string&) { return next < words.size() ? words[next++] : 0; });
}

}  // namespace clfit::frontend
