// Turns the values of an affine form into strided runs of bytes.
#pragma once

#include "frontend/access/bounds/context.hpp"
#include "model/byte_runs.hpp"

namespace clfit::frontend::symbolic {

/// A part of what one access touches.
struct Piece {
  bool is_bounded = false;
  /// The access starts at each offset that it has room for in the runs.
  bool is_exact = false;
  ByteRuns runs;
};

/// Covers `size_bytes` from each value in `limits` that the offset may have. It returns nothing if there is
/// none.
std::optional<Piece> piece_of(const Context& context, const Form& offset, const Range& limits,
                              std::uint64_t size_bytes);

/// Extends `piece` by `other`, if that leaves its exactness as it is and adds no other bytes.
bool absorb(Piece& piece, const Piece& other);

}  // namespace clfit::frontend::symbolic
