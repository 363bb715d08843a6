#include "accel/board/timeline.hpp"

namespace clfit::accel {
namespace {

io::TraceTrack board_track(std::size_t track) { return {.thread = static_cast<std::int64_t>(track + 1)}; }

}  // namespace

Timeline::Timeline(const std::filesystem::path& path, std::uint64_t clock_hertz)
    : file_(std::make_unique<io::OutputFile>(path)),
      trace_([file = file_.get()](std::string_view block) { file->write(block); }, "ns"),
      cycles_per_microsecond_(static_cast<double>(clock_hertz) / 1e6) {
  trace_.add(io::process_name_event(board_track(0).process, "simulated board"));
}

void Timeline::name_track(std::size_t track, std::string_view name) {
  trace_.add(io::track_name_event(board_track(track), name));
}

void Timeline::add_span(std::size_t track, std::string_view name, std::uint64_t first_cycle,
                        std::uint64_t end_cycle) {
  const auto cycles = static_cast<std::int64_t>(end_cycle - first_cycle);
  trace_.add(io::span_event(board_track(track), "board", name,
                            static_cast<double>(first_cycle) / cycles_per_microsecond_,
                            static_cast<double>(cycles) / cycles_per_microsecond_, {{"cycles", cycles}}));
}

void Timeline::commit() {
  trace_.finish();
  file_->commit();
}

}  // namespace clfit::accel
