#include "clfit/files.hpp"

#include "io/convert.hpp"
#include "io/file/output/output_file.hpp"
#include "io/npy/npy.hpp"
#include "io/read.hpp"

namespace clfit {
namespace {

ConstArrayView view_of(const io::Array& array) {
  return {array.data, array.type, array.shape, array.fortran_order ? Layout::column_major : Layout::row_major,
          array.owner};
}

io::Array array_of(const ConstArrayView& view) {
  return {view.type, view.shape, view.layout == Layout::column_major,
          static_cast<const std::byte*>(view.data), view.owner};
}

}  // namespace

FileArray read_array(const std::filesystem::path& path, const ReadOptions& options) {
  const io::Array array =
      io::read_dense(path, {{options.text_kind, options.rounding}, options.may_be_vector});
  return {view_of(array), array.may_be_vector};
}

CsrArrays read_sparse(const std::filesystem::path& path, const ReadOptions& options) {
  const io::CsrMatrix matrix = io::read_sparse(path, {{options.text_kind, options.rounding}});
  return {matrix.rows, matrix.columns, view_of(matrix.row_offsets), view_of(matrix.column_indices),
          view_of(matrix.values)};
}

void write_array(const std::filesystem::path& path, const ConstArrayView& array) {
  const io::NpyLayout layout =
      io::npy_layout(path, array.type, array.shape, array.layout == Layout::column_major);
  io::OutputFile file(path);
  file.write(layout.header);
  file.write({static_cast<const char*>(array.data), layout.data_bytes});
  file.commit();
}

ConstArrayView converted(const ConstArrayView& array, TypeKind kind, std::string_view name,
                         Rounding rounding) {
  return view_of(io::converted(array_of(array), kind, name, rounding));
}

ConstArrayView in_row_major(const ConstArrayView& array) { return view_of(io::in_c_order(array_of(array))); }

OutputFile::OutputFile(const std::filesystem::path& path) : state_(std::make_shared<io::OutputFile>(path)) {}

void OutputFile::write(std::string_view bytes) { state_->write(bytes); }

void OutputFile::commit() { state_->commit(); }

}  // namespace clfit
