#include "io/image/tiff/tags.hpp"

#include <tiffio.h>

#include <algorithm>
#include <utility>

#include "base/arithmetic.hpp"

namespace clfit::io {
namespace {

/// Returns zero for a type that TIFF does not have.
std::size_t value_bytes(TagType type) {
  return type > TagType::big_directory ? 0 : TIFFDataWidth(static_cast<TIFFDataType>(type));
}

std::size_t number_width_bytes(TagType type) {
  return type == TagType::rational || type == TagType::signed_rational ? 4 : value_bytes(type);
}

void reverse_numbers(std::vector<TiffTag>& entries) {
  for (TiffTag& tag : entries) {
    reverse_numbers(tag.children);
    const auto width_bytes = static_cast<std::ptrdiff_t>(number_width_bytes(tag.type));
    for (auto number = tag.bytes.begin(); number != tag.bytes.end(); number += width_bytes)
      std::reverse(number, number + width_bytes);
  }
}

/// Whether the tag points to a directory of further tags. SubIFDs do not count, since those are pages.
bool points_to_tags(const TiffTag& tag) {
  return tag.id == TIFFTAG_EXIFIFD || tag.id == TIFFTAG_GPSIFD || tag.id == TIFFTAG_INTEROPERABILITYIFD ||
         tag.id == TIFFTAG_GLOBALPARAMETERSIFD ||
         (tag.id != TIFFTAG_SUBIFD && (tag.type == TagType::directory || tag.type == TagType::big_directory));
}

class DirectoryParser {
 public:
  DirectoryParser(const StoredBytes& file, const TiffHeader& header)
      : file_(file), header_(header), allowance_bytes_(2 * file.size_bytes()) {}

  TiffDirectory parse(std::uint64_t offset, int depth) {
    constexpr int deepest = 2;
    const std::size_t word_bytes = header_.is_bigtiff ? 8 : 4;
    const std::size_t count_bytes = header_.is_bigtiff ? 8 : 2;
    const std::size_t entry_bytes = 4 + 2 * word_bytes;
    TiffDirectory directory{.tags = {.is_big_endian = header_.is_big_endian}};
    const auto count = take(offset, count_bytes);
    const auto table =
        count ? take(offset + count_bytes, saturating_multiply(number(*count), entry_bytes)) : count;
    directory.is_cut_off = !table;
    if (!table) return directory;
    directory.next_offset = number(take(offset + count_bytes + table->size(), word_bytes).value_or(""));

    for (std::string_view rest = *table; !rest.empty(); rest.remove_prefix(entry_bytes)) {
      TiffTag tag{static_cast<std::uint16_t>(number(rest.substr(0, 2))),
                  static_cast<TagType>(number(rest.substr(2, 2)))};
      if (value_bytes(tag.type) == 0) continue;
      const std::uint64_t size_bytes =
          saturating_multiply(number(rest.substr(4, word_bytes)), value_bytes(tag.type));
      const std::string_view word = rest.substr(4 + word_bytes, word_bytes);
      auto bytes =
          size_bytes <= word_bytes ? std::string(word.substr(0, size_bytes)) : take(number(word), size_bytes);
      directory.is_cut_off |= !bytes;
      if (!bytes) continue;
      if (points_to_tags(tag)) {
        const std::uint64_t child_offset = number(bytes->substr(0, value_bytes(tag.type)));
        if (depth < deepest && child_offset != 0) tag.children = parse(child_offset, depth + 1).tags.entries;
        if (tag.children.empty()) continue;
      } else {
        tag.bytes = std::move(*bytes);
      }
      directory.tags.entries.push_back(std::move(tag));
    }
    return directory;
  }

 private:
  [[nodiscard]] std::uint64_t number(std::string_view bytes) const {
    return number_in(bytes, header_.is_big_endian);
  }

  std::optional<std::string> take(std::uint64_t offset, std::uint64_t size_bytes) {
    if (saturating_add(offset, size_bytes) > file_.size_bytes() || size_bytes > allowance_bytes_)
      return std::nullopt;
    allowance_bytes_ -= size_bytes;
    return file_.copy(offset, size_bytes);
  }

  const StoredBytes& file_;
  const TiffHeader& header_;
  /// How many more bytes of values may be read. Without a limit, tags that all point to the same bytes could
  /// fill the memory.
  std::uint64_t allowance_bytes_;
};

}  // namespace

std::string number_bytes(std::uint64_t number, std::size_t size_bytes, bool is_big_endian) {
  std::string bytes = little_endian_bytes(number, size_bytes);
  if (is_big_endian) std::reverse(bytes.begin(), bytes.end());
  return bytes;
}

const TiffTag* TiffTags::find(std::uint16_t id) const {
  const auto tag = std::ranges::find(entries, id, &TiffTag::id);
  return tag == entries.end() ? nullptr : &*tag;
}

std::vector<std::uint64_t> TiffTags::numbers(std::uint16_t id) const {
  std::vector<std::uint64_t> values;
  const TiffTag* tag = find(id);
  if (tag == nullptr) return values;
  const std::size_t width_bytes = number_width_bytes(tag->type);
  for (std::string_view rest = tag->bytes; !rest.empty(); rest.remove_prefix(width_bytes))
    values.push_back(number_in(rest.substr(0, width_bytes), is_big_endian));
  return values;
}

std::uint64_t TiffTags::number(std::uint16_t id, std::uint64_t if_absent) const {
  const std::vector<std::uint64_t> values = numbers(id);
  return values.empty() ? if_absent : values.front();
}

std::string_view TiffTags::bytes(std::uint16_t id) const {
  const TiffTag* tag = find(id);
  return tag == nullptr ? std::string_view() : tag->bytes;
}

std::string_view TiffTags::text(std::uint16_t id) const {
  const std::string_view all = bytes(id);
  return all.substr(0, all.find_last_not_of('\0') + 1);
}

void TiffTags::set_bytes(std::uint16_t id, TagType type, std::string bytes) {
  erase(id);
  entries.push_back({id, type, std::move(bytes)});
}

void TiffTags::set_numbers(std::uint16_t id, TagType type, const std::vector<std::uint64_t>& values) {
  std::string bytes;
  for (const std::uint64_t value : values)
    bytes += number_bytes(value, number_width_bytes(type), is_big_endian);
  set_bytes(id, type, std::move(bytes));
}

void TiffTags::set_byte_order(bool big_endian) {
  if (std::exchange(is_big_endian, big_endian) != big_endian) reverse_numbers(entries);
}

std::optional<TiffHeader> TiffHeader::parse(std::string_view bytes) {
  if (bytes.size() < 8 || !(bytes.starts_with("II") || bytes.starts_with("MM"))) return std::nullopt;
  const bool is_big_endian = bytes.starts_with("MM");
  const bool is_bigtiff = number_in(bytes.substr(2, 2), is_big_endian) == TIFF_VERSION_BIG;
  if (is_bigtiff && bytes.size() < 16) return std::nullopt;
  return TiffHeader{is_big_endian, is_bigtiff,
                    number_in(is_bigtiff ? bytes.substr(8, 8) : bytes.substr(4, 4), is_big_endian)};
}

std::string TiffHeader::format() const {
  const auto spelled = [&](std::uint64_t number, std::size_t size_bytes) {
    return number_bytes(number, size_bytes, is_big_endian);
  };
  const std::string order = is_big_endian ? "MM" : "II";
  if (!is_bigtiff) return order + spelled(TIFF_VERSION_CLASSIC, 2) + spelled(first_directory_offset, 4);
  return order + spelled(TIFF_VERSION_BIG, 2) + spelled(8, 2) + spelled(0, 2) +
         spelled(first_directory_offset, 8);
}

TiffDirectory read_directory(const StoredBytes& file, const TiffHeader& header, std::uint64_t offset) {
  return DirectoryParser(file, header).parse(offset, 0);
}

std::string format_directory(TiffTags tags, bool is_bigtiff, std::uint64_t offset,
                             std::uint64_t next_offset) {
  const auto spelled = [&](std::uint64_t number, std::size_t size_bytes) {
    return number_bytes(number, size_bytes, tags.is_big_endian);
  };
  std::ranges::stable_sort(tags.entries, {}, &TiffTag::id);
  const std::size_t word_bytes = is_bigtiff ? 8 : 4;
  std::string table = spelled(tags.entries.size(), is_bigtiff ? 8 : 2);
  const std::uint64_t values_offset =
      offset + table.size() + tags.entries.size() * (4 + 2 * word_bytes) + word_bytes;
  std::string values;
  for (const TiffTag& tag : tags.entries) {
    const bool is_pointer = !tag.children.empty();
    const TagType type = !is_pointer ? tag.type : is_bigtiff ? TagType::big_directory : TagType::u32;
    table += spelled(tag.id, 2) + spelled(static_cast<std::uint16_t>(type), 2) +
             spelled(is_pointer ? 1 : tag.bytes.size() / value_bytes(type), word_bytes);
    if (!is_pointer && tag.bytes.size() <= word_bytes) {
      table += tag.bytes + std::string(word_bytes - tag.bytes.size(), '\0');
      continue;
    }
    table += spelled(values_offset + values.size(), word_bytes);
    values += is_pointer ? format_directory({tags.is_big_endian, tag.children}, is_bigtiff,
                                            values_offset + values.size(), 0)
                         : tag.bytes;
    values.resize(round_up(values.size(), 2));
  }
  return table + spelled(next_offset, word_bytes) + values;
}

}  // namespace clfit::io
