#include <CLI/CLI.hpp>

#include <memory>

#include "clfit/gemm.hpp"
#include "cli/commands/commands.hpp"
#include "cli/job/runner.hpp"

namespace clfit::cli {
namespace {

struct GemmFlags {
  std::string a_path;
  std::string b_path;
  std::string output_path;
  GemmFileOptions options;
  JobFlags job;
};

}  // namespace

void add_gemm_command(CLI::App& app) {
  CLI::App* command = app.add_subcommand("gemm", "Multiply dense matrices of any size");
  const auto flags = std::make_shared<GemmFlags>();
  add_option(*command, "A", "FILE", flags->a_path, "A matrix or a vector (.npy, .mtx, text, CSV)")
      ->required();
  add_option(*command, "B", "FILE", flags->b_path, "The same, with as many rows as A has columns")
      ->required();
  add_option(*command, "-o,--output", "FILE", flags->output_path, "alpha A B + beta C, as .npy");
  command->add_flag("--transpose-a", flags->options.transpose_a, "Use the transpose of A");
  command->add_flag("--transpose-b", flags->options.transpose_b, "Use the transpose of B");
  add_option(*command, "--alpha", "FLOAT", flags->options.alpha, "The factor of the product; 1 if left out");
  CLI::Option* addend = add_option(*command, "--add", "FILE", flags->options.addend, "C, a matrix to add");
  add_option(*command, "--beta", "FLOAT", flags->options.beta, "The factor of C; 1 if left out")
      ->needs(addend);
  add_precision_flag(*command, flags->options.precision);
  command->add_flag("--plain-fma", flags->options.plain_fma, "Keep off tensor cores");
  add_job_flags(*command, flags->job);
  command->callback([flags] {
    if (flags->output_path.empty() && !flags->job.plan_only) throw CLI::RequiredError("-o");
    check_outputs(flags->job, {flags->output_path});
    JobRunner runner(flags->job);
    runner.run(
        gemm_file_job(runner.engine(), flags->a_path, flags->b_path, flags->output_path, flags->options));
  });
}

}  // namespace clfit::cli
