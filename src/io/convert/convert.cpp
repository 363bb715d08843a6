#include "io/convert/convert.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <mutex>
#include <span>

#include "base/arithmetic.hpp"
#include "base/element_type.hpp"
#include "base/host/parallel.hpp"
#include "io/file/scratch.hpp"

namespace clfit::io {
namespace {

/// A bool as NumPy stores it: any byte but zero is true.
struct StoredBool {
  explicit StoredBool(bool value) : byte(value ? 1 : 0) {}
  explicit operator std::int64_t() const { return byte != 0 ? 1 : 0; }
  std::uint8_t byte;
};

bool narrow(auto value, StoredBool& target) {
  target = StoredBool(value != 0);
  return true;
}
using io::narrow;

/// Calls `action` with a pointer to the C++ type of `kind`, or of its real part.
template <class Action>
void with_part_type(TypeKind kind, Action action) {
  if (kind == TypeKind::f16) action(static_cast<Half*>(nullptr));
  if (kind == TypeKind::boolean) action(static_cast<StoredBool*>(nullptr));
  with_scalar_type(part_kind(kind), [&](auto zero) { action(&zero); });
}

std::string format_index(const ConstArrayView& array, std::size_t position) {
  std::vector<std::size_t> index(array.shape.size());
  for (std::size_t step = 0; step < index.size(); ++step) {
    const std::size_t axis = array.layout == Layout::column_major ? step : index.size() - 1 - step;
    index[axis] = position % array.shape[axis];
    position /= array.shape[axis];
  }
  return fmt::format("[{}]", fmt::join(index, ", "));
}

/// Converts through `Wide`, a type that holds every source value exactly, which takes far less code than a
/// loop for each pair of types. A part is one lane of a vector, or half of a complex number.
template <class Wide>
struct Conversion {
  static constexpr std::size_t block_parts = 2048;
  static constexpr std::size_t task_parts = 256 * block_parts;

  const ConstArrayView& source;
  TypeKind kind;
  std::string_view name;
  Rounding rounding;
  void* target;
  mutable std::once_flag has_largest{};
  mutable double largest = 0;  ///< The largest finite magnitude in the source, once a value has underflowed.

  static std::size_t parts_of(TypeKind number) { return is_complex(number) ? 2 : 1; }

  [[nodiscard]] std::size_t part_count() const {
    return source.size_bytes() / scalar_bytes(source.type.kind) * parts_of(source.type.kind);
  }

  void run() const {
    parallel_for_blocks({0, part_count()}, task_parts, [&](Interval parts) {
      for (std::size_t first = parts.begin; first < parts.end; first += block_parts) convert_block(first);
    });
  }

  /// Returns how many parts the block has, which is fewer than `block_parts` only at the array's end.
  std::size_t load_block(std::size_t first, std::array<Wide, block_parts>& block) const {
    const std::size_t count = std::min(block_parts, part_count() - first);
    with_part_type(source.type.kind, [&]<class Part>(Part*) {
      if constexpr (std::is_constructible_v<Wide, Part>) {
        // A user's data need not be aligned. Unlike std::bit_cast, memcpy still lets GCC vectorise the loop.
        const auto* const bytes = static_cast<const std::byte*>(source.data) + first * sizeof(Part);
        Part part(0);
        for (std::size_t index = 0; index < count; ++index) {
          std::memcpy(static_cast<void*>(&part), bytes + index * sizeof(Part), sizeof(Part));
          // NOLINTNEXTLINE(bugprone-signed-char-misuse): an i8 is a number, and keeps its sign.
          block[index] = static_cast<Wide>(part);
        }
      }
    });
    // The fourth lane of a vector of three is padding, and may hold anything.
    for (std::size_t index = 0; source.type.lanes == 3 && index < count; ++index) {
      if (index / parts_of(source.type.kind) % 4 == 3) block[index] = 0;
    }
    return count;
  }

  void convert_block(std::size_t first) const {
    std::array<Wide, block_parts> block;
    const std::size_t count = load_block(first, block);
    // From real to complex, the imaginary parts stay zero.
    const std::size_t stride = parts_of(kind) / parts_of(source.type.kind);
    with_part_type(kind, [&]<class Part>(Part*) {
      Part* parts = static_cast<Part*>(target) + first * stride;
      for (std::size_t index = 0; index < count; ++index) {
        if (narrow(block[index], parts[index * stride])) continue;
        if constexpr (std::is_floating_point_v<Part> || std::is_same_v<Part, Half>) {
          check_rounding(block[index], static_cast<double>(parts[index * stride]), first + index);
        } else {
          refuse_part(block[index], first + index);
        }
      }
    });
  }

  /// Decides whether `rounding` allows a value that overflowed, underflowed or became another whole number.
  void check_rounding(Wide value, double rounded, std::size_t part) const {
    if (std::isinf(rounded)) refuse_part(value, part);
    if (rounding == Rounding::requested && (rounded != 0 || is_negligible(static_cast<double>(value))))
      return;
    if (rounded != 0)
      refuse_part(value, part, ": it would become another whole number", accept_rounding_fix());
    refuse_part(value, part, ": it would become zero");
  }

  [[nodiscard]] bool is_negligible(double value) const {
    std::call_once(has_largest, [&] {
      std::array<Wide, block_parts> block;
      for (std::size_t first = 0; first < part_count(); first += block_parts) {
        for (const Wide part : std::span(block).first(load_block(first, block))) {
          if (std::isfinite(part)) largest = std::max(largest, std::abs(static_cast<double>(part)));
        }
      }
    });
    return std::abs(value) * exact_whole_limit(part_kind(kind)) <= largest;
  }

  [[noreturn]] void refuse_part(Wide value, std::size_t part, std::string_view reason = "",
                                Fix fix = "use a type that holds it, or scale or round the data.") const {
    const std::size_t element =
        part / parts_of(source.type.kind) * scalar_bytes(source.type.kind) / source.type.size_bytes;
    refuse_at({std::string(name)}, FindingId::value_out_of_range,
              fmt::format("the value {} at index {} does not fit {}{}", value, format_index(source, element),
                          kind_name(kind), reason),
              std::move(fix));
  }
};

/// Reverses the order of the axes, by copying tiles between the first axis, which is contiguous in the
/// source, and the last, which is contiguous in the target. `size_bytes` is the size of an element.
template <class Size>
void transpose(const void* source, const std::vector<std::size_t>& extents, Size size_bytes,
               std::byte* target) {
  constexpr std::size_t tile_side = 32;
  const std::size_t rows = extents.front();
  const std::size_t columns = extents.back();
  const std::size_t middle_count = element_count_of(extents) / rows / columns;
  const std::size_t row_tiles = divide_up(rows, tile_side);
  const std::size_t column_tiles = divide_up(columns, tile_side);
  const auto copy_tile = [&](std::size_t tile) {
    const std::size_t first_column = tile % column_tiles * tile_side;
    const std::size_t first_row = tile / column_tiles % row_tiles * tile_side;
    const std::size_t source_middle = tile / column_tiles / row_tiles;
    std::size_t target_middle = 0;
    for (std::size_t axis = 1, rest = source_middle; axis + 1 < extents.size(); rest /= extents[axis++]) {
      target_middle = target_middle * extents[axis] + rest % extents[axis];
    }
    const std::size_t source_step = middle_count * rows * size_bytes;
    const std::size_t width = std::min(tile_side, columns - first_column);
    for (std::size_t row = first_row; row < std::min(rows, first_row + tile_side); ++row) {
      const std::byte* from = static_cast<const std::byte*>(source) +
                              (source_middle * rows + row) * size_bytes + first_column * source_step;
      std::byte* to = target + ((row * middle_count + target_middle) * columns + first_column) * size_bytes;
      for (std::size_t column = 0; column < width; ++column) {
        std::memcpy(to + column * size_bytes, from + column * source_step, size_bytes);
      }
    }
  };
  constexpr std::size_t task_tiles = 256;
  parallel_for_blocks({0, middle_count * row_tiles * column_tiles}, task_tiles, [&](Interval tiles) {
    for (std::size_t tile = tiles.begin; tile < tiles.end; ++tile) copy_tile(tile);
  });
}

}  // namespace

ConstArrayView convert_kind(const ConstArrayView& array, TypeKind kind, std::string_view name,
                            Rounding rounding) {
  const TypeKind from = array.type.kind;
  if (from == kind) return array;
  const Place place{std::string(name)};
  const auto is_convertible = [](TypeKind other) { return is_number(other) || other == TypeKind::boolean; };
  const std::string cause =
      fmt::format("its elements are {}, which cannot be converted to {}", kind_name(from), kind_name(kind));
  if (!is_convertible(from) || !is_convertible(kind)) {
    refuse_at(place, FindingId::wrong_element_type, cause,
              "give an array of the type that is needed; of a struct, save one field.");
  }
  if (is_complex(from) && !is_complex(kind)) {
    refuse_at(place, FindingId::wrong_element_type, cause + " without losing the imaginary parts",
              "save the real part or the magnitude, if that is what you mean.");
  }
  const ElementType type = numeric_type(kind, array.type.lanes);
  const std::size_t size_bytes = saturating_multiply(array.element_count(), type.size_bytes);
  Scratch copy(place, "its copy as " + kind_name(kind), size_bytes);
  if (is_real(from) || is_complex(from)) {
    Conversion<double>{array, kind, name, rounding, copy.as<void>()}.run();
  } else if (from == TypeKind::u64) {
    Conversion<std::uint64_t>{array, kind, name, rounding, copy.as<void>()}.run();
  } else {
    Conversion<std::int64_t>{array, kind, name, rounding, copy.as<void>()}.run();
  }
  return std::move(copy).into_array(type, array.shape, array.layout);
}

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
  // A constant size lets the compiler turn each memcpy into one move.
  if (array.type.size_bytes == 4) {
    transpose(array.data, extents, std::integral_constant<std::size_t, 4>(), copy.as<std::byte>());
  } else if (array.type.size_bytes == 8) {
    transpose(array.data, extents, std::integral_constant<std::size_t, 8>(), copy.as<std::byte>());
  } else {
    transpose(array.data, extents, array.type.size_bytes, copy.as<std::byte>());
  }
  return std::move(copy).into_array(array.type, array.shape);
}

}  // namespace clfit::io
