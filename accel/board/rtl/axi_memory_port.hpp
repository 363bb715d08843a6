// The memory's side of one AXI4 master port.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <string>

#include "accel/board/rtl/ports.hpp"
#include "accel/board/unit_memory.hpp"

namespace clfit::accel {

/// It moves one beat a cycle at most in each direction, and answers requests in their order. A beat takes
/// effect when it asks for its turn at the channel. A stray one is answered with DECERR. A request that AXI4
/// forbids throws "bad-rtl", since what a real interconnect would do with it is not known.
class AxiMemoryPort {
 public:
  /// How many bursts may be outstanding in each direction.
  static constexpr std::size_t max_bursts = 32;

  AxiMemoryPort(AxiSignals signals, UnitMemory& memory, std::string unit_name);

  /// Call the first just before the clock rises, and the second just after.
  void sample(std::uint64_t cycle);
  void drive(std::uint64_t cycle);
  /// Forgets all requests, and takes none until the next drive().
  void reset();

  [[nodiscard]] bool is_quiet() const {
    return reads_.empty() && read_beats_.empty() && writes_.empty() && responses_.empty();
  }

 private:
  static constexpr std::size_t max_beat_bytes = 128;

  enum class BurstType : std::uint8_t { fixed, incrementing, wrapping };

  struct Burst {
    std::uint64_t address;  ///< Of the next beat.
    std::uint64_t id;
    std::uint32_t beat_count;
    std::uint32_t beat_bytes;
    BurstType type;
    std::uint32_t moved_beat_count = 0;
    bool has_failed = false;

    /// Returns whether that was the last beat.
    bool advance();
  };

  struct Response {
    std::uint64_t ready_cycle;
    std::uint64_t id;
    bool has_failed;
  };

  struct ReadBeat {
    Response response;
    bool is_last;
    std::array<std::byte, max_beat_bytes> data;
  };

  [[nodiscard]] Burst requested_burst(bool is_write) const;
  void read_beat(std::uint64_t cycle);
  void write_beat(std::uint64_t cycle);
  [[noreturn]] void fail_burst(const Burst& burst, bool is_write, std::string_view cause) const;

  AxiSignals axi_;
  UnitMemory& memory_;
  std::string unit_name_;
  std::deque<Burst> reads_;
  std::deque<ReadBeat> read_beats_;
  std::deque<Burst> writes_;
  std::deque<Response> responses_;
  std::uint64_t next_read_cycle_ = 0;
  std::uint64_t next_write_cycle_ = 0;
};

}  // namespace clfit::accel
