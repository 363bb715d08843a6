#include <fmt/format.h>

#include <cstring>

#include "clfit/element_type.hpp"
#include "core/text.hpp"
#include "io/convert.hpp"
#include "io/image/formats.hpp"
#include "io/npy.hpp"
#include "io/npy_header.hpp"

namespace clfit::io {
namespace {

void check_is_image(const Place& place, const Array& array) {
  const std::vector<std::size_t>& shape = array.shape;
  if (shape.size() != 2 && (shape.size() != 3 || shape[2] < 1 || shape[2] > 4)) {
    refuse_at(place, "shape-mismatch",
              fmt::format("its shape is {}, but an image's is (rows, columns) or (rows, columns, 1 to 4)",
                          format_shape(shape)),
              shape.size() == 3 && shape[0] <= 4
                  ? "put the channels last, with np.moveaxis(a, 0, -1)."
                  : "save one image at a time; a single row is a[np.newaxis].");
  }
  if (!detail::is_sample_kind(array.type.kind)) {
    refuse_at(place, "wrong-element-type",
              fmt::format("its elements are {}, but an image's are u8, u16, i16, i32, f32 or f64",
                          kind_name(array.type.kind)),
              "convert it first, as with a.astype(np.float64).");
  }
}

class NpyImageReader : public ImageReader {
 public:
  explicit NpyImageReader(StoredFile file) : file_(std::move(file)) {
    const Bytes whole = file_->whole();
    const Array stored = parse_npy(file_->place(), whole);
    check_is_image(file_->place(), stored);
    array_ = in_c_order(stored);
    if (array_.owner == whole.owner)
      data_offset_bytes_ = reinterpret_cast<const char*>(array_.data) - whole.view.data();
    info_ = {.rows = array_.shape[0],
             .columns = array_.shape[1],
             .channels = array_.shape.size() == 3 ? array_.shape[2] : 1,
             .kind = array_.type.kind,
             .has_channel_axis = array_.shape.size() == 3};
    infer_colour(info_);
  }

  [[nodiscard]] const std::byte* mapped_rows() const override { return array_.data; }

 private:
  void decode(const Interval& rows, std::byte* to) override {
    const Region bytes = elements_region(rows, info_.row_bytes());
    if (data_offset_bytes_) {
      file_->read_all(*data_offset_bytes_ + bytes.offset_bytes, to, bytes.row_bytes);
    } else {
      std::memcpy(to, array_.data + bytes.offset_bytes, bytes.row_bytes);
    }
  }

  StoredFile file_;
  Array array_;
  /// Where the rows are in the file, unless they had to be rearranged in memory.
  std::optional<std::uint64_t> data_offset_bytes_;
};

class NpyImageEncoder : public ImageEncoder {
 public:
  explicit NpyImageEncoder(const ImageTarget& target) : file_(target.file) {
    const ImageInfo& info = target.info;
    file_.write(format_npy_header(target.place, numeric_type(info.kind), info.array_shape(), false));
  }

  void write(std::span<const std::byte> rows) override { file_.write(as_text(rows)); }

 private:
  OutputFile& file_;
};

}  // namespace

std::unique_ptr<ImageReader> read_npy_image(StoredFile file) {
  return std::make_unique<NpyImageReader>(std::move(file));
}

std::unique_ptr<ImageEncoder> write_npy_image(const ImageTarget& target) {
  return std::make_unique<NpyImageEncoder>(target);
}

}  // namespace clfit::io
