#include "clfit/report.hpp"

#include <nlohmann/json.hpp>

#include <array>

#include "io/json/writer.hpp"

namespace clfit {

std::string report_json(const Report& report) {
  auto devices = io::JsonValue::array();
  for (const DeviceShare& device : report.devices) {
    devices.push_back({{"name", device.name}, {"slices", device.slices}, {"rank", device.rank}});
    if (!device.failure.empty()) devices.back()["failure"] = device.failure;
  }
  auto warnings = io::JsonValue::array();
  for (const Finding& warning : report.warnings)
    warnings.push_back({{"id", warning.id}, {"message", warning.message}});
  io::JsonValue figures{{"version", 1},
                        {"slices", report.slices},
                        {"resumed_slices", report.resumed_slices},
                        {"guarded_arrays", report.guarded_arrays},
                        {"paged_arrays", report.paged_arrays},
                        {"peak_device_bytes", report.peak_device_bytes},
                        {"seconds", report.seconds},
                        {"uploaded_bytes", report.uploaded_bytes},
                        {"downloaded_bytes", report.downloaded_bytes},
                        {"upload_seconds", report.time_spent.upload_seconds},
                        {"kernel_seconds", report.time_spent.kernel_seconds},
                        {"download_seconds", report.time_spent.download_seconds},
                        {"limit", report.time_spent.limit},
                        {"devices", devices},
                        {"warnings", warnings}};
  if (!report.kernel.empty()) figures["kernel"] = report.kernel;
  return io::json_document(figures);
}

std::string trace_json(const Report& report) {
  constexpr std::array lanes{"upload", "kernel", "download"};
  const auto track_of = [](std::size_t device, std::size_t lane) {
    return io::TraceTrack{static_cast<std::int64_t>(device + 1), static_cast<std::int64_t>(lane + 1)};
  };
  std::string text;
  io::TraceWriter trace([&](std::string_view block) { text += block; });
  for (std::size_t device = 0; device < report.devices.size(); ++device) {
    trace.add(io::process_name_event(track_of(device, 0).process, report.devices[device].name));
    for (std::size_t lane = 0; lane < lanes.size(); ++lane)
      trace.add(io::track_name_event(track_of(device, lane), lanes.at(lane)));
  }
  for (const TraceSpan& span : report.trace) {
    const auto lane = static_cast<std::size_t>(span.lane);
    trace.add(io::span_event(track_of(span.device, lane), lanes.at(lane), span.name, span.start_seconds * 1e6,
                             (span.end_seconds - span.start_seconds) * 1e6,
                             {{"slice", static_cast<std::int64_t>(span.slice)},
                              {"bytes", static_cast<std::int64_t>(span.bytes)}}));
  }
  trace.finish();
  return text;
}

}  // namespace clfit
