// The options of a check, as the launcher passes them to the layer.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "clfit/limits.hpp"

namespace clfit::layer {

/// It lies in the finding log, which several processes map, so it holds no pointers.
struct Settings {
  bool is_deep = false;
  bool has_trace = false;
  bool prints_findings = false;
  bool has_profile = false;  ///< If set, `profile` replaces the limits of every device.
  Limits profile;
  int profile_version = 0;  ///< The profile's OpenCL version, such as 120 for 1.2, or 0 if it is unknown.
  std::uint64_t max_alloc_bytes = 0;  ///< 0 leaves the limit as it is.
  std::uint64_t max_work_group_items = 0;
  std::array<char, 4096> muted_ids{};  ///< Each id stands between two commas.
};

/// Returns 120 for "OpenCL 1.2 ...", and 0 for a text of any other form.
constexpr int opencl_version_number(std::string_view version) {
  if (version.size() < 10 || !version.starts_with("OpenCL ") || version[8] != '.') return 0;
  return (version[7] - '0') * 100 + (version[9] - '0') * 10;
}

}  // namespace clfit::layer
