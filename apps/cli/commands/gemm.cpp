#include <fmt/format.h>
#include <CLI/CLI.hpp>

#include <memory>
#include <utility>

#include "base/error.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/run_values.hpp"
#include "cli/job.hpp"
#include "cli/precision.hpp"
#include "io/convert.hpp"
#include "io/file/error.hpp"
#include "io/npy/npy.hpp"
#include "io/read.hpp"
#include "ops/gemm/product.hpp"
#include "ops/operand_checks.hpp"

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
  GemmOptions<double> options;  ///< Without the factors, whose type is not known until the files are read.
  JobFlags job;
};

/// A file's matrix or vector, as it enters the product.
struct Factor {
  /// As in NumPy, a vector is a row on the left and a column on the right.
  Factor(std::string file, io::Array values, bool transposed, bool is_left)
      : path(std::move(file)), array(std::move(values)) {
    const std::vector<std::size_t>& stored = array.shape;
    if (stored.size() != 1 && stored.size() != 2) {
      refuse(
          FindingId::shape_mismatch,
          fmt::format("{} has shape {}, which is neither a matrix nor a vector.", path, format_shape(stored)),
          "save an array of one or two dimensions.");
    }
    if (is_vector()) {
      shape = {is_left ? 1 : stored[0], is_left ? stored[0] : 1};
    } else {
      shape = {stored[transposed ? 1 : 0], stored[transposed ? 0 : 1],
               array.fortran_order == transposed ? Layout::row_major : Layout::column_major};
    }
    description = fmt::format("{}{} is {} x {}", path, transposed && !is_vector() ? " transposed" : "",
                              shape.rows, shape.columns);
  }

  [[nodiscard]] bool is_vector() const { return array.shape.size() == 1; }
  [[nodiscard]] detail::DenseOperand operand() const {
    return {{const_cast<std::byte*>(array.data), nullptr, array.size_bytes()}, shape};
  }

  std::string path;
  io::Array array;
  DenseShape shape;
  std::string description;
};

/// A row or a column of text counts as a vector, unless the product exists with it as a matrix and is then
/// another one, as a column times a row is.
std::pair<Factor, Factor> read_factors(const GemmFlags& flags, const io::ReadOptions& options) {
  const auto left = [&](io::Array array) {
    return Factor(flags.a_path, std::move(array), flags.options.transpose_a, true);
  };
  const auto right = [&](io::Array array) {
    return Factor(flags.b_path, std::move(array), flags.options.transpose_b, false);
  };
  Factor a = left(io::read_dense(flags.a_path, options));
  Factor b = right(io::read_dense(flags.b_path, options));
  const bool do_meet = a.shape.columns == b.shape.rows;
  if (!do_meet || a.shape.rows == 1) a = left(io::as_vector_if_possible(a.array));
  if (!do_meet || b.shape.columns == 1) b = right(io::as_vector_if_possible(b.array));
  return {std::move(a), std::move(b)};
}

std::vector<std::size_t> product_shape(const Factor& a, const Factor& b) {
  if (a.shape.columns != b.shape.rows) {
    const char* hint = a.shape.columns == b.shape.columns ? "; transposing B would do (--transpose-b)"
                       : a.shape.rows == b.shape.rows     ? "; transposing A would do (--transpose-a)"
                       : a.shape.rows == b.shape.columns  ? "; the other order would do"
                                                          : "";
    refuse(
        FindingId::shape_mismatch,
        fmt::format("{} and {}, but {} columns cannot meet {} rows.", a.description, b.description,
                    a.shape.columns, b.shape.rows),
        fmt::format("B needs as many rows as A has columns{}.", a.is_vector() || b.is_vector() ? "" : hint));
  }
  std::vector<std::size_t> shape;
  if (!a.is_vector()) shape.push_back(a.shape.rows);
  if (!b.is_vector()) shape.push_back(b.shape.columns);
  return shape;
}

TypeKind real_kind_of(const io::Array& array, const std::string& path) {
  if (is_complex(array.type.kind)) {
    refuse(FindingId::wrong_element_type,
           fmt::format("{} is complex, and gemm multiplies real matrices only.", path),
           "multiply the real and imaginary parts apart, or use clfit spmv, which takes complex matrices.");
  }
  return array.type.kind;
}

double scalar_factor(const std::string& flag, const std::string& text, TypeKind kind) {
  double value = 0;
  const auto fault = io::parse_number(plain_number(text), {kind}, value);
  if (!fault) return value;
  if (fault == io::NumberFault::not_a_number) {
    refuse(FindingId::usage, fmt::format("{} is {}, which is not a number.", flag, io::excerpt(text)),
           "write it like 2, -0.5 or 1e-3.");
  }
  refuse(FindingId::value_out_of_range,
         fmt::format("{} is {}, which {} cannot hold.", flag, text, kind_name(kind)),
         fault == io::NumberFault::whole_changes ? "end it in .0 to have it rounded."
         : kind == TypeKind::f32                 ? "add --precision f64."
                                                 : "scale the matrices instead.");
}

void multiply_dense_files(const GemmFlags& flags) {
  check_outputs(flags.job, {flags.output_path});
  JobRunner runner(flags.job);
  const io::NumberType text{.rounding = rounding_for(flags.precision)};
  std::pair<Factor, Factor> factors = read_factors(flags, {text});
  Factor& a = factors.first;
  Factor& b = factors.second;
  const std::vector<std::size_t> shape = product_shape(a, b);
  std::vector<TypeKind> kinds{real_kind_of(a.array, a.path), real_kind_of(b.array, b.path)};
  std::optional<io::Array> addend;
  if (!flags.addend_path.empty()) {
    addend = io::read_dense(flags.addend_path, {text});
    if (shape.size() == 1) addend = io::as_vector_if_possible(*addend);
    kinds.push_back(real_kind_of(*addend, flags.addend_path));
    if (addend->shape != shape && addend->shape != std::vector{a.shape.rows, b.shape.columns}) {
      refuse(FindingId::shape_mismatch,
             fmt::format("the product has shape {}, but {} has shape {}.", format_shape(shape),
                         flags.addend_path, format_shape(addend->shape)),
             "give --add an array of the product's shape.");
    }
  }
  const TypeKind kind = working_kind(kinds, flags.precision);
  ops::check_precision(kind, runner.engine().device());
  GemmOptions<double> options = flags.options;
  options.alpha = scalar_factor("--alpha", flags.alpha, kind);
  options.beta = scalar_factor("--beta", flags.beta, kind);
  for (Factor* factor : {&a, &b})
    factor->array = io::converted(factor->array, kind, factor->path, text.rounding);
  if (addend) addend = io::converted(*addend, kind, flags.addend_path, text.rounding);

  // The result keeps the addend's order, so that it can start as a plain copy.
  const bool fortran_order = addend && addend->fortran_order;
  const std::size_t size_bytes = saturating_multiply(element_count_of(shape), scalar_bytes(kind));
  if (size_bytes == unlimited) {
    refuse(FindingId::size_too_large,
           fmt::format("the product's shape {} is too large for any file.", format_shape(shape)),
           "check the shapes of the inputs.");
  }
  ops::GemmRequest request{
      kind,
      a.operand(),
      b.operand(),
      {{.size_bytes = size_bytes},
       {a.shape.rows, b.shape.columns, fortran_order ? Layout::column_major : Layout::row_major}},
      {.alpha = options.alpha, .beta = addend ? options.beta : 0, .plain_fma = options.plain_fma}};
  const Layout order = fortran_order ? Layout::column_major : Layout::row_major;
  request.c.storage.host = static_cast<std::byte*>(
      (addend
           ? runner.outputs().add(flags.output_path, ConstArrayView{addend->data, addend->type, shape, order})
           : runner.outputs().add(flags.output_path, numeric_type(kind), shape, order))
          .data);
  const std::string what = fmt::format("{} x {} times {} x {}, {}", a.shape.rows, a.shape.columns,
                                       b.shape.rows, b.shape.columns, kind_name(kind));
  runner.run(ops::gemm_job(runner.engine(), request),
             {what, 2 * static_cast<double>(a.array.element_count()) * static_cast<double>(b.shape.columns),
              "FLOP"});
}

}  // namespace

void add_gemm_command(CLI::App& app) {
  CLI::App* command = app.add_subcommand("gemm", "Multiply dense matrices of any size");
  const auto flags = std::make_shared<GemmFlags>();
  command->add_option("A", flags->a_path, "A matrix or a vector (.npy, .mtx, text, CSV)")
      ->type_name("FILE")
      ->required();
  command->add_option("B", flags->b_path, "The same, with as many rows as A has columns")
      ->type_name("FILE")
      ->required();
  command->add_option("-o,--output", flags->output_path, "alpha A B + beta C, as .npy")->type_name("FILE");
  command->add_flag("--transpose-a", flags->options.transpose_a, "Use the transpose of A");
  command->add_flag("--transpose-b", flags->options.transpose_b, "Use the transpose of B");
  command->add_option("--alpha", flags->alpha, "The factor of the product; 1 if left out")
      ->type_name("FLOAT");
  CLI::Option* addend =
      command->add_option("--add", flags->addend_path, "C, a matrix to add")->type_name("FILE");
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
