// The firmware trusts its table, so everything that could make it write to a wrong address is refused here.
#include <fmt/format.h>

#include <algorithm>

#include "accel/table/table.hpp"
#include "base/arithmetic.hpp"
#include "firmware/hls.hpp"
#include "io/file/error.hpp"

namespace clfit::accel {
namespace {

constexpr std::uint64_t bus_bytes = std::uint64_t{1} << 32U;

struct NamedRange {
  std::string what;
  std::uint64_t start;
  std::uint64_t bytes;
};

class TableChecker {
 public:
  explicit TableChecker(const HostUnitTable& table) : table_(table) {}

  void check() const {
    check_settings();
    require_within("the number of kernels", table_.kernels.size(), 1, firmware::max_kernels);
    std::size_t unit_count = 0;
    for (const TableKernel& kernel : table_.kernels) unit_count += kernel.unit_addresses.size();
    require_within("the number of units", unit_count, 1, firmware::max_units);
    for (const TableKernel& kernel : table_.kernels) {
      check_kernel(kernel);
      for (const TableKernel& other : table_.kernels) check_agreement(kernel, other);
    }
    check_address_map();
  }

 private:
  void require(bool holds, std::string_view cause, std::string fix) const {
    if (!holds) refuse_table(table_.source_name, cause, std::move(fix));
  }

  void require_within(std::string_view what, std::uint64_t value, std::uint64_t low,
                      std::uint64_t high) const {
    require(value >= low && value <= high, fmt::format("{} is {}", what, value),
            fmt::format("make it at least {} and at most {}.", low, high));
  }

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
    require(board.external_bytes == 0 || board.absolute_addresses,
            "external memory cannot be told from data memory by relative addresses",
            "set absolute_addresses to true.");
    require(!board.absolute_addresses || board.pointer_bytes == 8 ||
                board.address + board.memory_bytes() <= bus_bytes,
            "data memory lies past 4 GiB, where a pointer of 4 bytes cannot reach",
            "set pointer_bytes to 8.");
    for (const std::uint64_t value : {board.address, board.scheduler_address.value_or(0), board.data_offset,
                                      board.data_bytes, board.external_address, board.external_bytes}) {
      require(value % 64 == 0,
              fmt::format("the board's address or size {:#x} is not a multiple of 64", value), "align it.");
    }
  }

  void check_kernel(const TableKernel& kernel) const {
    require(is_identifier(kernel.name), io::excerpt(kernel.name) + " is not a kernel name",
            "use the name that the kernel has in its source.");
    const auto its = [&](std::string_view what) {
      return fmt::format("{} of kernel \"{}\"", what, kernel.name);
    };
    require_within(its("the id"), kernel.id, kernel.built_in ? 0 : 1, kernel.built_in ? 0xFFFE : UINT32_MAX);
    require_within(its("the number of units"), kernel.unit_addresses.size(), 1, firmware::max_units);
    require_within(its("the number of arguments"), kernel.arguments.size(), 0, firmware::max_arguments);
    if (std::ranges::max(kernel.required_local_size) != 0) {
      for (const std::uint64_t size : kernel.required_local_size)
        require_within(its("a local size"), size, 1, 0xFFFF);
    }

    std::vector<NamedRange> registers{{its("the control block"), 0, firmware::hls::first_kernel_register}};
    for (std::size_t index = 0; index < kernel.range_registers.size(); ++index) {
      const std::uint64_t offset = kernel.range_registers.at(index);
      if (offset != 0) registers.push_back({its("register " + range_value_name(index)), offset, 4});
    }
    std::uint64_t word_count = 0;
    for (const TableArgument& argument : kernel.arguments) {
      const std::string what = its("argument " + io::excerpt(argument.name));
      check_argument(argument, what);
      word_count += argument.is_buffer() ? 2 : divide_up(argument.scalar_bytes, 4);
      if (argument.register_offset == 0) continue;
      registers.push_back({what, argument.register_offset, 4 * divide_up(argument.register_bits, 32)});
    }
    require_within(its("the number of 32-bit words in the arguments"), word_count, 0,
                   firmware::max_argument_words);
    require_apart(registers, 0x1'0000, "take the offsets from the kernel's generated header.");
  }

  void check_argument(const TableArgument& argument, const std::string& what) const {
    const bool printable =
        std::ranges::all_of(argument.type, [](char letter) { return letter >= ' ' && letter <= '~'; });
    require(is_identifier(argument.name) && !argument.type.empty() && printable,
            what + " lacks a plain name and type", "spell both as the kernel's source does.");
    require(
        argument.is_buffer() == (argument.scalar_bytes == 0),
        fmt::format("{} has type {} and {} bytes", what, io::excerpt(argument.type), argument.scalar_bytes),
        "give \"bytes\" for a scalar, and leave it out for a buffer, whose type ends with *.");
    require_within("the size in bytes of " + what, argument.scalar_bytes, 0, 128);
    require((argument.register_offset == 0) == (argument.register_bits == 0),
            what + " has only one of \"register\" and \"bits\"", "give both or neither.");
    if (argument.register_offset == 0) return;

    if (argument.is_buffer()) {
      require_within("the register's width for " + what, argument.register_bits, 1, 64);
      const BoardSettings& board = table_.board;
      const std::uint64_t end = std::max(saturating_add(board.data_address_for_units(), board.data_bytes),
                                         saturating_add(board.external_address, board.external_bytes));
      require(argument.register_bits == 64 || end <= std::uint64_t{1} << argument.register_bits,
              fmt::format("{} has a register of {} bits, but memory reaches up to {:#x}", what,
                          argument.register_bits, end),
              "set unit_data_address to where the units see data memory, or build the kernel with wider "
              "addresses.");
    } else {
      // The fourth element of a vector of three is padding, which may have no register.
      const std::uint64_t least_bytes =
          argument.type.ends_with('3') ? argument.scalar_bytes / 4 * 3 : argument.scalar_bytes;
      const std::uint64_t words = divide_up(argument.register_bits, 32);
      require(words >= divide_up(least_bytes, 4) && words <= divide_up(argument.scalar_bytes, 4),
              fmt::format("{} has {} bytes, but its register has {} bits", what, argument.scalar_bytes,
                          argument.register_bits),
              "check that the header and the source are of the same kernel.");
    }
  }

  /// A packet names its kernel by id and a program binary by name, so the two must agree. Builds that share
  /// an id must be interchangeable, since any of their units may get any group.
  void check_agreement(const TableKernel& one, const TableKernel& other) const {
    require((one.id == other.id) == (one.name == other.name),
            fmt::format(R"(kernels "{}" and "{}" have the ids {} and {})", one.name, other.name, one.id,
                        other.id),
            "give builds of one kernel the same name and id, and other kernels other ones.");
    require(
        one.id != other.id ||
            (one.whole_range == other.whole_range && one.built_in == other.built_in &&
             one.required_local_size == other.required_local_size &&
             std::ranges::equal(one.arguments, other.arguments, {}, &TableArgument::scalar_bytes,
                                &TableArgument::scalar_bytes)),
        fmt::format("two builds of kernel \"{}\" differ in more than their protocol and registers", one.name),
        "give one of them another name and id.");
  }

  void check_address_map() const {
    const BoardSettings& board = table_.board;
    std::vector<NamedRange> map{{"the board's memory", board.bus_address(), board.memory_bytes()}};
    if (board.external_bytes != 0)
      map.push_back({"external memory", board.external_address, board.external_bytes});
    for (const TableKernel& kernel : table_.kernels) {
      for (const std::uint64_t address : kernel.unit_addresses) {
        map.push_back(
            {fmt::format("a unit of kernel \"{}\"", kernel.name), address, kernel.register_span_bytes()});
      }
    }
    require_apart(
        map, bus_bytes,
        "give each the address that it has on the scheduler's 32-bit bus. The board's memory is at its "
        "address, or at its scheduler_address if it has one; --board KEY=VALUE sets them.");
  }

  void require_apart(std::vector<NamedRange> ranges, std::uint64_t limit, const std::string& fix) const {
    std::ranges::stable_sort(ranges, {}, &NamedRange::start);
    const NamedRange* before = nullptr;
    for (const NamedRange& range : ranges) {
      const std::string here = fmt::format("{}, at {:#x},", range.what, range.start);
      require(range.start % 4 == 0, here + " is not at a multiple of 4", fix);
      require(saturating_add(range.start, range.bytes) <= limit,
              fmt::format("{} ends past {:#x}", here, limit), fix);
      if (before != nullptr) {
        require(before->start + before->bytes <= range.start, here + " overlaps " + before->what, fix);
      }
      before = &range;
    }
  }

  const HostUnitTable& table_;
};

}  // namespace

void refuse_table(const std::string& source_name, std::string_view cause, std::string fix) {
  io::refuse_at({source_name}, FindingId::bad_unit_table, cause, std::move(fix));
}

void check_table(const HostUnitTable& table) { TableChecker(table).check(); }

}  // namespace clfit::accel
