#include "clfit/files.hpp"

#include "io/convert/convert.hpp"
#include "io/file/output/output_file.hpp"
#include "io/npy/npy.hpp"

namespace clfit {

void write_array(const std::filesystem::path& path, const ConstArrayView& array) {
  io::require_readable_view(array, "the array for " + path.string());
  const io::NpyLayout layout =
      io::npy_layout(path, array.type, array.shape, array.layout == Layout::column_major);
  io::OutputFile file(path);
  file.write(layout.header);
  file.write({static_cast<const char*>(array.data), layout.data_bytes});
  file.commit();
}

ConstArrayView converted(const ConstArrayView& array, TypeKind kind, std::string_view name,
                         Rounding rounding) {
  io::require_readable_view(array, name);
  return io::convert_kind(array, kind, name, rounding);
}

ConstArrayView in_row_major(const ConstArrayView& array) {
  io::require_readable_view(array, "the array");
  return io::convert_to_row_major(array);
}

struct OutputFile::State : io::OutputFile {
  using io::OutputFile::OutputFile;
};

OutputFile::OutputFile(const std::filesystem::path& path) : state_(std::make_shared<State>(path)) {}

void OutputFile::write(std::string_view bytes) { state_->write(bytes); }

void OutputFile::commit() { state_->commit(); }

}  // namespace clfit
