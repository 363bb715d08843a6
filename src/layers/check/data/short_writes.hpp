// Buffers whose first write stopped short, and that are then downloaded whole.
//
// Correct programs download padding and spare capacity too, so only a few telling shapes count.
#pragma once

#include "layers/check/launch/launch.hpp"
#include "layers/check/tracking/transfer.hpp"

namespace clfit::layer {

/// Notes a range of one work-item, or one that is rounded down to whole groups. Call it before the launch's
/// writes are recorded.
void note_short_range(const CheckedLaunch& launch, std::size_t index);

/// Notes a copy of a kernel's result whose size is its number of elements. Call it before the copy's writes
/// are recorded.
void note_short_copy(const Part& from, const Part& to);

/// Reports a download of all that a noted write was probably meant to fill, unless more has been written
/// since.
void check_short_write(Call& call, const Part& from);

}  // namespace clfit::layer
