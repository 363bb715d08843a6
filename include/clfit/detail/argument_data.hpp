// Private. What an Argument holds, and how the C++ forms of arrays and windows become that.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "clfit/array_view.hpp"
#include "clfit/detail/internals.hpp"
#include "clfit/structs.hpp"
#include "clfit/views.hpp"
#include "clfit/window.hpp"

namespace clfit {

enum class Along;
enum class Merge;
struct Lockstep;
struct StripOffsets;
template <class Element>
class Strips;

template <class Element>
struct ElementOf<Strips<Element>> {
  using type = Element;
};
template <class Element>
struct ElementOf<const Strips<Element>> : ElementOf<Strips<Element>> {};

namespace detail {

/// The rest of an array argument whose element type is known only at run time.
struct UntypedArray {
  /// The caller's array. It is empty for an output that `make` creates, unless that starts as a copy.
  ConstArrayView given;
  std::function<ArrayView(const ConstArrayView&)> make;
  /// The axes that the window counts in. It is set when the launch is bound.
  std::vector<std::size_t> shape;
};

struct StripsData;

struct ArgumentData {
  enum class Kind {
    value,
    text,
    count,
    start,
    local_memory,
    array,
    replicated,
    strips,
    lockstep,
    flat_strips,
    strip_table,
    matrix_part,
    along_rows,
    along_columns
  };
  enum class Use { in, out, overwrite, inout };

  Kind kind = Kind::value;
  Use use = Use::in;
  /// For an array of arrays, this is the innermost element's type, and `element_shape` has their extents.
  ElementType type;
  std::vector<std::size_t> element_shape;
  std::vector<Storage> storage;   ///< It has one array, or one entry for each strip.
  std::vector<Subscript> window;  ///< It is empty for a whole array.
  std::optional<UntypedArray> untyped;
  std::vector<std::byte> bytes;  ///< A value, which may be replicated.
  std::string text;              ///< A window or a value that is still to be parsed.
  Id id;                         ///< The id that a count or a start refers to.
  std::optional<std::uint64_t> end_id;
  std::size_t local_bytes = 0;
  std::size_t record_elements = 0;
  /// It is set for the kinds from `flat_strips` on.
  std::shared_ptr<const StripsData> strips;
  /// A struct is repacked field by field for the device, instead of being compared with the kernel's.
  bool matches_by_name = false;

  // Argument's member functions set these.
  std::string parameter;
  std::optional<ElementType> declared_type;
  std::vector<std::size_t> shape;
  std::uint64_t flags = 0;
  std::optional<Merge> merge;

  [[nodiscard]] bool is_read() const { return use == Use::in || use == Use::inout; }
  [[nodiscard]] bool is_strips() const { return kind == Kind::strips || kind == Kind::lockstep; }
  /// Whether clfit makes its contents, in the type that its parameter has.
  [[nodiscard]] bool is_generated() const { return kind == Kind::strip_table || kind == Kind::matrix_part; }
};

template <class Value>
ArgumentData value_data(ArgumentData::Kind kind, const Value& value) {
  static_assert(std::is_trivially_copyable_v<Value> && !std::is_pointer_v<Value> && !HostArray<const Value>,
                "wrap a host array in clfit::in, out or inout, and a cl_mem in a DeviceArray");
  const auto bytes = std::as_bytes(std::span(&value, 1));
  return {.kind = kind, .type = element_type_of<Value>(), .bytes = {bytes.begin(), bytes.end()}};
}

template <class Type>
inline constexpr bool is_strips = false;
template <class Element>
inline constexpr bool is_strips<Strips<Element>> = true;

void add_to_window(ArgumentData& data, const StripOffsets& offsets);
void add_to_window(ArgumentData& data, const Along& along);

template <class Part>
void add_to_window(ArgumentData& data, const Part& part) {
  if constexpr (std::same_as<Part, Lockstep>) {
    data.kind = ArgumentData::Kind::lockstep;
    data.record_elements = part.record_elements;
  } else if constexpr (std::convertible_to<const Part&, std::string_view>) {
    data.text = std::string_view(part);
  } else if constexpr (std::convertible_to<const Part&, std::span<const Subscript>>) {
    data.window.insert(data.window.end(), std::begin(part), std::end(part));
  } else {
    data.window.emplace_back(part);
  }
}

template <ArgumentData::Use use, class Given, class... Window>
ArgumentData array_argument(Given&& array, const Window&... window) {
  using Array = std::remove_reference_t<Given>;
  using Kind = ArgumentData::Kind;
  constexpr bool is_input = use == ArgumentData::Use::in;
  constexpr bool has_strips = is_strips<std::remove_cv_t<Array>>;
  static_assert(has_strips || (!std::same_as<Window, Lockstep> && ...), "Lockstep is for Strips");
  static_assert((!has_strips && sizeof...(Window) == 1) ||
                    ((!std::same_as<Window, StripOffsets> && !std::same_as<Window, Along>)&&...),
                "StripOffsets and Along are the whole window of one flat array");
  static_assert(sizeof...(Window) == 1 || (!std::convertible_to<const Window&, std::string_view> && ...),
                "write all subscripts in one text, with commas between them");
  ArgumentData data{.kind = has_strips ? Kind::strips : Kind::array, .use = use};
  if constexpr (HostArray<Array> || ResidentArray<Array> || has_strips) {
    using Element = element_of<Array>;
    static_assert(is_input || !std::is_const_v<Element>, "an output cannot be const");
    Field element = field_of<Element>("", 0);
    data.type = std::move(element.type);
    data.element_shape = std::move(element.shape);
    if constexpr (has_strips) {
      data.storage = Internals::state_of(array);
    } else {
      data.storage = {storage_of(std::forward<Given>(array))};
    }
  } else if constexpr (std::convertible_to<Array, ConstArrayView>) {
    static_assert(is_input || std::convertible_to<Array, ArrayView>, "an output cannot be const");
    data.untyped = UntypedArray{.given = array};
  } else if constexpr (use == ArgumentData::Use::out &&
                       std::is_invocable_r_v<ArrayView, Array, ConstArrayView>) {
    data.untyped = UntypedArray{.make = std::forward<Given>(array)};
  } else {
    static_assert(HostArray<Array>,
                  "pass a contiguous host array, an ArrayView, a DeviceArray or Strips; std::span makes an "
                  "array of a pointer and a count");
  }
  (add_to_window(data, window), ...);
  return data;
}

}  // namespace detail
}  // namespace clfit
