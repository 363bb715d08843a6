// What the board and the program source-runner say to each other. Each message is one datagram on a socket.
#pragma once

#include <array>
#include <cstdint>

namespace clfit::accel {

using Triple = std::array<std::uint64_t, 3>;

/// The runner's descriptors for the socket, and for the file that holds data memory.
inline constexpr int runner_socket = 0;
inline constexpr int runner_memory = 3;

/// The work-groups of one start, and where they lie in their launch.
struct StartRange {
  std::uint64_t dimensions = 3;
  Triple global_size{};
  Triple local_size{};
  Triple global_offset{};
  Triple first_group{};
  Triple first_item{};
  Triple group_count{1, 1, 1};  ///< Only a unit that takes the whole range has more than one.
};

/// A request is a StartRange and then the arguments, packed. A buffer is its offset in data memory, in 8
/// bytes, and any offset beyond that memory stands for a pointer that reaches nothing.
inline constexpr std::size_t max_message_bytes = 16384;

struct RunnerReply {
  enum class Kind : std::uint64_t {
    done,
    stray,    ///< A guard stopped an access.
    timeout,  ///< The runner ends after this.
    crash,    ///< It is never sent: the board sees the socket close.
    error,    ///< The id, message, fix and place of a finding follow, each ended by a zero. The runner ends.
  };

  Kind kind = Kind::done;
  // These describe a stray access. Its file and line follow the reply.
  std::uint64_t argument = 0;
  std::int64_t offset_bytes = 0;
  std::uint64_t is_write = 0;
  Triple item{};
};

}  // namespace clfit::accel
