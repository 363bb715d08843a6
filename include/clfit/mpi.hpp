// Jobs that the ranks of an MPI communicator share. Link clfit::mpi.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <deque>
#include <list>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

#include "clfit/detail/communicator.hpp"
#include "clfit/error.hpp"

namespace clfit {
namespace detail {

/// A communicator, from its making until every rank has let go of it. A rank that lets go says so with an
/// empty message, the first rank to all and the others to the first, so that none waits for it in vain.
class MpiChannel {
 public:
  /// It takes over `own`, on which nobody else may send.
  static MpiChannel& open(MPI_Comm own) {
    Registry& all = registry();
    const std::lock_guard lock(all.mutex);
    if (!std::exchange(all.is_finalize_hooked, true)) {
      // MPI_Finalize starts by deleting the attributes of MPI_COMM_SELF.
      int key = MPI_KEYVAL_INVALID;
      MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, close_all, &key, nullptr);
      MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr);
    }
    return all.channels.emplace_back(own);
  }

  explicit MpiChannel(MPI_Comm own) : own_(own) {
    MPI_Comm_rank(own_, &rank_);
    MPI_Comm_size(own_, &rank_count_);
    present_count_ = rank_ == 0 ? rank_count_ - 1 : 1;
  }

  std::optional<Communicator::Message> take_arrived() {
    int has_one = 0;
    MPI_Status status;
    // The first probe may only be what makes a message arrive.
    for (int probes = 0; probes < 2 && has_one == 0; ++probes)
      MPI_Iprobe(MPI_ANY_SOURCE, 0, own_, &has_one, &status);
    if (has_one == 0) return std::nullopt;
    int size_bytes = 0;
    MPI_Get_count(&status, MPI_BYTE, &size_bytes);
    Communicator::Message message{static_cast<std::size_t>(status.MPI_SOURCE),
                                  std::string(static_cast<std::size_t>(size_bytes), '\0')};
    MPI_Recv(message.bytes.data(), size_bytes, MPI_BYTE, status.MPI_SOURCE, 0, own_, MPI_STATUS_IGNORE);
    if (size_bytes == 0) --present_count_;
    return message;
  }

  /// It does not wait for the other ranks. The channel is freed here, by a later call, or by MPI_Finalize.
  void close() {
    Registry& all = registry();
    const std::lock_guard lock(all.mutex);
    announce_leaving();
    all.channels.remove_if([](MpiChannel& channel) { return channel.has_left_ && channel.try_to_free(); });
  }

 private:
  struct Registry {
    std::mutex mutex;
    std::list<MpiChannel> channels;
    bool is_finalize_hooked = false;
  };

  /// It is never destroyed, since MPI_Finalize may be called as the process exits.
  static Registry& registry() {
    static auto* const all = new Registry;
    return *all;
  }

  static int close_all(MPI_Comm /*self*/, int /*key*/, void* /*value*/, void* /*state*/) {
    Registry& all = registry();
    const std::lock_guard lock(all.mutex);
    for (MpiChannel& channel : all.channels) channel.announce_leaving();
    while (!all.channels.empty()) {
      all.channels.remove_if([](MpiChannel& channel) { return channel.try_to_free(); });
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
    return MPI_SUCCESS;
  }

  void announce_leaving() {
    if (std::exchange(has_left_, true)) return;
    for (int other = rank_ == 0 ? 1 : 0; other < (rank_ == 0 ? rank_count_ : 1); ++other) {
      MPI_Request request = MPI_REQUEST_NULL;
      MPI_Isend(nullptr, 0, MPI_BYTE, other, 0, own_, &request);
      MPI_Request_free(&request);
    }
  }

  /// A message that was still on its way to a freed communicator could reach a later one.
  bool try_to_free() {
    while (present_count_ > 0) {
      if (!take_arrived()) return false;
    }
    MPI_Comm_free(&own_);
    return true;
  }

  MPI_Comm own_;
  int rank_ = 0;
  int rank_count_ = 1;
  int present_count_ = 0;  ///< Of the ranks that this one talks to, those that have not said that they left.
  bool has_left_ = false;
};

/// It is all in this header so that it is compiled against the caller's own MPI.
class MpiCommunicator : public Communicator {
 public:
  /// It takes over `own`, on which nobody else may send.
  explicit MpiCommunicator(MPI_Comm own) : channel_(MpiChannel::open(own)), own_(own) {
    MPI_Comm_set_errhandler(own_, MPI_ERRORS_ARE_FATAL);
    MPI_Comm machine = MPI_COMM_NULL;
    MPI_Comm_split_type(own_, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    in_job_ = place_in(own_);
    on_machine_ = place_in(machine);
    MPI_Comm_free(&machine);
  }
  MpiCommunicator(const MpiCommunicator&) = delete;
  MpiCommunicator& operator=(const MpiCommunicator&) = delete;

  ~MpiCommunicator() override {
    // An engine may outlive MPI, or end on a slow device's thread, which must not call it.
    int is_over = 0;
    MPI_Finalized(&is_over);
    if (is_over == 0 && std::this_thread::get_id() == thread_) channel_.close();
  }

  [[nodiscard]] Place in_job() const override { return in_job_; }
  [[nodiscard]] Place on_machine() const override { return on_machine_; }

  void send(std::size_t receiver, std::string_view bytes) override {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Isend(bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, static_cast<int>(receiver), 0, own_,
              &request);
    // MPI need not buffer a message, and the receiver may be sending one to this rank.
    for (int is_sent = 0; MPI_Test(&request, &is_sent, MPI_STATUS_IGNORE) == MPI_SUCCESS && is_sent == 0;) {
      if (std::optional<Message> message = channel_.take_arrived()) inbox_.push_back(std::move(*message));
    }
  }

  std::optional<Message> try_receive() override {
    if (inbox_.empty()) return channel_.take_arrived();
    Message oldest = std::move(inbox_.front());
    inbox_.pop_front();
    return oldest;
  }

  void broadcast(std::size_t sender, std::string& bytes) override {
    constexpr std::uint64_t chunk_bytes = std::uint64_t{1} << 30U;
    std::uint64_t size_bytes = bytes.size();
    MPI_Bcast(&size_bytes, 1, MPI_UINT64_T, static_cast<int>(sender), own_);
    bytes.resize(size_bytes);
    for (std::uint64_t at = 0; at < size_bytes; at += chunk_bytes) {
      MPI_Bcast(&bytes[at], static_cast<int>(std::min(chunk_bytes, size_bytes - at)), MPI_BYTE,
                static_cast<int>(sender), own_);
    }
  }

 private:
  static Place place_in(MPI_Comm communicator) {
    int rank = 0;
    int count = 0;
    MPI_Comm_rank(communicator, &rank);
    MPI_Comm_size(communicator, &count);
    return {static_cast<std::size_t>(rank), static_cast<std::size_t>(count)};
  }

  MpiChannel& channel_;
  MPI_Comm own_;
  std::deque<Message> inbox_;
  Place in_job_;
  Place on_machine_;
  std::thread::id thread_ = std::this_thread::get_id();
};

}  // namespace detail

/// An engine whose jobs are shared by the communicator's ranks. Making it is collective, and so is each job:
/// every rank passes the same host arrays and values, which they compare, and ends with the whole result. The
/// ranks of a machine spread over the devices that `options.device` matches there.
///
/// MPI is called only on the thread that makes the engine or starts a job. If that is the one that
/// initialised MPI, MPI_THREAD_FUNNELED is enough. If one rank never starts a job that the others are in,
/// as when its device cannot build the kernel, they throw once it destroys its engine or calls MPI_Finalize.
inline Engine mpi_engine(MPI_Comm communicator, EngineOptions options = {}) {
  // A copy keeps the engine's messages apart from the caller's.
  MPI_Comm copy = MPI_COMM_NULL;
  if (communicator == MPI_COMM_NULL || MPI_Comm_dup(communicator, &copy) != MPI_SUCCESS) {
    throw Error({"invalid-handle", Severity::error, "MPI cannot copy the communicator given to mpi_engine.",
                 "pass a communicator that this rank belongs to, and that has not been freed."},
                Error::Stage::before_launch);
  }
  return detail::engine_of_ranks(std::make_unique<detail::MpiCommunicator>(copy), std::move(options));
}

}  // namespace clfit
