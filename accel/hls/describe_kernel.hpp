// Joins an HLS header, which has the registers, with the kernel's source, which has the types.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "accel/hls/header.hpp"
#include "accel/table/table.hpp"
#include "base/error.hpp"
#include "model/kernel_facts.hpp"

namespace clfit::accel {

/// The kernel called `name`; failing that, the one whose name differs from it only in letter case.
const KernelFacts& pick_kernel(std::span<const KernelFacts> kernels, std::string_view name);

/// What the user chooses, since neither the header nor the source says it.
struct KernelChoices {
  bool whole_range = false;
  std::optional<std::array<std::uint64_t, 3>> local_size;  ///< It replaces the source's reqd_work_group_size.
};

/// A table entry without an id or units. Without `source`, types are guessed from the registers' widths.
/// That, and anything else that is worth a look, is added to `warnings`.
TableKernel describe_kernel(const HlsHeader& header, const KernelFacts* source,
                            std::vector<Finding>& warnings, const KernelChoices& choices = {});

}  // namespace clfit::accel
