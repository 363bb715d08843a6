// Chooses the size of a dense product's steps.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "plan/gemm/spec.hpp"

namespace clfit::plan {

/// Every step but those at the far edges works on rows x columns x depth.
struct GemmTiling {
  std::uint64_t rows = 0;
  std::uint64_t columns = 0;
  std::uint64_t depth = 0;
  /// A step packs and multiplies this much of its depth at a time.
  std::uint64_t pass_depth = 0;
  /// The most parts that a pass is cut into.
  std::uint64_t parts = 1;
  /// Whether consecutive slices lie side by side, or one below the other.
  bool goes_across = true;
  std::string cut_reason;
};

/// A plan holds every step, so their number is limited.
inline constexpr std::uint64_t most_gemm_steps = std::uint64_t{1} << 20U;

/// Whether the job's kernel has a tiling that fits the budget, in few enough steps.
bool can_tile(const GemmSpec& spec, const Budget& budget);

/// The tiling that moves the fewest bytes. The product must have rows and columns. Refuses one that cannot
/// fit.
GemmTiling choose_tiling(const GemmSpec& spec, const Budget& budget);

/// The widest tiling that fits and has the depths and parts of `summed`, and so gives the same bits.
std::optional<GemmTiling> tiling_that_sums_like(const GemmTiling& summed, const GemmSpec& spec,
                                                const Budget& budget);

/// The sizes of a tiling's scratch buffers, padding included.
struct GemmScratch {
  std::uint64_t packed_a_bytes = 0;
  std::uint64_t packed_b_bytes = 0;
  std::uint64_t parts_bytes = 0;

  [[nodiscard]] std::uint64_t total_bytes() const { return packed_a_bytes + packed_b_bytes + parts_bytes; }
  bool operator==(const GemmScratch&) const = default;
};
GemmScratch scratch_of(const GemmSpec& spec, const GemmTiling& tiling, const Budget& budget);

}  // namespace clfit::plan
