#include "io/npy/npy.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "base/arithmetic.hpp"
#include "base/element_type.hpp"
#include "base/text.hpp"
#include "base/view_checks.hpp"
#include "io/file/scratch.hpp"
#include "io/npy/header.hpp"

namespace clfit::io {
namespace {

template <std::size_t part_bytes>
void reverse_parts(std::byte* data, std::size_t size_bytes) {
  for (std::byte* part = data; part != data + size_bytes; part += part_bytes)
    std::reverse(part, part + part_bytes);
}

void swap_byte_order(const StoredType& stored, std::byte* data, std::size_t count) {
  if (!stored.is_swapped) return;
  const ElementType& type = stored.type;
  if (type.kind != TypeKind::record) {
    const std::size_t part_bytes = scalar_bytes(part_kind(type.kind));
    const auto reverse = part_bytes == 2   ? reverse_parts<2>
                         : part_bytes == 4 ? reverse_parts<4>
                                           : reverse_parts<8>;
    reverse(data, count * type.size_bytes);
    return;
  }
  for (std::size_t element = 0; element < count; ++element, data += type.size_bytes) {
    for (std::size_t index = 0; index < type.fields.size(); ++index) {
      const Field& field = type.fields[index];
      swap_byte_order(stored.fields[index], data + field.offset_bytes, element_count_of(field.shape));
    }
  }
}

/// Like NumPy, it leaves out extents of zero, so that an empty array cannot declare an impossible shape.
bool is_addressable(const ElementType& type, std::vector<std::size_t> shape) {
  std::erase(shape, 0);
  return saturating_multiply(element_count_of(shape), type.size_bytes) <= unlimited / 2;
}

/// Other programs go by the extension, and would take the file for a damaged one.
void refuse_misleading_name(const std::filesystem::path& path) {
  constexpr std::array others{".csv", ".gz",  ".h5",  ".jpeg", ".jpg", ".json", ".mat", ".mtx", ".npz",
                              ".pgm", ".png", ".pnm", ".ppm",  ".tif", ".tiff", ".tsv", ".txt"};
  const std::string extension = lower_case(path.extension().string());
  if (std::ranges::find(others, extension) == others.end()) return;
  refuse_at({path.string()}, FindingId::unsupported_format,
            fmt::format("an array is written as .npy, but this name promises {}", extension),
            "end the name in .npy, and convert the file afterwards.");
}

}  // namespace

ConstArrayView parse_npy(const Place& place, const Bytes& file) {
  const NpyHeader header = parse_npy_header(place, file.view);
  const StoredType& stored = header.stored;
  const std::string_view data = file.view.substr(header.size_bytes);
  ConstArrayView array{data.data(), stored.type, header.shape, header.layout, file.owner};

  const std::string declared =
      fmt::format("shape {} of {}", format_shape(array.shape), kind_name(array.type.kind));
  if (!is_addressable(array.type, array.shape)) {
    refuse_at(place, FindingId::size_too_large,
              fmt::format("its header declares {}, which is too large for any file", declared),
              "check that the file is not damaged.");
  }
  const std::size_t size_bytes = array.size_bytes();
  // Saving twice to one open file leaves two arrays in it, of which NumPy too loads the first.
  if (data.size() < size_bytes ||
      (data.size() > size_bytes && !data.substr(size_bytes).starts_with(npy_magic))) {
    const std::string cause =
        fmt::format("{} takes {}, but the header is followed by {}", declared, counted(size_bytes, "byte"),
                    data.size() < size_bytes ? std::to_string(data.size()) : "more");
    if (data.size() < size_bytes) refuse_truncated(place, cause);
    refuse_damaged(place, cause);
  }
  if (!stored.is_swapped && reinterpret_cast<std::uintptr_t>(array.data) % stored.alignment_bytes == 0)
    return array;

  Scratch copy(place, stored.is_swapped ? "its copy in this machine's byte order" : "its aligned copy",
               size_bytes);
  std::memcpy(copy.as<std::byte>(), array.data, size_bytes);
  swap_byte_order(stored, copy.as<std::byte>(), array.element_count());
  return std::move(copy).into_array(array.type, array.shape, array.layout);
}

ConstArrayView read_npy(Input& input) {
  const Place place{input.name()};
  if (input.is_mappable()) return parse_npy(place, input.contents());
  const NpyHeader header = parse_npy_header(place, input.peek(longest_npy_header_bytes + 12));
  const std::uint64_t data_bytes =
      saturating_multiply(element_count_of(header.shape), header.stored.type.size_bytes);
  // A few extra bytes let parse_npy() see whether anything follows the data.
  Scratch file(place, "shape " + format_shape(header.shape),
               saturating_add(data_bytes, header.size_bytes + npy_magic.size()));
  const std::size_t filled = input.read({file.as<char>(), file.size_bytes()});
  if (filled == file.size_bytes()) input.check_for_damage();
  return parse_npy(place, std::move(file).into_bytes(filled));
}

NpyLayout npy_layout(const std::filesystem::path& path, const ElementType& type,
                     std::vector<std::size_t> shape, bool fortran_order) {
  const Place place{path.string()};
  refuse_misleading_name(path);
  require_valid_type(type, place.name);
  if (type.kind == TypeKind::pointer)
    refuse_at(place, FindingId::unsupported_type, "a .npy file cannot hold pointers",
              "write indices or offsets instead.");
  if (!is_addressable(type, shape)) {
    refuse_at(place, FindingId::size_too_large,
              fmt::format("shape {} is too large for any file", format_shape(shape)),
              "check the output's shape.");
  }
  const std::size_t data_bytes = element_count_of(shape) * type.size_bytes;
  return {format_npy_header(place, type, std::move(shape), fortran_order), data_bytes};
}

}  // namespace clfit::io
