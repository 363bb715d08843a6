// The firmware trusts its table, so everything that could make it write to a wrong address is refused here.
#include <fmt/format.h>

#include <algorithm>

#include "accel/table/requirements.hpp"
#include "base/arithmetic.hpp"
#include "io/file/error.hpp"

namespace clfit::accel {
namespace {

constexpr std::uint64_t bus_bytes = std::uint64_t{1} << 32U;

class TableChecker : Requirements {
 public:
  using Requirements::Requirements;

  void check() const {
    check_settings();
    require_within("the number of kernels", table_.kernels.size(), 1, firmware::max_kernels);
    std::size_t unit_count = 0;
    for (const TableKernel& kernel : table_.kernels) unit_count += kernel.unit_addresses.size();
    require_within("the number of units", unit_count, 1, firmware::max_units);
    check_kernels(table_);
    check_address_map();
  }

 private:
  void check_settings() const {
    const BoardSettings& board = table_.board;
    require_within("queue_slots", board.queue_slots, 1, 65536);
    // The driver keeps 4096 bytes, and takes as many for printf and a few for each launch.
    require_within("data_bytes", board.data_bytes, 0x4000, bus_bytes - 1);
    require_within("data_offset", board.data_offset, board.control_bytes(), bus_bytes - 1);
    require_within("clock_hertz", board.clock_hertz, 100'000, 10'000'000'000);
    require_within("timeout_cycles", board.timeout_cycles, 1, unlimited);
    // The driver takes small addresses for the names of its other back ends.
    require_within("address", board.address, 0x1000, std::uint64_t{1} << 48U);
    require(board.pointer_bytes == 4 || board.pointer_bytes == 8,
            fmt::format("pointer_bytes is {}", board.pointer_bytes), "make it 4 or 8.");
    require(board.argument_stride == 1 || board.argument_stride == 128,
            fmt::format("argument_stride is {}", board.argument_stride),
            "make it 1 for PoCL up to 7.1, which packs arguments, or 128 from PoCL 7.2.");
    require(!board.absolute_addresses || board.pointer_bytes == 8 ||
                board.address + board.memory_bytes() <= bus_bytes,
            "data memory lies past 4 GiB, where a pointer of 4 bytes cannot reach",
            "set pointer_bytes to 8.");
    for (const std::uint64_t value : {board.address, board.scheduler_address.value_or(0), board.data_offset,
                                      board.data_bytes, board.external_address, board.external_bytes}) {
      require(value % 64 == 0,
              fmt::format("the board's address or size {:#x} is not a multiple of 64", value), "align it.");
    }
    require_apart({{"data memory as the units see it", board.data_address_for_units(), board.data_bytes}},
                  UINT64_MAX - 1, "correct unit_data_address.");
    if (board.external_bytes != 0) check_external_memory();
  }

  void check_external_memory() const {
    const BoardSettings& board = table_.board;
    require(board.absolute_addresses, "external memory cannot be told from data memory by relative addresses",
            "set absolute_addresses to true.");
    require_apart({{"data memory", board.data_address(), board.data_bytes},
                   {"external memory", board.external_address, board.external_bytes}},
                  std::uint64_t{1} << 63U, "give each the address that the host has for it.");
    require_apart(
        {{"external memory as the units see it", board.external_address_for_units(), board.external_bytes}},
        std::uint64_t{1} << 63U, "correct unit_external_address.");
    require(board.pointer_bytes == 8 || board.low_external_bytes() == board.external_bytes,
            "external memory lies past 4 GiB, where a pointer of 4 bytes cannot reach",
            "set pointer_bytes to 8; or give the host lower addresses for it, and the true one as "
            "unit_external_address.");
    require(board.external_address != 0 || board.external_address_for_units() == 0,
            "a buffer at the start of external memory would be a null pointer, which the units get unchanged",
            "start external memory at 0x1000, and move unit_external_address as far.");
  }

  void check_address_map() const {
    const BoardSettings& board = table_.board;
    std::vector<NamedRange> map{{"the board's memory", board.bus_address(), board.memory_bytes()}};
    if (board.low_external_bytes() != 0)
      map.push_back({"external memory", board.external_address, board.low_external_bytes()});
    for (const TableKernel& kernel : table_.kernels) {
      for (const std::uint64_t address : kernel.unit_addresses) {
        for (const auto [offset, span_bytes] : kernel.interfaces()) {
          map.push_back({fmt::format("{}a unit of kernel \"{}\"",
                                     offset != 0 ? "the second interface of " : "", kernel.name),
                         saturating_add(address, offset), span_bytes});
        }
      }
    }
    require_apart(
        map, bus_bytes,
        "give each the address that it has on the scheduler's 32-bit bus. The board's memory is at its "
        "address, or at its scheduler_address if it has one; --board KEY=VALUE sets them.");
  }
};

}  // namespace

void refuse_table(const std::string& source_name, std::string_view cause, std::string fix) {
  io::refuse_at({source_name}, FindingId::bad_unit_table, cause, std::move(fix));
}

void check_table(const HostUnitTable& table) { TableChecker(table).check(); }

}  // namespace clfit::accel
