// The text that holds tuned parameters: the built-in defaults and the user's file. docs/gemm.md gives the
// format.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace clfit::ops {

/// A kernel's parameters, by name.
using Parameters = std::map<std::string, std::uint64_t, std::less<>>;

/// Entries such as "gemm-cpu f32", within sections such as "device NAME".
using TuningTable = std::map<std::string, std::map<std::string, Parameters>>;

/// Refuses text that is damaged or of another version. `name` is its file, for the refusal.
TuningTable parse_tuning_table(std::string_view text, const std::string& name);

std::string format_tuning_table(const TuningTable& table);

}  // namespace clfit::ops
