#include "cluster/report_wire.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "exec/report_builder.hpp"

namespace clfit::cluster {
namespace {

void write_finding(WireWriter& wire, const Finding& finding) {
  wire.text(finding.id).number(static_cast<std::uint64_t>(finding.severity));
  wire.text(finding.message).text(finding.fix).text(finding.where).number(finding.changes.size());
  for (const OptionChange& change : finding.changes)
    wire.number(static_cast<std::uint64_t>(change.option)).text(change.value);
}

Finding read_finding(WireReader& wire) {
  Finding finding{std::string(wire.text()), static_cast<Severity>(wire.number()), std::string(wire.text()),
                  std::string(wire.text()), std::string(wire.text())};
  for (std::uint64_t left = wire.number(); left > 0; --left)
    finding.changes.push_back({static_cast<Option>(wire.number()), std::string(wire.text())});
  return finding;
}

}  // namespace

void write_failure(WireWriter& wire, const std::optional<Error>& failure) {
  wire.number(failure ? 1 : 0);
  if (failure) write_finding(wire.number(static_cast<std::uint64_t>(failure->stage())), failure->finding());
}

std::optional<Error> read_failure(WireReader& wire) {
  if (wire.number() == 0) return std::nullopt;
  const auto stage = static_cast<Error::Stage>(wire.number());
  return Error(read_finding(wire), stage);
}

Error on_rank(const Error& failure, std::size_t rank) {
  Finding finding = failure.finding();
  if (rank > 0) finding.message = fmt::format("on rank {}: {}", rank, finding.message);
  return {std::move(finding), failure.stage()};
}

void write_report(WireWriter& wire, const Report& report) {
  wire.number(report.slices).number(report.resumed_slices).number(report.peak_device_bytes);
  wire.number(report.uploaded_bytes).number(report.downloaded_bytes).text(report.kernel);
  wire.number(report.devices.size());
  for (const DeviceShare& device : report.devices)
    wire.text(device.name).number(device.slices).text(device.failure).number(device.rank);
  wire.number(report.warnings.size());
  for (const Finding& warning : report.warnings) write_finding(wire, warning);
  wire.number(report.trace.size());
  for (const TraceSpan& span : report.trace) {
    wire.number(static_cast<std::uint64_t>(span.lane)).text(span.name).number(span.slice).number(span.bytes);
    wire.number(std::bit_cast<std::uint64_t>(span.start_seconds));
    wire.number(std::bit_cast<std::uint64_t>(span.end_seconds)).number(span.device);
  }
}

Report read_report(WireReader& wire) {
  Report report;
  report.slices = wire.number();
  report.resumed_slices = wire.number();
  report.peak_device_bytes = wire.number();
  report.uploaded_bytes = wire.number();
  report.downloaded_bytes = wire.number();
  report.kernel = wire.text();
  for (std::uint64_t left = wire.number(); left > 0; --left)
    report.devices.push_back(
        {std::string(wire.text()), wire.number(), std::string(wire.text()), wire.number()});
  for (std::uint64_t left = wire.number(); left > 0; --left) report.warnings.push_back(read_finding(wire));
  for (std::uint64_t left = wire.number(); left > 0; --left) {
    report.trace.push_back({static_cast<TraceSpan::Lane>(wire.number()), std::string(wire.text()),
                            wire.number(), wire.number(), std::bit_cast<double>(wire.number()),
                            std::bit_cast<double>(wire.number()), wire.number()});
  }
  return report;
}

void add_report(Report& whole, Report share, std::size_t rank) {
  whole.slices += share.slices;
  whole.peak_device_bytes = std::max(whole.peak_device_bytes, share.peak_device_bytes);
  whole.uploaded_bytes += share.uploaded_bytes;
  whole.downloaded_bytes += share.downloaded_bytes;
  if (whole.kernel.empty()) whole.kernel = share.kernel;
  for (TraceSpan& span : share.trace) {
    span.device += whole.devices.size();
    whole.trace.push_back(std::move(span));
  }
  for (DeviceShare& device : share.devices) {
    device.rank = rank;
    whole.devices.push_back(std::move(device));
  }
  for (const Finding& warning : share.warnings) exec::add_new_warning(whole, warning);
}

}  // namespace clfit::cluster
