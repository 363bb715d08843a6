// The tags of a TIFF directory, which are also what an Exif block holds. libtiff interprets tags and rewrites
// them; these keep every tag's type and bytes, so that one which clfit does not know is copied exactly.
#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.hpp"
#include "io/image/stored_bytes.hpp"

namespace clfit::io {

enum class TagType : std::uint16_t {
  byte = 1,
  text = 2,
  u16 = 3,
  u32 = 4,
  rational = 5,
  undefined = 7,
  signed_rational = 10,
  directory = 13,
  u64 = 16,
  big_directory = 18,
};

struct TiffTag {
  std::uint16_t id = 0;
  TagType type = TagType::undefined;
  /// The values, in the byte order of the directory.
  std::string bytes;
  /// A tag that points to a directory of further tags, as Exif's and GPS's do, holds them here and has no
  /// bytes.
  std::vector<TiffTag> children;
};

class TiffTags {
 public:
  [[nodiscard]] const TiffTag* find(std::uint16_t id) const;
  [[nodiscard]] bool has(std::uint16_t id) const { return find(id) != nullptr; }
  /// The values of a tag of unsigned integers. A rational counts as two values.
  [[nodiscard]] std::vector<std::uint64_t> numbers(std::uint16_t id) const;
  [[nodiscard]] std::uint64_t number(std::uint16_t id, std::uint64_t if_absent = 0) const;
  [[nodiscard]] std::string_view bytes(std::uint16_t id) const;
  /// The bytes without the zeros that end them.
  [[nodiscard]] std::string_view text(std::uint16_t id) const;

  /// Each of these replaces the tag if it is there.
  void set_bytes(std::uint16_t id, TagType type, std::string bytes);
  void set_numbers(std::uint16_t id, TagType type, const std::vector<std::uint64_t>& values);
  void set_text(std::uint16_t id, std::string_view text) {
    set_bytes(id, TagType::text, std::string(text) + '\0');
  }
  void erase(std::uint16_t id) {
    std::erase_if(entries, [id](const TiffTag& tag) { return tag.id == id; });
  }
  /// Rewrites the values of all tags in that byte order.
  void set_byte_order(bool big_endian);

  bool is_big_endian = std::endian::native == std::endian::big;
  /// The tags are in any order. An id may occur twice, as a description does in some files.
  std::vector<TiffTag> entries;
};

struct TiffHeader {
  /// Returns nothing if the bytes are not a header. A BigTIFF's header has 16 bytes, and any other 8.
  static std::optional<TiffHeader> parse(std::string_view bytes);
  [[nodiscard]] std::string format() const;

  bool is_big_endian = false;
  bool is_bigtiff = false;
  std::uint64_t first_directory_offset = 0;
};

struct TiffDirectory {
  TiffTags tags;
  std::uint64_t next_offset = 0;  ///< It is zero in the last directory.
  /// Whether the directory or one of its values reaches past the end of the file. Such a value is left out.
  bool is_cut_off = false;
};

TiffDirectory read_directory(const StoredBytes& file, const TiffHeader& header, std::uint64_t offset);

/// The directory with its values and children, as they lie at `offset`. The size is even, and does not depend
/// on the offsets.
std::string format_directory(TiffTags tags, bool is_bigtiff, std::uint64_t offset, std::uint64_t next_offset);

/// Returns the unsigned number that up to eight bytes hold. PNG, JPEG and PNM are always big-endian.
inline std::uint64_t number_in(std::string_view bytes, bool is_big_endian = true) {
  if (!is_big_endian) return little_endian(bytes);
  std::uint64_t number = 0;
  for (const char byte : bytes) number = number << 8U | static_cast<unsigned char>(byte);
  return number;
}

/// The reverse of number_in().
std::string number_bytes(std::uint64_t number, std::size_t size_bytes, bool is_big_endian = true);

}  // namespace clfit::io
