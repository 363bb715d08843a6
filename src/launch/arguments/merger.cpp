#include "launch/arguments/merger.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <limits>

#include "base/element_type.hpp"
#include "base/error.hpp"
#include "launch/arguments/array_source.hpp"
#include "launch/arguments/numbers.hpp"

namespace clfit::launch {

namespace {

void fill_with_identity(Merge operation, TypeKind kind, std::span<std::byte> array) {
  with_scalar_type(kind, [&]<class Scalar>(Scalar identity) {
    using Limit = std::numeric_limits<Scalar>;
    if (operation == Merge::min) identity = Limit::has_infinity ? Limit::infinity() : Limit::max();
    if (operation == Merge::max) identity = Limit::has_infinity ? -Limit::infinity() : Limit::lowest();
    repeat_bytes(std::as_bytes(std::span(&identity, 1)), array);
  });
}

void fold(Merge operation, TypeKind kind, const std::byte* other, std::span<std::byte> array) {
  with_scalar_type(kind, [&]<class Scalar>(Scalar own) {
    using Sum = std::conditional_t<std::is_integral_v<Scalar>, std::uint64_t, Scalar>;
    for (std::size_t at = 0; at < array.size(); at += sizeof own) {
      Scalar given;
      std::memcpy(&given, other + at, sizeof given);
      std::memcpy(&own, &array[at], sizeof own);
      own = operation == Merge::min   ? std::min(own, given)
            : operation == Merge::max ? std::max(own, given)
                                      : static_cast<Scalar>(static_cast<Sum>(own) + static_cast<Sum>(given));
      std::memcpy(&array[at], &own, sizeof own);
    }
  });
}

}  // namespace

void set_merge(exec::Binding& binding, Merge operation, const ElementType& type, const std::string& what) {
  if (!with_scalar_type(type.kind, [](auto) {})) {
    refuse(FindingId::arg_type_mismatch,
           fmt::format("{} is to be merged, but holds {}.", what, opencl_name(type)),
           "merge only integers, floats and doubles.");
  }
  binding.fill_with_identity = std::bind_front(fill_with_identity, operation, type.kind);
  binding.fold = std::bind_front(fold, operation, type.kind);
}

}  // namespace clfit::launch
