// Dense matrix times dense matrix.
#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "clfit/array_view.hpp"
#include "clfit/engine.hpp"
#include "clfit/job.hpp"
#include "clfit/report.hpp"
#include "clfit/views.hpp"

namespace clfit {

template <class Value>
struct GemmOptions {
  /// With alpha zero, A and B are never read.
  Value alpha = 1;
  /// With beta zero, C is never read.
  Value beta = 0;
  /// A view's shape is that of the matrix as it is stored, before it is transposed.
  bool transpose_a = false;
  bool transpose_b = false;
  /// Avoids tensor cores, so that every term is added by an ordinary multiply-add.
  bool plain_fma = false;
};

/// C = alpha op(A) op(B) + beta C, at any size; returns when C is complete. Each matrix is in host memory or
/// in a DeviceArray, and a C that overlaps A or B is refused. The same operands, device, limits and tuning
/// give the same bits every time.
Report gemm(const Engine& engine, DenseView<const float> a, DenseView<const float> b, DenseView<float> c,
            const GemmOptions<float>& options = {});
Report gemm(const Engine& engine, DenseView<const double> a, DenseView<const double> b, DenseView<double> c,
            const GemmOptions<double>& options = {});

/// The product that gemm() runs, as a job that can be planned, stopped, traced and sent to OutputFiles.
Job gemm_job(const Engine& engine, DenseView<const float> a, DenseView<const float> b, DenseView<float> c,
             const GemmOptions<float>& options = {});
Job gemm_job(const Engine& engine, DenseView<const double> a, DenseView<const double> b, DenseView<double> c,
             const GemmOptions<double>& options = {});
/// The same for untyped arrays, which must all be f32 or all be f64. C has the shape that
/// gemm_result_shape() gives, and may keep a vector's axis of length 1.
Job gemm_job(const Engine& engine, const ConstArrayView& a, const ConstArrayView& b, const ArrayView& c,
             const GemmOptions<double>& options = {});

/// The shape of op(A) op(B). As in NumPy, a vector is a row on the left and a column on the right, is never
/// transposed, and adds no axis to the result. Refuses arrays that cannot be multiplied.
std::vector<std::size_t> gemm_result_shape(const ConstArrayView& a, const ConstArrayView& b,
                                           const GemmOptions<double>& options = {});

struct GemmFileOptions {
  /// The file of C. Without one, the product is alpha op(A) op(B).
  std::filesystem::path addend;
  /// The factors, written as in C or Fortran. They are text so that a whole number which the precision would
  /// change is refused, as it is in a file.
  std::string alpha = "1";
  std::string beta = "1";
  /// f32 or f64. The default is the widest among the files.
  std::optional<TypeKind> precision;
  bool transpose_a = false;
  bool transpose_b = false;
  bool plain_fma = false;
};

/// A job that multiplies two files that read_array() accepts, and writes .npy. They are read here.
FileJob gemm_file_job(const Engine& engine, const std::filesystem::path& a, const std::filesystem::path& b,
                      const std::filesystem::path& output, const GemmFileOptions& options = {});

}  // namespace clfit
