// What decides a job's results, in a form that ranks can compare.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "clfit/element_type.hpp"
#include "core/region.hpp"

namespace clfit::run {

/// Names with their values. Arrays are hashed, without the gaps and padding that no kernel reads.
struct JobDescription {
  void add(std::string name, std::string value);
  void add_region(const std::string& name, const std::byte* host, const Region& bytes);
  /// Of elements whose layout is not known, only the size counts.
  void add_elements(const std::string& name, std::span<const std::byte> elements, const ElementType& type);

  std::vector<std::pair<std::string, std::string>> entries;
};

}  // namespace clfit::run
