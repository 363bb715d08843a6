#include "io/json/writer.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/bytes.hpp"

namespace clfit::io {
namespace {

std::string json_text(const JsonValue& value, int indent = -1) {
  return value.dump(indent, ' ', false, JsonValue::error_handler_t::replace);
}

}  // namespace

std::string json_document(const JsonValue& value) { return json_text(value, 2) + '\n'; }

std::string process_name_event(std::int64_t process, std::string_view name) {
  return json_text({{"ph", "M"}, {"name", "process_name"}, {"pid", process}, {"args", {{"name", name}}}});
}

std::string track_name_event(TraceTrack track, std::string_view name) {
  return json_text({{"ph", "M"},
                    {"name", "thread_name"},
                    {"pid", track.process},
                    {"tid", track.thread},
                    {"args", {{"name", name}}}});
}

std::string span_event(TraceTrack track, std::string_view category, std::string_view name,
                       double start_microseconds, double duration_microseconds,
                       const TraceArguments& arguments) {
  JsonValue event{{"ph", "X"},
                  {"name", name},
                  {"cat", category},
                  {"pid", track.process},
                  {"tid", track.thread},
                  {"ts", start_microseconds},
                  {"dur", duration_microseconds}};
  for (const auto& [key, value] : arguments)
    event["args"][std::string(key)] = std::visit([](const auto& held) { return JsonValue(held); }, value);
  return json_text(event);
}

TraceWriter::TraceWriter(Sink write, std::string_view display_unit)
    : write_(std::move(write)),
      unwritten_(fmt::format(R"({{"displayTimeUnit":"{}","traceEvents":[)", display_unit)) {}

void TraceWriter::add(std::string_view event) {
  unwritten_.append(std::exchange(has_events_, true) ? ",\n" : "\n").append(event);
  if (unwritten_.size() > 64_KiB) write_(std::exchange(unwritten_, {}));
}

void TraceWriter::finish() { write_(std::exchange(unwritten_, {}) + "\n]}\n"); }

}  // namespace clfit::io
