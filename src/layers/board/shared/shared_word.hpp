// Lets the board and the layer sleep on a word of the queue, so that neither waits for the other's next poll.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <cstdint>
#include <ctime>

namespace clfit::layer::board {

/// Returns at once unless the word holds `value`, and at the latest after `microseconds`, which must be less
/// than a second.
inline void sleep_on_word(const void* word, std::uint32_t value, long microseconds) {
  const timespec timeout{.tv_nsec = 1000 * microseconds};
  ::syscall(SYS_futex, word, FUTEX_WAIT, value, &timeout);
}

inline void wake_on_word(const void* word) { ::syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX); }

}  // namespace clfit::layer::board
