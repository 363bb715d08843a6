// The check of a job's arrays that kernels and the built-in operations share.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string_view>

#include "base/region.hpp"
#include "clfit/engine.hpp"

namespace clfit::exec {

/// Bytes that a job reads or writes, in a host array or else in a buffer. With neither it overlaps nothing.
struct Operand {
  /// Messages call the operand by this name, such as "A" or "the source".
  std::string_view name;
  const void* host = nullptr;
  cl_mem device = nullptr;
  /// Rows of bytes in one plane, counted from the start of that array or buffer.
  Region bytes;
  bool is_written = false;
};

/// Decides about two operands that overlap, given by their positions. The second is written.
using MayOverlap = std::function<bool(std::size_t other, std::size_t written)>;

/// Refuses a buffer of another context than the engine's, and a written operand that shares a byte with
/// another unless `may_overlap` allows it. A sub-buffer has the bytes of its parent, and a buffer over host
/// memory has those of that memory. Two written operands are put to `may_overlap` in both orders.
void check_operands(const Engine& engine, std::span<const Operand> operands,
                    const MayOverlap& may_overlap = {});

}  // namespace clfit::exec
