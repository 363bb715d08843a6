// Calls of the program's functions and of built-in ones.
#include <algorithm>
#include <charconv>
#include <utility>

#include "base/arithmetic.hpp"
#include "frontend/trace/item_tracer.hpp"

namespace clfit::trace {

ItemTracer::Value ItemTracer::call_function(const Node& call) {
  const tree::Function& function = *call.function;
  Frame& frame = frames_[function.index];
  const std::size_t first = arguments_.size();
  for (const Node* argument : call.children) {
    const Value value = evaluate(*argument);
    arguments_.push_back(value);
  }
  if (frame.is_running || function.parameters.size() != call.children.size()) {
    arguments_.resize(first);
    lose_track();
    forget_private();
    return {};
  }
  const Frame* const caller = std::exchange(frame_, &frame);
  std::ranges::fill(running_slots(), Value{});
  for (std::size_t at = 0; at < call.children.size(); ++at)
    assign(*function.parameters[at], arguments_[first + at]);
  arguments_.resize(first);
  frame.is_running = true;
  const Exit exit = run(*function.body);
  frame.is_running = false;
  frame_ = caller;
  if (exit == Exit::lost_in_function) skip(*function.body);
  if (exit != Exit::return_from) return {};
  // The next call takes over the function's variables.
  return result_.is_aggregate ? load_private(copy_to_temporary(result_, *call.type), *call.type) : result_;
}

ItemTracer::Value ItemTracer::ask_work_item(Builtin builtin, const Value& dimension) const {
  using enum Builtin;
  const auto answer = [](std::uint64_t number) { return known(static_cast<std::int64_t>(number)); };
  const LaunchValues& launch = *launch_;
  if (builtin == work_dim) return answer(launch.dimensions);
  if (builtin == global_linear_id)
    return answer((item_[2] * launch.global[1] + item_[1]) * launch.global[0] + item_[0]);
  if (!takes_dimension(builtin) || !dimension.is_integer()) return {};
  const auto d = static_cast<std::size_t>(dimension.bits);
  if (d >= launch.dimensions) return answer(asks_for_id(builtin) || builtin == global_offset ? 0 : 1);
  if (builtin == global_id) return answer(item_[d] + launch.offset[d]);
  if (builtin == global_size) return answer(launch.global[d]);
  if (builtin == global_offset) return answer(launch.offset[d]);
  const std::uint64_t local = launch.local[d];
  if (local == 0) {
    accesses_->lacks_local_size = true;
    return {};
  }
  if (builtin == local_id) return answer(item_[d] % local);
  if (builtin == group_id) return answer(item_[d] / local);
  if (builtin == local_size) return answer(std::min(local, launch.global[d] - round_down(item_[d], local)));
  return answer(builtin == num_groups ? divide_up(launch.global[d], local) : local);
}

/// Returns false if it does not know what the function does with a pointer.
bool ItemTracer::touch_in_builtin(const Node& call, const std::array<Value, 4>& values) {
  using enum Builtin;
  const Builtin builtin = builtins_[call.index];
  const std::string_view name = call.name;
  const std::size_t count = call.children.size();
  const auto pointee_bytes = [&](std::size_t at) {
    const Type& type = *call.children[at]->type;
    return type.kind == Type::Kind::pointer ? type.element->size_bytes : 0;
  };
  const auto touch_pointee = [&](std::size_t at, bool is_write) {
    touch(values.at(at), pointee_bytes(at), is_write, call);
  };
  if ((builtin == vector_load && count == 2) || (builtin == vector_store && count == 3)) {
    std::uint8_t lanes = 1;
    std::from_chars(name.data() + std::min(name.find_first_of("12348"), name.size()),
                    name.data() + name.size(), lanes);
    const bool is_padded = lanes == 3 && name.find("a_half") != std::string_view::npos;
    const std::uint64_t lane_bytes = pointee_bytes(count - 1);
    touch(advanced(values.at(count - 1), values.at(count - 2), (is_padded ? 4 : lanes) * lane_bytes),
          lanes * lane_bytes, builtin == vector_store, call);
  } else if (builtin >= atomic && builtin <= image_write) {
    if (builtin != atomic_store && builtin != image_write && !frontend::is_atomic_exchange(name))
      touch_pointee(0, false);
    if (builtin != atomic_load && builtin != image_read) touch_pointee(0, true);
    if (count > 1 && name.starts_with("atomic_compare_exchange")) {
      // If it fails, it stores what it found in place of the expected value.
      for (const bool is_write : {false, true}) touch_pointee(1, is_write);
    }
  } else if (builtin == stores_in_last && count <= 3) {
    touch_pointee(count - 1, true);
  } else if (builtin == async_copy && count == 4) {
    const bool has_count = values[2].is_integer() && values[2].bits >= 0 && values[2].bits <= INT32_MAX;
    const std::uint64_t size_bytes =
        has_count ? static_cast<std::uint64_t>(values[2].bits) * pointee_bytes(0) % (1ULL << 60U) : 0;
    touch(values[1], size_bytes, false, call);
    touch(values[0], size_bytes, true, call);
  } else {
    return builtin == no_access;
  }
  return true;
}

ItemTracer::Value ItemTracer::call_builtin(const Node& call) {
  using enum Builtin;
  const Builtin builtin = builtins_[call.index];
  const std::size_t count = call.children.size();
  std::array<Value, 4> values;
  bool takes_memory = false;
  bool may_reach_arrays = false;
  for (std::size_t at = 0; at < count; ++at) {
    const Type& type = *call.children[at]->type;
    const Value value = evaluate(*call.children[at]);
    values.at(std::min<std::size_t>(at, 3)) = value;
    note(value, &ArrayUse::is_computed_with);
    if (type.kind <= Type::Kind::vector) continue;
    takes_memory = true;
    const bool is_pointer = type.kind == Type::Kind::pointer;
    const bool is_loose = type.kind == Type::Kind::record || (is_pointer && value.array == no_array);
    may_reach_arrays = may_reach_arrays || value.array >= 0 || is_loose;
    if (builtin == unknown && (is_loose || value.array == private_array)) forget_private();
  }
  if (is_work_item_function(builtin)) return ask_work_item(builtin, values[0]);
  if (builtin == barrier) may_see_writes_ = true;
  if (takes_memory && !touch_in_builtin(call, values) && may_reach_arrays) lose_track();
  if (builtin == vector_load) return {.origin = origin_in(values[1].array)};
  if (count == 0 || count > 3 || builtin < Builtin::convert) return {};
  return calculate_builtin(call, builtin, std::span(values).first(count));
}

/// Works out an integer function of one to three arguments.
ItemTracer::Value ItemTracer::calculate_builtin(const Node& call, Builtin builtin,
                                                std::span<const Value> values) {
  const Type& first_type = *call.children[0]->type;
  if (builtin == Builtin::any || builtin == Builtin::all) return test_lanes(builtin, values[0], first_type);
  if (is_integer_vector(*call.type)) return call_on_lanes(call, builtin, values);
  if (!is_integral(*call.type) || !is_integral(first_type)) return {};
  if (builtin == Builtin::select && values.size() == 3 && values[2].is_integer()) {
    const Value& chosen = values[values[2].bits != 0 ? 1 : 0];
    return chosen.is_integer() ? known(chosen.bits) : Value{};
  }
  std::array<std::int64_t, 3> arguments{};
  for (std::size_t at = 0; at < values.size(); ++at) {
    if (!values[at].is_integer()) return {};
    arguments.at(at) = values[at].bits;
  }
  return known(integers::calculate_call(builtin, arguments, first_type, *call.type));
}

}  // namespace clfit::trace
