// The values of OpenCL's built-in functions, and the memory that they reach.
#include "frontend/access/builtin_access.hpp"
#include "frontend/access/symbolic/executor.hpp"

namespace clfit::frontend::symbolic {
namespace {

bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

}  // namespace

Cells Executor::call(const Node& node) {
  std::vector<Cells> arguments;
  arguments.reserve(node.children.size());
  for (const Node* argument : node.children) arguments.push_back(value(*argument));
  if (node.function != nullptr) return state_.is_reached ? inline_call(*node.function, arguments) : Cells{};

  const auto is_on_integers = [](const Node* part) { return is_integral(*part->type); };
  if (!is_on_integers(&node) || !std::all_of(node.children.begin(), node.children.end(), is_on_integers)) {
    return access_by_call(node, arguments);
  }
  Cells cells = call_on_integers(node, arguments);
  if (cells.empty() || std::find(cells.begin(), cells.end(), 0) != cells.end()) {
    for (const Cells& argument : arguments) escape(argument);
  }
  return cells;
}

Cells Executor::call_on_integers(const Node& node, const std::vector<Cells>& arguments) {
  if (node.name.starts_with("get_")) {
    const Id answer = work_item_function(node, arguments);
    return {answer != 0 ? build_.wrap(answer, integer_type(*node.type)) : 0};
  }
  if ((node.name == "any" || node.name == "all") && arguments.size() == 1) {
    Id holds = build_.constant(node.name == "all" ? 1 : 0);
    for (const Id lane : arguments[0]) {
      const Id is_set = build_.less(lane, build_.constant(0));
      holds = node.name == "all" ? build_.both(holds, is_set) : build_.either(holds, is_set);
    }
    return {holds};
  }
  Cells cells;
  for (std::size_t lane = 0; lane < lane_count(*node.type); ++lane) {
    Cells operands;
    for (const Cells& argument : arguments) {
      if (argument.size() != 1 && argument.size() != lane_count(*node.type)) return {};
      operands.push_back(argument[argument.size() == 1 ? 0 : lane]);
    }
    cells.push_back(integer_function(node, operands));
  }
  return cells;
}

Id Executor::work_item_value(std::string_view name, std::uint32_t dimension) {
  const auto position = [&](Op op) {
    return dimension < 3 ? build_.leaf(op, dimension) : build_.constant(0);
  };
  if (name == "get_global_id") return position(Op::global_id);
  if (name == "get_local_id") return position(Op::local_id);
  if (name == "get_group_id") return position(Op::group_id);
  if (name == "get_global_offset") return position(Op::global_offset);
  if (!is_among(name, {"get_global_size", "get_local_size", "get_enqueued_local_size", "get_num_groups"}))
    return 0;
  // A size beyond the third dimension should be 1, but PoCL gives 0.
  if (dimension >= 3) return build_.unknown(truth_type);
  if (name == "get_global_size") return build_.leaf(Op::global_size, dimension);
  const Id local = build_.leaf(Op::local_size, dimension);
  if (name != "get_num_groups") return local;
  const Id rounded =
      build_.add(build_.leaf(Op::global_size, dimension), build_.subtract(local, build_.constant(1)));
  return build_.binary(Op::divide_down, rounded, local);
}

Id Executor::work_item_function(const Node& node, const std::vector<Cells>& arguments) {
  if (node.name == "get_work_dim") return build_.leaf(Op::dimensions, 0);
  if (node.name == "get_global_linear_id" || node.name == "get_local_linear_id") {
    const bool is_global = node.name == "get_global_linear_id";
    Id linear = build_.constant(0);
    for (std::uint32_t d = 3; d-- > 0;) {
      const Id id = is_global
                        ? build_.subtract(build_.leaf(Op::global_id, d), build_.leaf(Op::global_offset, d))
                        : build_.leaf(Op::local_id, d);
      linear = build_.add(
          build_.multiply(linear, build_.leaf(is_global ? Op::global_size : Op::local_size, d)), id);
    }
    return linear;
  }
  if (arguments.size() != 1) return 0;
  Id answer = work_item_value(node.name, 3);
  for (std::uint32_t d = 3; d-- > 0 && answer != 0;) {
    answer = build_.select(build_.equal(arguments[0][0], build_.constant(d)), work_item_value(node.name, d),
                           answer);
  }
  return answer;
}

/// Returns one lane of the result, or zero if it is not known.
Id Executor::integer_function(const Node& node, const Cells& operands) {
  const std::string_view name = node.name;
  const IntegerType type = integer_type(*node.type);
  const Id zero = build_.constant(0);
  const auto saturated = [&](Id id) {
    return build_.clamp(id, build_.constant(type.range().least), build_.constant(type.range().greatest));
  };
  const auto absolute = [&](Id id) {
    return build_.wrap(build_.select(build_.less(id, zero), build_.subtract(zero, id), id), type);
  };
  const auto product24 = [&] {
    const IntegerType factor{24, type.is_signed};
    return build_.multiply(build_.fit(Op::limited, operands[0], factor),
                           build_.fit(Op::limited, operands[1], factor));
  };
  const auto halved = [&](Id id) { return build_.binary(Op::divide_down, id, build_.constant(2)); };
  if (operands.size() == 1) {
    const Id x = operands[0];
    if (name.starts_with("convert_")) {
      return name.find("_sat") != std::string_view::npos ? saturated(x) : build_.wrap(x, type);
    }
    if (name == "abs") return absolute(x);
    if (is_among(name, {"popcount", "clz", "ctz"})) {
      escape(operands);
      return build_.clamp(build_.unknown(type), zero, build_.constant(type.bits));
    }
  } else if (operands.size() == 2) {
    const Id x = operands[0];
    const Id y = operands[1];
    if (name == "min") return build_.binary(Op::min, x, y);
    if (name == "max") return build_.binary(Op::max, x, y);
    if (name == "mul24") return build_.result(product24(), type);
    if (name == "add_sat") return saturated(build_.add(x, y));
    if (name == "sub_sat") return saturated(build_.subtract(x, y));
    if (name == "abs_diff") return absolute(build_.subtract(x, y));
    if (name == "hadd") return halved(build_.add(x, y));
    if (name == "rhadd") return halved(build_.add(build_.add(x, y), build_.constant(1)));
    if (name == "mul_hi") {
      const Id high =
          build_.binary(Op::divide_down, build_.multiply(x, y), build_.constant(power_of_two(type.bits)));
      return build_.wrap(high, type);
    }
    if (name == "__builtin_expect") return x;
  } else if (operands.size() == 3) {
    if (name == "mad24") return build_.result(build_.add(product24(), operands[2]), type);
    if (name == "clamp") {
      // Where the limits are in the wrong order, the result is not defined.
      const Id clamped = build_.clamp(operands[0], operands[1], operands[2]);
      return build_.select(build_.less(operands[2], operands[1]), build_.unknown(type), clamped);
    }
    if (name == "select") {
      const Type& test = *node.children[2]->type;
      const Id holds = test.kind == Type::Kind::vector
                           ? build_.less(build_.wrap(operands[2], {integer_type(test).bits, true}), zero)
                           : build_.truth(operands[2]);
      return build_.select(holds, operands[1], operands[0]);
    }
  }
  return 0;
}

/// Notes what the call does through its pointers, and returns the integers that it loads, if any.
Cells Executor::access_by_call(const Node& node, const std::vector<Cells>& arguments) {
  Cells loaded;
  std::vector<bool> is_noted(arguments.size());
  const auto number = [&](std::optional<std::size_t> argument, Wide otherwise) {
    if (argument && arguments[*argument].size() != 1) throw NotModelled{};
    return argument ? arguments[*argument].front() : build_.constant(otherwise);
  };
  for (const BuiltinAccess& access : accesses_of_builtin(node).value_or(std::vector<BuiltinAccess>{})) {
    const Cells& pointer = arguments[access.pointer_argument];
    if (pointer.size() != 2) continue;
    const PathId path = state_.path;
    Id index = number(access.offset_argument, 0);
    if (access.count_argument) {
      const Id position = build_.unknown({64, false});
      state_.path = build_.extend(path, build_.less(position, number(access.count_argument, 1)));
      index = build_.add(index, build_.multiply(position, number(access.stride_argument, 1)));
    }
    const Pointer start = advanced({pointer[0], pointer[1]}, index, access.step_bytes);
    const Type& element = *node.children[access.pointer_argument]->type->element;
    note(node, access.pointer_argument, start,
         {.size_bytes = access.size_bytes,
          .reads = access.reads,
          .writes = access.writes,
          .is_gapless = atomic_operation(node.name).empty() && layouts_.is_gapless(element)});
    is_noted[access.pointer_argument] = true;
    if (access.offset_argument) is_noted[*access.offset_argument] = true;
    state_.path = path;
    if (node.name.starts_with("vload")) {
      for (const Cell& cell : layouts_.of(*node.type)) loaded.push_back(load(start, cell));
    }
  }
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (is_noted[i]) continue;
    escape(arguments[i]);
    note(node, i, {}, {});
  }
  return loaded;
}

}  // namespace clfit::frontend::symbolic
