// The program lib/clfit/accel. `clfit accel ...` replaces itself with it, and passes its command line
// unchanged.
#include <sys/prctl.h>

#include <exception>
#include <filesystem>
#include <iostream>

#include "accel/commands/board.hpp"
#include "accel/commands/table_kernels.hpp"
#include "accel/dump/queue_dump.hpp"
#include "base/bytes.hpp"
#include "base/error.hpp"
#include "cli/printing.hpp"
#include "io/file/claims.hpp"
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

void run_table(const cli::AccelFlags& flags) {
  std::vector<Finding> warnings;
  const std::vector<TableKernel> kernels = kernels_from_files(flags.table, warnings);
  claim_output(flags.output_path, flags.table.add ? InPlace::any_file : InPlace::never);
  HostUnitTable table =
      flags.table.add ? read_table(flags.output_path) : HostUnitTable{.source_name = flags.output_path};
  for (const std::string& setting : flags.table.board_settings) set_board_setting(table.board, setting);
  for (const TableKernel& kernel : kernels) add_kernel(table, kernel, flags.table.unit_count);
  write_output(flags.output_path, table_json(table));
  for (const Finding& warning : warnings) cli::print_finding(warning);
}

void run_pack(const cli::AccelFlags& flags) {
  const HostUnitTable table = read_table(flags.table_path);
  const std::string image = flags.image_path.empty() ? "" : io::read_file(flags.image_path);
  if (!flags.image_path.empty() && image.empty())
    refuse(FindingId::usage, flags.image_path + " is empty.",
           "give --image the firmware's instruction memory image.");
  write_output(flags.output_path, pack_program_binary(table, flags.hash, image));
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
             "install gcc-riscv64-unknown-elf, then configure and build again.");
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
