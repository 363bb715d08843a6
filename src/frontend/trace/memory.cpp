// Loads and stores: of the launch's arrays, of tables that never change, and of the work-item's own memory.
#include <algorithm>
#include <cstring>

#include "base/arithmetic.hpp"
#include "frontend/trace/item_tracer.hpp"

namespace clfit::trace {

void ItemTracer::touch(const Value& address, std::uint64_t size_bytes, bool is_write, const Node& at) {
  if (address.array < 0 && is_write && address.array != other_array)
    store_private(address.array == private_array ? address : Value{}, size_bytes, {});
  if (address.array == no_array) lose_track();
  if (address.array < 0 || is_abandoned_) return;
  if (doubtful_touches_ != nullptr) {
    constexpr std::size_t max_doubtful = 32;
    if (address.is_known && doubtful_touches_->size() < max_doubtful)
      doubtful_touches_->push_back({address, size_bytes, is_write, &at});
    // Later loads must not trust a struct that the arm has changed.
    if (is_write) own_writes_[address.array] = {0, unlimited};
    return;
  }
  ArrayUse& use = accesses_->arrays[address.array];
  Interval& own_writes = own_writes_[address.array];
  bool& has_others = is_write ? use.has_other_writes : use.has_other_reads;
  path_hash_ |= 1ULL << (at.index * 0x9E3779B97F4A7C15ULL >> 58U);
  accesses_->steps += 5;
  if (!address.is_known || size_bytes == 0) {
    has_others = true;
    if (!is_write && !may_see_writes_ && own_writes.empty()) use.has_other_first_reads = true;
    if (is_write) own_writes = {0, unlimited};
    return;
  }
  const std::int64_t begin = std::min(address.bits, INT64_MAX / 2);
  const std::int64_t end = begin + static_cast<std::int64_t>(size_bytes);
  const auto described = [&] {
    const ItemId& offset = launch_->offset;
    return Touch{begin,
                 end,
                 is_write,
                 {item_[0] + offset[0], item_[1] + offset[1], item_[2] + offset[2]},
                 at.location};
  };
  if (!use.lowest || begin < use.lowest->begin) use.lowest = described();
  if (!use.highest || end > use.highest->end) use.highest = described();
  if (begin < 0) return;
  const Interval run{static_cast<std::uint64_t>(begin), static_cast<std::uint64_t>(end)};
  if (accesses_->keeps_runs && !(is_write ? use.writes : use.reads).add(run)) has_others = true;
  if (is_write) {
    own_writes = own_writes.empty()
                     ? run
                     : Interval{std::min(own_writes.begin, run.begin), std::max(own_writes.end, run.end)};
    return;
  }
  use.widest_read_bytes = std::max(use.widest_read_bytes, size_bytes);
  if (accesses_->keeps_runs && !may_see_writes_ && !own_writes.overlaps(run)) use.first_reads.add(run);
}

ItemTracer::Value ItemTracer::load(const Value& address, const Node& object) {
  if (address.array == private_array) return load_private(address, *object.type);
  touch(address, object.type->size_bytes, false, object);
  return peek(address, *object.type);
}

/// Returns what an argument or a table holds there.
ItemTracer::Value ItemTracer::peek(const Value& address, const Type& type) {
  if (address.array == other_array) return peek_table(address, type);
  const auto index = static_cast<std::size_t>(address.array);
  if (index >= launch_->arguments.size()) return {};
  Value value{.origin = origin_in(address.array)};
  const std::span<const std::byte> bytes = launch_->arguments[index].bytes;
  const auto offset_bytes = static_cast<std::uint64_t>(address.bits);
  // What is passed by value is the item's own copy, which it may have changed.
  const bool is_intact = kernel_.parameters[index]->type->kind == Type::Kind::pointer ||
                         (are_values_intact_ && own_writes_[index].empty());
  if (!address.is_known || !is_intact || offset_bytes > INT64_MAX / 2) return value;
  if (is_aggregate(type)) return {address.bits, address.array, value.origin, false, true};
  if (is_integral(type) && offset_bytes + type.size_bytes <= bytes.size()) {
    std::memcpy(&value.bits, &bytes[offset_bytes], type.size_bytes);
    value.bits = converted(value.bits, type);
    value.is_known = true;
  }
  return value;
}

/// Descends the table's initializer to the integer that starts at the address.
ItemTracer::Value ItemTracer::peek_table(const Value& address, const Type& type) const {
  const auto index = static_cast<std::size_t>(address.bits / room_bytes - 1);
  if (!address.is_known || index >= homes_.size() || homes_[index].address.array != other_array ||
      !homes_[index].address.is_known)
    return {};
  if (is_aggregate(type)) return aggregate_at(address);
  const Variable& table = unit_.variables[index];
  auto offset_bytes = static_cast<std::uint64_t>(address.bits % room_bytes);
  if (!is_integral(type) || offset_bytes + type.size_bytes > table.type->size_bytes) return {};
  for (const Node* node = table.initializer; node != nullptr;) {
    const Type& whole = *node->type;
    const std::vector<const Node*>& parts = node->children;
    if (offset_bytes + type.size_bytes > whole.size_bytes) return {};
    if (!is_aggregate(whole)) {
      const std::optional<std::int64_t> value = uses_.constant_of(*node);
      return value && whole.size_bytes == type.size_bytes ? known(converted(*value, type)) : Value{};
    }
    std::size_t at = 0;
    if (node->kind == Node::Kind::cast && is_integer_vector(whole) && parts[0]->kind != Node::Kind::cast &&
        parts[0]->type->kind == Type::Kind::integer) {
      offset_bytes %= whole.element->size_bytes;
    } else if (node->kind == Node::Kind::initializer && whole.kind == Type::Kind::record && !whole.is_union) {
      while (at + 1 < whole.members.size() && whole.members[at + 1].offset_bytes <= offset_bytes) ++at;
      offset_bytes -= whole.members[at].offset_bytes;
    } else if (node->kind == Node::Kind::initializer && !whole.is_union &&
               (whole.kind == Type::Kind::array || parts.size() == whole.count)) {
      at = offset_bytes / whole.element->size_bytes;
      offset_bytes %= whole.element->size_bytes;
    } else if (node->kind != Node::Kind::load && node->kind != Node::Kind::compound_literal) {
      return {};
    }
    node = at < parts.size() ? parts[at] : nullptr;
  }
  return known(0);
}

void ItemTracer::assign(const Variable& variable, const Value& value) {
  const Home& home = homes_[variable.index];
  if (home.slot >= 0) {
    slots_[home.slot] = value;
  } else if (home.address.array == private_array) {
    store_private(home.address, variable.type->size_bytes, value);
  }
}

void ItemTracer::store_private(const Value& address, std::uint64_t size_bytes, const Value& value) {
  if (!address.is_known || size_bytes > room_bytes) return forget_private();
  const std::int64_t begin = std::clamp(address.bits, INT64_MIN / 4, INT64_MAX / 4);
  const std::int64_t end = begin + static_cast<std::int64_t>(size_bytes);
  accesses_->steps += cells_.size() / 4;
  // The new cells go after the old ones, since they may be copies of those that they replace.
  const auto old_count = static_cast<std::ptrdiff_t>(cells_.size());
  if (value.is_aggregate && value.array == private_array) {
    const std::int64_t shift = begin - value.bits;
    for (std::ptrdiff_t at = 0; at < old_count; ++at) {
      const Cell cell = cells_[at];
      if (cell.begin >= value.bits && cell.end + shift <= end)
        cells_.push_back({cell.begin + shift, cell.end + shift, cell.value});
    }
  } else if (size_bytes != 0 && (value.is_known || value.array != no_array)) {
    cells_.push_back({begin, end, value});
  }
  const auto old_end = cells_.begin() + old_count;
  const auto kept_end = std::remove_if(
      cells_.begin(), old_end, [&](const Cell& cell) { return cell.begin < end && begin < cell.end; });
  const bool has_room = cells_.size() - static_cast<std::size_t>(old_end - kept_end) <= max_cells;
  cells_.erase(kept_end, has_room ? old_end : cells_.end());
}

ItemTracer::Value ItemTracer::load_private(const Value& address, const Type& type) {
  if (!address.is_known || address.bits < INT64_MIN / 4 || address.bits > INT64_MAX / 4) return {};
  const std::int64_t end =
      address.bits + static_cast<std::int64_t>(std::min<std::uint64_t>(type.size_bytes, room_bytes));
  accesses_->steps += cells_.size() / 4;
  for (const Cell& cell : cells_) {
    const Value& held = cell.value;
    if (cell.begin > address.bits || cell.end < end) continue;
    if (held.is_aggregate) return peek(address_in(held.array, held.bits + (address.bits - cell.begin)), type);
    if (cell.begin != address.bits || cell.end != end || is_aggregate(type)) continue;
    // A union or a cast may have given the bytes another type.
    if (type.kind == Type::Kind::pointer) return held;
    const bool is_integer = is_integral(type) && held.is_integer();
    return {is_integer ? converted(held.bits, type) : 0, no_array, held.origin, is_integer};
  }
  return is_aggregate(type) ? aggregate_at(address) : Value{};
}

/// Evaluates {x, y} or (int2)(x, y). The parts that it leaves out stay unknown.
ItemTracer::Value ItemTracer::evaluate_initializer(const Node& list) {
  const Type& type = *list.type;
  if (!is_aggregate(type))
    return list.children.empty() || list.children[0] == nullptr ? Value{} : evaluate(*list.children[0]);
  const Value start = temporary();
  std::uint64_t offset_bytes = 0;
  for (std::size_t at = 0; at < list.children.size(); ++at) {
    const Node* part = list.children[at];
    const bool is_run = part != nullptr && type.kind == Type::Kind::vector && is_aggregate(*part->type);
    if (type.kind == Type::Kind::record) offset_bytes = type.is_union ? 0 : type.members.at(at).offset_bytes;
    const std::uint64_t size_bytes = type.kind == Type::Kind::record
                                         ? (part != nullptr ? part->type->size_bytes : 0)
                                         : type.element->size_bytes * (is_run ? part->type->count : 1);
    if (part != nullptr) {
      Value value = evaluate(*part);
      // Lanes are only found in cells of their own.
      if (is_run && value.array != private_array) value = copy_to_vector(value, *part->type, *part->type);
      store_private(advanced(start, known(static_cast<std::int64_t>(offset_bytes)), 1), size_bytes, value);
    }
    offset_bytes += size_bytes;
  }
  return aggregate_at(start);
}

ItemTracer::Value ItemTracer::copy_to_temporary(const Value& value, const Type& type) {
  const Value address = temporary();
  store_private(address, type.size_bytes, value);
  return address;
}

/// Their addresses are not given out again, so whatever still points to one finds it unknown.
void ItemTracer::drop_temporaries_after(std::int64_t count) {
  accesses_->steps += cells_.size() / 4;
  std::erase_if(cells_, [&](const Cell& cell) { return cell.begin < -count * room_bytes; });
}

void ItemTracer::forget_private() {
  cells_.clear();
  are_values_intact_ = false;
}

}  // namespace clfit::trace
