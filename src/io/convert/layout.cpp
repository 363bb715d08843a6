#include <algorithm>
#include <cstring>
#include <utility>

#include "base/arithmetic.hpp"
#include "base/host/parallel.hpp"
#include "io/convert/convert.hpp"
#include "io/file/scratch.hpp"

namespace clfit::io {
namespace {

/// Copies tiles between the first axis, contiguous in the source, and the last, contiguous in the target.
class Transposition {
 public:
  Transposition(const ConstArrayView& source, std::vector<std::size_t> extents, std::byte* target)
      : source_(source), extents_(std::move(extents)), target_(target) {}

  void run() const {
    const std::size_t tile_count = middle_count_ * row_tiles_ * column_tiles_;
    constexpr std::size_t task_tiles = 256;
    parallel_for(divide_up(tile_count, task_tiles), [&](std::size_t task) {
      for (std::size_t tile = task * task_tiles; tile < std::min(tile_count, (task + 1) * task_tiles);
           ++tile) {
        // A constant size lets the compiler turn each memcpy into one move.
        const std::size_t size_bytes = source_.type.size_bytes;
        if (size_bytes == 4) {
          copy_tile(tile, std::integral_constant<std::size_t, 4>());
        } else if (size_bytes == 8) {
          copy_tile(tile, std::integral_constant<std::size_t, 8>());
        } else {
          copy_tile(tile, size_bytes);
        }
      }
    });
  }

 private:
  static constexpr std::size_t tile_side = 32;

  template <class Size>
  void copy_tile(std::size_t tile, Size size_bytes) const {
    const std::size_t first_column = tile % column_tiles_ * tile_side;
    const std::size_t first_row = tile / column_tiles_ % row_tiles_ * tile_side;
    const std::size_t source_middle = tile / column_tiles_ / row_tiles_;
    std::size_t target_middle = 0;
    for (std::size_t axis = 1, rest = source_middle; axis + 1 < extents_.size(); rest /= extents_[axis++]) {
      target_middle = target_middle * extents_[axis] + rest % extents_[axis];
    }
    const std::size_t source_step = middle_count_ * rows_ * size_bytes;
    const std::size_t width = std::min(tile_side, columns_ - first_column);
    for (std::size_t row = first_row; row < std::min(rows_, first_row + tile_side); ++row) {
      const std::byte* from = static_cast<const std::byte*>(source_.data) +
                              (source_middle * rows_ + row) * size_bytes + first_column * source_step;
      std::byte* to =
          target_ + ((row * middle_count_ + target_middle) * columns_ + first_column) * size_bytes;
      for (std::size_t column = 0; column < width; ++column) {
        std::memcpy(to + column * size_bytes, from + column * source_step, size_bytes);
      }
    }
  }

  const ConstArrayView& source_;
  std::vector<std::size_t> extents_;
  std::byte* target_;
  std::size_t rows_ = extents_.front();
  std::size_t columns_ = extents_.back();
  std::size_t middle_count_ = element_count_of(extents_) / rows_ / columns_;
  std::size_t row_tiles_ = divide_up(rows_, tile_side);
  std::size_t column_tiles_ = divide_up(columns_, tile_side);
};

}  // namespace

ConstArrayView convert_to_row_major(const ConstArrayView& array) {
  std::vector<std::size_t> extents = array.shape;
  std::erase(extents, 1);
  if (array.layout == Layout::row_major || extents.size() < 2 || array.size_bytes() == 0) {
    ConstArrayView same = array;
    same.layout = Layout::row_major;
    return same;
  }
  Scratch copy({"the array of shape " + format_shape(array.shape)}, "its copy in row-major order",
               array.size_bytes());
  Transposition(array, std::move(extents), copy.as<std::byte>()).run();
  return std::move(copy).into_array(array.type, array.shape);
}

}  // namespace clfit::io
