#include "io/image_axes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "base/element_type.hpp"

namespace clfit::io {
namespace {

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
            {"give {} for a stack or for channels first, or {} for channels last.",
             {{Option::last_axis, "columns"}, {Option::last_axis, "channels"}}});
}

}  // namespace

ImageAxes image_axes_of(const Place& place, const ConstArrayView& array, LastAxis last_axis) {
  if (array.shape.size() < 2) {
    refuse_at(place, FindingId::shape_mismatch,
              fmt::format("its shape is {}, but an image has rows and columns", format_shape(array.shape)),
              "save a single row as a[np.newaxis].");
  }
  const TypeKind kind = array.type.kind;
  if (kind > TypeKind::boolean) {
    refuse_at(place, FindingId::wrong_element_type,
              fmt::format("its elements are {}, but an image's are numbers", kind_name(kind)),
              "save one field of the struct.");
  }
  if (array.type.lanes != 1 || array.type.size_bytes != scalar_bytes(kind)) {
    refuse_at(place, FindingId::wrong_element_type,
              fmt::format("its elements have {} bytes, but a sample is one {}", array.type.size_bytes,
                          kind_name(kind)),
              "give the channels as a last axis.");
  }
  std::vector<std::size_t> extents = array.shape;
  if (!has_channel_axis(place, extents, last_axis)) extents.push_back(1);
  const std::size_t page_count = element_count_of({extents.begin(), extents.end() - 3});
  check_page_count(place, page_count);
  return {std::max<std::size_t>(page_count, 1),
          {page_count == 0 ? 0 : extents.end()[-3], extents.end()[-2], extents.back()}};
}

void check_page_count(const Place& place, std::uint64_t page_count) {
  constexpr std::uint64_t most_pages = 1'000'000;
  if (page_count <= most_pages) return;
  refuse_at(place, FindingId::size_too_large,
            fmt::format("it has more than {} pages, which is the limit", most_pages), "split the stack.");
}

}  // namespace clfit::io
