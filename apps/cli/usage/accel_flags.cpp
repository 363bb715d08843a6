#include "cli/usage/accel_flags.hpp"

namespace clfit::cli {
namespace {

void add_accel_table(CLI::App& accel, AccelFlags& flags) {
  AccelTableFlags& table = flags.table;
  CLI::App& command =
      *accel.add_subcommand("table", "Make a unit table from what an HLS tool wrote, or from OpenCL C");
  command
      .add_option("INPUT", table.input,
                  "A .xo, kernel.xml, x<kernel>_hw.h, *_s_axi.v, a folder with any of them, or a .cl")
      ->required();
  add_option(command, "-o,--output", "FILE", flags.output_path, "The unit table, in JSON")->required();
  command.add_flag("--add", table.add, "Add the kernel to the table that is already there");
  add_option(command, "--source", "FILE", table.source,
             "The kernel's OpenCL C, for its parameters' types and local size");
  add_option(command, "-D", "NAME[=VALUE]", table.defines, "A macro for the source");
  add_option(command, "-I", "DIR", table.include_folders, "An include folder for the source");
  add_option(command, "--kernel", "NAME", table.kernel_name,
             "Which of several kernels; or the name for the only one");
  auto* const units = command.add_option("--units", table.unit_count, "How many units, at made-up addresses")
                          ->check(CLI::Range(1U, AccelTableFlags::max_units));
  add_option(command, "--at", "ADDRESS,...", table.addresses, "Each unit's address on the scheduler's bus")
      ->delimiter(',')
      ->excludes(units);
  add_option(command, "--second-interface", "OFFSET", table.second_interface,
             "How far a second control interface lies behind each unit's address");
  add_option(command, "--local", "X[,Y[,Z]]", table.local_size,
             "The only local size that the kernel works with")
      ->delimiter(',')
      ->check(CLI::Range(1, 65535));
  add_option(command, "--board", "KEY=VALUE", table.board_settings,
             "A setting of the board, such as address=0x70000000");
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
    add_option(*command, "-o,--output", "FILE", flags.output_path, output)->required();
    return command;
  };
  CLI::App* pack = add("pack", "Pack the program binary through which PoCL launches a table's kernels",
                       "The file for clCreateProgramWithBinary");
  add_option(*pack, "--hash", "HASH", flags.hash, "The driver's POCL_ALMAIF0_HASH")->capture_default_str();
  add_option(*pack, "--image", "FILE", flags.image_path,
             "The firmware, for a processor whose instruction memory the driver loads");
  add("embed", "Write a unit table as C++ for the firmware", "The header");
}

void add_accel_decode(CLI::App& accel, AccelFlags& flags) {
  CLI::App& command =
      *accel.add_subcommand("decode", "Print the packets and error records in a copy of a board's memory");
  command
      .add_option("DUMP", flags.dump_path,
                  "Memory from the control region or the queue on, or a simulated board's file")
      ->required();
  add_option(command, "--table", "FILE", flags.table_path,
             "The board's unit table, for its address, names and arguments");
}

void add_accel_board(CLI::App& accel, AccelFlags& flags) {
  AccelBoardFlags& board = flags.board;
  CLI::App& command =
      *accel.add_subcommand("board", "Simulate a board for an OpenCL program, or until Ctrl-C");
  command.add_option("TABLE", flags.table_path, "The unit table")->required();
  command.add_option("PROGRAM", board.program, "After --, the program and its arguments");
  add_option(command, "--rtl", "[KERNEL=]DIR", board.rtl_places,
             "The units' Verilog: a folder or an .xo file. Repeat it for several")
      ->allow_extra_args(false);
  add_option(command, "--source", "FILE", board.sources,
             "The kernels' OpenCL C. It runs as their units, or is compared with their Verilog")
      ->allow_extra_args(false);
  add_option(command, "-D", "NAME[=VALUE]", board.defines, "A macro for the source")->allow_extra_args(false);
  add_option(command, "-I", "DIR", board.include_folders, "An include folder for the source")
      ->allow_extra_args(false);
  add_option(command, "--platform", "NAME", board.platform_name,
             "The platform's name, for a program that looks for a vendor's");
  add_option(command, "--pocl", "FILE", board.pocl, "Use the real almaif driver, in this library of PoCL")
      ->envname("CLFIT_ALMAIF_OPENCL");
  add_option(command, "--memory", "SIZE", board.memory_size,
             "The size of the buffers' memory, if not the table's");
  add_option(command, "--memory-bandwidth", "SIZE", board.memory_bandwidth,
             "The bytes a second that all units share; 4GB if not given");
  add_option(command, "--memory-latency", "CYCLES", board.memory_latency_cycles,
             "How long memory takes to answer a unit; 30 if not given")
      ->check(CLI::Range(1, 100'000));
  add_option(command, "--file", "FILE", board.memory_path, "Keep the board's memory in this file");
  add_option(command, "--waveform", "FILE", board.waveform_path, "Write every unit's signals, as VCD");
  add_option(command, "--trace", "FILE", board.trace_path,
             "Write a timeline of packets and groups, for Perfetto");
  add_option(command, "--report", "FILE", board.report_path, "Write cycles and utilisation, as JSON");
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
