#include "accel/dump/error_findings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace clfit::accel {
namespace {

using firmware::Fault;

/// What a launch has that needs the firmware::value `index`, and the registers that would tell a unit of it.
std::string unmet_need(std::uint32_t index, std::uint32_t wanted, const std::string& kernel,
                       bool whole_range) {
  namespace value = firmware::value;
  const char axis = "xyz"[(index - value::local_size) % 3];
  const auto need = [&](const std::string& what, const char* one, const char* other) {
    return fmt::format("{0} was launched with {1} in {2}, but its units have neither {3}_{2} nor {4}_{2}",
                       kernel, what, axis, one, other);
  };
  if (index >= value::global_offset)
    return need(fmt::format("offset {}", wanted), "global_offset", "global_id");
  if (index < value::num_groups)
    return fmt::format("{0} was launched with local size {1} in {2}, but its units have no local_size_{2}",
                       kernel, wanted, axis);
  return whole_range ? need(counted(wanted, "group"), "global_size", "num_groups")
                     : need(counted(wanted, "group"), "group_id", "global_id");
}

std::string address_use(const firmware::ErrorRecord& record, const HostUnitTable& table) {
  constexpr std::array blocks{"its metadata block", "its argument block", "its context",
                              "a signal of the barrier"};
  if (record.failure.place < blocks.size()) return blocks.at(record.failure.place);
  const std::size_t index = record.failure.place - firmware::first_argument;
  const TableKernel* kernel = table.find_kernel(record.kernel_id);
  const bool named = kernel != nullptr && index < kernel->arguments.size();
  return fmt::format("buffer argument {}{} of {}", index,
                     named ? " (" + kernel->arguments[index].name + ")" : "",
                     kernel_label(record.kernel_id, table));
}

Finding to_finding(const firmware::ErrorRecord& record, const HostUnitTable& table) {
  const auto& [fault, place, details] = record.failure;
  const std::string kernel = kernel_label(record.kernel_id, table);
  const std::uint64_t wide_detail = firmware::join_words(details[0], details[1]);
  const char axis = "xyz?"[std::min(place, 3U)];
  const std::string last_group =
      fmt::format("it was last given group ({}, {}, {})", details[0], details[1], details[2]);
  const char* outcome =
      details[3] == 1 ? "It was reset" : "It could not be stopped, and may still write to memory";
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
    case Fault::wrong_local_size: {
      const std::string built = fmt::format("{} is built for local size {} in {}", kernel, details[1], axis);
      if (details[2] != 0) {
        return finding(FindingId::accel_wrong_local_size,
                       fmt::format("{}, which does not divide global size {}", built, details[2]),
                       "launch a whole number of the groups that it is built for.");
      }
      return finding(FindingId::accel_wrong_local_size,
                     fmt::format("{}, and was launched with {}", built, details[0]),
                     "launch it with the local size that it is built for.");
    }
    case Fault::context_overwritten:
      return finding(
          FindingId::accel_context_overwritten,
          fmt::format("{} did not run, since another launch had replaced its range", kernel),
          "send all kernels through one in-order command queue: the driver keeps one range for each device.");
    case Fault::unit_timeout:
      return finding(
          FindingId::accel_unit_timeout,
          fmt::format("unit {} did not finish in time; {} of {}. {}", place, last_group, kernel, outcome),
          "look for an endless loop or a stalled memory port, or raise the table's timeout_cycles.");
    case Fault::unit_outside_memory:
      return finding(FindingId::accel_unit_outside_memory,
                     fmt::format("unit {} reached outside the board's memory while it ran {}{}", place,
                                 kernel, details[3] == 0 ? "" : "; " + last_group + ". " + outcome),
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
    case Fault::missing_register: {
      const TableKernel* known = table.find_kernel(record.kernel_id);
      return finding(
          FindingId::accel_missing_register,
          unmet_need(place, details[0], kernel, known != nullptr && known->whole_range),
          "launch a range that the units can be told, or build them with that register. A unit that "
          "covers the whole range in one start needs whole_range in its table.");
    }
    case Fault::wrong_argument_stride:
      return finding(
          FindingId::accel_wrong_argument_stride,
          fmt::format("the table's argument_stride is {}, but the driver has {}", details[0],
                      details[0] == 1 ? "put each argument of " + kernel + " into a slot of 128 bytes"
                                      : "packed the arguments of " + kernel),
          details[0] == 1 ? "set argument_stride to 128, as PoCL needs from 7.2."
                          : "set argument_stride to 1, as PoCL needs up to 7.1.");
    case Fault::null_buffer:
      return finding(FindingId::accel_null_buffer,
                     fmt::format("argument {} of {} is no buffer's address. A null buffer seems to have "
                                 "moved it, since the driver gives that no slot",
                                 place, kernel),
                     "pass a small buffer in place of the null one. If there is none, check the table's "
                     "argument_stride.");
    case Fault::interrupted:
      return finding(FindingId::accel_launch_interrupted,
                     fmt::format("the scheduler was restarted while it ran {}", kernel),
                     "send all kernels through one in-order command queue: the driver resets the processor "
                     "for each launch.");
    case Fault::none:
      break;
  }
  return finding(FindingId::accel_unknown_error,
                 fmt::format("error {} is not known to this clfit", static_cast<std::uint32_t>(fault)),
                 "use the clfit that the firmware came with.");
}

}  // namespace

std::string kernel_label(std::uint64_t id, const HostUnitTable& table) {
  const TableKernel* kernel = table.find_kernel(id);
  return fmt::format("kernel {}{}", id, kernel != nullptr ? " \"" + kernel->name + "\"" : "");
}

std::vector<Finding> error_findings(const firmware::ErrorLog& log, const HostUnitTable& table) {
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
