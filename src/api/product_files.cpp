// The dense and sparse products of files: which tables are vectors, and in which type they are multiplied.
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "api/products.hpp"
#include "base/element_type.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "checkpoint/job.hpp"
#include "io/file/error.hpp"
#include "io/file/scratch.hpp"
#include "io/text/number_text.hpp"

namespace clfit {
namespace {

/// Refuses a precision that products do not have.
Rounding rounding_for(std::optional<TypeKind> precision) {
  if (!precision) return Rounding::strict;
  if (precision == TypeKind::f32 || precision == TypeKind::f64) return Rounding::requested;
  refuse(FindingId::usage, fmt::format("{} is not a precision of products.", kind_name(*precision)),
         "choose f32 or f64.");
}

/// The widest precision among the inputs, where integers count as f64. It is complex if any input is.
TypeKind product_kind(const std::vector<TypeKind>& inputs, std::optional<TypeKind> precision) {
  const auto is_narrow = [](TypeKind kind) {
    return kind == TypeKind::f16 || part_kind(kind) == TypeKind::f32;
  };
  const bool is_wide = precision ? precision == TypeKind::f64 : !std::ranges::all_of(inputs, is_narrow);
  if (std::ranges::any_of(inputs, is_complex)) return is_wide ? TypeKind::c128 : TypeKind::c64;
  return is_wide ? TypeKind::f64 : TypeKind::f32;
}

TypeKind real_kind_of(const FileArray& array, const std::filesystem::path& path) {
  if (!is_complex(array.type.kind)) return array.type.kind;
  refuse(FindingId::wrong_element_type,
         fmt::format("{} is complex, and gemm multiplies real matrices only.", path.string()),
         "multiply the real and imaginary parts apart, or use spmv, which takes complex matrices.");
}

/// Takes a table of one row or one column for a vector, and leaves any other array as it is.
void flatten_table(FileArray& array) {
  if (array.may_be_vector) array.shape = {array.element_count()};
}

/// The rows and columns with which an array enters a dense product.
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

/// Refuses a factor that would overflow, become zero or become another whole number.
double parse_factor(std::string_view text, TypeKind kind, std::string_view name) {
  double value = 0;
  const auto fault = io::parse_number(io::plain_number(text), {kind}, value);
  if (!fault) return value;
  if (fault == io::NumberFault::not_a_number) {
    refuse(FindingId::usage, fmt::format("{} is {}, which is not a number.", name, io::excerpt(text)),
           "write it like 2, -0.5 or 1e-3.");
  }
  refuse(FindingId::value_out_of_range,
         fmt::format("{} is {}, which {} cannot hold.", name, text, kind_name(kind)),
         fault == io::NumberFault::whole_changes ? Fix("end it in .0 to have it rounded.")
         : kind == TypeKind::f32                 ? Fix("compute in f64 ({}).", {{Option::precision, "f64"}})
                                                 : Fix("scale the matrices instead."));
}

/// The vector may be larger than RAM.
ConstArrayView vector_of_ones(std::size_t count, TypeKind kind) {
  const auto bytes = std::make_shared<io::Scratch>(io::Place{"x"}, "the vector of ones", count);
  std::fill_n(bytes->as<std::uint8_t>(), count, 1);
  return converted({bytes->as<void>(), numeric_type(TypeKind::u8), {count}, Layout::row_major, bytes}, kind,
                   "x");
}

}  // namespace

FileJob gemm_file_job(const Engine& engine, const std::filesystem::path& a_path,
                      const std::filesystem::path& b_path, const std::filesystem::path& output,
                      const GemmFileOptions& options) {
  GemmOptions<double> product{1, 0, options.transpose_a, options.transpose_b, options.plain_fma};
  const Rounding rounding = rounding_for(options.precision);
  FileArray a = read_array(a_path, {.rounding = rounding});
  FileArray b = read_array(b_path, {.rounding = rounding});
  flatten_tables(a, b, product);
  const std::vector<std::size_t> shape = dense_product_shape(a, b, product, a_path.string(), b_path.string());
  const auto [rows, depth] = sides_of(a, product.transpose_a, true);
  const std::size_t columns = sides_of(b, product.transpose_b, false)[1];
  std::vector<TypeKind> kinds{real_kind_of(a, a_path), real_kind_of(b, b_path)};
  std::optional<FileArray> addend;
  if (!options.addend.empty()) {
    addend = read_array(options.addend, {.rounding = rounding});
    if (shape.size() == 1) flatten_table(*addend);
    kinds.push_back(real_kind_of(*addend, options.addend));
    if (addend->shape != shape && addend->shape != std::vector{rows, columns})
      refuse_result_shape(options.addend.string(), *addend, shape);
  }
  const TypeKind kind = product_kind(kinds, options.precision);
  product.alpha = parse_factor(options.alpha, kind, "alpha");
  if (addend) product.beta = parse_factor(options.beta, kind, "beta");
  // Replacing each array frees what was read before the next is converted.
  a = {converted(a, kind, a_path.string(), rounding)};
  b = {converted(b, kind, b_path.string(), rounding)};
  if (addend) addend = {converted(*addend, kind, options.addend.string(), rounding)};

  const auto bind = [=](OutputFiles& files) {
    if (!addend) return gemm_job(engine, a, b, files.add(output, a.type, shape), product);
    ConstArrayView initial = *addend;
    initial.shape = shape;
    ArrayView c = files.add(output, initial);
    // The file has the product's shape, but a resume journal records the addend's.
    c.shape = addend->shape;
    return gemm_job(engine, a, b, c, product);
  };
  return {make_file_job(engine, output, bind),
          fmt::format("{} x {} times {} x {}, {}", rows, depth, depth, columns, kind_name(kind)),
          2 * static_cast<double>(a.element_count()) * static_cast<double>(columns), "FLOP"};
}

FileJob spmv_file_job(const Engine& engine, const std::filesystem::path& matrix_path,
                      const std::filesystem::path& x_path, const std::filesystem::path& output,
                      std::optional<TypeKind> precision) {
  const Rounding rounding = rounding_for(precision);
  FileArray x;
  if (!x_path.empty()) x = read_array(x_path, {.rounding = rounding, .may_be_vector = true});
  CsrArrays matrix = read_sparse(matrix_path, {.rounding = rounding});
  std::vector<TypeKind> kinds{matrix.values.type.kind};
  std::vector<std::size_t> shape{matrix.rows};
  if (!x_path.empty()) {
    // A row of text holds one entry of several vectors only if the matrix has one column.
    if (matrix.columns != 1 || x.element_count() == 1) flatten_table(x);
    shape = sparse_product_shape(matrix, x, matrix_path.string(), x_path.string());
    kinds.push_back(x.type.kind);
  }
  const TypeKind kind = product_kind(kinds, precision);
  matrix.values = converted(matrix.values, kind, matrix_path.string(), rounding);
  x = {x_path.empty() ? vector_of_ones(matrix.columns, kind) : converted(x, kind, x_path.string(), rounding)};

  const auto bind = [=](OutputFiles& files) {
    return sparse_product_job(engine, matrix, x, files.add(output, x.type, shape), {}, /*may_change=*/false);
  };
  const std::size_t nonzeros = matrix.values.element_count();
  const std::size_t vectors = shape.size() == 2 ? shape[1] : 1;
  return {make_file_job(engine, output, bind),
          fmt::format("{} x {} matrix with {} times {}, {}", matrix.rows, matrix.columns,
                      counted(nonzeros, "nonzero"), counted(vectors, "vector"), kind_name(kind)),
          (is_complex(kind) ? 8 : 2) * static_cast<double>(nonzeros) * static_cast<double>(vectors), "FLOP"};
}

}  // namespace clfit
