// The typed syntax tree of an OpenCL C program, as Clang understands it.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/kernel_facts.hpp"

namespace clfit::tree {

/// No path from a function's body or an initializer down to a leaf has more nodes.
inline constexpr std::size_t max_depth = 25'000;

/// Bytes of Unit::text, from `begin` up to but not including `end`.
struct Span {
  std::uint32_t begin = 0;
  std::uint32_t end = 0;
};

/// A line in one of the user's files.
struct Location {
  std::uint32_t file = 0;  ///< An index into Unit::file_names.
  std::uint32_t line = 0;
};

struct Type;

struct Member {
  std::string name;  ///< It is empty for an anonymous struct or union.
  const Type* type = nullptr;
  std::uint64_t offset_bytes = 0;
};

/// A type with its typedefs resolved and without its own qualifiers. An enum is its integer type, and an
/// atomic type is that of its value.
struct Type {
  enum class Kind : std::uint8_t {
    none,  ///< void.
    boolean,
    integer,
    floating,
    vector,
    pointer,
    array,
    record,
    image,
    sampler,
    other,  ///< An event, a pipe, a queue, a block or a function.
  };

  Kind kind = Kind::other;
  std::uint64_t size_bytes = 0;  ///< It is zero for an incomplete type.
  std::uint64_t alignment_bytes = 1;
  bool is_signed = false;
  bool is_union = false;
  bool is_enum = false;
  /// A vector's lane, an array's element, or what a pointer points to.
  const Type* element = nullptr;
  std::uint64_t count = 0;  ///< A vector's lanes or an array's elements.
  /// Where a pointer points. It is empty for a generic pointer, which may point anywhere.
  std::optional<AddressSpace> space;
  bool points_to_const = false;
  bool points_to_volatile = false;
  std::vector<Member> members;
  /// Names a number, a vector or a record at file scope, as in "float4" or "struct Point". It is empty for a
  /// record that has no name there.
  std::string spelling;
};

struct Node;
struct Function;

struct Variable {
  std::string name;
  const Type* type = nullptr;
  AddressSpace space = AddressSpace::private_memory;  ///< Where the variable itself is stored.
  bool is_const = false;
  bool is_volatile = false;
  /// It is declared at file scope, or static or constant in a function, so there is one for the whole launch.
  bool is_program_scope = false;
  const Node* initializer = nullptr;
  /// The typedef by which its declaration names the record that it is, holds or points to, if there is one.
  std::string record_name;
  /// For a parameter that is declared as an array, as in base[257], the size of that array. Otherwise zero.
  std::uint64_t declared_array_bytes = 0;
  Span name_span;
  Location location;
  std::uint32_t index = 0;  ///< Its position in Unit::variables.
};

enum class Operator : std::uint8_t {
  none,
  add,
  subtract,
  multiply,
  divide,
  remainder,
  shift_left,
  shift_right,
  bit_and,
  bit_or,
  bit_xor,
  less,
  less_equal,
  greater,
  greater_equal,
  equal,
  not_equal,
  logical_and,
  logical_or,
  comma,
  negate,
  bit_not,
  logical_not,
};

/// An expression or a statement. Each kind lists its children; one in brackets may be null. Parentheses,
/// unary plus, __extension__, _Generic and casts that change only qualifiers leave no node.
///
/// Every read of an lvalue is a `load` node, also where Clang's own tree has none, and every implicit
/// conversion is a `cast` node, except for those within `compound_assign` and `increment`.
///
/// In a binary's source, the `call` of a function that the text declares but does not define has the
/// `value` 1.
///
/// An explicit cast to a pointer with other qualifiers does leave a `cast`. An `initializer` may end early,
/// and the rest is zero then; a union's ends with the member that it sets. The operands of sizeof and typeof
/// are not in the tree. A macro whose value the standard fixes is an `integer` or `floating`, as NULL is.
struct Node {
  enum class Kind : std::uint8_t {
    // These are lvalues, except for `member` and `swizzle` of a child that is none.
    variable,          ///< Names `variable`.
    dereference,       ///< pointer. It stands for *p, and for the *p within p->m, with the span of p then.
    subscript,         ///< pointer or vector, index. They have this order even in i[p].
    member,            ///< record. `value` is an index into the record's members.
    swizzle,           ///< vector. It selects `lanes`.
    compound_literal,  ///< initializer.
    string,            ///< A string literal.

    // These are values.
    integer,       ///< A literal, an enumerator, sizeof or offsetof. `value` has its bits, sign-extended.
    floating,      ///< A literal, in `real`.
    device_macro,  ///< The built-in macro `name`, such as CLK_LOCAL_MEM_FENCE, whose value is the device's.
    load,          ///< lvalue.
    address_of,    ///< lvalue. It also stands for an array's decay to a pointer to its first element.
    cast,          ///< value. It converts the value to `type`, and may copy a number to all lanes.
    bit_cast,      ///< value. It is as_T, and keeps the bits.
    unary,         ///< value, with `op`.
    binary,        ///< left, right, with `op`. Pointer arithmetic counts elements.
    assign,        ///< lvalue, value.
    compound_assign,  ///< lvalue, value, with `op`. It computes in `computation_type`.
    increment,        ///< lvalue, with add or subtract as `op`. See `is_postfix`.
    conditional,      ///< condition, if true, if false. A vector condition evaluates both.
    call,             ///< The arguments. It calls `function`, or if that is null the built-in `name`.
    initializer,      ///< A value for each member, element or run of lanes, in order; [each] is zero if null.
    statement_value,  ///< block. It is ({ ... }), and has the value of the block's last statement.

    // These are statements. An expression may stand in place of one.
    block,          ///< The statements. An empty statement is an empty block.
    declaration,    ///< A `variable` node for each variable. Their initializers run in this order.
    if_else,        ///< condition, then, [else].
    while_loop,     ///< condition, body.
    do_loop,        ///< body, condition.
    for_loop,       ///< [start], [condition], [step], body.
    switch_on,      ///< value, body.
    case_label,     ///< statement. It matches `value` up to `last_value`.
    default_label,  ///< statement.
    label,          ///< statement. It has a `name`.
    go_to,          ///< It jumps to the label `name`.
    break_out,
    continue_loop,
    return_from,  ///< [value].
    assembly,     ///< The operands of inline assembly, outputs as lvalues. `name` has its text.

    unknown,  ///< An expression or statement of any other kind, with the children that Clang lists.
  };

  Kind kind = Kind::unknown;
  Operator op = Operator::none;
  bool is_postfix = false;
  bool is_lvalue = false;
  /// Where an lvalue is stored. It is empty for one that is reached through a generic pointer.
  std::optional<AddressSpace> space;
  /// These two come from an lvalue's qualifiers and typedefs, which `type` lacks. Zero means the alignment of
  /// `type`.
  bool is_volatile = false;
  std::uint16_t alignment_bytes = 0;
  const Type* type = nullptr;  ///< It is null for a statement.
  const Type* computation_type = nullptr;
  std::vector<const Node*> children;
  const Variable* variable = nullptr;
  const Function* function = nullptr;
  std::string name;
  std::int64_t value = 0;
  std::int64_t last_value = 0;
  double real = 0;
  std::vector<std::uint8_t> lanes;
  /// An expression's span leaves out the parentheses around it, and an implicit node has its child's. A
  /// statement's span includes its semicolon, and not the attributes or pragmas before it.
  Span span;
  Location location;
  std::uint32_t index = 0;  ///< Its position in Unit::nodes.
};

/// A prototype or a definition.
struct Signature {
  Span whole;       ///< From its first attribute or specifier to its semicolon or closing brace.
  Span name;        ///< The function's name.
  Span parameters;  ///< All that is between the parentheses.
};

/// A function that the program defines.
struct Function {
  std::string name;
  bool is_kernel = false;
  const Type* result = nullptr;
  std::vector<const Variable*> parameters;
  const Node* body = nullptr;
  std::vector<Signature> signatures;
  std::optional<std::array<std::size_t, 3>> required_local_size;
  Location location;
  std::uint32_t index = 0;  ///< Its position in Unit::functions.
};

/// A whole program. Its parts point to each other, so it is neither copied nor changed once it is complete.
struct Unit {
  Unit() = default;
  Unit(const Unit&) = delete;
  Unit& operator=(const Unit&) = delete;

  /// The preprocessed program, which builds without -D and -I. The device's built-in macros keep their names,
  /// and #line directives make a compiler name the user's own files and lines.
  std::string text;
  /// Clang's first error, as "file:line: message", if it does not accept the text. There are no types,
  /// variables, nodes or functions then, but see Options::keeps_signatures.
  std::string parse_error;
  /// The program's own file comes first. All headers that were read or looked for with success follow, and
  /// then the names that #line gives.
  std::vector<std::string> file_names;
  std::deque<Type> types;
  std::deque<Variable> variables;
  std::deque<Node> nodes;
  std::deque<Function> functions;  ///< They are in the order of their definitions.

  /// Returns "file:line".
  [[nodiscard]] std::string where(const Location& location) const {
    return file_names.at(location.file) + ':' + std::to_string(location.line);
  }
  [[nodiscard]] std::string_view text_of(const Span& span) const {
    return std::string_view(text).substr(span.begin, span.end - span.begin);
  }
};

}  // namespace clfit::tree
