// Integer vectors, lane by lane. A result is a temporary in the work-item's own memory.
#include <algorithm>

#include "frontend/item_tracer.hpp"

namespace clfit::frontend {

ItemTracer::Lanes ItemTracer::lanes_of(const Value& value, const Type& type, const Type& vector) {
  // Indices take far fewer. A hash over vectors would spend the steps that lead to the item's last access.
  constexpr std::size_t max_followed_lanes = 2048;
  Lanes lanes;
  if (!vector.is_integer_vector() || vector.lanes > lanes.size() || followed_lane_count_ > max_followed_lanes)
    return lanes;
  // Whether a true bool becomes 1 or -1 depends on how it is widened.
  if (value.is_integer() && type.is_integral() && type.scalar != TypeKind::boolean) {
    followed_lane_count_ += vector.lanes;
    std::fill_n(lanes.begin(), vector.lanes, converted(value.bits, vector.scalar));
  }
  if (!value.is_aggregate || !same_representation(type, vector)) return lanes;
  followed_lane_count_ += vector.lanes;
  const Type lane{.form = Type::Form::number, .scalar = vector.scalar};
  const auto lane_bytes = static_cast<std::int64_t>(size_of(lane));
  const std::int64_t end = value.bits + vector.lanes * lane_bytes;
  const auto read = [&](std::int64_t at, const Value& found) {
    if (found.is_integer()) lanes.at(static_cast<std::size_t>(at)) = converted(found.bits, vector.scalar);
  };
  if (value.array != private_array) {
    for (std::int64_t at = 0; at < vector.lanes; ++at)
      read(at, peek({value.bits + at * lane_bytes, value.array, no_array, true}, lane));
    return lanes;
  }
  footprint_->steps += cells_.size() / 8;
  for (const Cell& cell : cells_) {
    const bool is_lane = cell.begin >= value.bits && cell.end <= end && cell.end - cell.begin == lane_bytes &&
                         (cell.begin - value.bits) % lane_bytes == 0;
    if (is_lane) read((cell.begin - value.bits) / lane_bytes, cell.value);
  }
  return lanes;
}

ItemTracer::Value ItemTracer::vector_of(const Lanes& lanes, const Type& vector) {
  const auto known_count = static_cast<std::size_t>(
      std::count_if(lanes.begin(), lanes.end(), [](const auto& lane) { return lane.has_value(); }));
  if (known_count == 0 || cells_.size() + known_count > max_cells) return {};
  footprint_->steps += known_count;
  const std::int64_t start = temporary().bits;
  const auto lane_bytes = static_cast<std::int64_t>(scalar_bytes(vector.scalar));
  std::int64_t begin = start;
  for (const std::optional<std::int64_t>& lane : lanes) {
    if (lane) cells_.push_back({begin, begin + lane_bytes, integer(*lane)});
    begin += lane_bytes;
  }
  return {.bits = start, .array = private_array, .is_aggregate = true};
}

ItemTracer::Value ItemTracer::copy_to_vector(Value value, const Type& type, const Type& vector) {
  Value copy = vector_of(lanes_of(value, type, vector), vector);
  copy.origin = value.origin;
  return copy;
}

/// (int2)(x, y), or (int4)(place, 0, 0).
ItemTracer::Value ItemTracer::evaluate_vector_literal(const Expression& list, const Type& vector) {
  if (list.operands.size() == vector.lanes) return evaluate_list(list, vector);
  Lanes lanes;
  std::size_t lane_count = 0;
  bool is_in_step = vector.is_integer_vector();
  for (const Expression* item : list.operands) {
    const Value value = evaluate(*item);
    const Type& type = *item->type;
    is_in_step = is_in_step && type.form == Type::Form::number && lane_count + type.lanes <= lanes.size();
    if (!is_in_step) continue;
    if (value.is_integer() && type.is_integral()) {
      lanes.at(lane_count) = converted(value.bits, vector.scalar);
    } else if (type.scalar == vector.scalar) {
      std::copy_n(lanes_of(value, type, type).begin(), type.lanes,
                  lanes.begin() + static_cast<std::ptrdiff_t>(lane_count));
    }
    lane_count += type.lanes;
  }
  return is_in_step && lane_count == vector.lanes ? vector_of(lanes, vector) : Value{};
}

ItemTracer::Value ItemTracer::operate_on_lanes(Operator op, const Value& left, const Type& left_type,
                                               const Value& right, const Type& right_type) {
  const Type& vector = left_type.lanes > 1 ? left_type : right_type;
  if (!vector.is_integer_vector()) return {};
  Lanes lanes = lanes_of(left, left_type, vector);
  const Lanes others = lanes_of(right, right_type, vector);
  for (std::size_t at = 0; at < lanes.size(); ++at) {
    std::optional<std::int64_t>& lane = lanes.at(at);
    const std::optional<std::int64_t>& other = others.at(at);
    lane = lane && other ? calculate_lane(op, *lane, *other, vector.scalar) : std::nullopt;
  }
  return vector_of(lanes, vector);
}

ItemTracer::Value ItemTracer::select_lanes(const Value& if_clear, const Value& if_set, const Type& vector,
                                           const Value& mask, const Type& mask_type) {
  if (mask_type.lanes != vector.lanes) return {};
  Lanes lanes = lanes_of(mask, mask_type, mask_type);
  const std::array choices{lanes_of(if_clear, vector, vector), lanes_of(if_set, vector, vector)};
  for (std::size_t at = 0; at < lanes.size(); ++at) {
    std::optional<std::int64_t>& lane = lanes.at(at);
    if (lane) lane = choices.at(has_top_bit(*lane, mask_type.scalar) ? 1 : 0).at(at);
  }
  return vector_of(lanes, vector);
}

/// any and all.
ItemTracer::Value ItemTracer::test_lanes(Builtin builtin, const Value& value, const Type& type) {
  if (!type.is_integer_vector()) return {};
  const bool deciding_truth = builtin == Builtin::any;
  std::size_t known_count = 0;
  for (const std::optional<std::int64_t>& lane : lanes_of(value, type, type)) {
    if (!lane) continue;
    if (has_top_bit(*lane, type.scalar) == deciding_truth) return integer(deciding_truth ? 1 : 0);
    ++known_count;
  }
  return known_count == type.lanes ? integer(deciding_truth ? 0 : 1) : Value{};
}

/// A built-in function of up to three arguments that yields an integer vector.
ItemTracer::Value ItemTracer::call_on_lanes(const Expression& call, std::span<const Value> values) {
  const Type& vector = *call.type;
  const Type& first_type = *call.operands[0]->type;
  if (call.builtin == Builtin::select)
    return values.size() == 3 ? select_lanes(values[0], values[1], vector, values[2], *call.operands[2]->type)
                              : Value{};
  if (first_type.lanes != vector.lanes ||
      (call.builtin == Builtin::as_type && size_of(first_type) != size_of(vector)))
    return {};
  std::array<Lanes, 3> arguments;
  for (std::size_t at = 0; at < arguments.size(); ++at) {
    if (at < values.size()) {
      arguments.at(at) = lanes_of(values[at], *call.operands[at]->type, first_type);
    } else {
      arguments.at(at).fill(0);
    }
  }
  Lanes lanes;
  for (std::size_t at = 0; at < lanes.size(); ++at) {
    const auto a = arguments[0].at(at);
    const auto b = arguments[1].at(at);
    const auto c = arguments[2].at(at);
    if (a && b && c)
      lanes.at(at) = calculate_call(call.builtin, {*a, *b, *c}, first_type.scalar, vector.scalar);
  }
  return vector_of(lanes, vector);
}

}  // namespace clfit::frontend
