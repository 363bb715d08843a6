// Moves ordinary host memory at the speed of the bus.
//
// A driver that is handed pageable memory copies it through a pinned buffer of its own, on one thread, at a
// fifth of that speed or less. Here several threads in each direction do the copying, each with two pinned
// slots, so that one slot is filled while the other is transferred.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>

#include "device/device.hpp"
#include "device/transfer.hpp"

namespace clfit::memory {

/// A copy that the stager's threads are making in chunks.
class StagedCopy {
 public:
  StagedCopy(const device::Copy& copy, device::EventHandle after);

  /// Returns when no thread touches the host's bytes or the buffer any more, with the first failure if there
  /// was one.
  cl_int wait();
  /// The times run from the first chunk's start to the last one's end. Call wait() first.
  [[nodiscard]] device::CommandTimes times() const { return times_; }

 private:
  friend class StagingLane;
  void finish_chunk(cl_int status, const device::CommandTimes& times);

  const device::Copy copy_;
  const device::EventHandle after_;
  std::once_flag waited_for_kernel_;

  std::mutex mutex_;
  std::condition_variable finished_;
  std::uint64_t unfinished_chunks_;
  cl_int status_ = CL_SUCCESS;
  device::CommandTimes times_;
};

class StagingLane;

/// A direction's threads and pinned memory, 48 MiB at most, are made on its first use. Copies in one
/// direction start in the order that they are asked for.
class Stager {
 public:
  /// `device` must outlive this. With `profiling`, copies know their times.
  Stager(const device::Device& device, bool profiling);
  ~Stager();

  /// Whether the copy's bytes lie back to back in the buffer, as they must here.
  static bool can_stage(const device::Copy& copy) { return copy.packed || copy.region.contiguous(); }

  /// The host's bytes and the buffer must stay alive until wait() has returned. `is_alone` says that little
  /// is downloaded meanwhile, which leaves more cores for this.
  std::shared_ptr<StagedCopy> upload(const device::Copy& copy, bool is_alone);
  std::shared_ptr<StagedCopy> download(const device::Copy& copy, device::EventHandle after);

 private:
  const device::Device& device_;
  bool profiling_;
  std::unique_ptr<StagingLane> uploads_;
  std::unique_ptr<StagingLane> downloads_;
};

}  // namespace clfit::memory
