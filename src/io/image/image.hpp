// Images in files, read and written some rows at a time. docs/blur.md says what is accepted.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/element_type.hpp"
#include "base/region.hpp"
#include "clfit/image.hpp"
#include "io/file/output/output_file.hpp"
#include "io/image/metadata.hpp"
#include "io/image/stored_bytes.hpp"

namespace clfit::io {

enum class FileFormat : std::uint8_t { jpeg, npy, png, pnm, tiff };
enum class Colour : std::uint8_t { grey, rgb, cmyk };
enum class Alpha : std::uint8_t { none, straight, premultiplied };

/// How a TIFF lays a page out. Descriptions such as ImageJ's and OME's rely on it, so a TIFF output keeps it.
struct TiffPlacement {
  bool is_planar = false;
  /// Its directory hangs from the SubIFDs tag of the last page before it that is no child.
  bool is_child = false;
  /// It has no directory of its own, and its pixels follow those of the page before.
  bool is_implied = false;
};

/// One page of a file: a plane of a stack, a frame of an animation, or a smaller copy of another page.
struct PageInfo {
  std::size_t rows = 0;
  std::size_t columns = 0;
  /// The colour channels come first, then any others, and then the mask if there is one.
  std::size_t channels = 1;
  TypeKind kind = TypeKind::u8;
  Colour colour = Colour::grey;
  Alpha alpha = Alpha::none;
  std::size_t alpha_channel = 0;
  /// False if the file does not say what the channels after the colour channels mean.
  bool states_roles = true;
  /// The last channel is zero where a pixel is invalid, and otherwise the type's largest integer, or 1.0.
  bool has_mask = false;
  std::optional<long double> no_data;
  /// The sample value that means white. It is zero if that is the type's largest value.
  unsigned white_level = 0;
  bool is_boolean = false;  ///< The samples are 0 and 1, and an array of them has the type bool.
  bool is_zero_white = false;
  /// The samples are measurements, so zero-is-white and a colour map only say how to show them.
  bool is_measured = false;
  bool is_compressed = false;
  /// Is set for an overview or a thumbnail, to its width and height as fractions of the full page's.
  std::optional<std::array<double, 2>> reduction;
  TiffPlacement tiff;

  // ImageReader sets these three.
  std::size_t stored_index = 0;  ///< The page's place among all those of the file, skipped ones included.
  unsigned stretched_level = 0;  ///< Reading scales this stored level to the type's largest, unless it is 0.
  bool inverts = false;          ///< Reading inverts the grey channel.

  [[nodiscard]] std::size_t colour_channels() const {
    return colour == Colour::grey ? 1 : colour == Colour::rgb ? 3 : 4;
  }
  [[nodiscard]] std::size_t row_bytes() const { return columns * channels * scalar_bytes(kind); }
  [[nodiscard]] std::size_t size_bytes() const { return rows * row_bytes(); }
};

/// Returns a text such as "640 x 480 image with 3 channels of u8". Resume journals store it.
std::string describe(const PageInfo& page);

/// Decodes rows of one page as interleaved samples in this machine's byte order, without gaps. It is fastest
/// in row order, since some formats must start again to go back. It refuses damaged data.
using PageDecoder = std::function<void(const Interval& rows, std::byte* to)>;

/// The pages of a file, of which there is at least one.
class ImageReader {
 public:
  virtual ~ImageReader() = default;

  [[nodiscard]] const Place& place() const { return file_->place(); }
  [[nodiscard]] FileFormat format() const { return format_; }
  [[nodiscard]] const std::vector<PageInfo>& pages() const { return pages_; }
  /// Reads the metadata from the file each time, so that a long stack's is never all in memory.
  [[nodiscard]] Metadata metadata(std::size_t page) const { return read_metadata(pages_[page].stored_index); }
  /// Warns of the parts of the file that cannot be copied to any output.
  [[nodiscard]] const std::vector<Finding>& warnings() const { return warnings_; }
  /// The shape of all pages as one array, if they are alike.
  [[nodiscard]] virtual std::vector<std::size_t> array_shape() const;
  [[nodiscard]] ElementType array_type() const {
    return numeric_type(pages_.front().is_boolean ? TypeKind::boolean : pages_.front().kind);
  }

  // These adapt the pages to an output format, before any is read.

  /// Scales the samples so that the type's largest means white.
  void use_full_range(std::size_t page);
  /// Inverts the grey channel of unsigned samples of up to 16 bits, so that zero means black.
  void use_zero_as_black(std::size_t page);
  /// Leaves out the overviews and thumbnails.
  void skip_reduced_pages() {
    std::erase_if(pages_, [](const PageInfo& page) { return page.reduction; });
  }

  /// It is fastest in the order of pages and rows.
  void read(std::size_t page, const Interval& rows, std::byte* to);
  /// Returns all rows of all pages if they need no decoding, and otherwise null.
  [[nodiscard]] virtual const std::byte* mapped_rows() const { return nullptr; }

 protected:
  ImageReader(FileFormat format, std::unique_ptr<StoredBytes> file)
      : file_(std::move(file)), format_(format) {}

  /// Refuses a file with more pages than a job can have.
  void add_page(const PageInfo& page);
  /// Adds a warning unless it is there already. `what` completes "... cannot be copied".
  void warn_of_uncopied(std::string_view what);

  /// These count the pages as the file does, skipped ones included.
  virtual PageDecoder open_page(std::size_t stored_page) = 0;
  [[nodiscard]] virtual Metadata read_metadata(std::size_t /*stored_page*/) const { return {}; }

  std::unique_ptr<StoredBytes> file_;
  std::vector<PageInfo> pages_;

 private:
  FileFormat format_;
  std::vector<Finding> warnings_;
  std::size_t decoded_page_ = SIZE_MAX;
  PageDecoder decoder_;
  /// A decoder that has thrown is in an unknown state, so every later read() throws the same error.
  std::exception_ptr failure_;
};

/// Recognises PNG, TIFF, JPEG, PGM, PPM and .npy by their content, and refuses what damage shows quickly.
/// A pipe or a gzipped file is copied whole, as into a Scratch.
std::unique_ptr<ImageReader> open_image(const std::filesystem::path& path,
                                        LastAxis last_axis = LastAxis::by_shape);

/// Takes an array in memory as a .npy file of it would be taken.
std::unique_ptr<ImageReader> open_array_as_image(const ConstArrayView& array, LastAxis last_axis);

/// Returns the bytes of all rows of all pages in one piece. Unless they need no decoding, they are in a
/// Scratch.
ConstArrayView read_all_pages(const std::shared_ptr<ImageReader>& reader);

/// Refuses a format, named by the path's extension, that cannot hold the reader's pages, and otherwise adapts
/// them to it.
void prepare_for_output(const std::filesystem::path& path, ImageReader& reader);
/// Leaves out the overviews and thumbnails, and refuses other pages that differ in size or type.
void prepare_for_array(ImageReader& reader);

/// Warns of the reader's metadata that the path's format has no place for, and of that named in `dropped`.
std::vector<Finding> warn_of_dropped_metadata(const std::filesystem::path& path, const ImageReader& reader,
                                              std::set<std::string> dropped);

/// GDAL and other map programs keep in side files what an image's format does not hold. This refuses an image
/// whose no-data value or mask is in one, since the blur would average those pixels in. It returns a warning
/// for each that places the image on a map, unless `output` has its own.
std::vector<Finding> check_side_files(const std::filesystem::path& image, const std::filesystem::path& output,
                                      bool has_own_no_data);

/// The output's name, and a reader that has been through prepare_for_output() with it.
struct ImageTarget {
  std::filesystem::path path;
  std::shared_ptr<const ImageReader> reader;
};

/// An image file that appears on commit().
class ImageWriter {
 public:
  explicit ImageWriter(const ImageTarget& target)
      : file_(target.path), place_{target.path.string()}, reader_(target.reader) {}
  virtual ~ImageWriter() = default;

  /// Appends whole rows, which may go on from one page to the next.
  void write(std::span<const std::byte> rows);
  void commit() { file_.commit(); }

  /// Names the input's metadata that the format supports, but not at that size or in that form.
  std::set<std::string> unfit_metadata;

 protected:
  /// A format gets each page in turn: begin_page(), encode() until all its rows have come, and end_page().
  virtual void begin_page() {}
  virtual void encode(std::span<const std::byte> rows);
  virtual void end_page() {}

  [[nodiscard]] const PageInfo& info() const { return reader_->pages()[page_]; }

  OutputFile file_;
  Place place_;
  std::shared_ptr<const ImageReader> reader_;
  std::size_t page_ = 0;

 private:
  std::uint64_t written_page_bytes_ = 0;
};

/// Starts a file in the format that its extension names.
std::unique_ptr<ImageWriter> create_image(const ImageTarget& target);

}  // namespace clfit::io
