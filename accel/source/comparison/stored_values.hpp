// What a kernel stores in each of its buffers, which decides how closely two devices must agree on them.
#pragma once

#include <string>
#include <vector>

#include "frontend/access/sites.hpp"

namespace clfit::accel {

/// How two right devices may differ in a floating-point number. Each allows what those before it do.
enum class Leeway {
  none,            ///< The number is only moved, or it holds an integer's bits.
  special_values,  ///< It is correctly rounded, but a NaN may have other bits and a subnormal may be 0.
  rounding,        ///< It comes from a function that OpenCL lets each device round in its own way.
};

struct StoredValues {
  Leeway leeway = Leeway::none;
  /// If what is stored, or where, depends on the order of atomic operations: the file and line of one.
  std::string ordered_atomic;
};

/// Has an entry for each of the kernel's parameters. It follows values through variables, calls and memory,
/// without regard to the order of statements.
std::vector<StoredValues> find_stored_values(const frontend::KernelSites& sites);

}  // namespace clfit::accel
