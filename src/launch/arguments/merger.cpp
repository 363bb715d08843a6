#include "launch/arguments/merger.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <limits>

#include "base/element_type.hpp"
#include "base/error.hpp"
#include "launch/arguments/array_source.hpp"
#include "launch/arguments/numbers.hpp"

namespace clfit::launch {

Merger::Merger(Merge operation, const ElementType& type, const std::string& what)
    : operation_(operation), kind_(type.kind) {
  if (!with_scalar_type(kind_, [](auto) {})) {
    refuse(FindingId::arg_type_mismatch,
           fmt::format("{} is to be merged, but holds {}.", what, opencl_name(type)),
           "merge only integers, floats and doubles.");
  }
}

void Merger::fill_with_identity(std::span<std::byte> array) const {
  with_scalar_type(kind_, [&]<class Scalar>(Scalar identity) {
    using Limit = std::numeric_limits<Scalar>;
    if (operation_ == Merge::min) identity = Limit::has_infinity ? Limit::infinity() : Limit::max();
    if (operation_ == Merge::max) identity = Limit::has_infinity ? -Limit::infinity() : Limit::lowest();
    repeat_bytes(std::as_bytes(std::span(&identity, 1)), array);
  });
}

void Merger::fold(const std::byte* other, std::span<std::byte> array) const {
  with_scalar_type(kind_, [&]<class Scalar>(Scalar own) {
    using Sum = std::conditional_t<std::is_integral_v<Scalar>, std::uint64_t, Scalar>;
    for (std::size_t at = 0; at < array.size(); at += sizeof own) {
      Scalar given;
      std::memcpy(&given, other + at, sizeof given);
      std::memcpy(&own, &array[at], sizeof own);
      own = operation_ == Merge::min   ? std::min(own, given)
            : operation_ == Merge::max ? std::max(own, given)
                                       : static_cast<Scalar>(static_cast<Sum>(own) + static_cast<Sum>(given));
      std::memcpy(&array[at], &own, sizeof own);
    }
  });
}

}  // namespace clfit::launch
