// Executes a kernel symbolically, with its calls inlined, and notes its accesses in a graph.
#pragma once

#include <optional>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "frontend/access/sites.hpp"
#include "frontend/access/symbolic/builder.hpp"
#include "frontend/access/symbolic/cells.hpp"

namespace clfit::frontend::symbolic {

/// In a kernel that is too large, recursive, or has a backward goto, every site may be anywhere.
Graph make_graph(const KernelSites& sites);

/// Makes a graph in which all that an integer affects is an access or an escape, if the kernel can be
/// modelled.
std::optional<Graph> make_graph_of_effects(const KernelSites& sites);

class Executor {
 public:
  Executor(const KernelSites& sites, Graph& graph, bool notes_escapes);

  /// Records the kernel's accesses in the graph. Throws NotModelled if the kernel is too large to follow, or
  /// has a construct that the analysis lacks.
  void run();

 private:
  using Node = tree::Node;
  using Kind = tree::Node::Kind;
  using Type = tree::Type;

  /// A variable with more cells is followed only if it never changes.
  static constexpr std::size_t most_cells_in_variable = 64;
  /// A pointer names the graph's arrays by the numbers from this one on, which cannot be taken for
  /// conditions.
  static constexpr Wide first_array = 2;
  /// Stands in a pointer for something that is in none of those arrays.
  static constexpr Wide no_array = -1;

  /// The work-items that get to one place. `path` holds for exactly those.
  struct State {
    bool is_reached = false;
    PathId path = 0;
    Cells cells;
  };

  /// Work-items that have left by break, continue, return or goto, and have not arrived yet.
  struct Jump {
    const Node* statement = nullptr;
    State state;
  };

  struct Pointer {
    Id array = 0;
    Id offset = 0;
  };

  /// An lvalue, or a temporary.
  struct Place {
    const Type* type = nullptr;
    /// It has none if it is not in memory. For lanes of a vector, this points to the vector.
    Pointer pointer;
    const Type* whole_vector = nullptr;
    std::optional<Cells> value;
    /// The cells of the state that a store may change. If `is_exact`, it has one for each of its own cells.
    std::vector<std::size_t> targets;
    bool is_exact = true;
    /// The cells of the array of arrays that it is in, since people index past the end of one row.
    std::vector<std::size_t> rows;
  };

  /// The states at the end of one trip of a loop.
  struct Trip {
    State repeating;
    State leaving;
    /// The path at the start of the body.
    PathId body_path = 0;
  };

  /// What each trip adds to a variable: at least `least`, and at most `greatest`.
  struct Step {
    Id least = 0;
    Id greatest = 0;
  };

  /// A cell of the state that a loop may change.
  struct LoopCell {
    std::size_t position = 0;
    Cell cell;
    Id initial = 0;
    Id value = 0;  ///< It is that at the start of a trip.
    std::optional<Step> step;
  };

  /// Counts a unit of work and a level of recursion, against their limits.
  class Nesting {
   public:
    Nesting(Executor& executor, const Node& node);
    Nesting(const Nesting&) = delete;
    Nesting& operator=(const Nesting&) = delete;
    ~Nesting() { executor_.nodes_.pop_back(); }

   private:
    Executor& executor_;
  };

  // The following, in statements.cpp, run statements, branches and jumps.
  void charge(std::size_t work);
  /// Notes that the values may affect the results in a way that is not followed. Returns no cells.
  Cells escape(const Cells& cells);
  void execute(const Node* statement);
  void run_statement(const Node* statement);
  void run_if(const Node& statement);
  void run_switch(const Node& statement);
  void jump(const Node& statement);
  /// Joins to the state the jumps of one kind, from `first_jump` on.
  void land(std::size_t first_jump, Kind kind, std::string_view label = {});
  /// Returns the work-items for which the condition fails, and keeps the others.
  State branch(Id condition);
  void join(State& state, State other);
  /// Simplifies the path at the end of a statement that began with `path`, if no work-item has jumped out.
  void rejoin(PathId path, std::size_t first_jump);
  Cells inline_call(const tree::Function& function, const std::vector<Cells>& arguments);

  // The following, in loops.cpp, run loops.
  void run_loop(const Node& statement);
  std::vector<LoopCell> cells_assigned_in(const Node& statement);
  void run_all_trips(const Node& statement, const State& entry, std::vector<LoopCell> cells);
  std::uint32_t begin_loop(const State& entry);
  Trip run_trip(const Node& statement);
  Id loop_condition(Id condition, unsigned depth);
  std::optional<Step> step_of(Id next, Id current, unsigned depth);
  Id counter(const LoopCell& counted, Id trip);
  void end_loop(State leaving, std::uint32_t loop, PathId start, std::size_t first_jump);
  void leave_loop(State& state, std::uint32_t loop, PathId start, PathId path);

  // The following, in places.cpp, read and write variables and memory.
  std::size_t allocate(const void* owner, const Type& type);
  void declare(const tree::Variable& variable, const std::optional<Cells>& value);
  [[nodiscard]] std::optional<std::size_t> index_of_array(Id array) const;
  Id array_of(const tree::Variable& variable);
  const Cells* constant_cells(const tree::Variable& variable);
  Place place(const Node& node);
  Place place_of_variable(const tree::Variable& variable);
  Place part_of(Place whole, const Type& type, const std::vector<std::size_t>& cells);
  Place member_of(Place record, std::size_t member);
  Place element_of(Place whole, const Type& type, Id index);
  Id pick(const Cells& candidates, Id index, std::size_t begin, std::size_t end);
  Place whole_vector(const Node& node);
  Cells read(const Place& place);
  void write(const Place& place, const Cells& value);
  Id load(const Pointer& pointer, const Cell& cell);
  Id address(Id offset);
  Pointer advanced(const Pointer& pointer, Id count, Wide size_bytes);
  void note(const Node& node, const Place& place);
  /// Notes the access of a node, or of one argument of a call. Without an offset, it may be anywhere.
  void note(const Node& node, std::optional<std::size_t> argument, const Pointer& pointer, Access access);
  void note_in_arrays(const Pointer& pointer, Access access, const AccessSite* site, unsigned depth);

  // The following, in expressions.cpp, compute the values of expressions.
  /// Only a value with more than most_cells_in_variable cells has zeros among them.
  Cells value(const Node& node);
  Cells compute(const Node& node);
  Cells completed(Cells cells, const Type& type);
  Id condition(const Node& node);
  Id truth(const Cells& cells, const Type& type);
  Cells convert(const Cells& cells, const Type& from, const Type& to);
  Cells unary(const Node& node);
  Cells binary_chain(const Node& node);
  Cells logical(const Node& node, const Cells& left);
  Cells operate(tree::Operator op, const Cells& left, const Type& left_type, const Cells& right,
                const Type& right_type, const Type& type);
  Cells operate_on_pointer(tree::Operator op, const Cells& left, const Type& left_type, const Cells& right,
                           const Type& right_type);
  Id arithmetic(tree::Operator op, Id left, Id right, IntegerType type);
  Id comparison(tree::Operator op, Id left, Id right);
  Cells update(const Node& node);
  Cells conditional(const Node& node);
  Cells initialize(const Node& node);
  Cells statement_value(const Node& node);

  // The following, in calls.cpp, compute the results of calls.
  Cells call(const Node& node);
  Cells call_on_integers(const Node& node, const std::vector<Cells>& arguments);
  Id work_item_value(std::string_view name, std::uint32_t dimension);
  Id work_item_function(const Node& node, const std::vector<Cells>& arguments);
  Id integer_function(const Node& node, const Cells& operands);
  Cells access_by_call(const Node& node, const std::vector<Cells>& arguments);

  const KernelSites& sites_;
  Graph& graph_;
  Builder build_;
  CellLayouts layouts_;
  std::unordered_multimap<const Node*, std::size_t> sites_of_node_;
  std::unordered_set<const tree::Variable*> assigned_;
  std::unordered_set<const tree::Variable*> escaping_;
  /// Gives the first cell in a state of each variable that is followed, and of each function's result.
  std::unordered_map<const void*, std::size_t> first_cells_;
  std::size_t cell_count_ = 0;
  /// Has the values of large variables that never change, and of those in constant memory.
  std::unordered_map<const tree::Variable*, Cells> fixed_;
  std::unordered_map<const tree::Variable*, std::size_t> arrays_;

  State state_;
  std::vector<Jump> jumps_;
  std::vector<const tree::Function*> calls_;
  /// The jumps before this one belong to the callers.
  std::size_t first_jump_of_call_ = 0;
  /// The jumps before this one began before the innermost statement that is neither a block nor a label.
  std::size_t first_jump_of_statement_ = 0;
  /// It is set while a loop is executed only to find its counters.
  bool is_rehearsal_ = false;
  /// It is set within the test of a loop.
  bool is_in_test_ = false;
  /// The kernel has inline assembly, which may end a work-item anywhere.
  bool may_stop_ = false;
  std::size_t work_ = 0;
  /// These are being executed, each within the one before.
  std::vector<const Node*> nodes_;
  bool notes_escapes_ = false;
};

}  // namespace clfit::frontend::symbolic
