// Refuses a kernel's entry that no unit could match, whether a command or a person wrote it.
#include <fmt/format.h>

#include <algorithm>

#include "accel/table/requirements.hpp"
#include "base/arithmetic.hpp"
#include "firmware/hls.hpp"
#include "io/file/error.hpp"

namespace clfit::accel {
namespace {

class KernelChecker : Requirements {
 public:
  using Requirements::Requirements;

  void check() const {
    for (const TableKernel& kernel : table_.kernels) {
      check_kernel(kernel);
      for (const TableKernel& other : table_.kernels) check_agreement(kernel, other);
    }
  }

 private:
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
};

}  // namespace

void check_kernels(const HostUnitTable& table) { KernelChecker(table).check(); }

}  // namespace clfit::accel
