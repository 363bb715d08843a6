// A board's packets and groups over time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string_view>

#include "io/file/output/output_file.hpp"
#include "io/json/writer.hpp"

namespace clfit::accel {

/// A trace for Perfetto, with the queue on track 0 and each unit on one of its own. The events are written as
/// they come, and the file gets its name at commit().
class Timeline {
 public:
  Timeline(const std::filesystem::path& path, std::uint64_t clock_hertz)
      : file_(path),
        trace_([this](std::string_view block) { file_.write(block); }, "ns"),
        cycles_per_microsecond_(static_cast<double>(clock_hertz) / 1e6) {
    trace_.add(io::process_name_event(board_track(0).process, "simulated board"));
  }

  void name_track(std::size_t track, std::string_view name) {
    trace_.add(io::track_name_event(board_track(track), name));
  }

  void add_span(std::size_t track, std::string_view name, std::uint64_t first_cycle,
                std::uint64_t end_cycle) {
    const auto cycles = static_cast<std::int64_t>(end_cycle - first_cycle);
    trace_.add(io::span_event(board_track(track), "board", name,
                              static_cast<double>(first_cycle) / cycles_per_microsecond_,
                              static_cast<double>(cycles) / cycles_per_microsecond_, {{"cycles", cycles}}));
  }

  void commit() {
    trace_.finish();
    file_.commit();
  }

 private:
  static io::TraceTrack board_track(std::size_t track) {
    return {.thread = static_cast<std::int64_t>(track + 1)};
  }

  io::OutputFile file_;
  io::TraceWriter trace_;
  double cycles_per_microsecond_;
};

}  // namespace clfit::accel
