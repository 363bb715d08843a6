// A host for a simulated board that needs no driver.
#pragma once

#include <array>
#include <cstdint>
#include <span>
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

}  // namespace clfit::accel
