// Images in files, read and written some rows at a time. docs/blur.md says what is accepted.
#pragma once

#include <array>
#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "clfit/error.hpp"
#include "core/element_type.hpp"
#include "core/region.hpp"
#include "io/output_file.hpp"

namespace clfit::io {

enum class Colour { grey, rgb, cmyk };
enum class Alpha { none, straight, premultiplied };

struct ImageInfo {
  std::size_t rows = 0;
  std::size_t columns = 0;
  /// The colour's channels, then alpha if there is one, then any that have no stated meaning.
  std::size_t channels = 1;
  TypeKind kind = TypeKind::u8;
  Colour colour = Colour::grey;
  Alpha alpha = Alpha::none;
  /// The sample that means white, if that is not the type's largest; else zero.
  unsigned white_level = 0;
  bool has_channel_axis = false;  ///< As an array, even for one channel.
  bool is_compressed = false;

  std::string icc_profile;
  int orientation = 1;  ///< As in Exif and TIFF. The rows are as stored, whatever this says.
  std::optional<std::array<double, 2>> pixels_per_inch;
  /// PNG's other ways to name a colour space: each chunk's type and contents.
  std::vector<std::pair<std::string, std::string>> png_colour_chunks;

  [[nodiscard]] std::vector<std::size_t> array_shape() const {
    return channels > 1 || has_channel_axis ? std::vector{rows, columns, channels}
                                            : std::vector{rows, columns};
  }
  [[nodiscard]] std::size_t row_bytes() const { return columns * channels * scalar_bytes(kind); }
};

/// Rows are interleaved samples in this machine's byte order, without gaps.
class ImageReader {
 public:
  virtual ~ImageReader() = default;

  [[nodiscard]] const ImageInfo& info() const { return info_; }
  /// What the file holds besides this image.
  [[nodiscard]] const std::vector<Finding>& warnings() const { return warnings_; }

  /// From now on, samples are scaled so that the type's largest means white.
  void use_full_range();
  /// Fastest in order: to go back, some formats must start again. Damage may show only here.
  void read(const Interval& rows, std::byte* to);
  /// All rows, if they lie in memory or in a mapped file as they are; else null.
  [[nodiscard]] virtual const std::byte* mapped_rows() const { return nullptr; }

 protected:
  virtual void decode(const Interval& rows, std::byte* to) = 0;

  ImageInfo info_;
  std::vector<Finding> warnings_;

 private:
  unsigned stretched_level_ = 0;
};

/// Recognises PNG, TIFF, JPEG, PGM, PPM and .npy by their content, and refuses what damage shows quickly.
/// A pipe or a gzipped file is held in memory.
std::unique_ptr<ImageReader> open_image(const std::filesystem::path& path);

class ImageEncoder;

/// An image file that appears on commit(), in the format that its extension names.
class ImageOutput {
 public:
  /// Refuses a format that cannot hold the reader's image. Scales the reader's samples to their full range
  /// if the format needs that.
  ImageOutput(const std::filesystem::path& path, ImageReader& reader);
  ~ImageOutput();

  /// What the format has no place for.
  [[nodiscard]] const std::vector<Finding>& warnings() const { return warnings_; }

  /// Appends whole rows.
  void write(std::span<const std::byte> rows);
  void commit();

 private:
  OutputFile file_;
  std::vector<Finding> warnings_;
  std::unique_ptr<ImageEncoder> encoder_;
};

}  // namespace clfit::io
