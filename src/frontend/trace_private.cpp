// A work-item's own memory: its structs, vectors and arrays, and the variables whose address it takes.
#include <algorithm>

#include "frontend/item_tracer.hpp"

namespace clfit::frontend {
namespace {

/// Each object has this much room, at an address that follows from its place on the stack.
constexpr std::int64_t object_room_bytes = 1 << 24;

/// The types and offsets of what a flat list of initialisers fills; fewer where it would need inner braces.
std::vector<Member> listed_members(const Type& type, const Type& lane, std::size_t count) {
  std::vector<Member> members;
  if (type.record != nullptr) {
    if (!type.record->is_union && type.record->size_bytes != 0) members = type.record->members;
  } else {
    const Type* element = type.form == Type::Form::array ? type.element : &lane;
    for (std::size_t at = 0; at < count; ++at)
      members.push_back({.type = element, .offset_bytes = at * size_of(*element)});
  }
  members.erase(std::find_if(members.begin(), members.end(),
                             [](const Member& member) { return member.type->form >= Type::Form::array; }),
                members.end());
  return members;
}

}  // namespace

ItemTracer::Value ItemTracer::address_of_slot(std::size_t place) {
  return {static_cast<std::int64_t>(place + 1) * object_room_bytes, private_array, no_array, true};
}

ItemTracer::Value ItemTracer::temporary() {
  return {-++temporary_count_ * object_room_bytes, private_array, no_array, true};
}

/// Their addresses are not given out again, so whatever still points to one finds it unknown.
void ItemTracer::drop_temporaries_after(std::int64_t count) {
  footprint_->steps += cells_.size() / 4;
  std::erase_if(cells_, [&](const Cell& cell) { return cell.begin < -count * object_room_bytes; });
}

void ItemTracer::forget_private() {
  cells_.clear();
  are_values_intact_ = false;
}

void ItemTracer::store_private(const Value& address, std::uint64_t size_bytes, const Value& value) {
  if (!address.is_known || size_bytes > object_room_bytes) return forget_private();
  const std::int64_t begin = std::clamp(address.bits, INT64_MIN / 2, INT64_MAX / 2);
  const std::int64_t end =
      begin + (size_bytes != 0 ? static_cast<std::int64_t>(size_bytes) : object_room_bytes);
  footprint_->steps += cells_.size() / 4;
  std::vector<Cell> added;
  if (value.is_aggregate && value.array == private_array) {
    for (const Cell& cell : cells_) {
      const std::int64_t shift = begin - value.bits;
      if (cell.begin >= value.bits && cell.end + shift <= end)
        added.push_back({cell.begin + shift, cell.end + shift, cell.value});
    }
  } else if (value.is_known || value.is_aggregate || value.array != no_array) {
    added.push_back({begin, end, value});
  }
  std::erase_if(cells_, [&](const Cell& cell) { return cell.begin < end && begin < cell.end; });
  if (size_bytes != 0 && cells_.size() + added.size() <= max_cells)
    cells_.insert(cells_.end(), added.begin(), added.end());
}

ItemTracer::Value ItemTracer::load_private(const Value& address, const Type& type) {
  if (!address.is_known || address.bits < INT64_MIN / 2 || address.bits > INT64_MAX / 2) return {};
  const std::int64_t end =
      address.bits + static_cast<std::int64_t>(std::min<std::uint64_t>(size_of(type), object_room_bytes));
  footprint_->steps += cells_.size() / 4;
  for (const Cell& cell : cells_) {
    if (cell.begin > address.bits || cell.end < end) continue;
    if (cell.value.is_aggregate)
      return peek({cell.value.bits + (address.bits - cell.begin), cell.value.array, no_array, true}, type);
    if (cell.begin == address.bits && cell.end == end && !is_aggregate(type))
      return convert(cell.value, type, type);
  }
  return is_aggregate(type) ? Value{.bits = address.bits, .array = private_array, .is_aggregate = true}
                            : Value{};
}

void ItemTracer::assign(std::size_t place, const Variable& variable, const Value& value) {
  if (!lies_in_memory(variable)) {
    stack_[place] = value;
  } else if (variable.type->space == AddressSpace::private_memory) {
    store_private(address_of_slot(place), size_of(*variable.type), value);
  }
}

/// {x, y}, for a struct, an array or a vector.
ItemTracer::Value ItemTracer::evaluate_list(const Expression& list, const Type& type) {
  const Type lane{.form = Type::Form::number, .scalar = type.scalar};
  const std::vector<Member> members = listed_members(type, lane, list.operands.size());
  const Value start = temporary();
  bool is_in_step = true;
  for (std::size_t at = 0; at < list.operands.size(); ++at) {
    const Expression& item = *list.operands[at];
    const Value value = evaluate(item);
    is_in_step = is_in_step && at < members.size() && item.type->form != Type::Form::unknown &&
                 item.type->lanes == members[at].type->lanes;
    if (!is_in_step) continue;
    Value address = start;
    address.bits += static_cast<std::int64_t>(members[at].offset_bytes);
    store_private(address, size_of(*members[at].type), convert(value, *item.type, *members[at].type));
  }
  return {.bits = start.bits, .array = private_array, .is_aggregate = true};
}

}  // namespace clfit::frontend
