// Integer expressions of OpenCL C, each as its text and as a function that computes it on the host.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace clfit::test {

/// Holds the value of any integer type.
__extension__ using Wide = __int128;

/// What a work-item did has no defined result, or does not suit a test.
struct Unusable {};

inline void require_usable(bool condition) {
  if (!condition) throw Unusable();
}

struct IntegerType {
  int bits = 32;
  bool is_signed = true;

  [[nodiscard]] std::string name() const {
    return (is_signed ? "" : "u") + std::string(bits == 8    ? "char"
                                                : bits == 16 ? "short"
                                                : bits == 32 ? "int"
                                                             : "long");
  }
  [[nodiscard]] Wide least() const { return is_signed ? -(Wide{1} << (bits - 1)) : 0; }
  [[nodiscard]] Wide greatest() const { return least() + (Wide{1} << bits) - 1; }
  [[nodiscard]] Wide wrapped(Wide value) const {
    const Wide low_bits = value & ((Wide{1} << bits) - 1);
    return low_bits > greatest() ? low_bits - (Wide{1} << bits) : low_bits;
  }
  /// The result of arithmetic, which may wrap only if the type is unsigned.
  [[nodiscard]] Wide computed(Wide value) const {
    const Wide result = wrapped(value);
    require_usable(!is_signed || result == value);
    return result;
  }
  [[nodiscard]] IntegerType promoted() const { return bits < 32 ? IntegerType() : *this; }
  [[nodiscard]] IntegerType common_with(IntegerType other) const {
    const IntegerType left = promoted();
    const IntegerType right = other.promoted();
    if (left.bits != right.bits) return left.bits > right.bits ? left : right;
    return {left.bits, left.is_signed && right.is_signed};
  }
  bool operator==(const IntegerType&) const = default;
};

constexpr IntegerType int_type{32, true};
constexpr IntegerType uint_type{32, false};
constexpr IntegerType long_type{64, true};
constexpr IntegerType ulong_type{64, false};

/// Bytes of an array that a work-item reads, writes or updates.
struct Touch {
  std::size_t array = 0;
  int item = 0;  ///< The work-item's linear position.
  std::int64_t offset_bytes = 0;
  int size_bytes = 0;
  bool reads = false;
  bool writes = false;
  bool is_atomic = false;
};

struct HostItem {
  int index = 0;
  std::array<int, 3> position{};  ///< It is counted from the range's offset.
  std::vector<Wide> variables;
  std::vector<Touch>* touches = nullptr;
  int steps_left = 0;

  Wide& variable(std::size_t slot) {
    if (slot >= variables.size()) variables.resize(slot + 1);
    return variables[slot];
  }
};

struct Expression {
  std::string text;  ///< It can be the operand of any operator as it is.
  IntegerType type;
  std::function<Wide(HostItem&)> value;
};

inline Expression literal(std::int64_t number, IntegerType type = int_type) {
  const std::string text =
      fmt::format("{}{}{}", number, type.is_signed ? "" : "u", type.bits == 64 ? "L" : "");
  return {number < 0 ? '(' + text + ')' : text, type, [number](HostItem&) { return Wide{number}; }};
}

inline Expression cast(IntegerType type, const Expression& operand) {
  if (type == operand.type) return operand;
  return {fmt::format("(({}){})", type.name(), operand.text), type,
          [type, value = operand.value](HostItem& item) { return type.wrapped(value(item)); }};
}

/// Applies an arithmetic, bitwise or comparing operator to operands that have been converted to `type`.
inline Wide operated(std::string_view op, IntegerType type, Wide left, Wide right) {
  const auto shift_bits = static_cast<int>(right & (type.bits - 1));
  const bool has_equal = op.back() == '=';
  Wide product = 0;
  switch (op[0]) {
    case '+':
      return type.computed(left + right);
    case '-':
      return type.computed(left - right);
    case '*':
      // Only a product of two ulongs can overflow here, and its low bits are right all the same.
      std::ignore = __builtin_mul_overflow(left, right, &product);
      return type.computed(product);
    case '/':
    case '%':
      require_usable(right != 0 && left / right <= type.greatest());
      return op[0] == '/' ? left / right : left % right;
    case '&':
      return left & right;
    case '|':
      return left | right;
    case '^':
      return left ^ right;
    case '=':
      return left == right ? 1 : 0;
    case '!':
      return left != right ? 1 : 0;
    case '>':
      if (op == ">>") return left >> shift_bits;
      return left > right || (has_equal && left == right) ? 1 : 0;
    default:
      if (op != "<<") return left < right || (has_equal && left == right) ? 1 : 0;
      require_usable(left >= 0);
      return type.computed(left << shift_bits);
  }
}

inline Expression binary(const Expression& left, const std::string& op, const Expression& right) {
  std::string text = fmt::format("({} {} {})", left.text, op, right.text);
  if (op == "&&" || op == "||") {
    return {text, int_type, [decisive = op == "||", a = left.value, b = right.value](HostItem& item) {
              return Wide{(a(item) != 0) == decisive ? decisive : b(item) != 0};
            }};
  }
  const bool is_shift = op == "<<" || op == ">>";
  const bool compares = !is_shift && op.find_first_of("<>=") != std::string::npos;
  const IntegerType type = is_shift ? left.type.promoted() : left.type.common_with(right.type);
  return {text, compares ? int_type : type, [op, type, a = left.value, b = right.value](HostItem& item) {
            const Wide first = type.wrapped(a(item));
            return operated(op, type, first, type.wrapped(b(item)));
          }};
}

inline Expression unary(char op, const Expression& operand) {
  const IntegerType type = op == '!' ? int_type : operand.type.promoted();
  return {fmt::format("({}{})", op, operand.text), type, [op, type, value = operand.value](HostItem& item) {
            const Wide number = value(item);
            return op == '!' ? Wide{number == 0} : type.computed(op == '-' ? -number : ~number);
          }};
}

inline Expression conditional(const Expression& condition, const Expression& yes, const Expression& no) {
  const IntegerType type = yes.type.common_with(no.type);
  return {fmt::format("({} ? {} : {})", condition.text, yes.text, no.text), type,
          [type, test = condition.value, a = yes.value, b = no.value](HostItem& item) {
            return type.wrapped(test(item) != 0 ? a(item) : b(item));
          }};
}

/// A built-in function whose arguments all have one type.
struct IntegerFunction {
  using Arguments = std::array<Wide, 3>;

  const char* name;
  std::size_t argument_count;
  Wide (*compute)(IntegerType, const Arguments&);
};

inline Wide product24(IntegerType type, const IntegerFunction::Arguments& v) {
  const IntegerType narrow{24, type.is_signed};
  require_usable(narrow.wrapped(v[0]) == v[0] && narrow.wrapped(v[1]) == v[1]);
  return type.computed(v[0] * v[1]);
}

inline const std::vector<IntegerFunction>& integer_functions() {
  using T = IntegerType;
  using V = const IntegerFunction::Arguments&;
  static const std::vector<IntegerFunction> functions{
      {"min", 2, [](T, V v) { return std::min(v[0], v[1]); }},
      {"max", 2, [](T, V v) { return std::max(v[0], v[1]); }},
      {"clamp", 3,
       [](T, V v) {
         require_usable(v[1] <= v[2]);
         return std::clamp(v[0], v[1], v[2]);
       }},
      {"mul24", 2, product24},
      {"mad24", 3, [](T type, V v) { return type.computed(product24(type, v) + v[2]); }},
      {"abs", 1, [](T type, V v) { return type.computed(std::max(v[0], -v[0])); }},
      {"abs_diff", 2, [](T type, V v) { return type.computed(std::max(v[0] - v[1], v[1] - v[0])); }},
      {"add_sat", 2, [](T type, V v) { return std::clamp(v[0] + v[1], type.least(), type.greatest()); }},
      {"sub_sat", 2, [](T type, V v) { return std::clamp(v[0] - v[1], type.least(), type.greatest()); }},
      {"hadd", 2, [](T, V v) { return (v[0] + v[1]) >> 1; }},
      {"select", 3, [](T, V v) { return v[2] != 0 ? v[1] : v[0]; }},
  };
  return functions;
}

/// The arguments are cast to `type`.
inline Expression built_in(std::string_view name, IntegerType type, std::vector<Expression> arguments) {
  const auto compute = std::find_if(integer_functions().begin(), integer_functions().end(),
                                    [&](const IntegerFunction& function) { return function.name == name; })
                           ->compute;
  if (name.ends_with("24")) type.bits = 32;
  std::vector<std::string> texts;
  for (Expression& argument : arguments) {
    argument = cast(type, argument);
    texts.push_back(argument.text);
  }
  return {fmt::format("{}({})", name, fmt::join(texts, ", ")),
          {type.bits, type.is_signed && !name.starts_with("abs")},
          [type, compute, arguments](HostItem& item) {
            IntegerFunction::Arguments values{};
            for (std::size_t at = 0; at < arguments.size(); ++at) values.at(at) = arguments[at].value(item);
            return compute(type, values);
          }};
}

inline Expression saturated(IntegerType type, const Expression& operand) {
  return {fmt::format("convert_{}_sat({})", type.name(), operand.text), type,
          [type, value = operand.value](HostItem& item) {
            return std::clamp(value(item), type.least(), type.greatest());
          }};
}

/// Takes three quarters in floats, and rounds them up or towards zero.
inline Expression through_float(const Expression& operand, bool rounds_up) {
  return {fmt::format("((int){}({} * 0.75f))", rounds_up ? "ceil" : "", operand.text), int_type,
          [rounds_up, value = operand.value](HostItem& item) {
            const Wide quarters = 3 * IntegerType{22, true}.computed(value(item));
            return rounds_up ? (quarters + 3) >> 2 : quarters / 4;
          }};
}

}  // namespace clfit::test
