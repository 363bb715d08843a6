#include <fmt/format.h>
#include <fmt/ranges.h>
#include <CLI/CLI.hpp>

#include <memory>

#include "clfit/kernel.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/run_arguments.hpp"
#include "cli/findings.hpp"

namespace clfit::cli {
namespace {

void run_kernel_file(const RunFlags& flags) {
  const Range range{parse_sizes(flags.global, "--global"), parse_sizes(flags.local, "--local"),
                    parse_sizes(flags.offset, "--offset"), flags.is_task};
  JobRunner runner(flags.job);
  const Kernel kernel =
      flags.binary
          ? Kernel::from_binary_file(runner.engine(), flags.path, flags.kernel)
          : Kernel::from_file(runner.engine(), flags.path, flags.kernel,
                              {flags.defines, flags.include_folders, flags.compiler_flags, flags.rebase});
  const Launch launch = bind_flags(kernel, range, flags, runner.outputs());
  runner.warn(launch.warnings());
  double item_count = 1;
  for (const std::size_t items : range.global) item_count *= static_cast<double>(items);
  runner.run(flags.verify ? launch.verifying_job() : launch.job(),
             {fmt::format("{} over {} work-items{}", kernel.name(), fmt::join(range.global, " x "),
                          flags.verify ? ", windows verified," : ""),
              item_count, "items"});
}

}  // namespace

void add_run_command(CLI::App& app) {
  CLI::App* command = app.add_subcommand("run", "Run an unmodified kernel over data of any size");
  command->footer(
      "Example, in which work-item x reads elements x-1 to x+1 of a, and writes element x of b:\n"
      "  clfit run k.cl --global 1000000 --in 'a[x-1:x+2]=a.npy' --out 'b[x]=b.npy' --set n=1000000");
  const auto flags = std::make_shared<RunFlags>();
  command->add_option("FILE", flags->path, "OpenCL C source, or with --binary a program binary")
      ->type_name("FILE")
      ->required();
  command->add_option("--kernel", flags->kernel, "Needed if the file has several")->type_name("NAME");
  command->add_option("--global", flags->global, "Work-items in each dimension")
      ->type_name("X[,Y[,Z]]")
      ->required();
  command->add_option("--local", flags->local, "Work-items in a group; needed if the kernel depends on that")
      ->type_name("X[,Y[,Z]]");
  command->add_option("--offset", flags->offset, "The first id in each dimension")->type_name("X[,Y[,Z]]");
  const auto add_repeated = [&](const char* name, std::vector<std::string>& values, const char* form,
                                const char* help) {
    return command->add_option(name, values, help)->type_name(form)->allow_extra_args(false);
  };
  CLI::Option* binary =
      command->add_flag("--binary", flags->binary, "FILE is a program binary, which runs rebased");
  add_repeated("-D", flags->defines, "NAME[=VALUE]", "Define a macro")->excludes(binary);
  add_repeated("-I", flags->include_folders, "DIR", "Look there for included files")->excludes(binary);
  command->add_option("--compiler-flags", flags->compiler_flags, "Further options of clBuildProgram")
      ->type_name("TEXT")
      ->excludes(binary);
  command->add_flag("--rebase", flags->rebase, "Run each slice as a problem of its own, with ids from zero");
  CLI::Option* task = command->add_flag_callback(
      "--task", [flags] { flags->is_task = true; },
      "The kernel is an HLS task: start it once for each slice");
  command
      ->add_flag_callback(
          "--no-task", [flags] { flags->is_task = false; }, "Start a binary's kernel for each id")
      ->excludes(task);
  command->add_flag("--verify", flags->verify, "Look for windows that are too narrow; several times slower");
  const std::string group = "Arguments, by a parameter's name or as POSITION[:TYPE]";
  add_repeated("--in", flags->inputs, "WINDOW=FILE", "An array to read, as in 'src[y-2:y+3]=src.npy'")
      ->group(group);
  add_repeated("--out", flags->outputs, "WINDOW=FILE",
               "An array to write; it starts as zeros, or as its --in")
      ->group(group);
  add_repeated("--shape", flags->shapes, "NAME=D0,D1,...", "An output's shape, or another shape for an input")
      ->group(group);
  add_repeated("--set", flags->values, "NAME=VALUE",
               "A number, a vector's lanes, a struct's .npy, count(x) or start(x)")
      ->group(group);
  add_repeated("--scratch", flags->scratches, "NAME=BYTES", "The size of a local parameter")->group(group);
  add_repeated("--merge", flags->merges, "NAME=add|min|max",
               "How copies of a whole output combine; it starts at the identity, and --in is folded in")
      ->group(group);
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
