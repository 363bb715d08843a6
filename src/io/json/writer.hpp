// Writes all of clfit's JSON: documents, and traces in the Trace Event format, which Perfetto opens.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace clfit::io {

using JsonValue = nlohmann::ordered_json;

/// Returns the indented text with a final line break. Drivers and programs give us any bytes as text, so here
/// and in trace events those that are not UTF-8 become U+FFFD.
std::string json_document(const JsonValue& value);

/// One row of a trace.
struct TraceTrack {
  std::int64_t process = 1;
  std::int64_t thread = 1;
};

using TraceArguments = std::vector<std::pair<std::string_view, std::variant<std::string, std::int64_t>>>;

// Each of these returns one event, on one line.
std::string process_name_event(std::int64_t process, std::string_view name);
std::string track_name_event(TraceTrack track, std::string_view name);
std::string span_event(TraceTrack track, std::string_view category, std::string_view name,
                       double start_microseconds, double duration_microseconds,
                       const TraceArguments& arguments = {});

/// Joins events into a trace. It passes the text on in blocks, so a trace may be larger than memory.
class TraceWriter {
 public:
  using Sink = std::function<void(std::string_view)>;

  /// `display_unit` is "ms" or "ns", and tells the viewer how to show times.
  explicit TraceWriter(Sink write, std::string_view display_unit = "ms");

  void add(std::string_view event);
  void finish();

 private:
  Sink write_;
  std::string unwritten_;
  bool has_events_ = false;
};

}  // namespace clfit::io
