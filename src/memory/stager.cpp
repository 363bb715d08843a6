#include "memory/stager.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <deque>
#include <optional>
#include <span>
#include <thread>
#include <utility>
#include <vector>

#include "base/arithmetic.hpp"
#include "base/bytes.hpp"
#include "base/host/parallel.hpp"

namespace clfit::memory {
namespace {

/// The driver takes each command under a lock, which smaller chunks contend for. Larger ones push each other
/// out of the host's cache.
constexpr std::uint64_t chunk_bytes = 2_MiB;

/// Each direction has half of the cores. An upload that has the bus to itself takes half of the others too.
std::size_t copying_thread_count(bool is_alone) {
  const std::size_t count = std::clamp<std::size_t>(host_thread_count() / 2, 1, 8);
  return is_alone ? count + count / 2 : count;
}

/// Calls visit(host bytes, offset in the chunk, size) for each row's part of a chunk of the packed region.
template <class Visitor>
void for_each_run(const device::Copy& copy, const Interval& chunk, Visitor visit) {
  const Region& region = copy.region;
  for (std::uint64_t at = chunk.begin; at < chunk.end;) {
    const std::uint64_t row = at / region.row_bytes;
    const std::uint64_t size_bytes = std::min((row + 1) * region.row_bytes, chunk.end) - at;
    visit(copy.host_array + region.offset_bytes + row / region.rows * region.plane_pitch_bytes +
              row % region.rows * region.row_pitch_bytes + at % region.row_bytes,
          at - chunk.begin, size_bytes);
    at += size_bytes;
  }
}

}  // namespace

StagedCopy::StagedCopy(const device::Copy& copy, device::EventHandle after)
    : copy_(copy),
      after_(std::move(after)),
      unfinished_chunks_(divide_up(copy.region.size_bytes(), chunk_bytes)) {}

cl_int StagedCopy::wait() {
  std::unique_lock lock(mutex_);
  finished_.wait(lock, [&] { return unfinished_chunks_ == 0; });
  return status_;
}

void StagedCopy::finish_chunk(cl_int status, const device::CommandTimes& times) {
  const std::lock_guard lock(mutex_);
  if (status_ == CL_SUCCESS) status_ = status;
  if (times_.end_nanoseconds == 0 || times.start_nanoseconds < times_.start_nanoseconds)
    times_.start_nanoseconds = times.start_nanoseconds;
  times_.end_nanoseconds = std::max(times_.end_nanoseconds, times.end_nanoseconds);
  if (--unfinished_chunks_ == 0) finished_.notify_all();
}

/// Host memory that the device reaches at the speed of the bus. Allocating it takes about 0.6 s for each GiB.
class PinnedBytes {
 public:
  /// `queue` maps it, and unmaps it after all that has been enqueued there.
  PinnedBytes(const device::Device& device, device::QueueHandle queue, std::size_t size_bytes)
      : queue_(std::move(queue)) {
    buffer_ = device::call_checked<device::BufferHandle>("allocate pinned host memory", device::make_buffer,
                                                         device.context(), CL_MEM_ALLOC_HOST_PTR, size_bytes,
                                                         nullptr);
    mapped_ = device::call_checked<void*>("map pinned host memory", device::map_buffer, queue_(), buffer_(),
                                          CL_MAP_READ | CL_MAP_WRITE, size_bytes);
  }
  PinnedBytes(const PinnedBytes&) = delete;
  PinnedBytes& operator=(const PinnedBytes&) = delete;
  ~PinnedBytes() {
    device::enqueue_unmap(queue_(), buffer_(), mapped_);
    device::finish(queue_());
  }

  [[nodiscard]] std::byte* data() const { return static_cast<std::byte*>(mapped_); }

 private:
  device::QueueHandle queue_;
  device::BufferHandle buffer_;
  void* mapped_ = nullptr;
};

/// The threads of one direction.
class StagingLane {
 public:
  StagingLane(const device::Device& device, bool profiling, bool is_upload)
      : profiling_(profiling),
        is_upload_(is_upload),
        queue_(device.make_queue(profiling)),
        workers_(copying_thread_count(is_upload)) {
    parallel_for(workers_.size(), [&](std::size_t index) {
      Worker& worker = workers_[index];
      worker.slots[0].pinned = worker.pinned.emplace(device, queue_, 2 * chunk_bytes).data();
      worker.slots[1].pinned = worker.slots[0].pinned + chunk_bytes;
    });
    for (Worker& worker : std::span(workers_).subspan(copying_thread_count(false))) worker.is_extra = true;
    for (Worker& worker : workers_)
      worker.thread = std::jthread([this, &worker](const std::stop_token& stop) { work(worker, stop); });
  }

  std::shared_ptr<StagedCopy> start(std::shared_ptr<StagedCopy> staged, bool is_alone) {
    const std::uint64_t size_bytes = staged->copy_.region.size_bytes();
    const std::lock_guard lock(mutex_);
    for (std::uint64_t at = 0; at < size_bytes; at += chunk_bytes)
      waiting_.push_back({staged, {at, std::min(at + chunk_bytes, size_bytes)}, is_alone});
    has_work_.notify_all();
    return staged;
  }

 private:
  struct Chunk {
    std::shared_ptr<StagedCopy> staged;
    Interval bytes;
    bool is_alone = false;
  };

  struct Slot {
    std::byte* pinned = nullptr;
    std::optional<Chunk> chunk;  ///< The chunk that is being transferred through this slot, if any.
    device::EventHandle event;
    cl_int status = CL_SUCCESS;
  };

  struct Worker {
    std::optional<PinnedBytes> pinned;
    std::array<Slot, 2> slots;
    /// It takes only the chunks of copies that have the bus to themselves.
    bool is_extra = false;
    std::jthread thread;
  };

  /// Takes the next chunk, or returns nothing if none is waiting. With `may_sleep` it waits for one, and
  /// returns nothing only when the thread is to stop.
  std::optional<Chunk> take(const Worker& worker, bool may_sleep, const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    const auto has_chunk = [&] {
      return !waiting_.empty() && (!worker.is_extra || waiting_.front().is_alone);
    };
    if (may_sleep) has_work_.wait(lock, stop, has_chunk);
    if (!has_chunk()) return std::nullopt;
    Chunk chunk = std::move(waiting_.front());
    waiting_.pop_front();
    return chunk;
  }

  void work(Worker& worker, const std::stop_token& stop) {
    for (std::size_t turn = 0; !stop.stop_requested(); ++turn) {
      Slot& free = worker.slots.at(turn % 2);
      Slot& in_flight = worker.slots.at(1 - turn % 2);
      free.chunk = take(worker, !in_flight.chunk, stop);
      if (free.chunk && !is_upload_) {
        StagedCopy& staged = *free.chunk->staged;
        // The kernel may take long, and an earlier copy must not wait for it.
        if (in_flight.chunk && in_flight.chunk->staged.get() != &staged) finish(in_flight);
        // Drivers spin while they wait, so one thread does that and the others sleep. The executor checks the
        // outcome.
        std::call_once(staged.waited_for_kernel_, [&] { device::wait_for(staged.after_()); });
      }
      if (free.chunk) send(free);
      if (in_flight.chunk) finish(in_flight);
    }
  }

  void send(Slot& slot) const {
    const device::Copy& copy = slot.chunk->staged->copy_;
    const Interval& bytes = slot.chunk->bytes;
    const std::size_t offset_bytes = copy.buffer_offset_bytes + bytes.begin;
    if (is_upload_) {
      std::byte* const pinned = slot.pinned;
      for_each_run(copy, bytes, [&](const std::byte* host, std::size_t at, std::size_t size_bytes) {
        std::memcpy(pinned + at, host, size_bytes);
      });
      slot.status =
          device::write_buffer(queue_(), copy.buffer, offset_bytes, bytes.size(), pinned, &slot.event());
    } else {
      slot.status =
          device::read_buffer(queue_(), copy.buffer, offset_bytes, bytes.size(), slot.pinned, &slot.event());
    }
    device::flush(queue_());
  }

  void finish(Slot& slot) const {
    if (slot.status == CL_SUCCESS) slot.status = device::outcome_of(slot.event);
    const bool has_arrived = slot.status == CL_SUCCESS;
    StagedCopy& staged = *slot.chunk->staged;
    if (has_arrived && !is_upload_) {
      for_each_run(staged.copy_, slot.chunk->bytes,
                   [&](std::byte* host, std::size_t at, std::size_t size_bytes) {
                     copy_past_cache(host, {slot.pinned + at, size_bytes});
                   });
    }
    staged.finish_chunk(slot.status,
                        has_arrived && profiling_ ? device::times_of(slot.event) : device::CommandTimes{});
    slot.event = device::EventHandle();
    slot.chunk.reset();
  }

  const bool profiling_;
  const bool is_upload_;
  const device::QueueHandle queue_;
  std::mutex mutex_;
  std::condition_variable_any has_work_;
  std::deque<Chunk> waiting_;
  /// This member comes last, so that the threads end before the members that they use.
  std::vector<Worker> workers_;
};

Stager::Stager(const device::Device& device, bool profiling) : device_(device), profiling_(profiling) {}

Stager::~Stager() = default;

std::shared_ptr<StagedCopy> Stager::upload(const device::Copy& copy, bool is_alone) {
  if (!uploads_) uploads_ = std::make_unique<StagingLane>(device_, profiling_, true);
  return uploads_->start(std::make_shared<StagedCopy>(copy, device::EventHandle()), is_alone);
}

std::shared_ptr<StagedCopy> Stager::download(const device::Copy& copy, device::EventHandle after) {
  if (!downloads_) downloads_ = std::make_unique<StagingLane>(device_, profiling_, false);
  return downloads_->start(std::make_shared<StagedCopy>(copy, std::move(after)), false);
}

}  // namespace clfit::memory
