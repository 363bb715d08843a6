// What is known about one kernel. frontend/ finds it out, and rules/ judges launches by it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "clfit/element_type.hpp"

namespace clfit {

enum class AddressSpace { private_memory, global, constant, local };

enum class ParameterKind {
  value,    ///< A number, a vector or a struct, passed by value.
  pointer,  ///< To global, constant or local memory.
  image,
  sampler,
  other,  ///< A pipe, a queue, or a type that could not be resolved.
};

/// Whether a kernel does something. `yes` means that some path through it does, and `no` that none can.
enum class Seen { no, maybe, yes };

struct Parameter {
  std::string name;
  ParameterKind kind = ParameterKind::other;
  AddressSpace space = AddressSpace::private_memory;  ///< A pointer points into this space.
  /// The value's type, or what a pointer points to, with typedefs resolved. `void` is opaque with size 0,
  /// and a pointer to arrays has their elements' type. A struct is laid out by the rules of OpenCL C for a
  /// 64-bit device; a layout probe (frontend/layout_probe.hpp) gives a device's own answer.
  ElementType type;
  bool is_const = false;  ///< What a pointer points to is const, or in constant memory.
  Seen reads = Seen::maybe;
  Seen writes = Seen::maybe;
  Seen reinterpreted = Seen::maybe;  ///< The kernel casts it to a pointer to another type.
  bool may_overwrite = true;  ///< False if every write builds on the old value, as += and atomic_inc do.
};

/// Counts only what the kernel reaches, through macros and the functions that it calls.
struct KernelFacts {
  std::string name;
  std::string where;  ///< Gives the "file:line" of the definition.
  /// False where only the name and perhaps the parameters are known, as for a binary.
  bool from_source = false;
  std::vector<Parameter> parameters;
  std::optional<std::array<std::size_t, 3>> required_local_size;  ///< reqd_work_group_size.

  /// Holds for each dimension a call that asks for an id in it, such as "get_global_id(1)", if there is one.
  std::array<std::string, 3> id_calls;
  /// Holds the same for calls that ask for sizes, offsets and numbers of groups.
  std::array<std::string, 3> size_calls;
  /// It calls get_work_dim, asks for a linear id or computes a dimension, so any work_dim may suit it.
  bool adapts_to_dimensions = false;
  /// It asks for a group's id or the number of groups, or calls a function of a whole group or sub-group.
  bool knows_its_group = false;
  /// It asks for the global size, the number of groups or the global linear id.
  bool needs_global_size = false;

  /// Why its results depend on the work-group's shape, each a phrase that follows "it": "calls barrier",
  /// "uses local memory". Empty if they do not.
  std::vector<std::string> group_dependence;
  std::uint64_t declared_local_bytes = 0;  ///< Counts the `local` variables that it declares and uses.
  bool names_f64 = false;  ///< `double`, or a vector of them, is written in a function that it reaches.
};

}  // namespace clfit
