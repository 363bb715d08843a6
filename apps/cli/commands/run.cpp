#include <fmt/format.h>
#include <CLI/CLI.hpp>

#include <memory>
#include <optional>

#include "clfit/kernel.hpp"
#include "cli/commands/commands.hpp"
#include "cli/job/runner.hpp"
#include "cli/printing.hpp"
#include "cli/run/arguments.hpp"

namespace clfit::cli {
namespace {

struct RunFlags {
  std::string path;
  std::string source;
  std::string kernel;
  std::string global;
  std::string local;
  std::string offset;
  KernelOptions options;
  ArgumentFlags arguments;
  std::optional<bool> is_task;
  bool binary = false;
  bool verify = false;
  JobFlags job;
};

void run_kernel_file(const RunFlags& flags) {
  const Range range{parse_sizes(flags.global, "--global"), parse_sizes(flags.local, "--local"),
                    parse_sizes(flags.offset, "--offset"), flags.is_task};
  std::optional<KernelSource> source;
  if (!flags.source.empty()) source = {.path = flags.source, .options = flags.options};
  const KernelOptions& options = flags.options;
  if (flags.binary && !source &&
      !(options.defines.empty() && options.include_folders.empty() && options.compiler_flags.empty())) {
    reject(FindingId::usage, "-D, -I and --compiler-flags cannot change a binary, which is compiled already.",
           "leave them out, or add --source with the file that it was compiled from.");
  }
  JobRunner runner(flags.job);
  const Kernel kernel = flags.binary
                            ? Kernel::from_binary_file(runner.engine(), flags.path, flags.kernel, source)
                            : Kernel::from_file(runner.engine(), flags.path, flags.kernel, flags.options);
  const BoundArguments bound = bind_flags(kernel, range, flags.arguments, flags.job, runner.outputs());
  runner.warn(bound.launch.warnings());
  runner.run(
      {flags.verify ? bound.launch.verifying_job() : bound.launch.job(),
       fmt::format("{} over {}{}", kernel.name(), bound.extent, flags.verify ? ", windows verified," : ""),
       bound.work, bound.work_unit});
}

}  // namespace

void add_run_command(CLI::App& app) {
  CLI::App* command = app.add_subcommand("run", "Run an unmodified kernel over data of any size");
  command->footer(
      "Example, in which work-item x reads elements x-1 to x+1 of a, and writes element x of b:\n"
      "  clfit run k.cl --global 1000000 --in 'a[x-1:x+2]=a.npy' --out 'b[x]=b.npy' --set n=1000000");
  const auto flags = std::make_shared<RunFlags>();
  add_option(*command, "FILE", "FILE", flags->path, "OpenCL C source, or with --binary a program binary")
      ->required();
  add_option(*command, "--kernel", "NAME", flags->kernel, "Needed if the file has several");
  add_option(*command, "--global", "X[,Y[,Z]]", flags->global,
             "Work-items in each dimension; a single task needs none, and is cut by its data");
  add_option(*command, "--local", "X[,Y[,Z]]", flags->local,
             "Work-items in a group; needed if the kernel depends on that");
  add_option(*command, "--offset", "X[,Y[,Z]]", flags->offset, "The first id in each dimension");
  CLI::Option* binary =
      command->add_flag("--binary", flags->binary, "FILE is a program binary, which runs rebased");
  add_option(*command, "--source", "FILE", flags->source,
             "The binary's OpenCL C, so that it needs no types or windows; or its signature, for the types")
      ->needs(binary);
  add_option(*command, "-D", "NAME[=VALUE]", flags->options.defines, "Define a macro");
  add_option(*command, "-I", "DIR", flags->options.include_folders, "Look there for included files");
  add_option(*command, "--compiler-flags", "TEXT", flags->options.compiler_flags,
             "Further options of clBuildProgram");
  command->add_flag("--rebase", flags->options.rebase,
                    "Run each slice as a problem of its own, with ids from zero");
  CLI::Option* task = command->add_flag_callback(
      "--task", [flags] { flags->is_task = true; },
      "The kernel is an HLS task: start it once for each slice");
  command
      ->add_flag_callback(
          "--no-task", [flags] { flags->is_task = false; }, "Start a binary's kernel for each id")
      ->excludes(task);
  command->add_flag("--verify", flags->verify,
                    "Look for declared windows that are too narrow; several times slower");
  add_argument_flags(*command, flags->arguments);
  add_job_flags(*command, flags->job);
  command->callback([flags] {
    try {
      run_kernel_file(*flags);
    } catch (const Error& error) {
      const Finding& finding = error.finding();
      const bool is_stray_access =
          finding.id == FindingId::window_too_narrow || finding.id == FindingId::buffer_overrun;
      if (!flags->verify || !is_stray_access) throw;
      print_finding(finding);
      throw CLI::RuntimeError(check_found_error);
    }
  });
}

}  // namespace clfit::cli
