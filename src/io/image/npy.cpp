#include <fmt/format.h>
#include <tiff.h>

#include <algorithm>
#include <cstring>

#include "base/text.hpp"
#include "clfit/element_type.hpp"
#include "io/convert.hpp"
#include "io/image/formats.hpp"
#include "io/npy/header.hpp"
#include "io/npy/npy.hpp"

namespace clfit::io {
namespace {

void check_is_image(const Place& place, const Array& array) {
  if (array.shape.size() < 2) {
    refuse_at(place, FindingId::shape_mismatch,
              fmt::format("its shape is {}, but an image has rows and columns", format_shape(array.shape)),
              "save a single row as a[np.newaxis].");
  }
  if (!is_number(array.type.kind) && array.type.kind != TypeKind::boolean) {
    refuse_at(place, FindingId::wrong_element_type,
              fmt::format("its elements are {}, but an image's are numbers", kind_name(array.type.kind)),
              "save one field of the struct.");
  }
}

bool has_channel_axis(const Place& place, const std::vector<std::size_t>& shape, LastAxis last_axis) {
  if (shape.size() == 2 || last_axis == LastAxis::columns) return false;
  const std::size_t last = shape.back();
  if (last == 0) return false;
  constexpr std::size_t narrowest_likely_image = 32;
  if (last_axis == LastAxis::channels || last <= 4 ||
      last < std::min({shape.end()[-2], shape.end()[-3], narrowest_likely_image}))
    return true;
  refuse_at(place, FindingId::shape_mismatch,
            fmt::format("its shape is {}, which may be images of {} columns or have {} channels",
                        format_shape(shape), last, last),
            "give --last-axis columns for a stack or for channels first, or --last-axis channels for "
            "channels last.");
}

class NpyPageDecoder : public PageDecoder {
 public:
  /// The page is in memory if `held` is not null, and else in the file.
  NpyPageDecoder(const StoredBytes& file, const std::byte* held, std::uint64_t offset_bytes,
                 std::size_t row_bytes, bool is_boolean)
      : file_(file),
        held_(held),
        offset_bytes_(offset_bytes),
        row_bytes_(row_bytes),
        is_boolean_(is_boolean) {}

  void decode(const Interval& rows, std::byte* to) override {
    const Region bytes = elements_region(rows, row_bytes_);
    if (held_ == nullptr) {
      file_.read_all(offset_bytes_ + bytes.offset_bytes, to, bytes.row_bytes);
    } else {
      std::memcpy(to, held_ + offset_bytes_ + bytes.offset_bytes, bytes.row_bytes);
    }
    // NumPy takes any byte but zero as true, and Pillow's bilevel images have 255.
    if (is_boolean_)
      std::transform(to, to + bytes.row_bytes, to,
                     [](std::byte value) { return std::min(value, std::byte{1}); });
  }

 private:
  const StoredBytes& file_;
  const std::byte* held_;
  std::uint64_t offset_bytes_;
  std::size_t row_bytes_;
  bool is_boolean_;
};

/// The axes before the rows, if there are any, count the pages.
class NpyImageReader : public ImageReader {
 public:
  NpyImageReader(StoredFile file, LastAxis last_axis) : ImageReader(FileFormat::npy, std::move(file)) {
    const Bytes whole = file_->whole();
    const Array stored = parse_npy(file_->place(), whole);
    check_is_image(file_->place(), stored);
    std::vector<std::size_t> extents = stored.shape;
    if (!has_channel_axis(file_->place(), extents, last_axis)) extents.push_back(1);
    const std::size_t page_count = element_count_of({extents.begin(), extents.end() - 3});
    check_page_count(file_->place(), page_count);
    array_ = in_c_order(stored);
    if (array_.owner == whole.owner)
      data_offset_bytes_ = reinterpret_cast<const char*>(array_.data) - whole.view.data();

    const PageInfo page{.rows = page_count == 0 ? 0 : extents.end()[-3],
                        .columns = extents.end()[-2],
                        .channels = extents.back(),
                        .kind = is_boolean() ? TypeKind::u8 : array_.type.kind,
                        .colour = extents.back() == 3 || extents.back() == 4 ? Colour::rgb : Colour::grey,
                        .states_roles = false,
                        .white_level = is_boolean() ? 1U : 0U,
                        .is_boolean = is_boolean()};
    for (std::size_t index = 0; index < std::max<std::size_t>(page_count, 1); ++index) add_page(page);
  }

  [[nodiscard]] const std::byte* mapped_rows() const override { return is_boolean() ? nullptr : array_.data; }
  [[nodiscard]] std::vector<std::size_t> array_shape() const override { return array_.shape; }

 private:
  [[nodiscard]] bool is_boolean() const { return array_.type.kind == TypeKind::boolean; }

  std::unique_ptr<PageDecoder> open_page(std::size_t stored_page) override {
    const PageInfo& page = pages_.front();
    return std::make_unique<NpyPageDecoder>(*file_, data_offset_bytes_ ? nullptr : array_.data,
                                            data_offset_bytes_.value_or(0) + stored_page * page.size_bytes(),
                                            page.row_bytes(), is_boolean());
  }

  [[nodiscard]] Metadata read_metadata(std::size_t stored_page) const override {
    Metadata metadata;
    // From this, tifffile gives a stack its axes back.
    if (stored_page == 0 && pages_.size() > 1)
      metadata.tags.set_text(TIFFTAG_IMAGEDESCRIPTION,
                             fmt::format("{{\"shape\": [{}]}}", fmt::join(array_.shape, ", ")));
    // Bytes in two or four channels are most likely a picture, as they are taken to be for a PNG.
    const PageInfo& page = pages_.front();
    if (array_.type.kind == TypeKind::u8 && (page.channels == 2 || page.channels == 4))
      metadata.tags.set_numbers(TIFFTAG_EXTRASAMPLES, TagType::u16, {EXTRASAMPLE_UNASSALPHA});
    return metadata;
  }

  Array array_;
  /// Where the rows are in the file, unless they had to be rearranged in memory.
  std::optional<std::uint64_t> data_offset_bytes_;
};

class NpyImageEncoder : public ImageEncoder {
 public:
  explicit NpyImageEncoder(const ImageTarget& target) : file_(target.file) {
    file_.write(
        format_npy_header(target.place, target.reader.array_type(), target.reader.array_shape(), false));
  }

  void write(std::span<const std::byte> rows) override { file_.write(as_text(rows)); }

 private:
  OutputFile& file_;
};

}  // namespace

std::unique_ptr<ImageReader> read_npy_image(StoredFile file, LastAxis last_axis) {
  return std::make_unique<NpyImageReader>(std::move(file), last_axis);
}

std::unique_ptr<ImageEncoder> write_npy_image(const ImageTarget& target) {
  return std::make_unique<NpyImageEncoder>(target);
}

}  // namespace clfit::io
