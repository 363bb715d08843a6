// The files of HLS tools, unit tables, and AQL packets as the firmware and the dump's reader see them.
#include <cstring>

#include "accel/dump/queue_dump.hpp"
#include "accel/hls/describe_kernel.hpp"
#include "accel/hls/read_kernel.hpp"
#include "base/bytes.hpp"
#include "guarded_board.hpp"

namespace clfit::fuzz {
namespace {

constexpr std::string_view sample_table = R"({"format": "clfit-unit-table", "version": 1, // note
"board": {"address": "0x40000000", "data_bytes": "16KiB", "queue_slots": 4, "timeout_cycles": 1e5,
 "external_address": 4096, "external_bytes": 256, "pointer_bytes": 8, "absolute_addresses": true},
"kernels": [
 {"name": "a", "id": 1, "protocol": "ap_ctrl_hs", "units": ["0x30000000", "0x30010000"],
  "range_registers": {"group_id_x": 16, "global_size_y": 24},
  "arguments": [{"name": "c", "type": "char", "bytes": 1, "register": 32, "bits": 8},
                {"name": "p", "type": "const int*", "register": 40, "bits": 64}]},
 {"name": "b", "id": 2, "protocol": "ap_ctrl_chain", "units": ["0x30020000"], "local_size": [128, 1, 1],
  "range_registers": {"global_id_x": 16}, "arguments": [{"name": "v", "type": "int3", "bytes": 16}]}]})";

/// A byte of settings, the read and write indices, four slots, then data memory.
constexpr std::size_t slots_at = 9;
constexpr std::size_t data_at = slots_at + 4 * sizeof(firmware::Packet);

std::string queue_image(char settings) {
  const std::uint64_t data = (settings & 1) != 0 ? 0x4001'0000 : 0;
  const auto dispatch = [](std::uint64_t kernel, std::uint64_t block, std::uint64_t context) {
    return number_bytes(0x2'0104, 4) + number_bytes(0x1'0001'0040, 8) + number_bytes(0x2'0000'0080, 8) +
           number_bytes(1, 12) + number_bytes(kernel, 8) + number_bytes(block + 32, 8) +
           number_bytes(context, 8) + number_bytes(block, 8);
  };
  std::string image = settings + number_bytes(0, 4) + number_bytes(3, 4) + dispatch(1, data + 64, data + 4) +
                      dispatch(2, data + 128, 0) + number_bytes(0x108, 8) + number_bytes(4096, 48) +
                      number_bytes(0x4001'00c0, 8) + number_bytes(1, 64);
  for (const std::uint32_t word : {0, 2, 2, 1, 5, 0, 0, 64, 1, 1}) image += number_bytes(word, 4);
  return image + std::string(160, '\0');
}

/// Runs the scheduler over a queue image. Returns queue memory afterwards.
std::string serve(const firmware::LoadedTable& table, std::string_view image) {
  const firmware::Settings& settings = table.settings;
  GuardedBoard board(table);
  const auto copy = [&](std::uint32_t address, std::size_t offset, std::size_t size_bytes) {
    for (std::uint32_t at = 0; at + 4 <= size_bytes && offset + at < image.size(); at += 4)
      board.memory[address + at] = little_endian(image.substr(offset + at, 4));
  };
  firmware::Scheduler scheduler(board, table);
  require(scheduler.start(), "the firmware takes the table");
  const std::uint32_t queue = settings.control.bus_address + firmware::queue_offset;
  board.memory[settings.control.bus_address + firmware::control::command] = firmware::control::run_command;
  copy(queue + firmware::queue::read_index, 1, 4);
  copy(queue + firmware::queue::write_index, 5, 4);
  copy(queue + firmware::queue::header_bytes, slots_at,
       std::min(4U, settings.queue_slots) * sizeof(firmware::Packet));
  copy(settings.data.bus_address, data_at, settings.data.bytes);
  for (int turn = 0; turn < 40; ++turn) scheduler.poll();

  std::string dump(firmware::queue::bytes(4) + sizeof(firmware::ErrorLog), '\0');
  for (const auto& [address, word] : board.memory) {
    if (address - queue < dump.size()) std::memcpy(&dump[address - queue], &word, sizeof word);
  }
  return dump;
}

const accel::HostUnitTable& parsed_sample_table() {
  static const accel::HostUnitTable table = accel::parse_table(sample_table, "table.json");
  return table;
}

void read_packets(std::string_view image) {
  static const firmware::LoadedTable sample = accel::to_firmware(parsed_sample_table());
  firmware::LoadedTable table = sample;
  const unsigned settings = image.empty() ? 0 : static_cast<unsigned char>(image[0]);
  table.settings.absolute_addresses = settings & 1U;
  if (table.settings.absolute_addresses == 0) table.settings.external = {};
  table.settings.pointer_bytes = (settings & 2U) != 0 ? 4 : 8;
  table.settings.argument_stride = (settings & 4U) != 0 ? 128 : 1;
  table.kernels[0].whole_range = (settings & 8U) != 0;
  const std::string dump = serve(table, image);
  without_refusal(
      [&] { accel::describe_queue(accel::parse_queue_dump(dump, "dump", 0), parsed_sample_table()); });
}

Inputs packet_seeds() { return {queue_image(0), queue_image(1), queue_image(14)}; }

void read_queue_dump(std::string_view bytes) {
  const accel::QueueDump dump = accel::parse_queue_dump(bytes, "dump", 64);
  require(dump.slots.size() * sizeof(firmware::Packet) < bytes.size(), "the slots are in the dump");
  without_refusal(
      [&] { return accel::describe_queue(dump, parsed_sample_table()) + accel::describe_queue(dump, {}); });
}

Inputs queue_dump_seeds() {
  namespace control = firmware::control;
  std::string with_control(control::size, '\0');
  const std::string image = queue_image(0);
  const std::uint32_t queue_bytes = firmware::queue::bytes(4);
  for (const auto& [offset, word] :
       std::map<std::uint32_t, std::uint32_t>{{control::interface_version, control::version},
                                              {control::core_count, 1},
                                              {control::pointer_bytes, 8},
                                              {control::queue_start, control::size},
                                              {control::queue_bytes, queue_bytes},
                                              {control::data_start, control::size + queue_bytes},
                                              {control::data_bytes, 200}}) {
    with_control.replace(offset, 4, number_bytes(word, 4));
  }
  with_control +=
      number_bytes(0, firmware::queue::write_index) + number_bytes(3, 24) + image.substr(slots_at);
  return {serve(accel::to_firmware(parsed_sample_table()), image), with_control};
}

/// Puts a table that has passed its checks to every use that clfit has for it.
void use_table(const accel::HostUnitTable& table) {
  without_refusal([&] {
    const std::string json = accel::table_json(table);
    require(accel::table_json(accel::parse_table(json, "again.json")) == json,
            "a table is the same once saved");
    accel::table_cpp(table);
  });
  // This may refuse a table that is too large for the simulated board.
  const firmware::LoadedTable loaded = accel::to_firmware(table);
  without_refusal([&] { serve(loaded, queue_image(table.board.absolute_addresses ? 1 : 0)); });
  accel::pack_program_binary(table, "hash");
}

void read_unit_table(std::string_view text) { use_table(accel::parse_table(text, "table.json")); }

Inputs unit_table_seeds() { return {std::string(sample_table), accel::table_json(parsed_sample_table())}; }

void use_unit(const accel::HlsKernel& unit) {
  std::vector<Finding> warnings;
  accel::HostUnitTable table;
  accel::add_kernel(table, accel::describe_kernel(unit, nullptr, warnings), 2);
  table.kernels[0].is_local_size_unknown = false;
  accel::check_table(table);
  without_refusal([&] {
    accel::parse_table(accel::table_json(table), "saved");
    return accel::table_cpp(table) + accel::pack_program_binary(table, "hash");
  });
}

void read_hls_header(std::string_view text) { use_unit(accel::parse_hls_header(text, "xk_hw.h")); }

void read_kernel_xml(std::string_view text) {
  use_unit(
      accel::parse_kernel_xml(text, "kernel.xml", accel::kernel_names_in_xml(text, "kernel.xml").size() - 1));
}

/// The control modules are fuzzed here too, since a kernel may have two.
void read_hls_archive(std::string_view bytes) {
  const io::Bytes archive = bytes.starts_with(member_mark) ? on_heap(zipped(bytes)) : on_heap(bytes);
  use_unit(accel::find_hls_kernel(accel::GeneratedFiles("k.xo", archive), ""));
}

constexpr std::string_view sample_xml =
    R"(<?xml version="1.0"?><root><kernel name="k" language="clc" hwControlProtocol="ap_ctrl_chain">
<ports><port name="S" mode="slave" portType="addressable"/></ports><args>
<arg name="p" addressQualifier="1" id="0" size="0x8" offset="0x10" type="ap_int&lt;8> const *"/>
<arg name="v" addressQualifier="0" id="1" size="4" offset="0x1c" hostOffset="0" hostSize="4" type="int2"/>
<arg name="v" addressQualifier="0" id="1" size="4" offset="0x20" hostOffset="4" hostSize="4" type="int2"/>
<arg name="work_dim" addressQualifier="0" id="" size="4" offset="0x28"/>
</args><compileWorkGroupSize x="4" y="1" z="1"/><maxWorkGroupSize x="0" y="0" z="0"/></kernel></root>)";

Inputs kernel_xml_seeds() { return {std::string(sample_xml)}; }

Inputs hls_archive_seeds() {
  const auto member = [](const char* name, std::string_view text) {
    return std::string(member_mark).append(name).append(member_mark).append(text);
  };
  const std::string verilog =
      member("v/k_control_s_axi.v",
             "// 0x00 : Control signals\n// bit 0 - ap_start\n// 0x10 : Data signal of n\n"
             "// bit 7~0 - n[7:0] (Read/Write)\nlocalparam ADDR_N_DATA_0 = 5'h10;\n") +
      member("v/k_control_r_s_axi.v",
             "// 0x00 : reserved\n// 0x10 : Data signal of p\n// bit 31~0 - p[31:0] (Read/Write)\n"
             "// 0x14 : Data signal of p\n// bit 31~0 - p[63:32] (Read/Write)\n"
             "ADDR_P_DATA_0 = 5'h10,\nADDR_P_DATA_1 = 5'h14;\n");
  const std::string header = member("ip/xk_hw.h",
                                    "#define XK_A_ADDR_AP_CTRL 0\n#define XK_A_ADDR_N_DATA 0x10\n"
                                    "#define XK_A_BITS_N_DATA 8\n#define XK_B_ADDR_P_DATA 0x10\n"
                                    "#define XK_B_BITS_P_DATA 64\n");
  return {verilog, verilog + header, zipped(member("k/kernel.xml", sample_xml), false, true)};
}

Inputs hls_header_seeds() {
  Inputs seeds;
  for (const std::string name : {"copy_bytes", "delay", "filter3x3", "vector_add"})
    seeds.push_back(project_file("examples/accel/x" + name + "_hw.h"));
  return seeds;
}

}  // namespace

std::vector<Target> accel_targets() {
  return {{"hls_archive", read_hls_archive, hls_archive_seeds},
          {"hls_header", read_hls_header, hls_header_seeds},
          {"kernel_xml", read_kernel_xml, kernel_xml_seeds},
          {"packets", read_packets, packet_seeds},
          {"queue_dump", read_queue_dump, queue_dump_seeds},
          {"unit_table", read_unit_table, unit_table_seeds}};
}

}  // namespace clfit::fuzz
