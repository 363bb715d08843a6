#include "process/environment.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

namespace clfit::process {

Environment::Environment() {
  for (char** entry = environ; *entry != nullptr; ++entry) entries_.emplace_back(*entry);
}

std::size_t Environment::index_of(std::string_view name) const {
  const std::string start = fmt::format("{}=", name);
  return std::ranges::find_if(entries_, [&](const std::string& entry) { return entry.starts_with(start); }) -
         entries_.begin();
}

std::string Environment::value_of(std::string_view name) const {
  const std::size_t index = index_of(name);
  return index < entries_.size() ? entries_[index].substr(name.size() + 1) : "";
}

void Environment::set(std::string_view name, std::string_view value) {
  const std::size_t index = index_of(name);
  (index < entries_.size() ? entries_[index] : entries_.emplace_back()) = fmt::format("{}={}", name, value);
}

void Environment::set_default(std::string_view name, std::string_view value) {
  if (index_of(name) == entries_.size()) set(name, value);
}

void Environment::prepend(std::string_view name, std::string_view item) {
  const std::string rest = value_of(name);
  set(name, fmt::format("{}{}{}", item, rest.empty() ? "" : ":", rest));
}

}  // namespace clfit::process
