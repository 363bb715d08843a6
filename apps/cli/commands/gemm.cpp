#include <fmt/format.h>
#include <CLI/CLI.hpp>

#include <array>
#include <memory>
#include <optional>

#include "clfit/gemm.hpp"
#include "cli/commands/commands.hpp"
#include "cli/job/precision.hpp"
#include "cli/job/runner.hpp"
#include "cli/printing.hpp"

namespace clfit::cli {
namespace {

struct GemmFlags {
  std::string a_path;
  std::string b_path;
  std::string addend_path;
  std::string output_path;
  std::string precision;
  std::string alpha = "1";
  std::string beta = "1";
  GemmOptions<double> options;  ///< The factors are parsed later, once their type is known.
  JobFlags job;
};

/// The rows and columns with which an array enters the product.
std::array<std::size_t, 2> sides_of(const FileArray& array, bool transposed, bool is_left) {
  if (array.shape.size() == 2) return {array.shape[transposed ? 1 : 0], array.shape[transposed ? 0 : 1]};
  return {is_left ? 1 : array.element_count(), is_left ? array.element_count() : 1};
}

/// A row or a column of text counts as a vector, unless the product exists with it as a matrix and is then
/// another one, as a column times a row is.
void flatten_tables(FileArray& a, FileArray& b, const GemmOptions<double>& options) {
  const auto [rows, depth] = sides_of(a, options.transpose_a, true);
  const auto [depth_of_b, columns] = sides_of(b, options.transpose_b, false);
  if (depth != depth_of_b || rows == 1) flatten_table(a);
  if (depth != depth_of_b || columns == 1) flatten_table(b);
}

TypeKind real_kind_of(const FileArray& array, const std::string& path) {
  if (is_complex_kind(array.type.kind)) {
    reject(FindingId::wrong_element_type,
           fmt::format("{} is complex, and gemm multiplies real matrices only.", path),
           "multiply the real and imaginary parts apart, or use clfit spmv, which takes complex matrices.");
  }
  return array.type.kind;
}

void multiply_dense_files(const GemmFlags& flags) {
  check_outputs(flags.job, {flags.output_path});
  JobRunner runner(flags.job);
  GemmOptions<double> options = flags.options;
  const ReadOptions reading{.rounding = rounding_for(flags.precision)};
  FileArray a = read_array(flags.a_path, reading);
  FileArray b = read_array(flags.b_path, reading);
  flatten_tables(a, b, options);
  const std::vector<std::size_t> shape = gemm_result_shape(a, b, options, flags.a_path, flags.b_path);
  const auto [rows, depth] = sides_of(a, options.transpose_a, true);
  const std::size_t columns = sides_of(b, options.transpose_b, false)[1];
  std::vector<TypeKind> kinds{real_kind_of(a, flags.a_path), real_kind_of(b, flags.b_path)};
  std::optional<FileArray> addend;
  if (!flags.addend_path.empty()) {
    addend = read_array(flags.addend_path, reading);
    if (shape.size() == 1) flatten_table(*addend);
    kinds.push_back(real_kind_of(*addend, flags.addend_path));
    if (addend->shape != shape && addend->shape != std::vector{rows, columns}) {
      reject(FindingId::shape_mismatch,
             fmt::format("the product has shape {}, but {} has shape {}.", format_shape(shape),
                         flags.addend_path, format_shape(addend->shape)),
             "give --add an array of the product's shape.");
    }
  }
  const TypeKind kind = product_kind(kinds, precision_kind(flags.precision));
  options.alpha = parse_factor(flags.alpha, kind, "--alpha");
  options.beta = addend ? parse_factor(flags.beta, kind, "--beta") : 0;
  // Replacing each array frees what was read before the next is converted.
  a = {converted(a, kind, flags.a_path, reading.rounding)};
  b = {converted(b, kind, flags.b_path, reading.rounding)};
  ArrayView c;
  if (addend) {
    ConstArrayView initial = converted(*addend, kind, flags.addend_path, reading.rounding);
    initial.shape = shape;
    c = runner.outputs().add(flags.output_path, initial);
    // The file has the product's shape, but a resume journal records the addend's.
    c.shape = addend->shape;
  } else {
    c = runner.outputs().add(flags.output_path, numeric_type(kind), shape);
  }
  runner.run(gemm_job(runner.engine(), a, b, c, options),
             {fmt::format("{} x {} times {} x {}, {}", rows, depth, depth, columns, kind_name(kind)),
              2 * static_cast<double>(a.element_count()) * static_cast<double>(columns), "FLOP"});
}

}  // namespace

void add_gemm_command(CLI::App& app) {
  CLI::App* command = app.add_subcommand("gemm", "Multiply dense matrices of any size");
  const auto flags = std::make_shared<GemmFlags>();
  add_file_option(*command, "A", flags->a_path, "A matrix or a vector (.npy, .mtx, text, CSV)")->required();
  add_file_option(*command, "B", flags->b_path, "The same, with as many rows as A has columns")->required();
  add_file_option(*command, "-o,--output", flags->output_path, "alpha A B + beta C, as .npy");
  command->add_flag("--transpose-a", flags->options.transpose_a, "Use the transpose of A");
  command->add_flag("--transpose-b", flags->options.transpose_b, "Use the transpose of B");
  command->add_option("--alpha", flags->alpha, "The factor of the product; 1 if left out")
      ->type_name("FLOAT");
  CLI::Option* addend = add_file_option(*command, "--add", flags->addend_path, "C, a matrix to add");
  command->add_option("--beta", flags->beta, "The factor of C; 1 if left out")
      ->type_name("FLOAT")
      ->needs(addend);
  add_precision_flag(*command, flags->precision);
  command->add_flag("--plain-fma", flags->options.plain_fma, "Keep off tensor cores");
  add_job_flags(*command, flags->job);
  command->callback([flags] {
    if (flags->output_path.empty() && !flags->job.plan_only) throw CLI::RequiredError("-o");
    multiply_dense_files(*flags);
  });
}

}  // namespace clfit::cli
