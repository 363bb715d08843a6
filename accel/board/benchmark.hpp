// Measures the scheduler on the simulated board. Cycles are simulated, so the figures repeat exactly.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "accel/board/board.hpp"

namespace clfit::accel {

struct DirectRange {
  std::array<std::uint32_t, 3> groups{1, 1, 1};
  std::array<std::uint32_t, 3> local{1, 1, 1};
  std::array<std::uint32_t, 3> offset{};
};

/// Launches kernels from this process, by writing what PoCL's driver writes for a program binary's kernel.
class DirectHost {
 public:
  explicit DirectHost(Board& board);

  /// Copies `bytes` to a new buffer, and returns the pointer that names it as an argument.
  std::uint64_t upload(std::span<const std::byte> bytes);
  /// The board's data memory from that pointer on.
  [[nodiscard]] std::span<std::byte> memory_at(std::uint64_t pointer) const;

  /// Returns when the board has finished, with the launch's finish time. Scalars may have up to 8 bytes.
  std::uint64_t run(std::string_view kernel_name, const DirectRange& range,
                    const std::vector<std::uint64_t>& arguments);

 private:
  Board& board_;
  std::uint64_t first_pointer_;
  std::uint64_t used_bytes_ = 4096;
};

/// A launch whose groups each take a random number of cycles between two bounds. The seed is fixed.
struct Workload {
  std::array<std::uint32_t, 3> groups;
  std::uint32_t shortest_cycles;
  std::uint32_t longest_cycles;
  Protocol protocol = Protocol::ap_ctrl_hs;
};

struct Measurement {
  Activity activity;          ///< It runs from the packet's arrival at a new board until it is finished.
  std::uint64_t work_cycles;  ///< The sum of the groups' own times.
};

/// Runs the workload on a new board. Throws unless each group ran exactly once.
Measurement measure_workload(const Workload& workload, std::uint64_t unit_count);

/// Runs every workload, and returns the figures that docs/accelerators.md shows.
std::string benchmark_report();

}  // namespace clfit::accel
