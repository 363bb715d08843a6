// Refuses a kernel's entry that no unit could match, whether a command or a person wrote it.
#include <fmt/format.h>

#include <algorithm>

#include "accel/table/argument_types.hpp"
#include "accel/table/requirements.hpp"
#include "base/arithmetic.hpp"
#include "base/element_type.hpp"
#include "firmware/hls.hpp"
#include "io/file/error.hpp"

namespace clfit::accel {
namespace {

constexpr std::uint64_t most_arguments = 1024;
constexpr std::uint64_t most_value_bytes = 4096;

void require_known_local_size(const TableKernel& kernel, const std::string& source_name) {
  if (!kernel.is_local_size_unknown) return;
  refuse_table(
      source_name,
      fmt::format("nothing says which local size kernel \"{}\" was built for, and a launch with another "
                  "would be wrong",
                  kernel.name),
      "make the table again with --local X[,Y[,Z]], or with a --source that has reqd_work_group_size. If the "
      "unit suits any local size, remove \"local_size_unknown\" from the table.");
}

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
  void require_at_most(std::string_view what, std::uint64_t value, std::uint64_t limit) const {
    require(value <= limit, fmt::format("{} is {}, and the scheduler takes at most {}", what, value, limit),
            "let the kernel read some of its values from a buffer.");
  }

  void check_kernel(const TableKernel& kernel) const {
    require(is_identifier(kernel.name), io::excerpt(kernel.name) + " is not a kernel name",
            "use the name that the kernel has in its source.");
    const auto its = [&](std::string_view what) {
      return fmt::format("{} of kernel \"{}\"", what, kernel.name);
    };
    require_within(its("the id"), kernel.id, kernel.built_in ? 0 : 1, kernel.built_in ? 0xFFFE : UINT32_MAX);
    require_within(its("the number of units"), kernel.unit_addresses.size(), 1, firmware::max_units);
    require_at_most(its("the number of arguments"), kernel.arguments.size(), most_arguments);
    if (std::ranges::max(kernel.required_local_size) != 0) {
      for (const std::uint64_t size : kernel.required_local_size)
        require_within(its("a local size"), size, 1, 0xFFFF);
    }

    std::vector<NamedRange> registers{{its("the control block"), 0, firmware::hls::first_kernel_register}};
    for (std::size_t index = 0; index < kernel.range_registers.size(); ++index) {
      const std::uint64_t offset = kernel.range_registers.at(index);
      if (offset != 0) registers.push_back({its("register " + range_value_name(index)), offset, 4});
    }
    for (const TableArgument& argument : kernel.arguments) {
      const std::string what = its("argument " + io::excerpt(argument.name));
      check_argument(argument, what);
      if (argument.register_offset == 0) continue;
      registers.push_back({what, argument.register_offset, 4 * divide_up(argument.register_bits, 32)});
    }
    check_registers(kernel, std::move(registers));
    for (std::size_t axis = 0; kernel.whole_range && axis < 3; ++axis) {
      const std::size_t group_id = firmware::value::group_id + axis;
      require(
          kernel.range_registers.at(group_id) == 0,
          fmt::format(
              "kernel \"{}\" has the register {}, so one start runs one work-group and not the whole range",
              kernel.name, range_value_name(group_id)),
          R"(leave out --whole-range, or "whole_range" in the table.)");
    }
    if (!kernel.built_in) return;
    check_built_in(kernel);
    // A host program needs no program binary to reach it.
    require_known_local_size(kernel, table_.source_name);
  }

  void check_registers(const TableKernel& kernel, std::vector<NamedRange> registers) const {
    constexpr std::uint64_t interface_bytes = 0x1'0000;
    const std::string fix = "take the offsets from the files that the HLS tool generated.";
    if (const std::uint64_t second = kernel.second_interface_offset; second != 0) {
      const std::string what = fmt::format("the second interface of kernel \"{}\"", kernel.name);
      require_within("the offset of " + what, second, std::uint64_t{2} * firmware::hls::first_kernel_register,
                     UINT32_MAX - interface_bytes);
      for (const NamedRange& range : registers) {
        require(range.start >= second || saturating_add(range.start, range.bytes) <= interface_bytes,
                fmt::format("{}, at {:#x}, is on neither interface", range.what, range.start), fix);
      }
      registers.push_back({"the reserved words of " + what, second, firmware::hls::first_kernel_register});
    }
    require_apart(std::move(registers), kernel.second_interface_offset + interface_bytes, fix);
  }

  /// The driver lays out a built-in kernel's arguments by its own list, whatever the table says.
  void check_built_in(const TableKernel& kernel) const {
    const BuiltInKernel* built_in = find_built_in_kernel(kernel.id);
    if (built_in == nullptr) return;
    const auto serves = [&](const TableArgument& argument, std::string_view type) {
      const std::optional<ElementType> wanted = number_in_type(type);
      const std::optional<ElementType> given = number_in_type(argument.type);
      if (!wanted || argument.scalar_bytes != (type.ends_with('*') ? 0 : wanted->size_bytes)) return false;
      // A copy may move elements of any type, and uint is what a header without a source gives.
      return kernel.id == 0 || !given || given->kind == TypeKind::u32 ||
             unsigned_kind(given->kind) == unsigned_kind(wanted->kind);
    };
    std::vector<std::string_view> types;
    types.reserve(kernel.arguments.size());
    for (const TableArgument& argument : kernel.arguments) types.emplace_back(argument.type);
    require(
        std::ranges::equal(kernel.arguments, built_in->parameter_types, serves),
        fmt::format("built-in kernel {} is {}({}), but kernel \"{}\" takes ({})", kernel.id, built_in->name,
                    fmt::join(built_in->parameter_types, ", "), kernel.name, fmt::join(types, ", ")),
        "give the id of the built-in kernel that it implements, or leave that out and load it from the "
        "program binary.");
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
    require_at_most("the size in bytes of " + what, argument.scalar_bytes, most_value_bytes);
    require((argument.register_offset == 0) == (argument.register_bits == 0),
            what + " has only one of \"register\" and \"bits\"", "give both or neither.");
    if (!argument.is_buffer()) return check_value(argument, what);

    if (argument.register_offset != 0) {
      require_within("the register's width for " + what, argument.register_bits, 1, 64);
      const BoardSettings& board = table_.board;
      const std::uint64_t end =
          std::max(saturating_add(board.data_address_for_units(), board.data_bytes),
                   saturating_add(board.external_address_for_units(), board.external_bytes));
      require(argument.register_bits == 64 || end <= std::uint64_t{1} << argument.register_bits,
              fmt::format("{} has a register of {} bits, but memory reaches up to {:#x}", what,
                          argument.register_bits, end),
              "set unit_data_address to where the units see data memory, or build the kernel with wider "
              "addresses.");
    }
  }

  void check_value(const TableArgument& argument, const std::string& what) const {
    const std::optional<ElementType> number = number_in_type(argument.type);
    // The fourth element of a vector of three is padding, which may have no register.
    const std::uint64_t least_bytes =
        number ? number->lanes * scalar_bytes(number->kind) : argument.scalar_bytes;
    if (number) {
      require(argument.scalar_bytes == number->size_bytes || argument.scalar_bytes == least_bytes,
              fmt::format("{} has type {} and {} bytes", what, argument.type, argument.scalar_bytes),
              fmt::format("make \"bytes\" {}, or correct the type.", number->size_bytes));
    }
    if (argument.register_offset == 0) return;

    const std::uint64_t bits = argument.register_bits;
    const std::uint64_t words = divide_up(bits, 32);
    bool fits = words >= divide_up(least_bytes, 4) && words <= divide_up(argument.scalar_bytes, 4);
    if (number) {
      // A port of C++ may be an integer of any width, but a float has no bits to spare.
      if (is_real(number->kind)) fits = fits && bits >= 8 * least_bytes;
      // The scheduler fills a register's other bits with zeros, which would lose a sign.
      if (number->kind != unsigned_kind(number->kind) || is_real(number->kind))
        fits = fits && bits <= 8 * argument.scalar_bytes;
    }
    require(fits,
            fmt::format("{} has {} bytes, but its register has {} bits", what, argument.scalar_bytes, bits),
            "check that the unit was built from this source, and that the type is the port's.");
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

void require_known_local_sizes(const HostUnitTable& table) {
  for (const TableKernel& kernel : table.kernels) require_known_local_size(kernel, table.source_name);
}

}  // namespace clfit::accel
