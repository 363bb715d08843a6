// A timeline for Perfetto, in the JSON trace event format.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string_view>

#include "io/file/output/output_file.hpp"
#include "io/json/writer.hpp"

namespace clfit::accel {

/// The events are written as they come, and the file gets its name at commit().
class Timeline {
 public:
  Timeline(const std::filesystem::path& path, std::uint64_t clock_hertz);

  void name_track(std::size_t track, std::string_view name);
  void add_span(std::size_t track, std::string_view name, std::uint64_t first_cycle, std::uint64_t end_cycle);
  void commit();

 private:
  std::unique_ptr<io::OutputFile> file_;  ///< `trace_` refers to it, also after a move.
  io::TraceWriter trace_;
  double cycles_per_microsecond_;
};

}  // namespace clfit::accel
