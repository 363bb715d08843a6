#include <CLI/CLI.hpp>

#include <memory>
#include <optional>

#include "clfit/sparse.hpp"
#include "cli/commands/commands.hpp"
#include "cli/job/runner.hpp"

namespace clfit::cli {
namespace {

struct SpmvFlags {
  std::string matrix_path;
  std::string x_path;
  std::string output_path;
  std::optional<TypeKind> precision;
  JobFlags job;
};

void multiply_files(const SpmvFlags& flags) {
  // The output may replace x, but never the matrix.
  protect_input(flags.matrix_path);
  check_outputs(flags.job, {flags.output_path});
  JobRunner runner(flags.job);
  // Opening the output shows a bad path before the long read. It stays open, since closing would end a pipe's
  // reader.
  std::optional<OutputFile> tried_output;
  if (!flags.job.plan_only) tried_output.emplace(flags.output_path);
  runner.run(
      spmv_file_job(runner.engine(), flags.matrix_path, flags.x_path, flags.output_path, flags.precision));
}

}  // namespace

void add_spmv_command(CLI::App& app) {
  CLI::App* command =
      app.add_subcommand("spmv", "Multiply a sparse matrix of any size by a vector or a dense block");
  const auto flags = std::make_shared<SpmvFlags>();
  add_option(*command, "MATRIX", "FILE", flags->matrix_path,
             "Matrix Market (.mtx, .tar.gz), SciPy's .npz, .npy or CSV")
      ->required();
  add_option(*command, "-x", "FILE", flags->x_path,
             "A vector or a dense matrix (.npy, .mtx, text, CSV); all ones if left out");
  add_option(*command, "-o,--output", "FILE", flags->output_path, "The product, as .npy");
  add_precision_flag(*command, flags->precision);
  add_job_flags(*command, flags->job);
  command->callback([flags] {
    if (flags->output_path.empty() && !flags->job.plan_only) throw CLI::RequiredError("-o");
    multiply_files(*flags);
  });
}

}  // namespace clfit::cli
