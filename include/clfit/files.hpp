// Reading and writing arrays and sparse matrices. A format is recognised by its content, and a file may be
// compressed, in an archive or a pipe. docs/files.md says what is accepted.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <string_view>

#include "clfit/array_view.hpp"

namespace clfit {

/// How far a number may change when it becomes a floating-point value of some type.
enum class Rounding {
  /// Fractions are rounded. A whole number that would change is refused, as is a non-zero that would become
  /// zero.
  strict,
  /// The user chose the precision, so whole numbers are rounded too. A non-zero may become zero if it is
  /// smaller than the rounding error of the array's largest value.
  requested,
};

/// What a reader has to be told about text, which has neither an element type nor a stated layout.
struct ReadOptions {
  /// The type of the numbers in Matrix Market files and tables. If the file is complex, each part gets it.
  TypeKind text_kind = TypeKind::f64;
  Rounding rounding = Rounding::strict;
  /// Set this if the caller takes a vector as well as a matrix. A table of lines such as "1,5" is then
  /// refused as ambiguous, since it may be one column with decimal commas. Otherwise it is read as two
  /// columns.
  bool may_be_vector = false;
};

/// An array that was read, aligned and in this machine's byte order. It owns its memory, which is a mapping
/// of the file where that is possible.
struct FileArray : ConstArrayView {
  /// The file is a table of one row or one column, which is how text holds a vector. `shape` has two axes.
  bool may_be_vector = false;
};

/// A sparse matrix in CSR format. Offsets and columns are integers of 32 or 64 bits, and count from zero.
struct CsrArrays {
  std::size_t rows = 0;
  std::size_t columns = 0;
  ConstArrayView row_offsets;
  ConstArrayView column_indices;
  ConstArrayView values;
};

/// Reads .npy of any shape, or Matrix Market, SciPy's .npz or a table as a dense matrix. The result may
/// be column-major.
FileArray read_array(const std::filesystem::path& path, const ReadOptions& options = {});

/// Reads Matrix Market, SciPy's .npz, or a table or 2-D .npy without its zeros. NumPy's formats keep their
/// value type. A CSR or BSR .npz is validated but used as saved, so its rows may be unsorted or hold
/// duplicates.
CsrArrays read_sparse(const std::filesystem::path& path, const ReadOptions& options = {});

/// Writes a .npy file, which appears whole or not at all.
void write_array(const std::filesystem::path& path, const ConstArrayView& array);

/// The array as numbers or bools of another kind; the same memory if it has that kind already. It refuses a
/// value that the kind cannot hold, such as a fraction as an integer, and calls the array `name` in the
/// message.
ConstArrayView converted(const ConstArrayView& array, TypeKind kind, std::string_view name = "the array",
                         Rounding rounding = Rounding::strict);

/// The array in row-major order; the same memory if it is so already.
ConstArrayView in_row_major(const ConstArrayView& array);

/// A file of any bytes that appears whole or not at all. It may also be a pipe or a device.
class OutputFile {
 public:
  /// Refuses a place that cannot be written, so open it before a long job.
  explicit OutputFile(const std::filesystem::path& path);

  void write(std::string_view bytes);
  /// Gives the file its name. Without this, an old file stays as it was.
  void commit();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace clfit
