// Describes a kernel from the header that Vivado HLS or Vitis HLS generates (x<kernel>_hw.h), which has its
// registers, and from its source, which has the types.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "accel/table/table.hpp"
#include "base/error.hpp"
#include "model/kernel_facts.hpp"

namespace clfit::accel {

/// An input of the unit that has a register.
struct HlsPort {
  std::string name;  ///< In the letter case of the header's comments, or else in lower case.
  std::uint64_t offset = 0;
  std::uint64_t bits = 0;
};

struct HlsHeader {
  std::string source_name;
  std::string kernel_name;           ///< It is in lower case, since the macros lose the original case.
  std::optional<Protocol> protocol;  ///< It is unknown if the header has lost its comments.
  std::vector<HlsPort> ports;        ///< They are sorted by offset. Output registers are left out.
};

/// Refuses, with "bad-hls-header", other files and interfaces that the scheduler cannot drive.
HlsHeader parse_hls_header(std::string_view bytes, const std::string& source_name);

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
