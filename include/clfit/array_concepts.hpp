// Which C++ types count as arrays.
#pragma once

#include <concepts>
#include <iterator>
#include <type_traits>

// As in <CL/cl.h>, which is left to the caller so that they choose its target version.
using cl_mem = struct _cl_mem*;

namespace clfit {

template <class Element>
class DeviceArray;

/// Anything with data() and size(). One whose elements are not adjacent is refused when it is passed.
template <class Array>
concept HostArray = requires(Array& array) {
  { *std::data(array) } -> std::convertible_to<const std::remove_pointer_t<decltype(std::data(array))>&>;
  std::size(array);
};

/// An array whose elements are in a buffer on the device, as those of a DeviceArray are.
template <class Array>
concept ResidentArray = requires(Array& array) {
  { array.handle() } -> std::same_as<cl_mem>;
  typename std::remove_cvref_t<Array>::value_type;
};

/// Finds the type of an array's elements, for each kind of array that a job accepts.
template <class Array>
struct ElementOf {
  using type = std::remove_reference_t<decltype(*std::data(std::declval<Array&>()))>;
};
template <ResidentArray Array>
struct ElementOf<Array> {
  using type = typename std::remove_cvref_t<Array>::value_type;
};

/// The element type, const if the array cannot be written.
template <class Array>
using element_of = typename ElementOf<Array>::type;

template <class Array, class Element>
concept ArrayOf = (HostArray<Array> ||
                   ResidentArray<Array>)&&std::is_convertible_v<element_of<Array> (*)[], Element (*)[]>;

}  // namespace clfit
