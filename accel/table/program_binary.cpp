#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <fmt/format.h>

#include "accel/table/table.hpp"
#include "base/bytes.hpp"
#include "base/error.hpp"

namespace clfit::accel {
namespace {

std::uint64_t fnv1_hash(std::string_view text) {
  std::uint64_t hash = 0xCBF29CE484222325;
  for (const char letter : text) hash = hash * 0x100000001B3 ^ static_cast<unsigned char>(letter);
  return hash;
}

std::string text_field(std::string_view text) { return little_endian_bytes(text.size(), 4).append(text); }

std::string argument_record(const TableArgument& argument) {
  constexpr std::string_view const_word = "const ";
  const bool buffer = argument.is_buffer();
  const bool is_const = argument.type.starts_with(const_word);
  return little_endian_bytes(CL_KERNEL_ARG_ACCESS_NONE, 4) +
         little_endian_bytes(buffer ? CL_KERNEL_ARG_ADDRESS_GLOBAL : CL_KERNEL_ARG_ADDRESS_PRIVATE, 4) +
         little_endian_bytes(buffer && is_const ? CL_KERNEL_ARG_TYPE_CONST : CL_KERNEL_ARG_TYPE_NONE, 8) +
         little_endian_bytes(buffer ? 1 : 0, 4) +
         little_endian_bytes(buffer ? sizeof(cl_mem) : argument.scalar_bytes, 4) + text_field(argument.name) +
         text_field(argument.type.substr(is_const ? const_word.size() : 0));
}

std::string kernel_record(const TableKernel& kernel, std::string_view firmware_image) {
  constexpr std::uint64_t has_all_argument_metadata = 31;
  std::string arguments;
  for (const TableArgument& argument : kernel.arguments) arguments += argument_record(argument);

  // The driver takes no empty image.
  const std::string_view image = firmware_image.empty() ? kernel.name : firmware_image;
  const std::string folder = "/" + kernel.name + "/0-0-0/";
  const std::string files = text_field(folder + "parallel.img") + text_field(image) +
                            text_field(folder + "kernel_address.txt") +
                            text_field(fmt::format("kernel address = {}\n", kernel.id));

  std::string rest = little_endian_bytes(files.size(), 8) + little_endian_bytes(arguments.size(), 4) +
                     text_field(kernel.name) + little_endian_bytes(kernel.arguments.size(), 4) +
                     little_endian_bytes(/* local variables */ 0, 4);
  for (const std::uint64_t size : kernel.required_local_size) {
    rest += little_endian_bytes(kernel.is_regrouped() ? 0 : size, 8);
  }
  rest += text_field(/* attributes */ "") + little_endian_bytes(has_all_argument_metadata, 4) +
          little_endian_bytes(/* flags */ 0, 4) + arguments + files;
  return little_endian_bytes(8 + rest.size(), 8) + rest;
}

/// The driver never replaces files in its cache, so the folder's name must follow from the content.
std::string cache_folder_name(const std::string& content) {
  std::string name;
  while (name.size() < 40) name += fmt::format("{:016x}", fnv1_hash(name + content));
  name.resize(40);
  name[2] = '/';
  return name;
}

}  // namespace

std::string pack_program_binary(const HostUnitTable& table, std::string_view device_hash,
                                std::string_view firmware_image) {
  check_table(table);
  require_known_local_sizes(table);
  std::string records;
  std::size_t kernel_count = 0;
  for (const TableKernel& kernel : table.kernels) {
    if (kernel.id == 0 || table.find_kernel(kernel.id) != &kernel) continue;
    records += kernel_record(kernel, firmware_image);
    ++kernel_count;
  }
  if (kernel_count == 0) {
    refuse(FindingId::bad_unit_table,
           table.source_name + " has only a kernel with id 0, which a program binary cannot hold.",
           "launch it as the built-in kernel that it is, or give it another id.");
  }
  constexpr std::uint64_t container_version = 9;
  return std::string("poclbin") + '\0' + little_endian_bytes(fnv1_hash(device_hash), 8) +
         little_endian_bytes(container_version, 4) + little_endian_bytes(kernel_count, 4) +
         little_endian_bytes(std::uint64_t{CL_PROGRAM_BINARY_TYPE_EXECUTABLE} << 32U, 8) +
         little_endian_bytes(/* root entries */ 0, 4) + cache_folder_name(records) + '\0' + records;
}

std::string driver_parameters(const HostUnitTable& table) {
  // The driver would load the device name's .img file from the working folder, if there were one.
  std::string parameters = fmt::format("{:#x},clfit-scheduler", table.board.address);
  for (const TableKernel& kernel : table.kernels) {
    if (kernel.built_in && table.find_kernel(kernel.id) == &kernel)
      parameters += fmt::format(",{}", kernel.id);
  }
  // This id admits program binaries. Without it, the driver may also run kernels out of order.
  return parameters + ",65535";
}

}  // namespace clfit::accel
