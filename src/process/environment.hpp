// The environment for a program that is about to start.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace clfit::process {

/// It starts as this process's environment. Variables that are not changed keep their order and their bytes.
class Environment {
 public:
  Environment();

  /// The value is empty if the variable is not set.
  [[nodiscard]] std::string value_of(std::string_view name) const;
  void set(std::string_view name, std::string_view value);
  /// Sets the variable unless it is set.
  void set_default(std::string_view name, std::string_view value);
  /// Puts `item` first in a list that is separated by colons.
  void prepend(std::string_view name, std::string_view item);

  /// Each entry has the form NAME=value, as exec takes it.
  [[nodiscard]] const std::vector<std::string>& entries() const { return entries_; }

 private:
  [[nodiscard]] std::size_t index_of(std::string_view name) const;

  std::vector<std::string> entries_;
};

}  // namespace clfit::process
