// The places in a kernel's source that reach its arrays, and which arrays each may reach.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "frontend/tree/tree.hpp"

namespace clfit::frontend {

/// How a write builds on the old value, if the kernel makes no other use of that value.
enum class Accumulation : std::uint8_t { none, add, min, max };

/// One access in the source that may reach a global or constant array that is a parameter of the kernel.
struct AccessSite {
  /// A `load`, `assign`, `compound_assign` or `increment`, or the `call` of a built-in.
  const tree::Node* node = nullptr;
  /// For a call, the position of the pointer among its arguments.
  std::size_t argument = 0;
  /// Unless it is a call, the lvalue whose bytes it touches. An access to lanes touches their whole vector.
  const tree::Node* object = nullptr;
  /// The kernel's parameters that it may reach, on any path and through any call, in ascending order.
  std::vector<std::size_t> parameters;
  /// It may also reach memory that is none of those arrays, such as a program-scope constant.
  bool may_reach_others = false;
  bool reads = false;
  bool writes = false;
  Accumulation accumulation = Accumulation::none;
  /// What the compiler may assume of its address.
  std::uint64_t alignment_bytes = 1;
  /// What it touches at once, which for an asynchronous copy is one element.
  std::uint64_t size_bytes = 0;
};

/// Something in the source that rules out a way of running the kernel.
struct Obstacle {
  std::string reason;  ///< A phrase that follows "it", such as "uses inline assembly".
  std::string where;   ///< Gives the "file:line".
  /// The source shows that the way is wrong. Otherwise there may only be no proof that it is right.
  bool is_certain = false;
};

struct KernelSites {
  const tree::Unit* unit = nullptr;
  const tree::Function* kernel = nullptr;
  /// The kernel, and then every function that it may call.
  std::vector<const tree::Function*> functions;
  /// They are ordered by function, and within one as they end in the source.
  std::vector<AccessSite> sites;
  /// Says for each parameter why the kernel may reach its array other than through `sites`, or may depend on
  /// its address: through inline assembly, a pointer that is stored in global memory, and the like. Such an
  /// array must be on the device whole.
  std::vector<std::optional<Obstacle>> needs_whole_array;
  /// Says why the range must run as one launch, as for a program-scope variable that the kernel writes.
  std::optional<Obstacle> needs_one_launch;
};

/// The unit must outlive the result.
KernelSites find_sites(const tree::Unit& unit, const tree::Function& kernel);

}  // namespace clfit::frontend
