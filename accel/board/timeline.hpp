// A timeline for Perfetto, in the JSON trace event format.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "io/file/output/output_file.hpp"

namespace clfit::accel {

/// Written as it grows. Names must need no escaping in JSON.
class Timeline {
 public:
  Timeline(const std::filesystem::path& path, std::uint64_t clock_hertz);

  void name_track(std::size_t track, std::string_view name);
  void add_span(std::size_t track, std::string_view name, std::uint64_t first_cycle, std::uint64_t end_cycle);
  void commit();

 private:
  io::OutputFile file_;
  double microseconds_per_cycle_;
  std::string unwritten_;
};

}  // namespace clfit::accel
