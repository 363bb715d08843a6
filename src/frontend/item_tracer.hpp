// Follows one work-item through a kernel. trace_statements.cpp has control, trace_expressions.cpp has values,
// trace_vectors.cpp has the lanes of integer vectors, and trace_private.cpp has the item's own memory.
#pragma once

#include <unordered_map>

#include "frontend/footprint.hpp"
#include "frontend/syntax.hpp"

namespace clfit::frontend {

class ItemTracer {
 public:
  explicit ItemTracer(const Function& kernel) : kernel_(kernel) {}

  /// Both must outlive the calls of trace().
  void start(const LaunchValues& launch, TracedAccesses& footprint);

  /// Adds the accesses of the item with these ids (without the offset), until the footprint has taken
  /// `step_limit` steps. Returns a hash of which accesses in the source it reached.
  std::uint64_t trace(const ItemId& item, std::uint64_t step_limit, bool may_skip_iterations);

 private:
  static constexpr int no_array = -1;
  static constexpr int private_array = -2;  ///< The item's own memory.
  static constexpr int other_array =
      -3;  ///< Constants, and local variables that are not arrays. Only the addresses of tables are known.
  /// Each table has this much room, at an address that follows from its index.
  static constexpr std::int64_t table_room_bytes = 1LL << 32;

  /// An integer, or an offset in `array`.
  struct Value {
    std::int64_t bits = 0;
    int array = no_array;
    std::int16_t origin = no_array;  ///< The parameter that it came from unchanged.
    bool is_known = false;
    bool is_aggregate = false;  ///< Not a known value itself: the struct or vector that lies at that offset.

    [[nodiscard]] bool is_integer() const { return is_known && array == no_array; }
  };
  static Value integer(std::int64_t bits) { return {.bits = bits, .is_known = true}; }

  static constexpr std::size_t max_cells = 64;
  /// What is known of some private bytes.
  struct Cell {
    std::int64_t begin = 0;
    std::int64_t end = 0;
    Value value;
  };
  static bool is_aggregate(const Type& type) { return type.form >= Type::Form::array || type.lanes > 1; }
  static bool lies_in_memory(const Variable& variable) {
    return variable.is_address_taken || is_aggregate(*variable.type) ||
           variable.type->space == AddressSpace::local;
  }

  /// What is known of each lane of a vector.
  using Lanes = std::array<std::optional<std::int64_t>, 16>;

  enum class Exit {
    none,
    leave,
    next,
    give_back,
    lost_in_loop,      ///< It may or may not have left the innermost loop or switch.
    lost_in_function,  ///< It may or may not have returned.
  };

  /// An access in an arm of a branch that may not be taken.
  struct DoubtfulTouch {
    Value address;
    std::uint64_t size_bytes = 0;
    bool is_write = false;
    const Expression* at = nullptr;
  };

  /// What a piece of code might do.
  struct Effects {
    std::vector<int> assigned_slots;
    bool touches_memory = false;
    bool writes_private = false;
    bool leaves = false;
    bool continues = false;
    bool returns = false;
    bool has_case = false;  ///< Of a switch around it.
  };

  static void collect(const Expression& expression, Effects& effects);
  static void collect(const Statement& statement, Effects& effects);
  template <class Code>
  const Effects& effects_of(const Code& code) {
    const auto [entry, is_new] = effects_.try_emplace(&code);
    if (is_new) collect(code, entry->second);
    return entry->second;
  }
  /// Goes past code that may or may not run.
  Exit skip(const Effects& effects);
  void lose_track();

  Exit run(const Statement& statement);
  Exit run_all(std::span<const Statement* const> statements);
  Exit run_undecided(const Statement& branch);
  std::vector<DoubtfulTouch> try_arm(const Statement& arm);
  Exit run_loop(const Statement& loop);
  Exit run_switch(const Statement& selection);
  void go_to_last_iteration(const Statement& loop);
  Value call(const Function& function, const Expression& expression);

  Value& slot(const Variable& variable) { return stack_[frame_ + variable.slot]; }
  std::optional<bool> truth_of(const Value& value);
  Value evaluate(const Expression& expression);
  /// For a statement or a condition. It gives only the truth, since the temporaries end here.
  std::optional<bool> evaluate_whole(const Expression& expression) {
    const std::int64_t count = temporary_count_;
    const std::optional<bool> truth = truth_of(evaluate(expression));
    if (temporary_count_ != count) drop_temporaries_after(count);
    return truth;
  }
  Value evaluate_choice(const Expression& expression);
  Value locate(const Expression& object);
  Value load(const Value& address, const Expression& object);
  Value peek(const Value& address, const Type& type);
  Value peek_table(const Value& address, const Type& type) const;
  Value modify(const Expression& expression);
  Value convert(Value value, const Type& from, const Type& to);
  Value operate(Operator op, const Value& left, const Type& left_type, const Value& right,
                const Type& right_type);
  Value call_builtin(const Expression& call);
  Value ask_work_item(Builtin builtin, const Value& dimension) const;
  void touch(const Value& address, std::uint64_t size_bytes, bool is_write, const Expression& at);
  void touch_vector(const Expression& call, const Value& index, Value address);
  void note(const Value& value, bool ArrayUse::*use) {
    if (value.origin >= 0) footprint_->arrays[value.origin].*use = true;
  }

  /// As lanes of `vector`, which a scalar is widened to. None is known once the item has used up its lanes.
  Lanes lanes_of(const Value& value, const Type& type, const Type& vector);
  Value vector_of(const Lanes& lanes, const Type& vector);
  /// A copy of a vector, or a scalar in every lane. Inlined, it would slow the callers' scalar paths.
  [[gnu::noinline]] Value copy_to_vector(Value value, const Type& type, const Type& vector);
  Value evaluate_vector_literal(const Expression& list, const Type& vector);
  Value operate_on_lanes(Operator op, const Value& left, const Type& left_type, const Value& right,
                         const Type& right_type);
  Value select_lanes(const Value& if_clear, const Value& if_set, const Type& vector, const Value& mask,
                     const Type& mask_type);
  Value test_lanes(Builtin builtin, const Value& value, const Type& type);
  Value call_on_lanes(const Expression& call, std::span<const Value> values);

  static Value address_of_slot(std::size_t place);
  Value temporary();
  [[gnu::noinline]] void drop_temporaries_after(std::int64_t count);
  void assign(std::size_t place, const Variable& variable, const Value& value);
  void store_private(const Value& address, std::uint64_t size_bytes, const Value& value);
  Value load_private(const Value& address, const Type& type);
  Value evaluate_list(const Expression& list, const Type& type);
  void forget_private();

  const Function& kernel_;
  std::unordered_map<const void*, Effects> effects_;
  const LaunchValues* launch_ = nullptr;
  TracedAccesses* footprint_ = nullptr;
  std::vector<Value> initial_frame_;
  std::vector<const Table*> tables_;  ///< By index; those that have been met.

  // Of the current item.
  ItemId item_{};
  std::uint64_t step_limit_ = 0;
  bool may_skip_iterations_ = false;
  std::vector<Value> stack_;
  std::size_t frame_ = 0;
  int call_depth_ = 0;
  Value result_;
  std::vector<Cell> cells_;
  std::vector<DoubtfulTouch>* doubtful_touches_ = nullptr;  ///< Takes all accesses while an arm is tried.
  std::int64_t temporary_count_ = 0;
  std::size_t followed_lane_count_ = 0;
  bool are_values_intact_ = true;  ///< The structs and vectors that the kernel takes by value.
  std::uint64_t path_hash_ = 0;
  bool may_see_writes_ = false;       ///< Of other items, after a barrier, or of code that was skipped.
  std::vector<Interval> own_writes_;  ///< Their hull, per array.
};

}  // namespace clfit::frontend
