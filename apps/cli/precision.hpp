// The --precision flag of the commands that multiply.
#pragma once

#include <CLI/CLI.hpp>

#include <string>
#include <vector>

#include "base/element_type.hpp"
#include "io/convert.hpp"

namespace clfit::cli {

inline void add_precision_flag(CLI::App& command, std::string& precision) {
  command.add_option("--precision", precision, "The default is the widest among the inputs")
      ->transform(CLI::IsMember({"f32", "f64"}, CLI::ignore_case));
}

inline Rounding rounding_for(const std::string& precision) {
  return precision.empty() ? Rounding::strict : Rounding::requested;
}

/// The widest precision among the inputs, unless the user chose one; complex if any input is.
inline TypeKind working_kind(const std::vector<TypeKind>& inputs, const std::string& precision) {
  bool is_wide = precision == "f64";
  bool has_complex = false;
  for (const TypeKind kind : inputs) {
    is_wide |= precision.empty() && kind != TypeKind::f16 && kind != TypeKind::f32 && kind != TypeKind::c64;
    has_complex |= is_complex(kind);
  }
  if (has_complex) return is_wide ? TypeKind::c128 : TypeKind::c64;
  return is_wide ? TypeKind::f64 : TypeKind::f32;
}

}  // namespace clfit::cli
