// Values as bytes, for other processes and for later runs.
//
// A number takes eight bytes, the lowest first. Text and lists start with their length. A pair, an array or a
// struct is its fields in turn.
#pragma once

#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <vector>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "clfit/report.hpp"
#include "model/piece.hpp"

namespace clfit {

inline constexpr std::size_t wire_number_bytes = 8;

/// Lists the fields of a struct that go on the wire, in order.
template <class Struct>
inline constexpr auto wire_fields = nullptr;

// Journals store these five, so a change to them needs a new version of the journal.
template <>
inline constexpr auto wire_fields<Interval> = std::tuple{&Interval::begin, &Interval::end};
template <>
inline constexpr auto wire_fields<Region> =
    std::tuple{&Region::offset_bytes,    &Region::row_bytes, &Region::rows,
               &Region::row_pitch_bytes, &Region::planes,    &Region::plane_pitch_bytes};
template <>
inline constexpr auto wire_fields<Piece> = std::tuple{&Piece::box, &Piece::weight, &Piece::reduction_order};
template <>
inline constexpr auto wire_fields<Partition> = std::tuple{&Partition::device_name, &Partition::pieces};
template <>
inline constexpr auto wire_fields<Output> =
    std::tuple{&Output::array, &Output::box, &Output::region, &Output::is_partial, &Output::bytes};

template <>
inline constexpr auto wire_fields<OptionChange> = std::tuple{&OptionChange::option, &OptionChange::value};
template <>
inline constexpr auto wire_fields<Finding> = std::tuple{&Finding::id,  &Finding::severity, &Finding::message,
                                                        &Finding::fix, &Finding::where,    &Finding::changes};
template <>
inline constexpr auto wire_fields<DeviceShare> =
    std::tuple{&DeviceShare::name, &DeviceShare::slices, &DeviceShare::failure, &DeviceShare::rank};
template <>
inline constexpr auto wire_fields<TraceSpan> =
    std::tuple{&TraceSpan::lane,          &TraceSpan::name,        &TraceSpan::slice, &TraceSpan::bytes,
               &TraceSpan::start_seconds, &TraceSpan::end_seconds, &TraceSpan::device};
/// The job's total times are left out, since the receiver works them out for itself.
template <>
inline constexpr auto wire_fields<Report> =
    std::tuple{&Report::slices,         &Report::resumed_slices,   &Report::peak_device_bytes,
               &Report::uploaded_bytes, &Report::downloaded_bytes, &Report::kernel,
               &Report::devices,        &Report::warnings,         &Report::trace,
               &Report::guarded_arrays, &Report::paged_arrays};

template <class Value>
void append_to_wire(std::string& bytes, const Value& value) {
  const auto append = [&](const auto&... parts) { (append_to_wire(bytes, parts), ...); };
  if constexpr (std::integral<Value> || std::is_enum_v<Value>) {
    bytes += little_endian_bytes(static_cast<std::uint64_t>(value), 8);
  } else if constexpr (std::same_as<Value, double>) {
    append(std::bit_cast<std::uint64_t>(value));
  } else if constexpr (std::convertible_to<Value, std::string_view>) {
    append(std::string_view(value).size());
    bytes += value;
  } else if constexpr (std::same_as<Value, std::vector<std::byte>>) {
    append(as_text(value));
  } else if constexpr (std::same_as<Value, std::optional<Error>>) {
    append(value.has_value());
    if (value) append(value->stage(), value->finding());
  } else if constexpr (requires { std::tuple_size<Value>::value; }) {
    std::apply(append, value);
  } else if constexpr (std::ranges::range<Value>) {
    append(value.size());
    for (const auto& item : value) append(item);
  } else {
    std::apply([&](auto... fields) { append(value.*fields...); }, wire_fields<Value>);
  }
}

template <class... Values>
std::string to_wire(const Values&... values) {
  std::string bytes;
  (append_to_wire(bytes, values), ...);
  return bytes;
}

/// Takes values off the front of the bytes, which must outlive it. Throws "damaged-file" if they end early.
class WireReader {
 public:
  explicit WireReader(std::string_view bytes) : rest_(bytes) {}

  template <class Value>
  Value take() {
    Value value{};
    read(value);
    return value;
  }

  /// Takes a list that has no length in front, and ends with the bytes.
  template <class Item>
  std::vector<Item> take_rest() {
    std::vector<Item> items;
    while (!rest_.empty()) read(items.emplace_back());
    return items;
  }

 private:
  std::string_view next(std::uint64_t size_bytes) {
    if (size_bytes > rest_.size())
      refuse(FindingId::damaged_file, "a record of the job's progress ends early.", "start the job afresh.");
    const std::string_view bytes = rest_.substr(0, size_bytes);
    rest_.remove_prefix(size_bytes);
    return bytes;
  }

  template <class Value>
  void read(Value& value) {
    if constexpr (std::integral<Value> || std::is_enum_v<Value>) {
      value = static_cast<Value>(little_endian(next(wire_number_bytes)));
    } else if constexpr (std::same_as<Value, double>) {
      value = std::bit_cast<double>(take<std::uint64_t>());
    } else if constexpr (std::convertible_to<Value, std::string_view>) {
      value = next(take<std::uint64_t>());
    } else if constexpr (std::same_as<Value, std::vector<std::byte>>) {
      const auto bytes = std::as_bytes(std::span<const char>(take<std::string_view>()));
      value.assign(bytes.begin(), bytes.end());
    } else if constexpr (std::same_as<Value, std::optional<Error>>) {
      if (!take<bool>()) return;
      const auto stage = take<Error::Stage>();
      value.emplace(take<Finding>(), stage);
    } else if constexpr (requires { std::tuple_size<Value>::value; }) {
      std::apply([&](auto&... parts) { (read(parts), ...); }, value);
    } else if constexpr (std::ranges::range<Value>) {
      for (auto left = take<std::uint64_t>(); left > 0; --left) read(value.emplace_back());
    } else {
      std::apply([&](auto... fields) { (read(value.*fields), ...); }, wire_fields<Value>);
    }
  }

  std::string_view rest_;
};

}  // namespace clfit
