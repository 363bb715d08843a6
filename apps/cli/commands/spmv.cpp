#include <fmt/format.h>
#include <CLI/CLI.hpp>

#include <memory>
#include <optional>

#include "clfit/sparse.hpp"
#include "cli/commands/commands.hpp"
#include "cli/job/precision.hpp"
#include "cli/job/runner.hpp"
#include "cli/printing.hpp"

namespace clfit::cli {
namespace {

struct SpmvFlags {
  std::string matrix_path;
  std::string x_path;
  std::string output_path;
  std::string precision;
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
  const Rounding rounding = rounding_for(flags.precision);
  std::optional<FileArray> given_x;
  if (!flags.x_path.empty())
    given_x = read_array(flags.x_path, {.rounding = rounding, .may_be_vector = true});
  CsrArrays matrix = read_sparse(flags.matrix_path, {.rounding = rounding});
  std::vector<TypeKind> kinds{matrix.values.type.kind};
  std::vector<std::size_t> shape{matrix.rows};
  if (given_x) {
    // A row of text holds one entry of several vectors only if the matrix has one column.
    if (matrix.columns != 1 || given_x->element_count() == 1) flatten_table(*given_x);
    shape = spmv_result_shape(matrix, *given_x, flags.matrix_path, flags.x_path);
    kinds.push_back(given_x->type.kind);
  }
  const TypeKind kind = product_kind(kinds, precision_kind(flags.precision));
  matrix.values = converted(matrix.values, kind, flags.matrix_path, rounding);
  const ConstArrayView x =
      given_x ? converted(*given_x, kind, flags.x_path, rounding) : vector_of_ones(matrix.columns, kind);
  const ArrayView y = runner.outputs().add(flags.output_path, x.type, shape);

  const std::size_t nonzeros = matrix.values.element_count();
  const std::size_t vectors = shape.size() == 2 ? shape[1] : 1;
  runner.run(
      spmv_job(runner.engine(), matrix, x, y),
      {fmt::format("{} x {} matrix with {} times {}, {}", matrix.rows, matrix.columns,
                   count_of(nonzeros, "nonzero"), count_of(vectors, "vector"), kind_name(kind)),
       (is_complex_kind(kind) ? 8.0 : 2.0) * static_cast<double>(nonzeros) * static_cast<double>(vectors),
       "FLOP"});
}

}  // namespace

void add_spmv_command(CLI::App& app) {
  CLI::App* command =
      app.add_subcommand("spmv", "Multiply a sparse matrix of any size by a vector or a dense block");
  const auto flags = std::make_shared<SpmvFlags>();
  add_file_option(*command, "MATRIX", flags->matrix_path,
                  "Matrix Market (.mtx, .tar.gz), SciPy's .npz, .npy or CSV")
      ->required();
  add_file_option(*command, "-x", flags->x_path,
                  "A vector or a dense matrix (.npy, .mtx, text, CSV); all ones if left out");
  add_file_option(*command, "-o,--output", flags->output_path, "The product, as .npy");
  add_precision_flag(*command, flags->precision);
  add_job_flags(*command, flags->job);
  command->callback([flags] {
    if (flags->output_path.empty() && !flags->job.plan_only) throw CLI::RequiredError("-o");
    multiply_files(*flags);
  });
}

}  // namespace clfit::cli
