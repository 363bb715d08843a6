// Reads the packets and error records in a copy of a board's memory.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "accel/dump/error_findings.hpp"
#include "accel/table/table.hpp"
#include "firmware/error_log.hpp"

namespace clfit::accel {

/// `data` points into the bytes that the dump was parsed from, which must outlive it.
struct QueueDump {
  std::uint32_t write_index = 0;
  std::uint32_t read_index = 0;
  std::vector<firmware::Packet> slots;
  std::optional<firmware::ErrorLog> log;
  /// As much of data memory as the dump has, and the address that packets have for its start.
  std::string_view data;
  std::uint64_t data_address = 0;
};

/// `bytes` start at queue memory or at the control region, or are a simulated board's file, in which the
/// control region is at `board_address`. Refuses anything else with "bad-queue-dump".
QueueDump parse_queue_dump(std::string_view bytes, const std::string& source_name,
                           std::uint64_t board_address);

/// The packets that are still in the queue's slots, oldest first, and the error records. `table` may be
/// empty. The kernels that it knows have names, and those not yet finished have their arguments listed.
std::string describe_queue(const QueueDump& dump, const HostUnitTable& table);

}  // namespace clfit::accel
