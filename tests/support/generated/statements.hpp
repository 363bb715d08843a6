// Random statements that reach arrays, each as its text and as a function that runs it on the host.
#pragma once

#include "support/generated/expressions.hpp"

namespace clfit::test {

enum class Flow : std::uint8_t { next, broke, continued, returned };

struct Statement {
  std::string text;
  std::function<Flow(HostItem&)> run = [](HostItem&) { return Flow::next; };
};

/// What is read goes into the kernel's variable `hash`, and only there, so no address depends on it.
class RandomStatements {
 public:
  /// `kernel` has its range, and gets an array without words for most accesses.
  RandomStatements(Random& random, TestKernel& kernel)
      : random_(random), kernel_(kernel), expressions_(random, kernel) {
    kernel.declarations +=
        "typedef struct { uint first; ushort low, high; uint pair[2]; uint last; } Record;\n"
        "uint fetch(global const uint* from, long at) { return from[at]; }\n"
        "void put(global uint* to, uint value) { *to = value; }\n"
        "void bump(int* value, int by) { *value += by; }\n";
  }

  Statement any(int depth, bool is_in_loop = false) {
    switch (random_.between(0, depth > 0 ? 15 : 7)) {
      case 0:
        return any_declaration();
      case 1:
      case 2:
        return expressions_.variables.empty() ? access() : change(random_.among(expressions_.variables));
      case 3:
        return is_in_loop || random_.one_in(3) ? jump(is_in_loop) : access();
      case 4:
        return random_.one_in(3) ? chosen_pointer() : access();
      case 8:
        return random_.one_in(2) ? skip(depth, is_in_loop) : branch(depth, is_in_loop);
      case 9:
      case 10:
        return branch(depth, is_in_loop);
      case 11:
        return random_.one_in(2) ? choice(depth) : pointer_walk();
      case 12:
      case 13:
      case 14:
        return loop(depth);
      default:
        return access();
    }
  }

  /// The variables in scope. A statement that is dropped must take its own out.
  std::vector<HostVariable>& variables() { return expressions_.variables; }

 private:
  /// A way to reach an array. In the text, {0} is the array and {1} the index.
  struct AccessForm {
    const char* text;
    int stride_bytes;
    int offset_bytes;
    int size_bytes;
    bool reads;
    bool writes;
    bool is_atomic = false;
  };

  static Statement sequence(const std::vector<Statement>& statements) {
    std::string text;
    for (const Statement& statement : statements) text += (text.empty() ? "" : " ") + statement.text;
    return {text, [statements](HostItem& item) {
              for (const Statement& statement : statements)
                if (const Flow flow = statement.run(item); flow != Flow::next) return flow;
              return Flow::next;
            }};
  }

  static Statement assignment(std::string text, const HostVariable& variable, const Expression& value) {
    return {std::move(text), [variable, compute = value.value](HostItem& item) {
              item.variable(variable.slot) = variable.type.wrapped(compute(item));
              return Flow::next;
            }};
  }

  /// The text has no semicolon.
  static Statement compound(const HostVariable& variable, const std::string& op, const Expression& value) {
    const bool is_increment = value.text == "1" && (op == "+" || op == "-");
    return assignment(variable.name() + (is_increment ? op + op : fmt::format(" {}= {}", op, value.text)),
                      variable, binary(variable.read(), op, value));
  }

  Statement declaration(const HostVariable& variable, const Expression& value) {
    expressions_.variables.push_back(variable);
    return assignment(fmt::format("{} {} = {};", variable.type.name(), variable.name(), value.text), variable,
                      value);
  }

  Statement any_declaration() {
    const Expression value = expressions_.any(2);
    HostVariable variable = expressions_.new_variable(expressions_.type());
    if (!random_.one_in(4)) return declaration(variable, value);
    const auto [form, part] = random_.among<std::pair<const char*, const char*>>({
        {"{0} {1}[2] = {{5, {2}}};", "[1]"},
        {"struct {{ char tag; {0} value; }} {1} = {{5, {2}}};", ".value"},
        {"{0}2 {1} = ({0}2)(({0})5, ({0}){2});", ".y"},
    });
    const std::string text =
        fmt::format(fmt::runtime(form), variable.type.name(), variable.name(), value.text);
    variable.part = part;
    expressions_.variables.push_back(variable);
    return assignment(text, variable, value);
  }

  /// Counts a variable up or down, and gives its value from before or after.
  Expression increment(const HostVariable& variable) {
    const bool is_postfix = random_.one_in(2);
    const std::string op = random_.among({"+", "-"});
    return {is_postfix ? fmt::format("({0}{1}{1})", variable.name(), op)
                       : fmt::format("({1}{1}{0})", variable.name(), op),
            variable.type,
            [is_postfix, slot = variable.slot, run = compound(variable, op, literal(1)).run](HostItem& item) {
              const Wide before = item.variable(slot);
              run(item);
              return is_postfix ? before : item.variable(slot);
            }};
  }

  Statement change(const HostVariable& variable) {
    const Expression value = random_.one_in(2) ? expressions_.small() : expressions_.any(1);
    if (random_.one_in(4))
      return assignment(fmt::format("{} = {};", variable.name(), value.text), variable, value);
    if (variable.type == int_type && variable.part != ".y" && random_.one_in(4)) {
      return assignment(fmt::format("bump(&{}, {});", variable.name(), value.text), variable,
                        binary(variable.read(), "+", cast(int_type, value)));
    }
    Statement result =
        compound(variable, random_.among({"+", "+", "+", "-", "-", "*", "/", "%", "&", "^", ">>"}), value);
    result.text += ';';
    return result;
  }

  std::size_t new_array(bool is_written) {
    kernel_.arrays.push_back({.name = fmt::format("a{}", kernel_.arrays.size()),
                              .use = !is_written         ? KernelArray::Use::in
                                     : random_.one_in(3) ? KernelArray::Use::out
                                                         : KernelArray::Use::inout});
    return kernel_.arrays.size() - 1;
  }

  Statement touch(const AccessForm& form, std::size_t array, const Expression& index) {
    return {fmt::format(fmt::runtime(form.text), kernel_.arrays[array].name, index.text),
            [form, array, position = index.value](HostItem& item) {
              const Wide offset_bytes =
                  IntegerType{44, true}.computed(position(item)) * form.stride_bytes + form.offset_bytes;
              item.touches->push_back({array, item.index, static_cast<std::int64_t>(offset_bytes),
                                       form.size_bytes, form.reads, form.writes, form.is_atomic});
              return Flow::next;
            }};
  }

  Statement access() {
    static const std::vector<AccessForm> reads{
        {"hash = hash * 31 + {0}[{1}];", 4, 0, 4, true, false},
        {"hash = hash * 31 + *({0} + {1});", 4, 0, 4, true, false},
        {"hash = hash * 31 + *({0} + 3 - {1});", -4, 12, 4, true, false},
        {"hash = hash * 31 + fetch({0} + 1, {1});", 4, 4, 4, true, false},
        {"hash = hash * 31 + ((global const uchar*){0})[{1}];", 1, 0, 1, true, false},
        {"hash = hash * 31 + ((global const Record*){0})[{1}].high;", 20, 6, 2, true, false},
        {"hash = hash * 31 + ((global const Record*){0} + {1})->pair[1];", 20, 12, 4, true, false},
        {"{{ Record r = ((global const Record*){0})[{1}]; hash = hash * r.first + r.last; }}", 20, 0, 20,
         true, false},
        {"{{ uint3 t = vload3({1}, {0}); hash = hash * t.x + t.y + t.z; }}", 12, 0, 12, true, false},
        {"{{ uint4 t = vload4(0, {0} + {1}); hash = hash * t.x + t.w; }}", 4, 0, 16, true, false},
    };
    static const std::vector<AccessForm> writes{
        {"{0}[{1}] = hash;", 4, 0, 4, false, true},
        {"put(&{0}[{1}], hash);", 4, 0, 4, false, true},
        {"((global ushort*){0})[{1}] = hash;", 2, 0, 2, false, true},
        {"((global Record*){0})[{1}].low = hash;", 20, 4, 2, false, true},
        {"vstore2((uint2)(hash, 7), 0, {0} + 2 * (long){1});", 8, 0, 8, false, true},
        {"{0}[{1}] ^= hash;", 4, 0, 4, true, true},
        {"atomic_add({0} + {1}, hash);", 4, 0, 4, true, true, true},
    };
    const AccessForm form = random_.among(random_.one_in(3) ? writes : reads);
    Expression index = expressions_.any(random_.between(0, 3));
    if (!variables().empty() && random_.one_in(8)) index = increment(random_.among(variables()));
    if (random_.one_in(5)) index = expressions_.within_range(index);
    // A store needs elements that belong to one work-item.
    if (form.writes && random_.one_in(2)) {
      const Expression share = literal(random_.between(1, 4));
      index = binary(binary(RandomExpressions::linear_position(), "*", share), "+",
                     binary(cast(uint_type, index), "%", share));
    }
    const std::size_t last = kernel_.arrays.size() - 1;
    const bool shares = !form.writes && last > RandomExpressions::neighbours_table &&
                        kernel_.arrays[last].use == KernelArray::Use::in && random_.one_in(4);
    return touch(form, shares ? last : new_array(form.writes), index);
  }

  /// Reads through a pointer into one of two arrays.
  Statement chosen_pointer() {
    const Expression test = expressions_.condition(1);
    const std::array ways{touch({"{0} + {1}", 4, 4, 4, true, false}, new_array(false), expressions_.any(1)),
                          touch({"&{0}[{1}]", 4, 4, 4, true, false}, new_array(false), expressions_.any(1))};
    return {fmt::format("hash = hash * 31 + ({} ? {} : {})[1];", test.text, ways[0].text, ways[1].text),
            [=](HostItem& item) { return ways.at(test.value(item) != 0 ? 0 : 1).run(item); }};
  }

  /// Reads through a pointer that moves.
  Statement pointer_walk() {
    const std::size_t array = new_array(false);
    const Expression start = expressions_.any(2);
    const Expression step = expressions_.any(random_.between(0, 1));
    const Expression test = expressions_.condition(0);
    const int count = random_.between(1, 4);
    const HostVariable moved = expressions_.new_variable(long_type);
    const Statement read = touch({"hash = hash * 31 + *p;", 4, 0, 4, true, false}, array, moved.read());
    return {fmt::format("{{ global const uint* p = {} + {}; for (int c = 0; c < {}; ++c) {{ {} if ({}) p += "
                        "{}; else --p; }} }}",
                        kernel_.arrays[array].name, start.text, count, read.text, test.text, step.text),
            [=](HostItem& item) {
              item.variable(moved.slot) = start.value(item);
              for (int done = 0; done < count; ++done) {
                read.run(item);
                const Wide by = test.value(item) != 0 ? step.value(item) : -1;
                item.variable(moved.slot) += by;
              }
              return Flow::next;
            }};
  }

  Statement block(int depth, bool is_in_loop) {
    const std::size_t outer_count = expressions_.variables.size();
    std::vector<Statement> statements;
    const int count = random_.between(1, 3);
    const int access_position = random_.between(0, count - 1);
    statements.reserve(count);
    for (int position = 0; position < count; ++position)
      statements.push_back(position == access_position ? access() : any(depth - 1, is_in_loop));
    expressions_.variables.resize(outer_count);
    Statement result = sequence(statements);
    result.text = "{ " + result.text + " }";
    return result;
  }

  Statement jump(bool is_in_loop) {
    const Expression test = expressions_.condition(1);
    const Flow flow = is_in_loop ? random_.among({Flow::broke, Flow::continued, Flow::broke, Flow::returned})
                                 : Flow::returned;
    return {fmt::format("if ({}) {};", test.text,
                        flow == Flow::broke       ? "break"
                        : flow == Flow::continued ? "continue"
                                                  : "return"),
            [flow, value = test.value](HostItem& item) { return value(item) != 0 ? flow : Flow::next; }};
  }

  Statement branch(int depth, bool is_in_loop) {
    Expression test = expressions_.condition(random_.between(0, 1));
    // A condition on a variable that the block then uses is what narrows an index.
    if (!expressions_.variables.empty() && random_.one_in(2)) {
      const char* op = random_.among({"<", "<=", ">", ">=", "==", "!="});
      test = binary(expressions_.variables.back().read(), op, expressions_.any(1));
    }
    const Statement yes = block(depth, is_in_loop);
    const Statement no = random_.one_in(2) ? block(depth, is_in_loop) : Statement();
    return {fmt::format("if ({}) {}{}{}", test.text, yes.text, no.text.empty() ? "" : " else ", no.text),
            [=](HostItem& item) { return test.value(item) != 0 ? yes.run(item) : no.run(item); }};
  }

  /// A goto over a block.
  Statement skip(int depth, bool is_in_loop) {
    const Expression test = expressions_.condition(1);
    const Statement skipped = block(depth, is_in_loop);
    return {fmt::format("if ({0}) goto after{2}; {1} after{2}:;", test.text, skipped.text, label_count_++),
            [=](HostItem& item) { return test.value(item) != 0 ? Flow::next : skipped.run(item); }};
  }

  /// A switch whose first case runs on into the second.
  Statement choice(int depth) {
    const Expression value = binary(expressions_.any(1), "&", literal(3));
    const std::array cases{block(depth - 1, false), block(depth - 1, false), block(depth - 1, false)};
    const Statement both = sequence({cases[0], cases[1]});
    return {fmt::format("switch ({}) {{ case 0: {} case 2: {} break; default: {} }}", value.text,
                        cases[0].text, cases[1].text, cases[2].text),
            [=](HostItem& item) {
              const Wide which = value.value(item);
              return (which == 0 ? both : which == 2 ? cases[1] : cases[2]).run(item);
            }};
  }

  struct LoopHead {
    Expression start;
    std::string comparison;
    Expression bound;
    std::string op;
    Expression step;
  };

  LoopHead loop_head() {
    const Expression start = expressions_.any(random_.between(0, 1));
    const Expression length = expressions_.small();
    const Expression one = literal(1);
    const Expression step = random_.one_in(2) ? one : expressions_.small();
    const Expression i = RandomExpressions::linear_position();
    switch (random_.between(0, 8)) {
      case 0:
        return {literal(random_.between(-3, 0)), random_.among({"<", "<=", "!="}), length, "+", one};
      case 1:
        return {start, random_.among({"<", "<="}), binary(start, "+", length), "+", step};
      case 2:
        return {binary(start, "+", length), random_.among({">", ">="}), start, "-", step};
      case 3:
        return {i, "<", binary(binary(expressions_.item_count(), "*", step), "+", length), "+",
                expressions_.item_count()};
      case 4:
        return {step, "<", expressions_.any(1), random_.among({"*", "<<"}), literal(2)};
      case 5:
        return {start, ">", literal(0), random_.among({"/", ">>"}), literal(3)};
      case 6:
        return {expressions_.entry(RandomExpressions::offsets_table, i), "<",
                expressions_.entry(RandomExpressions::offsets_table, binary(i, "+", one)), "+", one};
      case 7:
        return {start, "!=", cast(start.type, binary(start, "+", length)), "+", one};
      default:
        return {start, random_.among({"<", ">"}), expressions_.any(1), random_.among({"+", "-"}),
                expressions_.any(0)};
    }
  }

  Statement loop(int depth) {
    const LoopHead head = loop_head();
    const HostVariable counter =
        expressions_.new_variable(random_.one_in(2) ? head.start.type : expressions_.type());
    const Statement start = declaration(counter, head.start);
    const Expression test = binary(counter.read(), head.comparison, head.bound);
    const Statement step = compound(counter, head.op, head.step);
    const Statement body = block(depth, true);
    expressions_.variables.pop_back();
    const bool tests_last = random_.one_in(5);
    return {tests_last
                ? fmt::format("{{ {} do {} while ({}, {}); }}", start.text, body.text, step.text, test.text)
                : fmt::format("for ({} {}; {}) {}", start.text, test.text, step.text, body.text),
            [=](HostItem& item) {
              start.run(item);
              for (bool goes_on = tests_last || test.value(item) != 0; goes_on;
                   goes_on = test.value(item) != 0) {
                require_usable(--item.steps_left > 0);
                const Flow flow = body.run(item);
                if (flow == Flow::returned) return flow;
                if (flow == Flow::broke) break;
                step.run(item);
              }
              return Flow::next;
            }};
  }

  Random& random_;
  TestKernel& kernel_;
  RandomExpressions expressions_;
  int label_count_ = 0;
};

}  // namespace clfit::test
