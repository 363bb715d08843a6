#include "cli/accel_command.hpp"

#include <CLI/CLI.hpp>

#include <filesystem>
#include <iostream>
#include <memory>

#include "accel/hls/describe_kernel.hpp"
#include "accel/table/program_binary.hpp"
#include "accel/dump/queue_dump.hpp"
#include "accel/table/file.hpp"
#include "base/bytes.hpp"
#include "base/error.hpp"
#include "cli/file_names.hpp"
#include "cli/print_result.hpp"
#include "frontend/program.hpp"
#include "io/file/claims.hpp"
#include "io/file/error.hpp"
#include "io/file/input.hpp"
#include "io/file/output/output_file.hpp"
#include "io/file/whole_file.hpp"

namespace clfit::cli {
namespace {

void write_accel_output(const std::string& path, std::string_view content) {
  io::OutputFile file(path);
  file.write(content);
  file.commit();
}

struct AccelTableOptions {
  std::string header;
  std::string output;
  std::string source;
  frontend::Options source_options;
  std::string kernel_name;
  std::string protocol;
  std::size_t unit_count = 1;
  std::vector<std::string> addresses;
  std::vector<std::string> board_settings;
  std::vector<std::uint32_t> local_size;
  std::optional<std::uint32_t> id;
  std::optional<std::uint32_t> built_in_id;
  bool whole_range = false;
  bool add = false;
};

accel::TableKernel kernel_from_files(const AccelTableOptions& options, std::vector<Finding>& warnings) {
  accel::HlsHeader header = accel::parse_hls_header(io::read_file(options.header), options.header);
  if (!options.kernel_name.empty()) header.kernel_name = options.kernel_name;
  if (!options.protocol.empty()) {
    header.protocol =
        options.protocol == "ap_ctrl_hs" ? accel::Protocol::ap_ctrl_hs : accel::Protocol::ap_ctrl_chain;
  }
  accel::KernelChoices choices{.whole_range = options.whole_range};
  if (options.local_size.size() > 3)
    refuse(FindingId::usage, "--local has more than three sizes.", "write X[,Y[,Z]].");
  if (!options.local_size.empty()) {
    std::ranges::copy(options.local_size,
                      choices.local_size.emplace(std::array<std::uint64_t, 3>{1, 1, 1}).begin());
  }
  if (options.source.empty()) return accel::describe_kernel(header, nullptr, warnings, choices);
  frontend::Options source_options = options.source_options;
  source_options.file_name = options.source;
  const frontend::Program program(io::read_file(options.source), source_options);
  protect_source_files(program);
  return accel::describe_kernel(header, &accel::pick_kernel(program.kernels(), header.kernel_name), warnings,
                                choices);
}

void run_accel_table(const AccelTableOptions& options) {
  std::vector<Finding> warnings;
  accel::TableKernel kernel = kernel_from_files(options, warnings);
  kernel.id = options.built_in_id.value_or(options.id.value_or(0));
  kernel.built_in = options.built_in_id.has_value();
  for (const std::string& text : options.addresses) {
    const auto address = accel::parse_address(text);
    if (!address)
      refuse(FindingId::usage, "--at has " + io::excerpt(text) + ", which is no address.",
             "write it as 0x43c00000.");
    kernel.unit_addresses.push_back(*address);
  }

  io::protect_input(options.header);
  io::claim_output(options.output, options.add ? InPlace::any_file : InPlace::never);
  accel::HostUnitTable table =
      options.add ? read_unit_table(options.output) : accel::HostUnitTable{.source_name = options.output};
  for (const std::string& setting : options.board_settings) accel::set_board_setting(table.board, setting);
  accel::add_kernel(table, std::move(kernel), options.unit_count);
  write_accel_output(options.output, accel::table_json(table));
  for (const Finding& warning : warnings) std::cerr << to_string(warning) << '\n';
}

void add_accel_table(CLI::App& accel) {
  const auto options = std::make_shared<AccelTableOptions>();
  CLI::App& command = *accel.add_subcommand("table", "Turn an HLS tool's x<kernel>_hw.h into a unit table");
  command.add_option("HEADER", options->header, "The generated header")->required();
  command.add_option("-o,--output", options->output, "The unit table, in JSON")
      ->type_name("FILE")
      ->required();
  command.add_flag("--add", options->add, "Add the kernel to the table that is already there");
  command
      .add_option("--source", options->source,
                  "The kernel's OpenCL C, for its parameters' types and local size")
      ->type_name("FILE");
  command.add_option("-D", options->source_options.defines, "A macro for the source")
      ->type_name("NAME[=VALUE]")
      ->allow_extra_args(false);
  command.add_option("-I", options->source_options.include_folders, "An include folder for the source")
      ->type_name("DIR")
      ->allow_extra_args(false);
  command.add_option("--kernel", options->kernel_name, "The kernel's name, if not the header's")
      ->type_name("NAME");
  auto* const units =
      command.add_option("--units", options->unit_count, "How many units, at made-up addresses")
          ->check(CLI::Range(1U, firmware::max_units));
  command.add_option("--at", options->addresses, "Each unit's address on the scheduler's bus")
      ->type_name("ADDRESS,...")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->excludes(units);
  command.add_option("--local", options->local_size, "The only local size that the kernel works with")
      ->type_name("X[,Y[,Z]]")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(CLI::Range(1, 65535));
  command
      .add_option("--board", options->board_settings, "A setting of the board, such as address=0x70000000")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false);
  command.add_option("--protocol", options->protocol, "For a header that has lost its comments")
      ->check(CLI::IsMember({"ap_ctrl_hs", "ap_ctrl_chain"}));
  auto* const id =
      command.add_option("--id", options->id, "The kernel's number in packets; a free one if left out")
          ->check(CLI::Range(1U, UINT32_MAX));
  command
      .add_option("--built-in", options->built_in_id, "The id of the PoCL built-in kernel that it implements")
      ->excludes(id);
  command.add_flag("--whole-range", options->whole_range,
                   "Start it once for a launch, not for each work-group");
  command.callback([options] { run_accel_table(*options); });
}

void add_accel_pack_and_embed(CLI::App& accel) {
  struct Options {
    std::string table;
    std::string output;
    std::string hash = accel::default_device_hash;
  };
  const auto options = std::make_shared<Options>();
  const auto add = [&](const char* name, const char* purpose, const char* output) {
    CLI::App* command = accel.add_subcommand(name, purpose);
    command->add_option("TABLE", options->table, "The unit table")->required();
    command->add_option("-o,--output", options->output, output)->type_name("FILE")->required();
    return command;
  };

  CLI::App* pack = add("pack", "Pack the program binary through which PoCL launches a table's kernels",
                       "The file for clCreateProgramWithBinary");
  pack->add_option("--hash", options->hash, "The driver's POCL_ALMAIF0_HASH")
      ->type_name("HASH")
      ->capture_default_str();
  pack->callback([options] {
    const accel::HostUnitTable table = read_unit_table(options->table);
    write_accel_output(options->output, accel::pack_program_binary(table, options->hash));
    std::cerr << "for the driver: POCL_DEVICES=almaif POCL_ALMAIF0_PARAMETERS="
              << accel::driver_parameters(table) << '\n';
  });

  add("embed", "Write a unit table as C++ for the firmware", "The header")->callback([options] {
    write_accel_output(options->output, accel::table_cpp(read_unit_table(options->table)));
  });
}

void add_accel_decode(CLI::App& accel) {
  struct Options {
    std::string dump;
    std::string table;
  };
  const auto options = std::make_shared<Options>();
  CLI::App& command =
      *accel.add_subcommand("decode", "Print the packets and error records in a copy of a board's memory");
  command
      .add_option("DUMP", options->dump,
                  "Memory from the control region or the queue on, or a simulated board's file")
      ->required();
  command
      .add_option("--table", options->table, "The board's unit table, for its address, names and arguments")
      ->type_name("FILE");
  command.callback([options] {
    const bool has_table = !options->table.empty();
    const accel::HostUnitTable table = has_table ? read_unit_table(options->table) : accel::HostUnitTable();
    // A board's file is sparse, and as long as its highest address. It is mapped; a pipe has to be read.
    std::error_code absent;
    const bool mapped = std::filesystem::is_regular_file(options->dump, absent);
    const io::Bytes bytes = io::Input(options->dump).contents(mapped ? unlimited : 512_MiB);
    const accel::QueueDump dump = accel::parse_queue_dump(bytes.view, options->dump, table.board.address);
    print_result(accel::describe_queue(dump, has_table ? &table : nullptr));
  });
}

}  // namespace

accel::HostUnitTable read_unit_table(const std::string& path) {
  return accel::parse_table(io::read_file(path), path);
}

void add_accel_command(CLI::App& app) {
  CLI::App& accel =
      *app.add_subcommand("accel", "Tools for FPGA accelerators that run clfit's work-group scheduler");
  accel.require_subcommand(1);
  add_accel_table(accel);
  add_accel_pack_and_embed(accel);
  add_accel_decode(accel);
  add_accel_board_commands(accel);
}

}  // namespace clfit::cli
