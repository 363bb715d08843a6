// What the commands that multiply share, above all their --precision flag.
#pragma once

#include <CLI/CLI.hpp>

#include <optional>
#include <string>

#include "clfit/files.hpp"

namespace clfit::cli {

inline void add_precision_flag(CLI::App& command, std::string& precision) {
  command.add_option("--precision", precision, "The default is the widest among the inputs")
      ->transform(CLI::IsMember({"f32", "f64"}, CLI::ignore_case));
}

inline Rounding rounding_for(const std::string& precision) {
  return precision.empty() ? Rounding::strict : Rounding::requested;
}

/// The type that the flag names; empty if it was left out.
inline std::optional<TypeKind> precision_kind(const std::string& precision) {
  if (precision.empty()) return std::nullopt;
  return precision == "f32" ? TypeKind::f32 : TypeKind::f64;
}

inline bool is_complex_kind(TypeKind kind) { return kind == TypeKind::c64 || kind == TypeKind::c128; }

/// Takes a table of one row or one column for a vector, and leaves any other array as it is.
inline void flatten_table(FileArray& array) {
  if (array.may_be_vector) array.shape = {array.element_count()};
}

}  // namespace clfit::cli
