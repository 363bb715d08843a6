#include "launch/arguments/numbers.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <limits>

#include "base/bytes.hpp"
#include "base/element_type.hpp"
#include "base/error.hpp"
#include "io/convert/convert.hpp"

namespace clfit::launch {
namespace {

template <class Target, class Value>
std::string what_it_holds() {
  using Limit = std::numeric_limits<Target>;
  if (Limit::is_integer) return fmt::format("a whole number from {} to {}", +Limit::lowest(), +Limit::max());
  if (std::is_integral_v<Value>) return "it as a double to have it rounded";
  return fmt::format("zero or a magnitude from {} to {}", +Limit::denorm_min(), +Limit::max());
}

}  // namespace

bool is_plain_number(const ElementType& type) {
  return type.lanes == 1 && (type.kind == TypeKind::boolean || with_scalar_type(type.kind, [](auto) {}));
}

Number load_number(TypeKind kind, const std::byte* bytes) {
  Number number;
  with_scalar_type(kind == TypeKind::boolean ? TypeKind::u8 : kind, [&]<class Scalar>(Scalar value) {
    std::memcpy(&value, bytes, sizeof value);
    using WideInteger = std::conditional_t<std::is_signed_v<Scalar>, std::int64_t, std::uint64_t>;
    number = std::conditional_t<std::is_integral_v<Scalar>, WideInteger, double>{value};
  });
  return number;
}

std::vector<std::byte> number_as(TypeKind kind, const Number& number, const std::string& what) {
  std::vector<std::byte> bytes(scalar_bytes(kind));
  const std::string type_name = opencl_name(numeric_type(kind));
  const auto convert = [&]<class Target>(Target target, auto value) {
    if (!io::narrow(value, target)) {
      refuse(
          FindingId::arg_out_of_range,
          fmt::format("{} has type {}, which cannot hold {}.", what, type_name, value),
          fmt::format("pass {}, or change the parameter's type.", what_it_holds<Target, decltype(value)>()));
    }
    std::memcpy(bytes.data(), &target, sizeof target);
  };
  if (!with_scalar_type(
          kind, [&](auto target) { std::visit([&](auto value) { convert(target, value); }, number); })) {
    refuse(FindingId::arg_type_mismatch,
           fmt::format("{} has type {}, which a number cannot be converted to.", what, type_name),
           "declare the parameter as an integer, a float or a double.");
  }
  return bytes;
}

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

}  // namespace clfit::launch
