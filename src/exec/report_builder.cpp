#include "exec/report_builder.hpp"

#include <algorithm>
#include <array>
#include <limits>

namespace clfit::exec {
namespace {

/// Commands that overlap count once.
double busy_seconds(const std::vector<TraceSpan>& trace, TraceSpan::Lane lane) {
  std::vector<std::pair<double, double>> spans;
  for (const TraceSpan& span : trace) {
    if (span.lane == lane) spans.emplace_back(span.start_seconds, span.end_seconds);
  }
  std::sort(spans.begin(), spans.end());
  double seconds = 0;
  double counted_until = std::numeric_limits<double>::lowest();
  for (const auto& [start, end] : spans) {
    seconds += std::max(end - std::max(start, counted_until), 0.0);
    counted_until = std::max(counted_until, end);
  }
  return seconds;
}

}  // namespace

void add_share(Report& report, std::size_t first_device, Report share) {
  report.slices += share.slices;
  report.peak_device_bytes = std::max(report.peak_device_bytes, share.peak_device_bytes);
  report.uploaded_bytes += share.uploaded_bytes;
  report.downloaded_bytes += share.downloaded_bytes;
  if (report.kernel.empty()) report.kernel = std::move(share.kernel);
  for (TraceSpan& span : share.trace) report.trace.emplace_back(std::move(span)).device += first_device;
  for (Finding& warning : share.warnings) {
    if (std::ranges::count(report.warnings, warning.message, &Finding::message) == 0)
      report.warnings.push_back(std::move(warning));
  }
}

void sum_up_time(Report& report) {
  if (report.trace.empty()) return;
  using Lane = TraceSpan::Lane;
  const std::array seconds{busy_seconds(report.trace, Lane::upload), busy_seconds(report.trace, Lane::kernel),
                           busy_seconds(report.trace, Lane::download)};
  constexpr std::array names{"upload", "kernel", "download"};
  const std::size_t busiest = std::max_element(seconds.begin(), seconds.end()) - seconds.begin();
  const double host_seconds = report.seconds - seconds[0] - seconds[1] - seconds[2];
  report.time_spent = {seconds[0], seconds[1], seconds[2],
                       host_seconds > seconds.at(busiest) ? "host" : names.at(busiest)};
}

}  // namespace clfit::exec
