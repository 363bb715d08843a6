#include <optional>
#include <string>
#include <string_view>

#include "clfit/argument.hpp"

namespace clfit {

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

}  // namespace clfit
