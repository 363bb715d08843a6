#include <fmt/format.h>
#include <fmt/ranges.h>
#include <CLI/CLI.hpp>

#include <iostream>
#include <memory>

#include "base/error.hpp"
#include "checkpoint/job.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/run_arguments.hpp"
#include "cli/file_names.hpp"
#include "io/file/whole_file.hpp"
#include "launch/prepared_launch.hpp"
#include "launch/range.hpp"
#include "launch/verify/verification.hpp"

namespace clfit::cli {
namespace {

std::shared_ptr<detail::KernelState> build_kernel(const RunFlags& flags, const std::string& text,
                                                  const JobRunner& runner) {
  const Engine& engine = runner.engine();
  if (flags.binary) return detail::KernelState::from_binary(engine, text, flags.kernel);
  try {
    return detail::KernelState::from_source(
        engine, text, flags.path, flags.kernel,
        {flags.defines, flags.include_folders, flags.compiler_flags, flags.rebase});
  } catch (const Error&) {
    // No text has so many zero bytes in a row, not even UTF-32.
    if (text.find(std::string(4, '\0')) == std::string::npos) throw;
    refuse(FindingId::build_error, flags.path + " is not OpenCL C source: it holds binary data.",
           "if it is a program binary, add --binary.");
  }
}

void run_kernel_file(const RunFlags& flags) {
  const Range range{parse_sizes(flags.global, "--global"), parse_sizes(flags.local, "--local"),
                    parse_sizes(flags.offset, "--offset"), flags.is_task};
  JobRunner runner(flags.job);
  const std::string text = io::read_file(flags.path);
  io::protect_input(flags.path);
  std::shared_ptr<detail::KernelState> built;
  const auto build = [&] {
    built = build_kernel(flags, text, runner);
    if (built->source) protect_source_files(*built->source);
    // A wrong range is the deeper mistake, so it is reported before the windows and shapes that follow.
    std::vector<Finding> repeated_later;
    launch::spec_for_range(*built, range, false, repeated_later);
    for (std::size_t parameter = 0; parameter < built->facts.parameters.size(); ++parameter)
      built->device_type(parameter);
  };
  build();
  // The arguments refer to this one, whichever device runs the job.
  const auto first_built = built;
  RunArguments arguments(flags, *first_built, range);
  arguments.open_outputs(runner.outputs());
  const auto launch = std::make_shared<detail::PreparedLaunch>(built, range, arguments.arguments());
  runner.warn(launch->warnings());
  double item_count = 1;
  for (const std::size_t items : range.global) item_count *= static_cast<double>(items);
  runner.run(make_job(runner.engine(), launch),
             {fmt::format("{} over {} work-items{}", built->facts.name, fmt::join(range.global, " x "),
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
      if (!flags->verify || !launch::is_verification_failure(error)) throw;
      std::cerr << error.what() << '\n';
      throw CLI::RuntimeError(check_found_error);
    }
  });
}

}  // namespace clfit::cli
