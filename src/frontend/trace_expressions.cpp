#include <charconv>
#include <cstring>

#include "base/arithmetic.hpp"
#include "frontend/item_tracer.hpp"

namespace clfit::frontend {
namespace {

std::int64_t advanced(std::int64_t offset_bytes, std::int64_t count, std::uint64_t stride_bytes) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(offset_bytes) +
                                   static_cast<std::uint64_t>(count) * stride_bytes);
}

bool is_bitwise(Operator op) { return op >= Operator::shift_left && op <= Operator::bit_or; }

}  // namespace

std::optional<bool> ItemTracer::truth_of(const Value& value) {
  if (!value.is_known) return std::nullopt;
  if (value.array == no_array) return value.bits != 0;
  const auto index = static_cast<std::size_t>(value.array);
  return index >= launch_->arguments.size() || !launch_->arguments[index].is_null || value.bits != 0;
}

ItemTracer::Value ItemTracer::evaluate(const Expression& expression) {
  using enum Expression::Kind;
  const auto& operands = expression.operands;
  ++footprint_->steps;
  switch (expression.kind) {
    case constant:
      return integer(expression.value);
    case variable:
      if (!lies_in_memory(*expression.variable))
        return expression.variable->slot < 0 ? Value{} : slot(*expression.variable);
      [[fallthrough]];
    case dereference:
    case member: {
      const Value address = locate(expression);
      return expression.type->form == Type::Form::array ? address : load(address, expression);
    }
    case address_of:
      return locate(*operands[0]);
    case cast:
      if (expression.type->lanes > 1 && operands[0]->kind == comma)
        return evaluate_vector_literal(*operands[0], *expression.type);
      if (is_aggregate(*expression.type) && operands[0]->kind == untracked && operands[0]->value == 1) {
        return evaluate_list(*operands[0], *expression.type);
      }
      return convert(evaluate(*operands[0]), *operands[0]->type, *expression.type);
    case binary: {
      // On vectors, && and || evaluate both sides.
      if (expression.op >= Operator::logical_and && operands[0]->type->lanes == 1)
        return evaluate_choice(expression);
      const Value left = evaluate(*operands[0]);
      return operate(expression.op, left, *operands[0]->type, evaluate(*operands[1]), *operands[1]->type);
    }
    case conditional:
      return evaluate_choice(expression);
    case Expression::Kind::assign:
    case update:
      return modify(expression);
    case call:
      return expression.callees->empty() ? call_builtin(expression)
                                         : this->call(*expression.callees->front(), expression);
    case untracked:
    case comma:
      break;
  }
  Value last;
  for (const Expression* operand : operands) last = evaluate(*operand);
  return expression.kind == comma ? last : Value{};
}

/// a ? b : c, a && b and a || b.
ItemTracer::Value ItemTracer::evaluate_choice(const Expression& expression) {
  const auto& operands = expression.operands;
  const Value condition = evaluate(*operands[0]);
  if (operands[0]->type->is_integer_vector() && expression.type->is_integer_vector() &&
      operands.size() == 3 && !effects_of(expression).touches_memory &&
      !effects_of(expression).writes_private && effects_of(expression).assigned_slots.empty()) {
    const Value if_set = evaluate(*operands[1]);
    return select_lanes(evaluate(*operands[2]), if_set, *expression.type, condition, *operands[0]->type);
  }
  const std::optional<bool> first = truth_of(condition);
  if (!first) {
    for (const Expression* operand : std::span(operands).subspan(1)) skip(effects_of(*operand));
    return {};
  }
  if (expression.kind == Expression::Kind::conditional) return evaluate(*operands[*first ? 1 : 2]);
  const bool is_decided = *first == (expression.op == Operator::logical_or);
  const std::optional<bool> truth = is_decided ? first : truth_of(evaluate(*operands[1]));
  return truth && expression.type->is_integral() ? integer(*truth ? 1 : 0) : Value{};
}

ItemTracer::Value ItemTracer::locate(const Expression& object) {
  using enum Expression::Kind;
  if (object.kind == dereference) {
    const Value address = evaluate(*object.operands[0]);
    note(address, &ArrayUse::is_followed);
    return address;
  }
  if (object.kind == member) {
    Value address = locate(*object.operands[0]);
    if (object.operands.size() > 1) evaluate(*object.operands[1]);
    address.is_known = address.is_known && object.value >= 0;
    address.bits = advanced(address.bits, object.value, 1);
    return address;
  }
  if (object.kind != variable) {
    const Value value = evaluate(object);
    return value.is_aggregate && value.array == private_array
               ? Value{value.bits, private_array, no_array, true}
               : temporary();
  }
  const Variable& held = *object.variable;
  if (const Table* table = held.table) {
    if (table->index >= tables_.size()) tables_.resize(table->index + 1);
    tables_[table->index] = table;
    return {static_cast<std::int64_t>(table->index + 1) * table_room_bytes, other_array, no_array, true};
  }
  // The kernel's local arrays, and the structs and vectors that it takes by value.
  if (call_depth_ == 0 && held.slot >= 0 && is_aggregate(*held.type) &&
      initial_frame_[held.slot].array >= 0) {
    return initial_frame_[held.slot];
  }
  const bool is_own = held.slot >= 0 && held.type->space == AddressSpace::private_memory;
  return is_own ? address_of_slot(frame_ + held.slot) : Value{.array = other_array};
}

void ItemTracer::touch(const Value& address, std::uint64_t size_bytes, bool is_write, const Expression& at) {
  if (address.array < 0 && is_write && address.array != other_array) {
    store_private(address.array == private_array ? address : Value{}, size_bytes, {});
  }
  if (address.array == no_array) lose_track();
  if (address.array < 0) return;
  if (doubtful_touches_ != nullptr) {
    constexpr std::size_t max_doubtful = 32;
    if (address.is_known && doubtful_touches_->size() < max_doubtful)
      doubtful_touches_->push_back({address, size_bytes, is_write, &at});
    // Later loads must not trust a struct that the arm has changed.
    if (is_write) own_writes_[address.array] = {0, unlimited};
    return;
  }
  ArrayUse& use = footprint_->arrays[address.array];
  Interval& own_writes = own_writes_[address.array];
  bool& has_others = is_write ? use.has_other_writes : use.has_other_reads;
  path_hash_ |= 1ULL << (std::hash<const void*>()(&at) * 0x9E3779B97F4A7C15ULL >> 58U);
  footprint_->steps += 4;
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
    return Touch{begin,          end,
                 is_write,       {item_[0] + offset[0], item_[1] + offset[1], item_[2] + offset[2]},
                 at.token->file, at.token->line};
  };
  if (!use.lowest || begin < use.lowest->begin) use.lowest = described();
  if (!use.highest || end > use.highest->end) use.highest = described();
  if (is_write && (!use.lowest_write || begin < use.lowest_write->begin)) use.lowest_write = described();
  if (is_write && (!use.highest_write || end > use.highest_write->end)) use.highest_write = described();
  if (begin < 0) return;
  const Interval run{static_cast<std::uint64_t>(begin), static_cast<std::uint64_t>(end)};
  if (footprint_->keeps_runs && !(is_write ? use.writes : use.reads).add(run)) has_others = true;
  if (is_write) {
    own_writes = own_writes.empty()
                     ? run
                     : Interval{std::min(own_writes.begin, run.begin), std::max(own_writes.end, run.end)};
    return;
  }
  use.widest_read_bytes = std::max(use.widest_read_bytes, size_bytes);
  if (footprint_->keeps_runs && !may_see_writes_ && !own_writes.overlaps(run)) use.first_reads.add(run);
}

ItemTracer::Value ItemTracer::load(const Value& address, const Expression& object) {
  if (address.array == private_array) return load_private(address, *object.type);
  touch(address, size_of(*object.type), false, object);
  return peek(address, *object.type);
}

ItemTracer::Value ItemTracer::peek_table(const Value& address, const Type& type) const {
  const auto index = static_cast<std::size_t>(address.bits / table_room_bytes - 1);
  if (!address.is_known || index >= tables_.size() || tables_[index] == nullptr) return {};
  if (is_aggregate(type)) return {.bits = address.bits, .array = other_array, .is_aggregate = true};
  const auto found =
      tables_[index]->integer_at(static_cast<std::uint64_t>(address.bits % table_room_bytes), type);
  return found ? integer(*found) : Value{};
}

/// What an argument or a table holds there.
ItemTracer::Value ItemTracer::peek(const Value& address, const Type& type) {
  if (address.array == other_array) return peek_table(address, type);
  const auto index = static_cast<std::size_t>(address.array);
  if (index >= launch_->arguments.size() || index > INT16_MAX) return {};
  Value value{.origin = static_cast<std::int16_t>(index)};
  const std::span<const std::byte> bytes = launch_->arguments[index].bytes;
  const auto offset_bytes = static_cast<std::uint64_t>(address.bits);
  // What is passed by value is the item's own copy, which it may have changed.
  const Variable& parameter = *kernel_.variables[index];
  const bool is_intact = parameter.type->form == Type::Form::pointer ||
                         (!parameter.is_reassigned && are_values_intact_ && own_writes_[index].empty());
  if (!address.is_known || !is_intact || offset_bytes > INT64_MAX / 2) return value;
  if (is_aggregate(type)) return {address.bits, address.array, value.origin, false, true};
  if (type.is_integral() && offset_bytes + size_of(type) <= bytes.size()) {
    std::memcpy(&value.bits, &bytes[offset_bytes], size_of(type));
    value.bits = converted(value.bits, type.scalar);
    value.is_known = true;
  }
  return value;
}

ItemTracer::Value ItemTracer::modify(const Expression& expression) {
  const Expression& target = *expression.operands[0];
  const Expression& source = *expression.operands[1];
  const bool is_in_slot = target.kind == Expression::Kind::variable && !lies_in_memory(*target.variable);
  Value value = evaluate(source);
  const Value address = is_in_slot ? Value{} : locate(target);
  Value old;
  if (expression.kind == Expression::Kind::update) {
    old = is_in_slot ? evaluate(target) : load(address, target);
    value =
        convert(operate(expression.op, old, *target.type, value, *source.type), *target.type, *target.type);
    // A vector is only where it lies, and that is about to change.
    if (expression.value == 1 && old.is_aggregate && old.array == private_array)
      old = copy_to_vector(old, *target.type, *target.type);
  }
  if (address.array == private_array) {
    store_private(address, size_of(*target.type), value);
  } else if (!is_in_slot) {
    touch(address, size_of(*target.type), true, target);
  } else if (target.variable->slot >= 0) {
    slot(*target.variable) = value;
  }
  return expression.value == 1 ? old : value;
}

ItemTracer::Value ItemTracer::convert(Value value, const Type& from, const Type& to) {
  if (value.is_aggregate) {
    if (same_representation(from, to)) return value;
    value = {.origin = value.origin};
  }
  if (to.form == Type::Form::pointer) return value;
  if (to.form == Type::Form::unknown && from.form == Type::Form::unknown)
    return {.array = value.array};  // An image.
  if (is_real(to.scalar) != is_real(from.scalar)) note(value, &ArrayUse::is_computed_with);
  if (to.is_integral() && value.is_integer())
    return {converted(value.bits, to.scalar), no_array, value.origin, true};
  if (to.is_integer_vector() && value.is_integer()) return copy_to_vector(value, from, to);
  return {.origin = value.origin};
}

ItemTracer::Value ItemTracer::operate(Operator op, const Value& left, const Type& left_type,
                                      const Value& right, const Type& right_type) {
  if (left_type.is_pointer_like() && !right_type.is_pointer_like() && op < Operator::less) {
    note(right, &ArrayUse::is_computed_with);
    const std::uint64_t stride_bytes = size_of(*left_type.element);
    Value moved = left;
    moved.bits = advanced(left.bits, right.bits, op == Operator::add ? stride_bytes : 0 - stride_bytes);
    moved.is_known = left.is_known && right.is_integer() && stride_bytes != 0;
    return moved;
  }
  if (left_type.is_pointer_like() || right_type.is_pointer_like()) {
    if (!left.is_known || !right.is_known || op < Operator::less) return {};
    if (left.array == right.array) return integer(*calculate(op, left.bits, right.bits, TypeKind::i64));
    if (op < Operator::equal || (left.array != no_array && right.array != no_array)) return {};
    return integer((truth_of(left) == truth_of(right)) == (op == Operator::equal) ? 1 : 0);
  }
  if (!is_bitwise(op) && op < Operator::equal) {
    note(left, &ArrayUse::is_computed_with);
    note(right, &ArrayUse::is_computed_with);
  }
  if (!left.is_integer() || !right.is_integer() || !left_type.is_integral() || !right_type.is_integral()) {
    return left.is_aggregate || right.is_aggregate ? operate_on_lanes(op, left, left_type, right, right_type)
                                                   : Value{};
  }
  const auto result =
      calculate(op, left.bits, right.bits, working_kind(op, left_type.scalar, right_type.scalar));
  return result ? integer(*result) : Value{};
}

ItemTracer::Value ItemTracer::ask_work_item(Builtin builtin, const Value& dimension) const {
  using enum Builtin;
  const auto known = [](std::uint64_t answer) { return integer(static_cast<std::int64_t>(answer)); };
  const LaunchValues& launch = *launch_;
  if (builtin == work_dim) return known(launch.dimensions);
  if (builtin == global_linear_id)
    return known((item_[2] * launch.global[1] + item_[1]) * launch.global[0] + item_[0]);
  if (!takes_dimension(builtin) || !dimension.is_integer()) return {};
  const auto d = static_cast<std::size_t>(dimension.bits);
  if (d >= launch.dimensions) return known(asks_for_id(builtin) || builtin == global_offset ? 0 : 1);
  if (builtin == global_id) return known(item_[d] + launch.offset[d]);
  if (builtin == global_size) return known(launch.global[d]);
  if (builtin == global_offset) return known(launch.offset[d]);
  const std::uint64_t local = launch.local[d];
  if (local == 0) {
    footprint_->lacks_local_size = true;
    return {};
  }
  if (builtin == local_id) return known(item_[d] % local);
  if (builtin == group_id) return known(item_[d] / local);
  if (builtin == local_size) return known(std::min(local, launch.global[d] - round_down(item_[d], local)));
  return known(builtin == num_groups ? divide_up(launch.global[d], local) : local);
}

/// vloadN, vstoreN and their half forms.
void ItemTracer::touch_vector(const Expression& call, const Value& index, Value address) {
  const std::string_view name = call.token->text;
  const Type& pointer = *call.operands.back()->type;
  std::uint8_t lanes = 1;
  std::from_chars(name.data() + std::min(name.find_first_of("12348"), name.size()), name.data() + name.size(),
                  lanes);
  const std::uint64_t lane_bytes = pointer.is_pointer_like() ? size_of(*pointer.element) : 0;
  const bool is_padded = lanes == 3 && name.find("a_half") != std::string_view::npos;
  address.bits = advanced(address.bits, index.bits, (is_padded ? 4 : lanes) * lane_bytes);
  address.is_known = address.is_known && index.is_integer();
  touch(address, lanes * lane_bytes, call.builtin == Builtin::vector_store, call);
}

ItemTracer::Value ItemTracer::call_builtin(const Expression& call) {
  using enum Builtin;
  const std::size_t count = call.operands.size();
  std::array<Value, 4> values;
  bool are_integers = count > 0 && call.type->is_integral();
  bool takes_pointer = false;
  for (std::size_t at = 0; at < count; ++at) {
    const Value value = evaluate(*call.operands[at]);
    note(value, call.builtin == as_type ? &ArrayUse::is_bit_cast : &ArrayUse::is_computed_with);
    are_integers = are_integers && value.is_integer();
    const bool is_pointer = call.operands[at]->type->is_pointer_like();
    takes_pointer =
        takes_pointer || (value.array >= 0 && !value.is_aggregate) || (is_pointer && value.array == no_array);
    if (is_pointer && value.array < 0 && value.array != other_array && call.builtin == unknown)
      forget_private();
    values.at(std::min<std::size_t>(at, 3)) = value;
  }
  if (is_work_item_function(call.builtin)) return ask_work_item(call.builtin, values[0]);
  if (call.builtin == barrier) may_see_writes_ = true;
  const auto pointee_bytes = [&](std::size_t at) {
    const Type& type = *call.operands[at]->type;
    return type.is_pointer_like() ? size_of(*type.element) : 0;
  };
  if (call.builtin == vector_load && count == 2) {
    touch_vector(call, values[0], values[1]);
    return {.origin = static_cast<std::int16_t>(values[1].array <= INT16_MAX ? values[1].array : no_array)};
  }
  if (call.builtin == vector_store && count == 3) {
    touch_vector(call, values[1], values[2]);
  } else if (call.builtin >= atomic && call.builtin <= image_write && count > 0) {
    if (call.builtin != atomic_store && call.builtin != image_write && !is_atomic_exchange(call.token->text))
      touch(values[0], pointee_bytes(0), false, call);
    if (call.builtin != atomic_load && call.builtin != image_read)
      touch(values[0], pointee_bytes(0), true, call);
    if (count > 1 && call.token->text.starts_with("atomic_compare_exchange")) {
      // If it fails, it stores what it found in place of the expected value.
      for (const bool is_write : {false, true}) touch(values[1], pointee_bytes(1), is_write, call);
    }
  } else if (call.builtin == stores_in_last && count > 1 && count <= 3) {
    touch(values.at(count - 1), pointee_bytes(count - 1), true, call);
  } else if (call.token->is("async_work_group_copy") && count == 4) {
    const bool has_count = values[2].is_integer() && values[2].bits >= 0 && values[2].bits <= INT32_MAX;
    const std::uint64_t size_bytes =
        has_count ? static_cast<std::uint64_t>(values[2].bits) * pointee_bytes(0) % (1ULL << 60U) : 0;
    touch(values[1], size_bytes, false, call);
    touch(values[0], size_bytes, true, call);
  } else if (takes_pointer && call.builtin != no_access) {
    lose_track();
  }
  if (count == 0 || count > 3 || call.builtin < Builtin::convert) return {};
  const Type& first_type = *call.operands[0]->type;
  if (call.builtin == any || call.builtin == all) return test_lanes(call.builtin, values[0], first_type);
  if (call.type->is_integer_vector()) return call_on_lanes(call, std::span(values).first(count));
  if (call.builtin == select && call.type->is_integral() && values[2].is_integer()) {
    const Value& chosen = values[values[2].bits != 0 ? 1 : 0];
    return chosen.is_integer() ? integer(chosen.bits) : Value{};
  }
  if (!are_integers) return {};
  const auto result = calculate_call(call.builtin, {values[0].bits, values[1].bits, values[2].bits},
                                     first_type.scalar, call.type->scalar);
  return result ? integer(*result) : Value{};
}

}  // namespace clfit::frontend
