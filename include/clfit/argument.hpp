// A kernel's arguments: arrays with their windows, values, and local memory.
// A named host array is viewed, and must outlive the launches that use it. A temporary and a DeviceArray are
// kept by the argument.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "clfit/detail/argument_data.hpp"

namespace clfit {

/// How the results of several slices combine in an output that all of them accumulate into.
enum class Merge { add, min, max };

/// The functions below make arguments, and a number, a vector, a struct or a DeviceArray converts to one. A
/// number is converted to its parameter's type, and refused if that cannot hold it.
class Argument {
 public:
  template <class Value>
  requires std::is_trivially_copyable_v<Value> Argument(const Value& value)
      : state_(detail::value_data(detail::ArgumentData::Kind::value, value)) {}

  /// Passes the whole array, which stays on the device.
  template <ResidentArray Array>
  Argument(const Array& array) : state_(detail::array_argument<detail::ArgumentData::Use::inout>(array)) {}

  /// Binds the argument to the parameter of this name, or of this position in digits. Without it, an argument
  /// goes to the parameter after that of the argument before it.
  [[nodiscard]] Argument named(std::string parameter) const;
  /// Says what the parameter holds or points to, for a binary that does not tell.
  [[nodiscard]] Argument typed(ElementType type) const;
  /// Gives an array its axes, outermost first.
  [[nodiscard]] Argument shaped(std::vector<std::size_t> shape) const;
  /// Adds cl_mem_flags to the argument's buffers, to choose a memory bank for instance.
  [[nodiscard]] Argument with_flags(std::uint64_t flags) const;
  /// Says that the kernel only adds to this host output, or takes minima or maxima, so that several devices
  /// may share the job. Unless it is `inout`, it starts at the operation's identity.
  [[nodiscard]] Argument merged(Merge operation) const;

 private:
  friend detail::Internals;
  Argument(std::in_place_t /*tag*/, detail::ArgumentData state) : state_(std::move(state)) {}

  detail::ArgumentData state_;
};

/// out() takes such a function in place of an array, and Kernel::bind() calls it once to create the output.
/// `wanted` has the parameter's element type, and the shape that shaped() gives, or else that the range gives
/// to a window of plain ids. The lanes of a vector type are a last axis.
///
/// `wanted.data` is null, unless an ArrayView is passed with in() for the same parameter. It is then that
/// input, and the function returns a copy of it, which the kernel updates.
using MakeArray = std::function<ArrayView(const ConstArrayView& wanted)>;

/// Any number of host arrays, of any lengths, that reach a kernel as one array and a table. strip_table() of
/// clfit/strips.hpp states the table. In a launch without one, the next parameter gets each strip's begin and
/// end, in elements, and each strip starts on the device's alignment.
template <class Element>
class Strips {
 public:
  Strips() = default;
  /// Takes a range of arrays, such as a vector of vectors.
  template <std::ranges::range Arrays>
  explicit Strips(Arrays& arrays) {
    for (auto& array : arrays) add(array);
  }
  /// The arrays of a temporary would be gone before the launch.
  template <std::ranges::range Arrays>
  requires(!std::ranges::borrowed_range<Arrays>) explicit Strips(const Arrays&& arrays) = delete;

  void add(std::span<Element> strip) { state_.push_back(detail::storage_of(strip)); }
  /// A temporary array is kept alive.
  template <HostArray Array>
  requires ArrayOf<Array, Element>
  void add(Array&& strip) { state_.push_back(detail::storage_of(std::forward<Array>(strip))); }
  [[nodiscard]] std::size_t size() const { return state_.size(); }

 private:
  friend detail::Internals;

  std::vector<detail::Storage> state_;
};

template <std::ranges::range Arrays>
Strips(Arrays&) -> Strips<element_of<std::remove_reference_t<std::ranges::range_reference_t<Arrays>>>>;

/// Pass this in place of a window on Strips. Every launch then runs the whole range and gets the same records
/// of every strip, with a full table. A strip that has run out is empty.
struct Lockstep {
  std::size_t record_elements = 1;
};

// The next four functions take an array, and perhaps its window. Only a binary needs one; for a kernel from
// source it is a hint.
//
// The array is a host array, a DeviceArray, Strips, or an ArrayView in row-major order. The structs of an
// ArrayView are matched with the kernel's by their fields' names, so their order and padding may differ.
//
// The window is a Subscript for each of the array's first axes, a vector of Subscripts, or a text such as
// "y-2:y+3, :". A text may name the launch's whole-number values and macros, and its ArrayViews of integers
// as offset tables. Without a window, a binary may touch any element. The one axis of Strips counts
// strips.

/// An array that the kernel reads.
template <class Array, class... Window>
Argument in(Array&& array, const Window&... window) {
  return detail::Internals::make<Argument>(
      detail::array_argument<detail::ArgumentData::Use::in>(std::forward<Array>(array), window...));
}
/// An array that starts as zeros and receives what the kernel writes. It may also be a MakeArray.
template <class Array, class... Window>
Argument out(Array&& array, const Window&... window) {
  return detail::Internals::make<Argument>(
      detail::array_argument<detail::ArgumentData::Use::out>(std::forward<Array>(array), window...));
}
/// An output of which the kernel writes every element. Any that it skips become zeros, but the elements
/// outside its windows, and those of a device array, are not cleared first.
template <class Array, class... Window>
Argument overwrite(Array&& array, const Window&... window) {
  return detail::Internals::make<Argument>(
      detail::array_argument<detail::ArgumentData::Use::overwrite>(std::forward<Array>(array), window...));
}
/// An array that the kernel updates; it keeps whatever the kernel leaves unwritten.
template <class Array, class... Window>
Argument inout(Array&& array, const Window&... window) {
  return detail::Internals::make<Argument>(
      detail::array_argument<detail::ArgumentData::Use::inout>(std::forward<Array>(array), window...));
}

/// A value whose type is known only at run time. A struct is matched with the kernel's by its fields' names.
Argument value_from_bytes(std::span<const std::byte> bytes, const ElementType& type);

/// A value that is read as its parameter's type: a number as C writes it, a vector's lanes between commas, or
/// "count(x)", "count(x,2000)" or "start(x)".
Argument value_from_text(std::string text);

/// An array with a writable copy of `value` for each work-item, made on the device and then dropped.
template <class Value>
Argument replicate(const Value& value) {
  return detail::Internals::make<Argument>(detail::value_data(detail::ArgumentData::Kind::replicated, value));
}

/// The size of a `local` parameter.
Argument local_memory(std::size_t bytes);

/// In rebased mode, this is how many ids the slice has in that dimension; in lockstep, how many records,
/// or rows of a matrix.
/// With `end_id`, only the ids below it count, for a range that was rounded up to whole work-groups. Number
/// is the parameter's type, for a binary that does not tell it.
template <class Number = std::int32_t>
Argument count(Id id, std::optional<std::uint64_t> end_id = {}) {
  return detail::Internals::make<Argument>(detail::ArgumentData{.kind = detail::ArgumentData::Kind::count,
                                                                .type = detail::element_type_of<Number>(),
                                                                .id = id,
                                                                .end_id = end_id});
}
/// The slice's first id, as it is numbered in the whole job.
template <class Number = std::int32_t>
Argument start(Id id) {
  return detail::Internals::make<Argument>(detail::ArgumentData{
      .kind = detail::ArgumentData::Kind::start, .type = detail::element_type_of<Number>(), .id = id});
}

}  // namespace clfit
