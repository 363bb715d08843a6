#include "accel/dump/error_records.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"

namespace clfit::accel {
namespace {

using firmware::Fault;

std::string address_use(const firmware::ErrorRecord& record, const HostUnitTable* table) {
  constexpr std::array blocks{"its metadata block", "its argument block", "its context",
                              "a signal of the barrier"};
  if (record.failure.place < blocks.size()) return blocks.at(record.failure.place);
  const std::size_t index = record.failure.place - firmware::first_argument;
  const TableKernel* kernel = table != nullptr ? table->find_kernel(record.kernel_id) : nullptr;
  const bool named = kernel != nullptr && index < kernel->arguments.size();
  return fmt::format("buffer argument {}{} of {}", index,
                     named ? " (" + kernel->arguments[index].name + ")" : "",
                     kernel_label(record.kernel_id, table));
}

Finding to_finding(const firmware::ErrorRecord& record, const HostUnitTable* table) {
  const auto& [fault, place, details] = record.failure;
  const std::string kernel = kernel_label(record.kernel_id, table);
  const std::uint64_t wide_detail = firmware::join_words(details[0], details[1]);
  const char axis = "xyz?"[std::min(place, 3U)];
  const auto finding = [&](FindingId id, const std::string& message, const char* fix) {
    return make_finding(id, Severity::error, fmt::format("packet {}: {}.", record.packet_index, message),
                        fix);
  };
  switch (fault) {
    case Fault::malformed_header:
      return finding(
          FindingId::accel_malformed_packet,
          fmt::format("its header is {:#06x}, neither a dispatch (0x0104) nor a barrier (0x0108)",
                      details[0]),
          "write packets as PoCL's almaif driver does: its type is a bit, where HSA's is a number.");
    case Fault::malformed_range:
      return finding(
          FindingId::accel_malformed_packet,
          fmt::format(
              "the range of {} cannot run: it has {}, and in {} global size {}, local size {} and offset {}",
              kernel, counted(details[0], "dimension"), axis, details[2], details[1], details[3]),
          "use 1 to 3 dimensions, a whole number of work-groups, and ids below 2^32 - 1.");
    case Fault::queue_overrun:
      return finding(
          FindingId::accel_malformed_packet,
          fmt::format("the write index jumped to {}, past the queue's end; the packets were dropped",
                      details[0]),
          "let only one host program use the board at a time.");
    case Fault::unknown_kernel:
      return finding(
          FindingId::accel_unknown_kernel, fmt::format("no unit runs kernel {}", wide_detail),
          "pack the program binary from the board's own unit table, and offer only its built-in ids.");
    case Fault::address_outside_memory:
      return finding(
          FindingId::accel_bad_address,
          fmt::format("{} is at {:#x}, outside the board's memory{} or not aligned",
                      address_use(record, table), wide_detail,
                      place == firmware::metadata_block ? ", in other data," : ""),
          "check the table's argument types, and that its argument_stride suits the driver: 1 up to "
          "PoCL 7.1, 128 from 7.2.");
    case Fault::wrong_local_size:
      if (details[2] != 0) {
        return finding(
            FindingId::accel_wrong_local_size,
            fmt::format("{} is built for local size {} in {}, which does not divide global size {}", kernel,
                        details[1], axis, details[2]),
            "launch a whole number of the groups that it is built for.");
      }
      return finding(FindingId::accel_wrong_local_size,
                     fmt::format("{} is built for local size {} in {}, and was launched with {}", kernel,
                                 details[1], axis, details[0]),
                     "launch it with the local size that it is built for.");
    case Fault::context_overwritten:
      return finding(
          FindingId::accel_context_overwritten,
          fmt::format("{} did not run, since another launch had replaced its range", kernel),
          "send all kernels through one in-order command queue: the driver keeps one range for each device.");
    case Fault::unit_timeout:
      return finding(
          FindingId::accel_unit_timeout,
          fmt::format(
              "unit {} did not finish in time; it was last given group ({}, {}, {}) of {}. {}", place,
              details[0], details[1], details[2], kernel,
              details[3] != 0 ? "It was reset" : "It could not be stopped, and may still write to memory"),
          "look for an endless loop or a stalled memory port, or raise the table's timeout_cycles.");
    case Fault::unit_outside_memory:
      return finding(FindingId::accel_unit_outside_memory,
                     fmt::format("unit {} reached outside the board's memory while it ran {}", place, kernel),
                     "check the range and its offset against the buffers' sizes, and the table's registers "
                     "against the unit.");
    case Fault::no_working_unit:
      return finding(FindingId::accel_no_working_unit,
                     fmt::format("no unit of {} is idle, so it did not run", kernel),
                     "reset the board, and check the units' addresses in the table.");
    case Fault::barrier_timeout:
      return finding(FindingId::accel_barrier_timeout,
                     fmt::format("the signal at {:#x} never came", wide_detail),
                     "check the device that should write it, or raise the table's timeout_cycles.");
    case Fault::none:
      break;
  }
  return finding(FindingId::accel_unknown_error,
                 fmt::format("error {} is not known to this clfit", static_cast<std::uint32_t>(fault)),
                 "use the clfit that the firmware came with.");
}

}  // namespace

std::string kernel_label(std::uint64_t id, const HostUnitTable* table) {
  const TableKernel* kernel = table != nullptr ? table->find_kernel(id) : nullptr;
  return fmt::format("kernel {}{}", id, kernel != nullptr ? " \"" + kernel->name + "\"" : "");
}

std::vector<Finding> error_findings(const firmware::ErrorLog& log, const HostUnitTable* table) {
  constexpr std::uint32_t capacity = firmware::ErrorLog::capacity;
  const std::uint32_t lost = log.count - std::min(log.count, capacity);
  std::vector<Finding> findings;
  if (lost != 0) {
    findings.push_back(make_finding(
        FindingId::accel_errors_lost, Severity::warning,
        fmt::format("the log keeps {} records, and has dropped {}.", capacity, counted(lost, "earlier one")),
        "stop the host program at its first failed launch."));
  }
  for (std::uint32_t index = lost; index != log.count; ++index) {
    findings.push_back(to_finding(log.records[index % capacity], table));
  }
  return findings;
}

}  // namespace clfit::accel
