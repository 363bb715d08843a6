// A kernel's arguments: arrays with their windows, values, and local memory.
// A named host array is viewed, and must outlive the launches that use it. A temporary and a DeviceArray are
// kept by the argument.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <ranges>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "clfit/structs.hpp"
#include "clfit/views.hpp"
#include "clfit/window.hpp"

namespace clfit {

/// How the copies of an output combine that slices have added to apart.
enum class Merge { add, min, max };

namespace detail {

struct ArgumentData {
  enum class Kind { value, count, start, local_memory, array, replicated, strips, lockstep };
  enum class Use { in, out, overwrite, inout };

  Kind kind = Kind::value;
  Use use = Use::in;
  ElementType type;
  std::vector<std::byte> bytes;         ///< Of a value, replicated or not.
  std::vector<Storage> storage;         ///< One array, or the strips.
  std::vector<std::size_t> shape;       ///< Empty if not given.
  std::vector<Subscript> window;        ///< Empty for a whole array.
  Id id;                                ///< Of a count or a start.
  std::optional<std::uint64_t> end_id;  ///< Of a count.
  std::size_t local_bytes = 0;
  std::size_t record_elements = 0;
  std::uint64_t flags = 0;
  bool matches_by_name = false;  ///< A struct is repacked field by field instead of compared.
  bool is_zeroed = false;        ///< An output that holds zeros already.
  std::optional<Merge> merge;
  /// Where an array's elements are arrays themselves, their extents; `type` is then the innermost element's.
  std::vector<std::size_t> element_shape;

  [[nodiscard]] bool is_strips() const { return kind == Kind::strips || kind == Kind::lockstep; }
  /// Strips reach a kernel as their elements and their table.
  [[nodiscard]] std::size_t parameter_count() const { return is_strips() ? 2 : 1; }
};

template <class Element>
ArgumentData array_data(ArgumentData::Kind kind, ArgumentData::Use use, std::vector<Storage> storage) {
  Field element = field_of<Element>("", 0);
  return {.kind = kind,
          .use = use,
          .type = std::move(element.type),
          .storage = std::move(storage),
          .element_shape = std::move(element.shape)};
}

}  // namespace detail

/// Made by the functions below, or from a number, a vector, a struct or a DeviceArray. A number is converted
/// to its parameter's type, and refused if that cannot hold it.
class Argument {
 public:
  explicit Argument(detail::ArgumentData data) : data_(std::move(data)) {}

  template <class Value>
  requires std::is_trivially_copyable_v<Value> Argument(const Value& value) {
    static_assert(!std::is_pointer_v<Value> && !detail::HostArray<const Value>,
                  "wrap a host array in clfit::in, out or inout, and a cl_mem in a DeviceArray");
    data_.type = detail::element_type_of<Value>();
    const auto bytes = std::as_bytes(std::span(&value, 1));
    data_.bytes.assign(bytes.begin(), bytes.end());
  }

  /// The whole array, as it is on the device.
  template <detail::ResidentArray Array>
  Argument(const Array& array)
      : data_(detail::array_data<detail::element_of<Array>>(detail::ArgumentData::Kind::array,
                                                            detail::ArgumentData::Use::inout,
                                                            {detail::storage_of(array)})) {}

  /// Gives a flat array its axes, outermost first.
  [[nodiscard]] Argument shaped(std::vector<std::size_t> shape) const {
    Argument argument = *this;
    argument.data_.shape = std::move(shape);
    return argument;
  }
  /// Adds cl_mem_flags to the argument's buffers, to choose a memory bank for instance.
  [[nodiscard]] Argument with_flags(std::uint64_t flags) const {
    Argument argument = *this;
    argument.data_.flags |= flags;
    return argument;
  }

  /// Says that the kernel only adds to this host output, or takes minima or maxima, so that several devices
  /// may share the job. Unless it is `inout`, it starts at the operation's identity.
  [[nodiscard]] Argument merged(Merge operation) const {
    Argument argument = *this;
    argument.data_.merge = operation;
    return argument;
  }

  [[nodiscard]] const detail::ArgumentData& data() const { return data_; }

 private:
  detail::ArgumentData data_;
};

/// Any number of host arrays, of any lengths, that reach a kernel as two arguments: all their elements, each
/// strip starting on the device's alignment, and a table with each strip's begin and end, in elements.
/// The table has the integer type of its parameter; ulong if that is not known.
template <class Element>
class Strips {
 public:
  Strips() = default;
  /// From a range of arrays, such as a vector of vectors.
  template <std::ranges::range Arrays>
  explicit Strips(Arrays& arrays) {
    for (auto& array : arrays) add(array);
  }
  /// The arrays of a temporary would be gone before the launch.
  template <std::ranges::range Arrays>
  requires(!std::ranges::borrowed_range<Arrays>) explicit Strips(const Arrays&& arrays) = delete;

  void add(std::span<Element> strip) { storage_.push_back(detail::storage_of(strip)); }
  /// Likewise, and keeps a temporary.
  template <detail::HostArray Array>
  requires detail::ArrayOf<Array, Element>
  void add(Array&& strip) { storage_.push_back(detail::storage_of(std::forward<Array>(strip))); }
  [[nodiscard]] std::size_t size() const { return storage_.size(); }
  [[nodiscard]] const std::vector<detail::Storage>& storage() const { return storage_; }

 private:
  std::vector<detail::Storage> storage_;
};

template <std::ranges::range Arrays>
Strips(Arrays&)
    -> Strips<detail::element_of<std::remove_reference_t<std::ranges::range_reference_t<Arrays>>>>;

/// In place of a window on Strips: every launch runs the whole range and gets the same records of every
/// strip, with a full table. A strip that has run out is empty.
struct Lockstep {
  std::size_t record_elements = 1;
};

namespace detail {

template <class Element>
struct ElementOf<Strips<Element>> {
  using type = Element;
};
template <class Element>
struct ElementOf<const Strips<Element>> : ElementOf<Strips<Element>> {};

inline void add_to_window(ArgumentData& data, const Subscript& subscript) {
  data.window.push_back(subscript);
}
inline void add_to_window(ArgumentData& data, const Lockstep& lockstep) {
  data.kind = ArgumentData::Kind::lockstep;
  data.record_elements = lockstep.record_elements;
}

template <class Type>
inline constexpr bool is_strips = false;
template <class Element>
inline constexpr bool is_strips<Strips<Element>> = true;

template <ArgumentData::Use use, class Given, class... Subscripts>
Argument array_argument(Given&& array, const Subscripts&... window) {
  using Array = std::remove_reference_t<Given>;
  static_assert(
      HostArray<Array> || ResidentArray<Array> || is_strips<std::remove_cv_t<Array>>,
      "pass a contiguous host array, a DeviceArray or Strips; std::span makes an array of a pointer "
      "and a count");
  using Element = element_of<Array>;
  static_assert(use == ArgumentData::Use::in || !std::is_const_v<Element>, "an output cannot be const");
  ArgumentData data;
  if constexpr (is_strips<std::remove_cv_t<Array>>) {
    data = array_data<Element>(ArgumentData::Kind::strips, use, array.storage());
  } else {
    static_assert((!std::is_same_v<Subscripts, Lockstep> && ...), "Lockstep is for Strips");
    data = array_data<Element>(ArgumentData::Kind::array, use, {storage_of(std::forward<Given>(array))});
  }
  (add_to_window(data, window), ...);
  return Argument(std::move(data));
}

}  // namespace detail

// Each takes a host array, a DeviceArray or Strips, and a Subscript for each of its first axes. With none, a
// work-item may touch any element. The one axis of Strips counts strips.

/// An array that the kernel reads.
template <class Array, class... Subscripts>
Argument in(Array&& array, const Subscripts&... window) {
  return detail::array_argument<detail::ArgumentData::Use::in>(std::forward<Array>(array), window...);
}
/// An array that starts as zeros and receives what the kernel writes.
template <class Array, class... Subscripts>
Argument out(Array&& array, const Subscripts&... window) {
  return detail::array_argument<detail::ArgumentData::Use::out>(std::forward<Array>(array), window...);
}
/// An output of which the kernel writes every element. Any that it skips become zeros, but the elements
/// outside its windows, and those of a device array, are not cleared first.
template <class Array, class... Subscripts>
Argument overwrite(Array&& array, const Subscripts&... window) {
  return detail::array_argument<detail::ArgumentData::Use::overwrite>(std::forward<Array>(array), window...);
}
/// An array that the kernel updates; it keeps whatever the kernel leaves unwritten.
template <class Array, class... Subscripts>
Argument inout(Array&& array, const Subscripts&... window) {
  return detail::array_argument<detail::ArgumentData::Use::inout>(std::forward<Array>(array), window...);
}

/// An array with a writable copy of `value` for each work-item, made on the device and then dropped.
template <class Value>
Argument replicate(const Value& value) {
  detail::ArgumentData data = Argument(value).data();
  data.kind = detail::ArgumentData::Kind::replicated;
  return Argument(std::move(data));
}

/// The size of a `local` parameter.
inline Argument local_memory(std::size_t bytes) {
  return Argument(
      detail::ArgumentData{.kind = detail::ArgumentData::Kind::local_memory, .local_bytes = bytes});
}

/// In rebased mode: how many ids the slice has in this dimension. In lockstep: how many records.
/// Number is the parameter's type, for a binary that does not tell it.
template <class Number = std::int32_t>
Argument count(Id id) {
  return Argument(detail::ArgumentData{
      .kind = detail::ArgumentData::Kind::count, .type = detail::element_type_of<Number>(), .id = id});
}
/// Likewise, but only the ids below `end_id`: for a range that was rounded up to whole work-groups.
template <class Number = std::int32_t>
Argument count(Id id, std::uint64_t end_id) {
  detail::ArgumentData data = count<Number>(id).data();
  data.end_id = end_id;
  return Argument(std::move(data));
}
/// The slice's first id, as it is numbered in the whole job.
template <class Number = std::int32_t>
Argument start(Id id) {
  detail::ArgumentData data = count<Number>(id).data();
  data.kind = detail::ArgumentData::Kind::start;
  return Argument(std::move(data));
}

}  // namespace clfit
