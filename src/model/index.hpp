// Reading the indices that windows are made of.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "clfit/window.hpp"

namespace clfit {

inline constexpr std::array<char, 3> dimension_names{'x', 'y', 'z'};

/// Such as "x", or "gx" for a group's.
std::string name_of(Id id);

/// Whether the two differ by a constant at most.
bool same_terms(const Index& a, const Index& b);

/// Whether the two have the same bounds on every axis. An axis that one leaves out is whole.
bool same_window(std::span<const Subscript> a, std::span<const Subscript> b);

/// Calls `visit` for every term of a window, and for the terms inside those.
void for_each_term(std::span<const Subscript> window, const std::function<void(const detail::Term&)>& visit);

/// A bit for each dimension whose ids the window uses.
unsigned dimensions_used(std::span<const Subscript> window);

/// Whether the window names no bound at all.
bool is_whole(std::span<const Subscript> window);

/// Entry `position` of a table, which must have it. Values past 2^63 come out as 2^63 - 1.
std::int64_t table_value(const detail::Table& table, std::size_t position);

/// "src[y-2:y+3]". Tables are called "table".
std::string describe_window(const std::string& name, std::span<const Subscript> window);

}  // namespace clfit
