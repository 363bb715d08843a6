#include "accel/board/timeline.hpp"

#include <fmt/format.h>

#include <utility>

#include "base/bytes.hpp"

namespace clfit::accel {

Timeline::Timeline(const std::filesystem::path& path, std::uint64_t clock_hertz)
    : file_(path),
      microseconds_per_cycle_(1e6 / static_cast<double>(clock_hertz)),
      unwritten_(R"({"displayTimeUnit": "ns", "traceEvents": [
{"ph": "M", "pid": 1, "name": "process_name", "args": {"name": "simulated board"}})") {}

void Timeline::name_track(std::size_t track, std::string_view name) {
  unwritten_ += fmt::format(R"(,
{{"ph": "M", "pid": 1, "tid": {}, "name": "thread_name", "args": {{"name": "{}"}}}})",
                            track + 1, name);
}

void Timeline::add_span(std::size_t track, std::string_view name, std::uint64_t first_cycle,
                        std::uint64_t end_cycle) {
  const std::uint64_t cycles = end_cycle - first_cycle;
  unwritten_ += fmt::format(R"(,
{{"ph": "X", "pid": 1, "tid": {}, "name": "{}", "ts": {:.4f}, "dur": {:.4f}, "args": {{"cycles": {}}}}})",
                            track + 1, name, static_cast<double>(first_cycle) * microseconds_per_cycle_,
                            static_cast<double>(cycles) * microseconds_per_cycle_, cycles);
  if (unwritten_.size() > 64_KiB) file_.write(std::exchange(unwritten_, {}));
}

void Timeline::commit() {
  file_.write(unwritten_ + "\n]}\n");
  file_.commit();
}

}  // namespace clfit::accel
