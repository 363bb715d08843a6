#include "io/convert/convert.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <mutex>
#include <span>
#include <stdexcept>
#include <utility>

#include "base/arithmetic.hpp"
#include "base/element_type.hpp"
#include "base/half.hpp"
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

/// Calls `action` with a null pointer to the C++ type of `kind`, or of its real part.
template <class Action>
auto with_part_type(TypeKind kind, Action action) {
  // clang-format off
  switch (kind) {
    case TypeKind::i8: return action(static_cast<std::int8_t*>(nullptr));
    case TypeKind::u8: return action(static_cast<std::uint8_t*>(nullptr));
    case TypeKind::i16: return action(static_cast<std::int16_t*>(nullptr));
    case TypeKind::u16: return action(static_cast<std::uint16_t*>(nullptr));
    case TypeKind::i32: return action(static_cast<std::int32_t*>(nullptr));
    case TypeKind::u32: return action(static_cast<std::uint32_t*>(nullptr));
    case TypeKind::i64: return action(static_cast<std::int64_t*>(nullptr));
    case TypeKind::u64: return action(static_cast<std::uint64_t*>(nullptr));
    case TypeKind::f16: return action(static_cast<Half*>(nullptr));
    case TypeKind::f32: case TypeKind::c64: return action(static_cast<float*>(nullptr));
    case TypeKind::f64: case TypeKind::c128: return action(static_cast<double*>(nullptr));
    case TypeKind::boolean: return action(static_cast<StoredBool*>(nullptr));
    default: throw std::logic_error("not a number type");
  }
  // clang-format on
}

/// Whether Rounding::strict accepts `rounded`, the nearest floating-point value, in place of `value`.
template <class Wide>
bool is_faithful(Wide value, double rounded) {
  if constexpr (std::is_floating_point_v<Wide>) {
    return (rounded != 0 && !std::isinf(rounded)) || rounded == value;
  } else {
    // The largest integer rounds up to a power of two that its own type cannot hold.
    return std::abs(rounded) <= 0x1p64 && rounded < static_cast<double>(std::numeric_limits<Wide>::max()) &&
           static_cast<Wide>(rounded) == value;
  }
}

/// Stores `value`, or the nearest floating-point value; false if the target cannot hold it.
template <class Wide, class Target>
bool narrow(Wide value, Target& target) {
  if constexpr (std::is_same_v<Target, StoredBool>) {
    target = StoredBool(value != 0);
    return true;
  } else if constexpr (std::is_same_v<Target, Half>) {
    target = Half(static_cast<double>(value));
    return is_faithful(value, static_cast<double>(target));
  } else if constexpr (std::is_floating_point_v<Target>) {
    target = static_cast<Target>(value);
    return is_faithful(value, target);
  } else if constexpr (std::is_floating_point_v<Wide>) {
    using Limits = std::numeric_limits<Target>;
    if (!(value >= static_cast<double>(Limits::min()) && value < std::ldexp(1.0, Limits::digits)))
      return false;
    target = static_cast<Target>(value);
    return static_cast<double>(target) == value;
  } else {
    target = static_cast<Target>(value);
    return std::in_range<Target>(value);
  }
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
    parallel_for(divide_up(part_count(), task_parts), [&](std::size_t task) {
      const std::size_t end = std::min(part_count(), (task + 1) * task_parts);
      for (std::size_t first = task * task_parts; first < end; first += block_parts) convert_block(first);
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
  const std::size_t tile_count = middle_count * row_tiles * column_tiles;
  constexpr std::size_t task_tiles = 256;
  parallel_for(divide_up(tile_count, task_tiles), [&](std::size_t task) {
    const std::size_t end = std::min(tile_count, (task + 1) * task_tiles);
    for (std::size_t tile = task * task_tiles; tile < end; ++tile) copy_tile(tile);
  });
}

}  // namespace

void require_known_size(const Place& place, const ElementType& type) {
  const std::size_t implied_bytes = numeric_type(type.kind, type.lanes).size_bytes;
  if (type.size_bytes == 0 || (scalar_bytes(type.kind) > 0 && type.size_bytes != implied_bytes)) {
    refuse_at(place, FindingId::wrong_element_type,
              fmt::format("an element of type {} cannot have a size of {} bytes", opencl_name(type),
                          type.size_bytes),
              "make the type with numeric_type(), or give a struct its size.");
  }
  for (const Field& field : type.fields) {
    if (scalar_bytes(field.type.kind) > 0 || field.type.size_bytes > 0) require_known_size(place, field.type);
  }
}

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
