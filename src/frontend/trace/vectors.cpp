// Integer vectors, lane by lane. A result is a temporary in the work-item's own memory.
#include <algorithm>

#include "frontend/trace/item_tracer.hpp"

namespace clfit::trace {

ItemTracer::Lanes ItemTracer::lanes_of(const Value& value, const Type& type, const Type& vector) {
  // Indices take far fewer. A hash over vectors would spend the steps that lead to the item's last access.
  constexpr std::size_t max_followed_lanes = 2048;
  Lanes lanes;
  if (!is_integer_vector(vector) || vector.count > lanes.size() || followed_lane_count_ > max_followed_lanes)
    return lanes;
  const Type& lane = *vector.element;
  if (value.is_integer() && type.kind != Type::Kind::boolean) {
    followed_lane_count_ += vector.count;
    std::fill_n(lanes.begin(), vector.count, converted(value.bits, lane));
  }
  if (!value.is_aggregate || !is_integer_vector(type) || type.count != vector.count) return lanes;
  followed_lane_count_ += vector.count;
  const auto lane_bytes = static_cast<std::int64_t>(type.element->size_bytes);
  const auto count = static_cast<std::int64_t>(vector.count);
  const auto read = [&](std::int64_t at, const Value& found) {
    if (found.is_integer())
      lanes.at(static_cast<std::size_t>(at)) = converted(converted(found.bits, *type.element), lane);
  };
  if (value.array != private_array) {
    for (std::int64_t at = 0; at < count; ++at)
      read(at, peek(address_in(value.array, value.bits + at * lane_bytes), *type.element));
    return lanes;
  }
  accesses_->steps += cells_.size() / 8;
  for (const Cell& cell : cells_) {
    if (cell.begin < value.bits || cell.end > value.bits + count * lane_bytes) continue;
    const std::int64_t offset_bytes = cell.begin - value.bits;
    if (cell.end - cell.begin == lane_bytes && offset_bytes % lane_bytes == 0)
      read(offset_bytes / lane_bytes, cell.value);
  }
  return lanes;
}

ItemTracer::Value ItemTracer::vector_of(const Lanes& lanes, const Type& vector) {
  const auto known_count = static_cast<std::size_t>(
      std::ranges::count_if(lanes, [](const auto& lane) { return lane.has_value(); }));
  if (known_count == 0 || cells_.size() + known_count > max_cells) return {};
  accesses_->steps += known_count;
  const Value start = temporary();
  const auto lane_bytes = static_cast<std::int64_t>(vector.element->size_bytes);
  std::int64_t begin = start.bits;
  for (const std::optional<std::int64_t>& lane : lanes) {
    if (lane) cells_.push_back({begin, begin + lane_bytes, known(*lane)});
    begin += lane_bytes;
  }
  return aggregate_at(start);
}

ItemTracer::Value ItemTracer::copy_to_vector(Value value, const Type& type, const Type& vector) {
  Value copy = vector_of(lanes_of(value, type, vector), vector);
  copy.origin = value.origin;
  return copy;
}

ItemTracer::Value ItemTracer::operate_on_lanes(Operator op, const Value& left, const Type& left_type,
                                               const Value& right, const Type& right_type) {
  const Type& vector = left_type.kind == Type::Kind::vector ? left_type : right_type;
  if (!is_integer_vector(vector)) return {};
  const bool gives_truth =
      (op >= Operator::less && op <= Operator::logical_or) || op == Operator::logical_not;
  Lanes lanes = lanes_of(left, left_type, vector);
  const Lanes others = lanes_of(right, right_type, vector);
  for (std::size_t at = 0; at < lanes.size(); ++at) {
    std::optional<std::int64_t>& lane = lanes.at(at);
    const std::optional<std::int64_t>& other = others.at(at);
    lane = lane && other ? integers::calculate(op, *lane, *other, *vector.element) : std::nullopt;
    if (lane && gives_truth) lane = -*lane;
  }
  return vector_of(lanes, vector);
}

ItemTracer::Value ItemTracer::select_lanes(const Value& if_clear, const Value& if_set, const Type& vector,
                                           const Value& mask, const Type& mask_type) {
  if (!is_integer_vector(vector) || mask_type.count != vector.count) return {};
  Lanes lanes = lanes_of(mask, mask_type, mask_type);
  const std::array choices{lanes_of(if_clear, vector, vector), lanes_of(if_set, vector, vector)};
  for (std::size_t at = 0; at < lanes.size(); ++at) {
    std::optional<std::int64_t>& lane = lanes.at(at);
    if (lane) lane = choices.at(integers::has_top_bit(*lane, *mask_type.element) ? 1 : 0).at(at);
  }
  return vector_of(lanes, vector);
}

/// Works out any and all.
ItemTracer::Value ItemTracer::test_lanes(Builtin builtin, const Value& value, const Type& type) {
  if (!is_integer_vector(type)) return {};
  const bool deciding_truth = builtin == Builtin::any;
  std::size_t known_count = 0;
  for (const std::optional<std::int64_t>& lane : lanes_of(value, type, type)) {
    if (!lane) continue;
    if (integers::has_top_bit(*lane, *type.element) == deciding_truth) return known(deciding_truth ? 1 : 0);
    ++known_count;
  }
  return known_count == type.count ? known(deciding_truth ? 0 : 1) : Value{};
}

/// Works out a built-in function of up to three arguments that yields an integer vector.
ItemTracer::Value ItemTracer::call_on_lanes(const Node& call, Builtin builtin,
                                            std::span<const Value> values) {
  const Type& vector = *call.type;
  const Type& first_type = *call.children[0]->type;
  if (builtin == Builtin::select && values.size() == 3)
    return select_lanes(values[0], values[1], vector, values[2], *call.children[2]->type);
  if (!is_integer_vector(first_type) || first_type.count != vector.count) return {};
  std::array<Lanes, 3> arguments;
  for (std::size_t at = 0; at < arguments.size(); ++at) {
    const bool is_given = at < values.size();
    arguments.at(at) =
        lanes_of(is_given ? values[at] : known(0), is_given ? *call.children[at]->type : vector, first_type);
  }
  Lanes lanes;
  for (std::size_t at = 0; at < lanes.size(); ++at) {
    const auto a = arguments[0].at(at);
    const auto b = arguments[1].at(at);
    const auto c = arguments[2].at(at);
    if (a && b && c)
      lanes.at(at) = integers::calculate_call(builtin, {*a, *b, *c}, *first_type.element, *vector.element);
  }
  return vector_of(lanes, vector);
}

}  // namespace clfit::trace
