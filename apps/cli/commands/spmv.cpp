#include <fmt/format.h>
#include <CLI/CLI.hpp>

#include <cstring>
#include <memory>
#include <tuple>
#include <utility>

#include "base/element_type.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/job.hpp"
#include "cli/precision.hpp"
#include "io/convert.hpp"
#include "io/file/output/output_file.hpp"
#include "io/file/scratch.hpp"
#include "io/npy/npy.hpp"
#include "io/read.hpp"
#include "ops/sparse/product.hpp"

namespace clfit::cli {
namespace {

struct SpmvFlags {
  std::string matrix_path;
  std::string x_path;
  std::string output_path;
  std::string precision;
  JobFlags job;
};

io::Array ones(std::size_t count) {
  io::Scratch bytes({"x"}, "the vector of ones", count);
  std::memset(bytes.as<void>(), 1, count);
  return std::move(bytes).into_array(numeric_type(TypeKind::u8), {count});
}

void check_x(const SpmvFlags& flags, const io::CsrMatrix& matrix, const io::Array& x) {
  const bool has_rank = x.shape.size() == 1 || x.shape.size() == 2;
  if (has_rank && x.shape[0] == matrix.columns) return;
  refuse(FindingId::shape_mismatch,
         fmt::format("{} is {} x {}, but {} has shape {}.", flags.matrix_path, matrix.rows, matrix.columns,
                     flags.x_path, format_shape(x.shape)),
         fmt::format("x must be a vector of {0} entries or a matrix of {0} rows{1}.", matrix.columns,
                     x.shape.size() == 2 && x.shape[1] == matrix.columns ? ": transpose it" : ""));
}

IndexView index_view(const io::Array& array) {
  if (array.type.kind == TypeKind::i32)
    return {reinterpret_cast<const std::int32_t*>(array.data), array.element_count()};
  return {reinterpret_cast<const std::int64_t*>(array.data), array.element_count()};
}

void multiply_files(const SpmvFlags& flags) {
  // A product can update x in place, but is no update of the matrix.
  io::protect_input(flags.matrix_path);
  check_outputs(flags.job, {flags.output_path});
  JobRunner runner(flags.job);
  // Shows a bad path before the long reading. It stays open, since closing would end a pipe's reader.
  std::optional<io::OutputFile> tried_output;
  if (!flags.job.plan_only) tried_output.emplace(flags.output_path);
  std::optional<io::Array> given_x;
  const io::NumberType text{.rounding = rounding_for(flags.precision)};
  if (!flags.x_path.empty()) given_x = io::read_dense(flags.x_path, {.text = text, .may_be_vector = true});
  io::CsrMatrix matrix = io::read_sparse(flags.matrix_path, {text});
  std::vector<TypeKind> kinds{matrix.values.type.kind};
  if (given_x) {
    // A row of text holds one entry of several vectors only if the matrix has one column.
    if (matrix.columns != 1 || given_x->element_count() == 1) given_x = io::as_vector_if_possible(*given_x);
    check_x(flags, matrix, *given_x);
    kinds.push_back(given_x->type.kind);
  }
  const TypeKind kind = working_kind(kinds, flags.precision);
  matrix.values = io::converted(matrix.values, kind, flags.matrix_path, text.rounding);
  const std::size_t nonzeros = matrix.values.element_count();
  const io::Array x = io::converted(given_x ? *given_x : ones(matrix.columns), kind,
                                    given_x ? flags.x_path : "x", text.rounding);
  const std::size_t vectors = x.shape.size() == 2 ? x.shape[1] : 1;
  const detail::DenseOperand x_operand{
      {const_cast<std::byte*>(x.data), nullptr, x.size_bytes()},
      {matrix.columns, vectors, x.fortran_order ? Layout::column_major : Layout::row_major}};
  detail::DenseOperand y_operand{
      {.size_bytes = saturating_multiply(matrix.rows, vectors * x.type.size_bytes)}, {matrix.rows, vectors}};
  const auto product =
      detail::make_sparse_product(runner.engine(),
                                  {matrix.rows, matrix.columns, index_view(matrix.row_offsets),
                                   index_view(matrix.column_indices), matrix.values.data, nonzeros, kind},
                                  false);

  std::vector<std::size_t> y_shape = x.shape;
  y_shape[0] = matrix.rows;
  y_operand.storage.host =
      static_cast<std::byte*>(runner.outputs().add(flags.output_path, x.type, y_shape).data);
  const std::string what =
      fmt::format("{} x {} matrix with {} times {}, {}", matrix.rows, matrix.columns,
                  counted(nonzeros, "nonzero"), counted(vectors, "vector"), kind_name(kind));
  runner.run(
      product->job(x_operand, y_operand),
      {what, (is_complex(kind) ? 8.0 : 2.0) * static_cast<double>(nonzeros) * static_cast<double>(vectors),
       "FLOP"});
}

}  // namespace

void add_spmv_command(CLI::App& app) {
  CLI::App* command =
      app.add_subcommand("spmv", "Multiply a sparse matrix of any size by a vector or a dense block");
  const auto flags = std::make_shared<SpmvFlags>();
  command
      ->add_option("MATRIX", flags->matrix_path, "Matrix Market (.mtx, .tar.gz), SciPy's .npz, .npy or CSV")
      ->type_name("FILE")
      ->required();
  command
      ->add_option("-x", flags->x_path,
                   "A vector or a dense matrix (.npy, .mtx, text, CSV); all ones if left out")
      ->type_name("FILE");
  command->add_option("-o,--output", flags->output_path, "The product, as .npy")->type_name("FILE");
  add_precision_flag(*command, flags->precision);
  add_job_flags(*command, flags->job);
  command->callback([flags] {
    if (flags->output_path.empty() && !flags->job.plan_only) throw CLI::RequiredError("-o");
    multiply_files(*flags);
  });
}

}  // namespace clfit::cli
