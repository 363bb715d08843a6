// The program lib/clfit/accel. `clfit accel ...` replaces itself with it, and passes its command line
// unchanged.
#include <sys/prctl.h>

#include <algorithm>
#include <exception>
#include <filesystem>
#include <iostream>

#include "accel/commands/board.hpp"
#include "accel/dump/queue_dump.hpp"
#include "accel/hls/describe_kernel.hpp"
#include "base/bytes.hpp"
#include "base/error.hpp"
#include "cli/printing.hpp"
#include "frontend/clang/client.hpp"
#include "frontend/facts/find_facts.hpp"
#include "io/file/claims.hpp"
#include "io/file/error.hpp"
#include "io/file/input.hpp"
#include "io/file/output/output_file.hpp"

namespace clfit::accel {
namespace {

static_assert(cli::AccelTableFlags::max_units == firmware::max_units);

void write_output(const std::string& path, std::string_view content) {
  io::OutputFile file(path);
  file.write(content);
  file.commit();
}

TableKernel kernel_from_files(const cli::AccelTableFlags& options, std::vector<Finding>& warnings) {
  HlsHeader header = parse_hls_header(io::read_file(options.header), options.header);
  if (!options.kernel_name.empty()) header.kernel_name = options.kernel_name;
  if (!options.protocol.empty()) {
    header.protocol = options.protocol == "ap_ctrl_hs" ? Protocol::ap_ctrl_hs : Protocol::ap_ctrl_chain;
  }
  KernelChoices choices{.whole_range = options.whole_range};
  if (options.local_size.size() > 3)
    refuse(FindingId::usage, "--local has more than three sizes.", "write X[,Y[,Z]].");
  if (!options.local_size.empty()) {
    std::ranges::copy(options.local_size,
                      choices.local_size.emplace(std::array<std::uint64_t, 3>{1, 1, 1}).begin());
  }
  if (options.source.empty()) return describe_kernel(header, nullptr, warnings, choices);
  // The bodies of an FPGA's kernels may use what only its vendor's compiler knows.
  const auto unit =
      frontend::parse_with_clang(io::read_file(options.source), {.file_name = options.source,
                                                                 .defines = options.defines,
                                                                 .include_folders = options.include_folders,
                                                                 .keeps_signatures = true});
  for (const std::string& name : unit->file_names) protect_input(name);
  const std::vector<KernelFacts> kernels = frontend::find_facts(*unit);
  if (kernels.empty() && !unit->parse_error.empty()) {
    refuse(FindingId::build_error, "no kernel's signature can be read: " + unit->parse_error + '.',
           "write the signature in plain OpenCL C; an empty body will do.");
  }
  return describe_kernel(header, &pick_kernel(kernels, header.kernel_name), warnings, choices);
}

void run_table(const cli::AccelFlags& flags) {
  const cli::AccelTableFlags& options = flags.table;
  std::vector<Finding> warnings;
  TableKernel kernel = kernel_from_files(options, warnings);
  kernel.id = options.built_in_id.value_or(options.id.value_or(0));
  kernel.built_in = options.built_in_id.has_value();
  for (const std::string& text : options.addresses) {
    const auto address = parse_address(text);
    if (!address)
      refuse(FindingId::usage, "--at has " + io::excerpt(text) + ", which is no address.",
             "write it as 0x43c00000.");
    kernel.unit_addresses.push_back(*address);
  }

  protect_input(options.header);
  claim_output(flags.output_path, options.add ? InPlace::any_file : InPlace::never);
  HostUnitTable table =
      options.add ? read_table(flags.output_path) : HostUnitTable{.source_name = flags.output_path};
  for (const std::string& setting : options.board_settings) set_board_setting(table.board, setting);
  add_kernel(table, std::move(kernel), options.unit_count);
  write_output(flags.output_path, table_json(table));
  for (const Finding& warning : warnings) cli::print_finding(warning);
}

void run_pack(const cli::AccelFlags& flags) {
  const HostUnitTable table = read_table(flags.table_path);
  write_output(flags.output_path, pack_program_binary(table, flags.hash));
  std::cerr << "for the driver: POCL_DEVICES=almaif POCL_ALMAIF0_PARAMETERS=" << driver_parameters(table)
            << '\n';
}

void run_decode(const cli::AccelFlags& flags) {
  const HostUnitTable table = flags.table_path.empty() ? HostUnitTable() : read_table(flags.table_path);
  // A board's file is sparse, and as long as its highest address. It is mapped; a pipe has to be read.
  std::error_code absent;
  const bool mapped = std::filesystem::is_regular_file(flags.dump_path, absent);
  const io::Bytes bytes = io::Input(flags.dump_path).contents(mapped ? unlimited : 512_MiB);
  const QueueDump dump = parse_queue_dump(bytes.view, flags.dump_path, table.board.address);
  cli::write_standard_output(describe_queue(dump, table));
}

void add_commands(CLI::App& app) {
  static cli::AccelFlags flags;
  CLI::App& accel = cli::add_accel_flags(app, flags);
  accel.get_subcommand("table")->callback([] { run_table(flags); });
  accel.get_subcommand("pack")->callback([] { run_pack(flags); });
  accel.get_subcommand("embed")->callback(
      [] { write_output(flags.output_path, table_cpp(read_table(flags.table_path))); });
  accel.get_subcommand("decode")->callback([] { run_decode(flags); });
#ifdef CLFIT_MEMORY_REDIRECT  // The build defines this only if it has the simulated board.
  add_board_callbacks(accel, flags);
#else
  for (const char* name : {"board", "bench"}) {
    accel.get_subcommand(name)->callback([] {
      refuse(FindingId::left_out, "this clfit was built without the simulated board.",
             "install verilator and gcc-riscv64-unknown-elf, then configure and build again.");
    });
  }
#endif
}

}  // namespace
}  // namespace clfit::accel

int main(int argc, char** argv) {
  using namespace clfit;
  // The user started clfit, and expects ps and killall to know the process by that name.
  ::prctl(PR_SET_NAME, "clfit", 0, 0, 0);
  protect_files();
  try {
    return cli::run_command_line(argc, argv, accel::add_commands);
  } catch (...) {
    return cli::report_failure(error_in(std::current_exception()));
  }
}
