#include "clfit/report.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <array>

namespace clfit {
namespace {

using ReportJson = nlohmann::ordered_json;

/// Drivers' names need not be valid UTF-8.
std::string dumped(const ReportJson& value, int indent = -1) {
  return value.dump(indent, ' ', false, ReportJson::error_handler_t::replace);
}

}  // namespace

std::string report_json(const Report& report) {
  auto devices = ReportJson::array();
  for (const DeviceShare& device : report.devices) {
    devices.push_back({{"name", device.name}, {"slices", device.slices}, {"rank", device.rank}});
    if (!device.failure.empty()) devices.back()["failure"] = device.failure;
  }
  auto warnings = ReportJson::array();
  for (const Finding& warning : report.warnings)
    warnings.push_back({{"id", warning.id}, {"message", warning.message}});
  ReportJson figures{{"version", 1},
                     {"slices", report.slices},
                     {"resumed_slices", report.resumed_slices},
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
  return dumped(figures, 2) + "\n";
}

std::string trace_json(const Report& report) {
  constexpr std::array lanes{"upload", "kernel", "download"};
  std::string text = "{\"traceEvents\": [";
  const auto append = [&](const ReportJson& event) {
    text += (text.back() == '[' ? "\n" : ",\n") + dumped(event);
  };
  for (std::size_t device = 0; device < report.devices.size(); ++device) {
    append({{"ph", "M"},
            {"name", "process_name"},
            {"pid", device + 1},
            {"args", {{"name", report.devices[device].name}}}});
    for (std::size_t lane = 0; lane < lanes.size(); ++lane) {
      append({{"ph", "M"},
              {"name", "thread_name"},
              {"pid", device + 1},
              {"tid", lane + 1},
              {"args", {{"name", lanes.at(lane)}}}});
    }
  }
  for (const TraceSpan& span : report.trace) {
    const auto lane = static_cast<std::size_t>(span.lane);
    append({{"ph", "X"},
            {"name", span.name},
            {"cat", lanes.at(lane)},
            {"pid", span.device + 1},
            {"tid", lane + 1},
            {"ts", span.start_seconds * 1e6},
            {"dur", (span.end_seconds - span.start_seconds) * 1e6},
            {"args", {{"slice", span.slice}, {"bytes", span.bytes}}}});
  }
  return text + "\n]}\n";
}

}  // namespace clfit
