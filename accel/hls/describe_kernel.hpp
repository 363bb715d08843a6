// Makes a kernel's entry in the unit table from what the HLS tool says of it, from its source and from the
// user's choices. Wherever two of them state the same thing, they must agree.
#pragma once

#include "accel/hls/hls_kernel.hpp"
#include "base/error.hpp"
#include "model/kernel_facts.hpp"

namespace clfit::accel {

/// The kernel called `name`; failing that, the one whose name a generated file would spell so.
const KernelFacts& pick_kernel(std::span<const KernelFacts> kernels, std::string_view name);

/// What the user chooses, since the files may not say it.
struct KernelChoices {
  bool whole_range = false;
  std::optional<std::array<std::uint64_t, 3>> local_size;
  std::optional<Protocol> protocol;
  std::optional<std::uint64_t> second_interface_offset;
};

/// A unit for a kernel that has not been synthesised, with a register for each parameter and for all that the
/// kernel could ask of its range.
HlsKernel made_up_unit(const KernelFacts& source, const KernelChoices& choices);

/// A table entry without an id or units. Where neither `unit` nor `source` has types, they are guessed from
/// the registers' widths. That, and anything else that is worth a look, is added to `warnings`.
TableKernel describe_kernel(const HlsKernel& unit, const KernelFacts* source, std::vector<Finding>& warnings,
                            const KernelChoices& choices = {});

}  // namespace clfit::accel
