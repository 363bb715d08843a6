#include "frontend/access/bounds/elementwise.hpp"

#include <map>

namespace clfit::frontend::symbolic {
namespace {

/// An access whose offset is a multiple of each global id, plus multiples of other values.
struct Addressing {
  Range bytes;
  /// Whether the ids enter the offset only as global ids.
  bool is_by_global_ids = true;
  std::array<Wide, 3> id_pitches{};
  std::array<Range, 3> ids;
  /// Has the range of the other values for each pitch. The pitch 1 takes in the constant and the access's
  /// size.
  std::map<Wide, Range> others;
};

Addressing addressing_of(const Evaluator& evaluator, Form offset, std::uint64_t size_bytes) {
  const Context& context = evaluator.context();
  const Range within_access{0, Wide{size_bytes} - 1};
  Addressing addressing;
  addressing.bytes = context.bounds(offset).plus(within_access);
  for (std::size_t d = 0; d < 3; ++d) {
    const Form id = evaluator.global_id(d);
    addressing.id_pitches[d] = offset.multiple_of(id);
    addressing.ids[d] = context.bounds(id);
    offset = offset.plus(id, -addressing.id_pitches[d]);
  }
  addressing.is_by_global_ids = !offset.is_any();
  addressing.others[1] = within_access.shifted(offset.constant());
  for (const Term& term : offset) {
    Range& range = addressing.others[magnitude(term.coefficient)];
    range = range.plus(context[term.symbol].range.scaled(term.coefficient < 0 ? -1 : 1));
  }
  return addressing;
}

/// Whether a byte that both touch has the same ids in both. That is so if the differences of the terms can
/// add up to zero only where those of the ids are zero.
bool meet_in_one_item(const Addressing& a, const Addressing& b) {
  if (a.bytes.within(b.bytes).empty()) return true;
  if (!a.is_by_global_ids || !b.is_by_global_ids) return false;
  struct Difference {
    Wide pitch;
    Wide largest;
    bool is_of_id;
  };
  const auto largest_difference = [](const Range& x, const Range& y) {
    return std::max(x.greatest - y.least, y.greatest - x.least);
  };
  std::vector<Difference> differences;
  for (std::size_t d = 0; d < 3; ++d) {
    if (a.id_pitches[d] != b.id_pitches[d]) return false;
    differences.push_back({magnitude(a.id_pitches[d]), largest_difference(a.ids[d], b.ids[d]), true});
  }
  std::map<Wide, std::pair<Range, Range>> others;
  for (const auto& [pitch, range] : a.others) others[pitch].first = range;
  for (const auto& [pitch, range] : b.others) others[pitch].second = range;
  for (const auto& [pitch, ranges] : others) {
    differences.push_back({pitch, largest_difference(ranges.first, ranges.second), false});
  }
  std::erase_if(differences, [](const Difference& difference) { return difference.largest == 0; });
  std::sort(differences.begin(), differences.end(), [](const Difference& x, const Difference& y) {
    return std::pair(x.pitch, x.is_of_id) < std::pair(y.pitch, y.is_of_id);
  });
  Wide below = 0;
  bool has_id_below = false;
  for (const Difference& difference : differences) {
    has_id_below |= difference.is_of_id;
    if (has_id_below && difference.pitch <= below) return false;
    below += difference.pitch * difference.largest;
  }
  return true;
}

}  // namespace

bool is_elementwise(Evaluator& evaluator, const Box& range, const Array& input, const Array& output) {
  if (std::all_of(range.begin(), range.end(), [](const Interval& ids) { return ids.size() <= 1; }))
    return true;
  evaluator.begin(range);
  const auto addressings_of = [&](const Array& array, bool Access::*direction) {
    std::vector<Addressing> addressings;
    for (const Access& access : array.accesses) {
      if (!(access.*direction) || access.joins_branches) continue;
      if (const std::optional<Form> offset = evaluator.offset_of(access)) {
        addressings.push_back(addressing_of(evaluator, *offset, access.size_bytes));
      }
    }
    return addressings;
  };
  const std::vector<Addressing> reads = addressings_of(input, &Access::reads);
  const std::vector<Addressing> writes = addressings_of(output, &Access::writes);
  constexpr std::size_t most_pairs = 100'000;
  return reads.size() * writes.size() <= most_pairs &&
         std::all_of(reads.begin(), reads.end(), [&](const Addressing& read) {
           return std::all_of(writes.begin(), writes.end(),
                              [&](const Addressing& write) { return meet_in_one_item(read, write); });
         });
}

}  // namespace clfit::frontend::symbolic
