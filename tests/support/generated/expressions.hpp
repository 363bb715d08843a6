// Random integer expressions over a kernel's ids, scalars, variables and tables.
#pragma once

#include "support/generated/integers.hpp"
#include "support/generated/kernel.hpp"

namespace clfit::test {

struct HostVariable {
  std::size_t slot = 0;
  IntegerType type;
  /// Selects the value from an array, a struct or a vector, if the variable is one.
  std::string part;

  [[nodiscard]] std::string name() const { return fmt::format("v{}{}", slot, part); }
  [[nodiscard]] Expression read() const {
    return {name(), type, [at = slot](HostItem& item) { return item.variable(at); }};
  }
};

class RandomExpressions {
 public:
  /// The kernel's first two arrays: offsets that never fall, and a neighbour of each work-item.
  static constexpr std::size_t offsets_table = 0;
  static constexpr std::size_t neighbours_table = 1;

  /// `kernel` has its range, and gets the tables, some scalars, and the functions that expressions call.
  RandomExpressions(Random& random, TestKernel& kernel) : random_(random), kernel_(kernel) {
    const int count = kernel.item_count();
    Words offsets{0};
    Words neighbours;
    for (int item = 0; item < count; ++item) {
      offsets.push_back(offsets.back() + random.between(0, 3));
      neighbours.push_back(item + random.between(-5, 5));
    }
    neighbours.push_back(-1);
    kernel.arrays = {{.name = "offsets", .words = offsets}, {.name = "neighbours", .words = neighbours}};
    kernel.scalars.push_back({"small", random.between(1, 5)});
    kernel.scalars.push_back({"negative", random.between(-70, 0)});
    kernel.scalars.push_back({"large", random.among({255, 32'760, 65'530, INT32_MAX - count / 2})});
  }

  /// The variables in scope, with the innermost last.
  std::vector<HostVariable> variables;

  HostVariable new_variable(IntegerType type) { return {next_slot_++, type}; }

  IntegerType type() {
    return is_plain_ || random_.one_in(2)
               ? int_type
               : IntegerType{random_.among({8, 16, 32, 32, 64}), random_.one_in(2)};
  }
  Expression small() { return literal(random_.between(1, random_.one_in(4) ? 40 : 4)); }
  static Expression linear_position() {
    return {"i", int_type, [](HostItem& item) { return Wide{item.index}; }};
  }
  [[nodiscard]] Expression item_count() const { return named("n", kernel_.item_count()); }

  Expression any(int depth) {
    if (depth <= 0) return leaf();
    const Expression first = any(depth - 1);
    switch (random_.between(0, is_plain_ ? 15 : 19)) {
      case 0:
      case 1:
      case 2:
        return binary(first, "+", any(depth - 1));
      case 3:
      case 4:
        return binary(first, "-", any(depth - 2));
      case 5:
      case 6:
        return binary(first, "*", random_.one_in(4) ? any(depth - 1) : uniform());
      case 7:
        return binary(first, "/", random_.one_in(5) ? any(depth - 1) : uniform());
      case 8:
        return binary(first, "%", random_.one_in(5) ? any(depth - 1) : uniform());
      case 9: {
        const char* op = random_.among({"&", "&", "|", "^"});
        const int mask = (1 << random_.between(1, 8)) - 1;
        return binary(first, op,
                      random_.one_in(3) ? any(depth - 1) : literal(random_.among({mask, ~mask, mask + 1})));
      }
      case 10: {
        const char* op = random_.among({"<<", ">>"});
        return binary(first, op, random_.one_in(5) ? leaf() : small());
      }
      case 11:
      case 12:
        return is_plain_ ? binary(first, random_.among({"/", "%"}), small()) : cast(type(), first);
      case 13: {
        const Expression test = condition(depth - 1);
        return conditional(test, first, any(depth - 1));
      }
      case 14:
      case 15:
        return any_built_in(first, depth);
      case 16:
        return random_.one_in(2) ? unary(random_.among({'-', '~', '!'}), first) : condition(depth - 1);
      case 17:
        return random_.one_in(2) ? saturated(type(), first) : through_float(first, random_.one_in(2));
      case 18:
        return is_in_function_ ? first : call(first, depth);
      default:
        return is_in_function_ ? first : entry(random_.between(0, 1), within_range(first));
    }
  }

  Expression condition(int depth) {
    const Expression left = any(depth);
    const char* op = random_.among({"<", "<", "<=", ">", ">=", "==", "!="});
    Expression compared = binary(left, op, random_.one_in(2) ? any(depth) : uniform());
    if (random_.one_in(8)) return unary('!', compared);
    if (!random_.one_in(4)) return compared;
    op = random_.among({"&&", "||"});
    return binary(compared, op, condition(depth - 1));
  }

  /// Brings a value into [0, n].
  Expression within_range(const Expression& value) {
    switch (random_.between(0, 2)) {
      case 0:
        return binary(cast(uint_type, value), "%", item_count());
      case 1:
        return built_in("min", uint_type, {value, item_count()});
      default:
        return built_in("clamp", value.type.common_with(int_type), {value, literal(0), item_count()});
    }
  }

  /// Reads a table's word at `index`, or some of its bytes as a narrower type.
  Expression entry(std::size_t table, const Expression& index) {
    const IntegerType read =
        random_.one_in(2) ? int_type : IntegerType{random_.among({8, 16, 32}), random_.one_in(2)};
    const int parts = 32 / read.bits;
    const int part = random_.one_in(4) ? parts - 1 : 0;
    const KernelArray& array = kernel_.arrays[table];
    return {
        fmt::format("((global const {}*){})[{}{}]", read.name(), array.name, index.text,
                    parts > 1 ? fmt::format(" * {} + {}", parts, part) : ""),
        read, [=, &kernel = kernel_, position = index.value](HostItem& item) {
          const auto at = static_cast<std::int64_t>(position(item));
          item.touches->push_back({table, item.index, 4 * at + part * read.bits / 8, read.bits / 8, true});
          return read.wrapped(kernel.arrays[table].words.at(at) >> part * read.bits);
        }};
  }

 private:
  static Expression named(std::string text, int number, IntegerType type = int_type) {
    return {std::move(text), type, literal(number).value};
  }

  /// A value that is the same for all work-items.
  Expression uniform() {
    switch (random_.between(is_plain_ ? 3 : 0, 11)) {
      case 0:
        return literal(-random_.between(1, 9));
      case 1:
        return literal(random_.among<std::int64_t>({0, 3, 256, 65'535, 0x1000001, 0x80000000, 0xFFFFFFF0}),
                       uint_type);
      case 2:
        return literal(random_.among<std::int64_t>({-2, 0, 7, 1LL << 32}), long_type);
      case 3:
      case 4:
      case 5:
      case 6: {
        if (is_in_function_) break;
        const KernelScalar scalar = random_.among(kernel_.scalars);
        return random_.one_in(6) ? item_count() : named(scalar.name, scalar.value);
      }
      default:
        break;
    }
    return small();
  }

  Expression leaf() {
    if (!variables.empty() && random_.between(0, 4) < 2)
      return (random_.one_in(2) ? variables.back() : random_.among(variables)).read();
    const int axis = random_.between(0, static_cast<int>(kernel_.range.global.size()) - 1);
    switch (random_.between(is_in_function_ ? 5 : 0, 8)) {
      case 0:
      case 1:
        return linear_position();
      case 2:
      case 3:
        return {std::string(1, "xyz"[axis]), int_type,
                [axis](HostItem& item) { return Wide{item.position.at(axis)}; }};
      case 4:
        return random_.one_in(2) ? entry(random_.between(0, 1), linear_position()) : uniform();
      case 5:
        return uniform();
      default:
        return work_item_function(axis);
    }
  }

  Expression work_item_function(int axis) {
    const int global = kernel_.global(axis);
    const int local = kernel_.local(axis);
    const int offset = kernel_.offset(axis);
    const int which = random_.between(0, kernel_.range.local.empty() ? 2 : 6);
    const std::array names{"global_id", "global_size", "global_offset", "local_id",
                           "group_id",  "local_size",  "num_groups"};
    const Expression result{
        fmt::format("get_{}({})", names.at(which), axis), ulong_type, [=](HostItem& item) {
          const int at = item.position.at(axis);
          return Wide{
              std::array{at + offset, global, offset, at % local, at / local, local, global / local}.at(
                  which)};
        }};
    return is_plain_ || random_.one_in(2) ? cast(int_type, result) : result;
  }

  Expression any_built_in(const Expression& first, int depth) {
    const IntegerFunction function = integer_functions().at(random_.between(0, random_.one_in(2) ? 4 : 10));
    std::vector<Expression> arguments{first};
    while (arguments.size() < function.argument_count) arguments.push_back(any(depth - 2));
    return built_in(function.name, random_.one_in(4) ? type() : first.type, arguments);
  }

  /// Defines a function of two parameters with two ways out, and calls it.
  Expression call(const Expression& first, int depth) {
    const Expression second = any(depth - 2);
    const HostVariable a = new_variable(type());
    const HostVariable b = new_variable(type());
    const IntegerType result = type();
    std::vector<HostVariable> outer = std::exchange(variables, {b, a});
    is_in_function_ = true;
    const Expression test = condition(0);
    const Expression early = any(1);
    const Expression late = any(depth);
    is_in_function_ = false;
    variables = std::move(outer);
    kernel_.declarations +=
        fmt::format("{} f{}({} {}, {} {}) {{ if ({}) return {}; return {}; }}\n", result.name(), a.slot,
                    a.type.name(), a.name(), b.type.name(), b.name(), test.text, early.text, late.text);
    return {fmt::format("f{}({}, {})", a.slot, first.text, second.text), result, [=](HostItem& item) {
              item.variable(a.slot) = a.type.wrapped(first.value(item));
              item.variable(b.slot) = b.type.wrapped(second.value(item));
              return result.wrapped(test.value(item) != 0 ? early.value(item) : late.value(item));
            }};
  }

  Random& random_;
  TestKernel& kernel_;
  std::size_t next_slot_ = 0;
  /// Every other kernel keeps to ints and common operators, of which an analysis claims to know the most.
  bool is_plain_ = random_.one_in(2);
  bool is_in_function_ = false;
};

}  // namespace clfit::test
