#include <fmt/format.h>
#include <tiff.h>

#include <algorithm>

#include "io/convert/convert.hpp"
#include "io/image/formats.hpp"
#include "io/image_axes.hpp"
#include "io/npy/header.hpp"
#include "io/npy/npy.hpp"

namespace clfit::io {
namespace {

/// The axes before the rows, if there are any, count the pages.
class NpyImageReader : public ImageReader {
 public:
  NpyImageReader(StoredFile file, LastAxis last_axis) : ImageReader(FileFormat::npy, std::move(file)) {
    const Bytes whole = file_->whole();
    add_pages(parse_npy(file_->place(), whole), last_axis);
    if (array_.owner == whole.owner)
      data_offset_bytes_ = static_cast<const char*>(array_.data) - whole.view.data();
  }

  NpyImageReader(const ConstArrayView& array, LastAxis last_axis)
      : ImageReader(FileFormat::npy, std::make_unique<StoredBytes>(Place{"the image"}, "")) {
    add_pages(array, last_axis);
  }

  [[nodiscard]] const std::byte* mapped_rows() const override { return is_boolean() ? nullptr : held_rows(); }
  [[nodiscard]] std::vector<std::size_t> array_shape() const override { return array_.shape; }

 private:
  [[nodiscard]] bool is_boolean() const { return array_.type.kind == TypeKind::boolean; }

  [[nodiscard]] const std::byte* held_rows() const { return static_cast<const std::byte*>(array_.data); }

  void add_pages(const ConstArrayView& array, LastAxis last_axis) {
    const auto [page_count, shape] = image_axes_of(place(), array, last_axis);
    array_ = convert_to_row_major(array);
    const PageInfo page{.rows = shape.rows,
                        .columns = shape.columns,
                        .channels = shape.channels,
                        .kind = is_boolean() ? TypeKind::u8 : array_.type.kind,
                        .colour = shape.channels == 3 || shape.channels == 4 ? Colour::rgb : Colour::grey,
                        .states_roles = false,
                        .white_level = is_boolean() ? 1U : 0U,
                        .is_boolean = is_boolean()};
    for (std::size_t index = 0; index < page_count; ++index) add_page(page);
  }

  PageDecoder open_page(std::size_t stored_page) override {
    return [this, stored_page](const Interval& rows, std::byte* to) {
      const PageInfo& page = pages_.front();
      const Region bytes = elements_region(rows.shifted(stored_page * page.rows), page.row_bytes());
      if (data_offset_bytes_) {
        file_->read_all(*data_offset_bytes_ + bytes.offset_bytes, to, bytes.row_bytes);
      } else {
        std::copy_n(held_rows() + bytes.offset_bytes, bytes.row_bytes, to);
      }
      // NumPy takes any byte but zero as true, and Pillow's bilevel images have 255.
      if (!is_boolean()) return;
      for (std::byte& value : std::span(to, bytes.row_bytes)) value = std::min(value, std::byte{1});
    };
  }

  [[nodiscard]] Metadata read_metadata(std::size_t stored_page) const override {
    Metadata metadata;
    // With this description, tifffile reads a TIFF of the stack back in the array's shape.
    if (stored_page == 0 && pages_.size() > 1)
      metadata.tags.set_text(TIFFTAG_IMAGEDESCRIPTION,
                             fmt::format("{{\"shape\": [{}]}}", fmt::join(array_.shape, ", ")));
    // Bytes in two or four channels are most likely a picture, as they are taken to be for a PNG.
    const PageInfo& page = pages_.front();
    if (array_.type.kind == TypeKind::u8 && (page.channels == 2 || page.channels == 4))
      metadata.tags.set_numbers(TIFFTAG_EXTRASAMPLES, TagType::u16, {EXTRASAMPLE_UNASSALPHA});
    return metadata;
  }

  ConstArrayView array_;
  /// Where the rows are in the file, unless they had to be rearranged in memory.
  std::optional<std::uint64_t> data_offset_bytes_;
};

struct NpyImageWriter : ImageWriter {
  explicit NpyImageWriter(const ImageTarget& target) : ImageWriter(target) {
    file_.write(format_npy_header(place_, reader_->array_type(), reader_->array_shape(), false));
  }
};

}  // namespace

std::unique_ptr<ImageReader> read_npy_image(StoredFile file, LastAxis last_axis) {
  return std::make_unique<NpyImageReader>(std::move(file), last_axis);
}

std::unique_ptr<ImageReader> open_array_as_image(const ConstArrayView& array, LastAxis last_axis) {
  return std::make_unique<NpyImageReader>(array, last_axis);
}

std::unique_ptr<ImageWriter> write_npy_image(const ImageTarget& target) {
  return std::make_unique<NpyImageWriter>(target);
}

}  // namespace clfit::io
