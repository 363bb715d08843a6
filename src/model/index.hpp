// Reading the indices that windows are made of.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "clfit/window.hpp"

namespace clfit {

inline constexpr std::array<char, 3> dimension_names{'x', 'y', 'z'};

inline const std::vector<detail::Term>& terms_of(const Index& index) {
  return detail::Internals::state_of(index).terms;
}

/// Returns "x", "y" or "z", with a "g" before it for a group's id.
std::string name_of(Id id);

/// Whether the two differ by a constant at most.
bool same_terms(const Index& a, const Index& b);

/// Whether the two have the same bounds on every axis. An axis that one leaves out is whole.
bool same_window(std::span<const Subscript> a, std::span<const Subscript> b);

/// Calls `visit` for every term of a window, and for the terms inside those.
void for_each_term(std::span<const Subscript> window, const std::function<void(const detail::Term&)>& visit);

/// Returns a bit for each dimension whose ids the window uses.
unsigned dimensions_used(std::span<const Subscript> window);

/// Whether the window names no bound at all.
bool is_whole(std::span<const Subscript> window);

/// `position` must be within the table. Entries of 2^63 or more come out as 2^63 - 1.
std::int64_t table_value(const detail::OffsetTable& table, std::size_t position);

/// Returns text such as "src[y-2:y+3]". Every offset table is called "table".
std::string describe_window(const std::string& name, std::span<const Subscript> window);

}  // namespace clfit
