// The ceiling for streaming: transfers between pinned host memory and a device.
#pragma once

#include <array>
#include <cstdint>

#include "clfit/engine.hpp"
#include "device/opencl.hpp"

namespace clfit::bench {

class PinnedBus {
 public:
  explicit PinnedBus(const Engine& engine);
  PinnedBus(const PinnedBus&) = delete;
  PinnedBus& operator=(const PinnedBus&) = delete;
  ~PinnedBus();

  /// Moves that many bytes each way, both at once, through 256 MiB of pinned memory a direction.
  [[nodiscard]] double seconds_to_move(std::uint64_t upload_bytes, std::uint64_t download_bytes) const;

 private:
  struct Direction {
    device::QueueHandle queue;
    device::BufferHandle on_device;
    device::BufferHandle pinned;
    void* host = nullptr;
  };

  std::array<Direction, 2> directions_;
};

}  // namespace clfit::bench
