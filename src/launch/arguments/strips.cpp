// Many host arrays as two arguments: their elements, and a table of where each begins and ends.
#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/element_type.hpp"
#include "base/error.hpp"
#include "launch/arguments/binder.hpp"
#include "model/index.hpp"
#include "rules/arguments.hpp"

namespace clfit::launch {
namespace {

/// Some elements of each strip, laid one after another, with each strip's starting on the device's alignment.
struct PackedStrips {
  std::uint64_t element_bytes;
  std::vector<std::byte*> hosts;
  std::vector<std::uint64_t> bounds;  ///< Each strip's begin and end, in elements.

  PackedStrips(const std::vector<detail::Storage>& storage, const plan::LockstepStrips& strips,
               std::uint64_t bytes_per_element, const Interval& records)
      : element_bytes(bytes_per_element) {
    for (std::size_t strip = 0; strip < storage.size(); ++strip) {
      const Interval part = strips.elements_in(strip, records);
      const std::uint64_t begin = round_up(element_count(), strips.alignment_elements);
      hosts.push_back(storage[strip].host + part.begin * element_bytes);
      bounds.insert(bounds.end(), {begin, begin + part.size()});
    }
  }

  [[nodiscard]] std::uint64_t element_count() const { return bounds.empty() ? 0 : bounds.back(); }

  /// Calls visit(host bytes, their offset from `bytes.begin`) for what each strip has within `bytes`.
  template <class Visitor>
  void for_each_within(const Interval& bytes, Visitor visit) const {
    const std::size_t first_bound =
        std::upper_bound(bounds.begin(), bounds.end(), bytes.begin / element_bytes) - bounds.begin();
    for (std::size_t strip = first_bound / 2;
         strip < hosts.size() && bounds[2 * strip] * element_bytes < bytes.end; ++strip) {
      const std::uint64_t start = bounds[2 * strip] * element_bytes;
      const Interval part = bytes.within({start, bounds[2 * strip + 1] * element_bytes});
      visit(std::span(hosts[strip] + (part.begin - start), part.size()), part.begin - bytes.begin);
    }
  }

  void read(std::uint64_t offset_bytes, std::span<std::byte> to) const {
    auto filled = to.begin();
    for_each_within({offset_bytes, offset_bytes + to.size()},
                    [&](std::span<const std::byte> host, std::uint64_t at) {
                      std::fill(filled, to.subspan(at).begin(), std::byte{0});
                      filled = std::copy(host.begin(), host.end(), to.subspan(at).begin());
                    });
    std::fill(filled, to.end(), std::byte{0});
  }

  void write(std::uint64_t offset_bytes, std::span<const std::byte> from, const exec::Store& store) const {
    for_each_within({offset_bytes, offset_bytes + from.size()},
                    [&](std::span<std::byte> host, std::uint64_t at) {
                      if (!host.empty()) store(host.data(), from.subspan(at, host.size()));
                    });
  }

  /// Entries that are too large wrap around, which a rebased slice undoes when it subtracts its base.
  void read_table(TypeKind kind, std::uint64_t offset_bytes, std::span<std::byte> to) const {
    with_scalar_type(kind, [&]<class Entry>(Entry entry) {
      for (std::size_t at = 0; at < to.size(); at += sizeof entry) {
        entry = static_cast<Entry>(bounds[(offset_bytes + at) / sizeof entry]);
        std::memcpy(&to[at], &entry, sizeof entry);
      }
    });
  }
};

/// The integer type of a table that is declared as integers, as vectors of two, or as structs of two.
TypeKind table_kind(const KernelFacts& kernel, std::size_t index) {
  const Parameter& parameter = kernel.parameters[index];
  const ElementType& type = parameter.type;
  const bool is_pair = type.fields.size() == 2 && type.fields[0].type.kind == type.fields[1].type.kind &&
                       type.size_bytes == 2 * scalar_bytes(type.fields[0].type.kind);
  const TypeKind kind = type.kind == TypeKind::opaque ? TypeKind::u64
                        : is_pair                     ? type.fields[0].type.kind
                                                      : type.kind;
  const bool is_array = parameter.kind == ParameterKind::other ||
                        (parameter.kind == ParameterKind::pointer && parameter.space != AddressSpace::local);
  if (is_array && is_integer(kind) && type.lanes <= 2) return kind;
  refuse(FindingId::arg_type_mismatch,
         fmt::format("{} follows strips and so receives their table, but is declared {}.",
                     rules::describe_parameter(kernel, index), rules::declaration_of(parameter)),
         "declare it as global const ulong*, with a begin and an end for each strip.");
}

plan::LockstepStrips measure_strips(const detail::ArgumentData& strips, std::uint64_t element_bytes,
                                    const std::string& what) {
  plan::LockstepStrips measured{
      .record_elements = strips.kind == detail::ArgumentData::Kind::lockstep ? strips.record_elements : 1};
  if (measured.record_elements == 0)
    refuse(FindingId::usage, fmt::format("the records of {} have no elements.", what),
           "give Lockstep a size of 1 or more.");
  for (const detail::Storage& strip : strips.storage) {
    if (strip.size_bytes % saturating_multiply(element_bytes, measured.record_elements) != 0) {
      refuse(
          FindingId::shape_mismatch,
          fmt::format("strip {} of {} has {} bytes, which is not a whole number of records of {} x {} bytes.",
                      measured.strip_elements.size(), what, strip.size_bytes, measured.record_elements,
                      element_bytes),
          "pad the strip, or correct the record's size.");
    }
    measured.strip_elements.push_back(strip.size_bytes / element_bytes);
  }
  return measured;
}

}  // namespace

void bind_strips(BoundLaunch& launch, const detail::ArgumentData& strips, const KernelFacts& kernel,
                 std::uint64_t alignment_bytes) {
  plan::KernelArray& data = launch.spec.arrays.back();
  ArraySource& data_source = launch.sources.back();
  const std::string what = rules::describe_parameter(kernel, data_source.parameter);
  const bool is_lockstep = strips.kind == detail::ArgumentData::Kind::lockstep;
  if (strips.window.size() > (is_lockstep ? 0 : 1)) {
    refuse(FindingId::bad_window,
           fmt::format("{} is given strips with {} subscripts.", what, strips.window.size()),
           "give one subscript, which counts strips, or else Lockstep alone.");
  }
  const std::uint64_t element_bytes = data.element_bytes;
  plan::LockstepStrips measured = measure_strips(strips, element_bytes, what);
  measured.data_array = launch.sources.size() - 1;
  measured.alignment_elements = alignment_bytes / std::gcd(alignment_bytes, element_bytes);
  const auto whole = std::make_shared<const PackedStrips>(strips.storage, measured, element_bytes,
                                                          Interval{0, unlimited / measured.record_elements});
  data.shape = {whole->element_count()};

  const std::size_t table_parameter = data_source.parameter + 1;
  const TypeKind kind = table_kind(kernel, table_parameter);
  plan::KernelArray table{.name = kernel.parameters[table_parameter].name,
                          .element_bytes = scalar_bytes(kind),
                          .shape = {strips.storage.size(), 2}};
  ArraySource table_source{.parameter = table_parameter,
                           .type = numeric_type(kind),
                           .binding = {.flags = strips.flags},
                           .is_offset_table = true};
  const std::uint64_t largest_entry =
      unlimited >> (64 - 8 * scalar_bytes(kind) + (is_signed_integer(kind) ? 1 : 0));
  if (is_lockstep || launch.spec.rebased) {
    data.max_bytes = saturating_multiply(largest_entry, element_bytes);
    data.max_bytes_reason = fmt::format("the reach of a table of {}", opencl_name(table_source.type));
  } else if (whole->element_count() > largest_entry) {
    refuse(FindingId::index_overflow,
           fmt::format("the strips have {} elements in all, but their table, {}, is declared {}.",
                       whole->element_count(), rules::describe_parameter(kernel, table_parameter),
                       rules::declaration_of(kernel.parameters[table_parameter])),
           {"declare the table as ulong, or use {}, with which each slice's table starts at zero.",
            {{Option::rebase}}});
  }

  // In lockstep, each step packs its own records, so that its window starts at their first byte.
  const auto packed_for = [=, given = data_source.argument](const Box& box) {
    return is_lockstep ? std::make_shared<const PackedStrips>(given->storage, measured, element_bytes, box[0])
                       : whole;
  };
  data_source.read = [=](const Box& box, std::uint64_t offset_bytes, std::span<std::byte> to) {
    packed_for(box)->read(is_lockstep ? 0 : offset_bytes, to);
  };
  data_source.write = [=](const Box& box, std::uint64_t offset_bytes, std::span<const std::byte> from,
                          const exec::Store& store) {
    packed_for(box)->write(is_lockstep ? 0 : offset_bytes, from, store);
  };
  table_source.read = [=](const Box& box, std::uint64_t offset_bytes, std::span<std::byte> to) {
    packed_for(box)->read_table(kind, is_lockstep ? 0 : offset_bytes, to);
  };
  data_source.is_per_step = table_source.is_per_step = is_lockstep;
  if (is_lockstep) {
    launch.lockstep.push_back(std::move(measured));
  } else {
    table.window = strips.window;
    data.window.clear();
    if (!is_whole(strips.window) && !strips.storage.empty()) {
      const Subscript& chosen = strips.window.front();
      Subscript& elements = data.window.emplace_back();
      if (chosen.begin) elements.begin = entry(whole->bounds, *chosen.begin * 2);
      if (chosen.end) elements.end = entry(whole->bounds, *chosen.end * 2 - 1);
      if (launch.spec.rebased) table_source.rebased_table = terms_of(entry(whole->bounds, 0)).front().table;
    }
  }
  launch.spec.arrays.push_back(std::move(table));
  launch.sources.push_back(std::move(table_source));
}

}  // namespace clfit::launch
