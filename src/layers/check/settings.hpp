// What the options of `clfit check` ask of the layer.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "clfit/limits.hpp"

namespace clfit::layer {

/// It lies in the journal, which several processes map, so it holds no pointers.
struct Settings {
  bool is_deep = false;
  bool has_trace = false;
  bool has_profile = false;  ///< `profile` then stands in for every device's limits.
  Limits profile;
  int profile_version = 0;            ///< 120 for OpenCL 1.2; 0 if unknown.
  std::uint64_t max_alloc_bytes = 0;  ///< 0 leaves the limit as it is.
  std::uint64_t max_work_group_items = 0;
  std::array<char, 4096> muted_ids{};  ///< Each between commas.
};

/// 120 for "OpenCL 1.2 ..."; 0 for anything else.
constexpr int opencl_version_number(std::string_view version) {
  if (version.size() < 10 || !version.starts_with("OpenCL ") || version[8] != '.') return 0;
  return (version[7] - '0') * 100 + (version[9] - '0') * 10;
}

}  // namespace clfit::layer
