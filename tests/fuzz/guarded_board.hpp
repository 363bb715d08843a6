// A bus for any unit table, on which an access outside the table's memory and units is a fault.
#pragma once

#include <map>

#include "../firmware/fake_unit.hpp"
#include "firmware/scheduler.hpp"
#include "target.hpp"

namespace clfit::fuzz {

class GuardedBoard {
 public:
  explicit GuardedBoard(const firmware::LoadedTable& table) : table_(table), units_(table.unit_count) {
    for (std::uint32_t index = 0; index < table.unit_count; ++index)
      units_[index].chained = kernel_of(index).protocol == firmware::Protocol::ap_ctrl_chain;
  }

  std::uint32_t read(std::uint32_t address) {
    pass_time();
    if (test::FakeUnit* unit = controlled_unit(address)) return unit->read(address - address_of(*unit));
    require(is_memory(address), "each read is of the board's memory");
    // A launch may have 2^96 groups. The scheduler gives it up when a new host clears the queue.
    return access_count_ > patience ? 0 : memory[address];
  }

  void write(std::uint32_t address, std::uint32_t word) {
    pass_time();
    if (test::FakeUnit* unit = controlled_unit(address)) {
      const char* broken_rule = unit->write(address - address_of(*unit), word);
      return require(broken_rule == nullptr, "each unit is driven by its protocol");
    }
    require(is_memory(address) || is_kernel_register(address),
            "each write is to memory or to a unit's register");
    memory[address] = word;
  }

  void fence() {}
  [[nodiscard]] std::uint32_t cycles() const { return access_count_ * 1000; }
  std::uint32_t wait_for_units() { return UINT32_MAX; }
  void reset_unit(std::uint32_t unit) { units_.at(unit).reset(); }
  std::uint32_t take_unit_faults() { return 0; }

  /// The words that were written, by their bus address.
  std::map<std::uint32_t, std::uint32_t> memory;

 private:
  static constexpr std::uint32_t patience = 1000;

  void pass_time() { require(++access_count_ < 100 * patience, "the scheduler lets go of a cleared queue"); }

  [[nodiscard]] const firmware::LoadedTable::Kernel& kernel_of(std::uint32_t unit) const {
    return table_.kernels[table_.units[unit].kernel];
  }
  [[nodiscard]] std::uint32_t address_of(const test::FakeUnit& unit) const {
    return table_.units[&unit - units_.data()].address;
  }

  test::FakeUnit* controlled_unit(std::uint32_t address) {
    require(address % 4 == 0, "each access is aligned");
    for (test::FakeUnit& unit : units_) {
      if (address - address_of(unit) >= firmware::hls::first_kernel_register) continue;
      unit.advance(access_count_);
      return &unit;
    }
    return nullptr;
  }

  [[nodiscard]] bool is_memory(std::uint32_t address) const {
    const auto is_in = [&](const firmware::MemoryRegion& region) {
      return std::uint64_t{address - region.bus_address} + 4 <= region.bytes;
    };
    return is_in(table_.settings.control) || is_in(table_.settings.data) || is_in(table_.settings.external);
  }

  [[nodiscard]] bool is_kernel_register(std::uint32_t address) const {
    for (std::uint32_t unit = 0; unit < table_.unit_count; ++unit) {
      const std::uint32_t offset = address - table_.units[unit].address;
      for (const std::uint32_t known : kernel_of(unit).range_registers) {
        if (offset == known) return true;
      }
      for (const firmware::Argument& argument : kernel_of(unit).arguments) {
        if (offset - argument.register_offset < 4U * argument.register_words) return true;
      }
    }
    return false;
  }

  const firmware::LoadedTable& table_;
  std::vector<test::FakeUnit> units_;
  std::uint32_t access_count_ = 0;
};

}  // namespace clfit::fuzz
