#include "cli/usage/accel_flags.hpp"

#include <CLI/CLI.hpp>

namespace clfit::cli {
namespace {

void add_accel_table(CLI::App& accel, AccelFlags& flags) {
  AccelTableFlags& table = flags.table;
  CLI::App& command = *accel.add_subcommand("table", "Turn an HLS tool's x<kernel>_hw.h into a unit table");
  command.add_option("HEADER", table.header, "The generated header")->required();
  command.add_option("-o,--output", flags.output_path, "The unit table, in JSON")
      ->type_name("FILE")
      ->required();
  command.add_flag("--add", table.add, "Add the kernel to the table that is already there");
  command
      .add_option("--source", table.source, "The kernel's OpenCL C, for its parameters' types and local size")
      ->type_name("FILE");
  command.add_option("-D", table.defines, "A macro for the source")
      ->type_name("NAME[=VALUE]")
      ->allow_extra_args(false);
  command.add_option("-I", table.include_folders, "An include folder for the source")
      ->type_name("DIR")
      ->allow_extra_args(false);
  command.add_option("--kernel", table.kernel_name, "The kernel's name, if not the header's")
      ->type_name("NAME");
  auto* const units = command.add_option("--units", table.unit_count, "How many units, at made-up addresses")
                          ->check(CLI::Range(1U, AccelTableFlags::max_units));
  command.add_option("--at", table.addresses, "Each unit's address on the scheduler's bus")
      ->type_name("ADDRESS,...")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->excludes(units);
  command.add_option("--local", table.local_size, "The only local size that the kernel works with")
      ->type_name("X[,Y[,Z]]")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(CLI::Range(1, 65535));
  command.add_option("--board", table.board_settings, "A setting of the board, such as address=0x70000000")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false);
  command.add_option("--protocol", table.protocol, "For a header that has lost its comments")
      ->check(CLI::IsMember({"ap_ctrl_hs", "ap_ctrl_chain"}));
  auto* const id =
      command.add_option("--id", table.id, "The kernel's number in packets; a free one if left out")
          ->check(CLI::Range(1U, UINT32_MAX));
  command
      .add_option("--built-in", table.built_in_id, "The id of the PoCL built-in kernel that it implements")
      ->excludes(id);
  command.add_flag("--whole-range", table.whole_range, "Start it once for a launch, not for each work-group");
}

void add_accel_pack_and_embed(CLI::App& accel, AccelFlags& flags) {
  const auto add = [&](const char* name, const char* purpose, const char* output) {
    CLI::App* command = accel.add_subcommand(name, purpose);
    command->add_option("TABLE", flags.table_path, "The unit table")->required();
    command->add_option("-o,--output", flags.output_path, output)->type_name("FILE")->required();
    return command;
  };
  CLI::App* pack = add("pack", "Pack the program binary through which PoCL launches a table's kernels",
                       "The file for clCreateProgramWithBinary");
  pack->add_option("--hash", flags.hash, "The driver's POCL_ALMAIF0_HASH")
      ->type_name("HASH")
      ->capture_default_str();
  add("embed", "Write a unit table as C++ for the firmware", "The header");
}

void add_accel_decode(CLI::App& accel, AccelFlags& flags) {
  CLI::App& command =
      *accel.add_subcommand("decode", "Print the packets and error records in a copy of a board's memory");
  command
      .add_option("DUMP", flags.dump_path,
                  "Memory from the control region or the queue on, or a simulated board's file")
      ->required();
  command
      .add_option("--table", flags.table_path, "The board's unit table, for its address, names and arguments")
      ->type_name("FILE");
}

void add_accel_board(CLI::App& accel, AccelFlags& flags) {
  AccelBoardFlags& board = flags.board;
  CLI::App& command =
      *accel.add_subcommand("board", "Simulate a board for an OpenCL program, or until Ctrl-C");
  command.add_option("TABLE", flags.table_path, "The unit table")->required();

  command.add_option("PROGRAM", board.program, "After --, the program and its arguments");
  command.add_option("--pocl", board.pocl, "The library of a PoCL that has the almaif driver")
      ->type_name("FILE")
      ->envname("CLFIT_ALMAIF_OPENCL");
  command.add_option("--memory", board.memory_size, "The size of data memory, if not the table's")
      ->type_name("SIZE");
  command.add_option("--file", board.memory_path, "Keep the board's memory in this file")->type_name("FILE");
  command.add_option("--waveform", board.waveform_path, "Write every unit's signals, as VCD")
      ->type_name("FILE");
  command.add_option("--trace", board.trace_path, "Write a timeline of packets and groups, for Perfetto")
      ->type_name("FILE");
  command.add_option("--report", board.report_path, "Write cycles and utilisation, as JSON")
      ->type_name("FILE");
  command.add_flag("--quiet", board.quiet, "Print errors only");
}

}  // namespace

CLI::App& add_accel_flags(CLI::App& app, AccelFlags& flags) {
  CLI::App& accel =
      *app.add_subcommand("accel", "Tools for FPGA accelerators that run clfit's work-group scheduler");
  accel.require_subcommand(1);
  add_accel_table(accel, flags);
  add_accel_pack_and_embed(accel, flags);
  add_accel_decode(accel, flags);
  add_accel_board(accel, flags);
  accel.add_subcommand("bench", "Measure the scheduler on the simulated board");
  return accel;
}

}  // namespace clfit::cli
