// Follows one work-item through a kernel. statements.cpp has control, expressions.cpp has values, calls.cpp
// has functions, vectors.cpp has the lanes of integer vectors, and memory.cpp has loads and stores.
#pragma once

#include <unordered_map>

#include "frontend/facts/integers.hpp"
#include "frontend/facts/variable_uses.hpp"
#include "frontend/trace/tracer.hpp"

namespace clfit::trace {

using frontend::Builtin;
using integers::converted;
using integers::is_integer_vector;
using integers::is_integral;
using tree::Node;
using tree::Operator;
using tree::Type;
using tree::Variable;

class ItemTracer {
 public:
  ItemTracer(const tree::Unit& unit, const tree::Function& kernel);

  /// Both must outlive the calls of trace().
  void start(const LaunchValues& launch, Accesses& accesses);

  /// Adds the accesses of the item with these ids (without the offset), until they have taken `step_limit`
  /// steps. Returns a hash of which accesses in the source it reached.
  std::uint64_t trace(const ItemId& item, std::uint64_t step_limit, bool may_skip_iterations);

 private:
  static constexpr int no_array = -1;
  static constexpr int private_array = -2;  ///< The item's own memory.
  /// This is all other memory that is no array of the launch. Only the addresses of tables are known in it.
  static constexpr int other_array = -3;
  /// Each private object and each table has this much room, at an address that follows from its number.
  static constexpr std::int64_t room_bytes = 1LL << 28;
  /// Code that nests deeper, calls included, is skipped. The layer runs on the stacks of other programs.
  static constexpr int max_depth = 256;

  /// An integer, or an offset in `array`.
  struct Value {
    std::int64_t bits = 0;
    int array = no_array;
    std::int16_t origin = no_array;  ///< The parameter that it came from unchanged.
    bool is_known = false;
    bool is_aggregate = false;  ///< It is not known itself, but is the struct or vector at that offset.

    [[nodiscard]] bool is_integer() const { return is_known && array == no_array; }
  };
  static Value known(std::int64_t bits) { return {.bits = bits, .is_known = true}; }
  [[gnu::always_inline]] static Value known(std::optional<std::int64_t> bits) {
    return bits ? known(*bits) : Value{};
  }
  static Value address_in(int array, std::int64_t offset_bytes) {
    return {offset_bytes, array, no_array, true};
  }
  static Value aggregate_at(const Value& address) {
    return {address.bits, address.array, address.origin, false, true};
  }
  static std::int16_t origin_in(int array) {
    return static_cast<std::int16_t>(array >= 0 && array <= INT16_MAX ? array : no_array);
  }
  static bool is_aggregate(const Type& type) {
    return type.kind == Type::Kind::vector || type.kind == Type::Kind::array ||
           type.kind == Type::Kind::record;
  }

  /// Where a variable is kept.
  struct Home {
    int slot = -1;  ///< An index into slots_, or -1 if it lies in memory.
    Value address;  ///< It is set if the variable lies in memory.
  };
  /// The slots of one function. It needs one set only, since recursive calls are not followed.
  struct Frame {
    std::size_t begin = 0;
    std::size_t end = 0;
    bool is_running = false;
  };

  static constexpr std::size_t max_cells = 64;
  /// What is known of some private bytes.
  struct Cell {
    std::int64_t begin = 0;
    std::int64_t end = 0;
    Value value;
  };

  /// What is known of each lane of a vector.
  using Lanes = std::array<std::optional<std::int64_t>, 16>;

  enum class Exit {
    none,
    break_out,
    continue_loop,
    return_from,
    lost_in_loop,      ///< It may or may not have left the innermost loop or switch.
    lost_in_function,  ///< It may or may not have returned.
  };

  /// An access in an arm of a branch that may not be taken.
  struct DoubtfulTouch {
    Value address;
    std::uint64_t size_bytes = 0;
    bool is_write = false;
    const Node* at = nullptr;
  };

  /// What a piece of code might do.
  struct Effects {
    std::vector<int> assigned_slots;
    bool touches_memory = false;
    bool writes_private = false;
    bool breaks = false;
    bool continues = false;
    bool returns = false;
    bool has_case = false;  ///< It holds a label of a switch around it.

    [[nodiscard]] bool changes_values() const { return writes_private || !assigned_slots.empty(); }
    [[nodiscard]] bool jumps() const { return breaks || continues || returns; }
  };

  // statements.cpp
  void place(const Variable& variable, bool is_of_kernel);
  void add_own_effects(const Node& node, Effects& effects) const;
  const Effects& effects_of(const Node& code);
  /// Goes past code that may or may not run.
  Exit skip(const Node& code);
  /// Goes past an expression. If that may jump, the item is followed no further.
  Value skip_expression(const Node& expression);
  void lose_track() { accesses_->skipped_code = may_see_writes_ = true; }
  Exit run(const Node& statement);
  Exit run_by_kind(const Node& statement);
  Exit run_all(std::span<const Node* const> statements);
  void declare(const Variable& variable);
  Exit run_undecided(const Node& branch);
  std::vector<DoubtfulTouch> try_arm(const Node& arm);
  Exit run_loop(const Node& loop, const Node* condition, const Node* step, const Node& body);
  void go_to_last_iteration(const Node& condition, const Node& step, const Node& body);
  Exit run_switch(const Node& selection);
  std::span<Value> running_slots() {
    return std::span(slots_).subspan(frame_->begin, frame_->end - frame_->begin);
  }

  // expressions.cpp
  /// Returns -1 unless `object` is a variable that has a slot.
  [[nodiscard]] int slot_of(const Node& object) const {
    return object.kind == Node::Kind::variable ? homes_[object.variable->index].slot : -1;
  }
  [[nodiscard]] std::optional<bool> truth_of(const Value& value) const;
  /// Half of all nodes are literals and loads of variables, so those take no call.
  [[gnu::always_inline]] Value evaluate(const Node& expression) {
    ++accesses_->steps;
    if (expression.kind == Node::Kind::load) {
      if (const int slot = slot_of(*expression.children[0]); slot >= 0) return slots_[slot];
    }
    if (expression.kind == Node::Kind::integer) return known(converted(expression.value, *expression.type));
    return evaluate_deeper(expression);
  }
  Value evaluate_deeper(const Node& expression);
  [[gnu::always_inline]] inline Value evaluate_by_kind(const Node& expression);
  /// Evaluates a statement or a condition. It gives only the truth, since the temporaries end here.
  std::optional<bool> evaluate_whole(const Node& expression);
  Value evaluate_choice(const Node& expression);
  Value evaluate_block(const Node& expression);
  Value locate(const Node& object);
  Value modify(const Node& expression);
  Value convert(const Value& value, const Type& from, const Type& to);
  [[gnu::always_inline]] inline Value operate(Operator op, const Value& left, const Type& left_type,
                                              const Value& right, const Type& right_type);
  Value operate_on_pointers(Operator op, const Value& left, const Type& left_type, const Value& right,
                            const Type& right_type);
  static Value advanced(Value address, const Value& count, std::uint64_t stride_bytes);
  void note(const Value& value, bool ArrayUse::*use) {
    if (value.origin >= 0) accesses_->arrays[value.origin].*use = true;
  }

  // calls.cpp
  Value call_function(const Node& call);
  Value call_builtin(const Node& call);
  Value ask_work_item(Builtin builtin, const Value& dimension) const;
  bool touch_in_builtin(const Node& call, const std::array<Value, 4>& values);
  Value calculate_builtin(const Node& call, Builtin builtin, std::span<const Value> values);

  // vectors.cpp
  /// Widens a scalar to `vector`. No lane is known once the item has used up its lanes.
  Lanes lanes_of(const Value& value, const Type& type, const Type& vector);
  Value vector_of(const Lanes& lanes, const Type& vector);
  /// Copies a vector, or a scalar to every lane. Inlined, it would slow the callers' scalar paths.
  [[gnu::noinline]] Value copy_to_vector(Value value, const Type& type, const Type& vector);
  [[gnu::noinline]] Value operate_on_lanes(Operator op, const Value& left, const Type& left_type,
                                           const Value& right, const Type& right_type);
  [[gnu::noinline]] Value select_lanes(const Value& if_clear, const Value& if_set, const Type& vector,
                                       const Value& mask, const Type& mask_type);
  [[gnu::noinline]] Value test_lanes(Builtin builtin, const Value& value, const Type& type);
  [[gnu::noinline]] Value call_on_lanes(const Node& call, Builtin builtin, std::span<const Value> values);

  // memory.cpp
  void touch(const Value& address, std::uint64_t size_bytes, bool is_write, const Node& at);
  Value load(const Value& address, const Node& object);
  Value peek(const Value& address, const Type& type);
  [[nodiscard]] Value peek_table(const Value& address, const Type& type) const;
  void assign(const Variable& variable, const Value& value);
  void store_private(const Value& address, std::uint64_t size_bytes, const Value& value);
  Value load_private(const Value& address, const Type& type);
  Value evaluate_initializer(const Node& list);
  Value temporary() { return address_in(private_array, -++temporary_count_ * room_bytes); }
  /// Returns the address of a new temporary that holds `value`.
  Value copy_to_temporary(const Value& value, const Type& type);
  [[gnu::noinline]] void drop_temporaries_after(std::int64_t count);
  void forget_private();

  const tree::Unit& unit_;
  const tree::Function& kernel_;
  frontend::VariableUses uses_;
  std::vector<Home> homes_;        ///< By Variable::index.
  std::vector<Frame> frames_;      ///< By Function::index.
  std::vector<Builtin> builtins_;  ///< By Node::index.
  std::vector<const Variable*> local_arrays_;
  std::unordered_map<const Node*, Effects> effects_;

  // These belong to the current launch.
  const LaunchValues* launch_ = nullptr;
  Accesses* accesses_ = nullptr;
  std::vector<Value> parameter_values_;

  // These belong to the current item.
  ItemId item_{};
  std::uint64_t step_limit_ = 0;
  bool may_skip_iterations_ = false;
  bool is_abandoned_ = false;
  std::vector<Value> slots_;
  const Frame* frame_ = nullptr;
  std::vector<Value> arguments_;  ///< Those of the calls that have not yet begun.
  int depth_ = 0;
  Value result_;
  std::vector<Cell> cells_;
  std::vector<DoubtfulTouch>* doubtful_touches_ = nullptr;  ///< Takes all accesses while an arm is tried.
  std::int64_t temporary_count_ = 0;
  std::size_t followed_lane_count_ = 0;
  bool are_values_intact_ = true;  ///< The structs and vectors that the kernel takes by value are unchanged.
  std::uint64_t path_hash_ = 0;
  bool may_see_writes_ = false;       ///< Of other items, after a barrier, or of code that was skipped.
  std::vector<Interval> own_writes_;  ///< Their hull, per array.
};

}  // namespace clfit::trace
