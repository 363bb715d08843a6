#include "cluster/rank_coordinator.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <deque>
#include <thread>
#include <utility>

#include "base/error.hpp"
#include "cluster/report_wire.hpp"
#include "cluster/same_job.hpp"
#include "exec/engine_state.hpp"

namespace clfit::cluster {
namespace {

using Kind = RankChannel::Kind;

/// Whether another rank's device could do what this one could not.
bool is_device_failure(const Error& error) {
  const std::string& id = error.finding().id;
  return id == FindingId::device_failure || id == FindingId::device_timeout ||
         id == FindingId::device_out_of_memory || id == FindingId::accel_launch_failed;
}

/// The part of the protocol that the first rank and the others have in common.
class RankCoordinator : public exec::PieceCoordinator {
 public:
  RankCoordinator(std::shared_ptr<RankChannel> channel, std::shared_ptr<CheckpointStore> store)
      : channel_(std::move(channel)), store_(std::move(store)) {}

  [[nodiscard]] const std::shared_ptr<RankChannel>& channel() const { return channel_; }
  [[nodiscard]] std::size_t process_count() const override { return channel_->rank_count(); }
  [[nodiscard]] bool is_resumable() const override { return store_ && store_->is_resumable(); }

  void require_same_job(const std::function<void(exec::JobDescription&)>& describe) override {
    // Ranks that write to output files compared their jobs before they opened those.
    if (store_) return;
    exec::JobDescription description;
    describe(description);
    cluster::require_same_job(*channel_, description.texts(exec::Padding::ignored));
  }

 protected:
  /// Puts a finished piece's outputs in their places, and returns the body of the message that announces it.
  std::string store_outputs(std::size_t piece, std::vector<Output> outputs) {
    if (!store_) {
      own_outputs_.push_back(WireWriter().outputs(outputs).take());
      for (const Output& output : outputs) {
        if (!output.is_partial) client_.deliver(output, exec::store_in_memory);
      }
      return WireWriter().number(piece).text("").outputs({}).take();
    }
    for (const Output& output : outputs) {
      if (!output.is_partial) client_.deliver(output, std::bind_front(&CheckpointStore::store, store_));
    }
    std::erase_if(outputs, [](const Output& output) { return !output.is_partial; });
    return WireWriter().number(piece).text(store_->take_written_ranges()).outputs(outputs).take();
  }

  /// Partial outputs are folded in the same order everywhere, so that the ranks end with the same bits.
  void exchange_outputs() {
    for (std::size_t sender = 0; !store_ && sender < process_count(); ++sender) {
      const bool is_own = sender == channel_->rank();
      std::string count = WireWriter().number(own_outputs_.size()).take();
      channel_->broadcast(sender, count);
      for (std::uint64_t index = 0; index < WireReader(count).number(); ++index) {
        std::string bytes = is_own ? std::move(own_outputs_[index]) : std::string();
        channel_->broadcast(sender, bytes);
        for (const Output& output : WireReader(bytes).outputs()) {
          if (!is_own || output.is_partial) client_.deliver(output, exec::store_in_memory);
        }
      }
    }
  }

  void start(exec::CoordinatorClient client) {
    client_ = std::move(client);
    own_outputs_.clear();
  }

  /// Ends this rank's share of the job. Returns the error that this gives, or else `failure`.
  std::optional<Error> end_share(const std::optional<Error>& failure) {
    try {
      if (store_) store_->end_share();
    } catch (const Error& error) {
      return error;
    }
    return failure;
  }

  /// A device that waits for another rank's piece to come back need not ask all the time.
  void pause_if_empty(const Claim& claim, bool is_idle) const {
    if (is_idle && claim.pieces.empty() && !claim.is_last)
      std::this_thread::sleep_for(
          std::chrono::microseconds(std::min<std::size_t>(100 * process_count(), 100'000)));
  }

  std::shared_ptr<RankChannel> channel_;
  std::shared_ptr<CheckpointStore> store_;
  exec::CoordinatorClient client_;

 private:
  std::vector<std::string> own_outputs_;
};

class OtherRankCoordinator : public RankCoordinator {
 public:
  using RankCoordinator::RankCoordinator;

  Partition open(exec::CoordinatorClient client) override {
    start(std::move(client));
    const std::string bytes = channel_->from_first({});
    WireReader wire(bytes);
    if (const auto failure = read_failure(wire)) throw Error(*failure);
    return wire.partition();
  }

  Claim claim(bool is_idle) override {
    channel_->send(0, Kind::claim, WireWriter().number(is_idle ? 1 : 0).take());
    const std::string bytes = channel_->wait().body;
    WireReader wire(bytes);
    Claim granted{.is_last = wire.number() != 0};
    while (!wire.at_end()) granted.pieces.push_back(wire.number());
    pause_if_empty(granted, is_idle);
    return granted;
  }

  void finish(std::size_t piece, std::vector<Output> outputs) override {
    channel_->send(0, Kind::finished, store_outputs(piece, std::move(outputs)));
  }

  void serve() override {}

  void close(Report& report, const std::optional<Error>& failure) override {
    if (channel_->is_broken() && failure) throw Error(*failure);
    WireWriter done;
    write_failure(done, end_share(failure));
    write_report(done, report);
    channel_->send(0, Kind::done, done.take());
    const std::string bytes = channel_->from_first({});
    WireReader verdict(bytes);
    if (const auto cause = read_failure(verdict)) throw Error(*cause);
    report = read_report(verdict);
    exchange_outputs();
  }
};

class FirstRankCoordinator : public RankCoordinator {
 public:
  using RankCoordinator::RankCoordinator;

  Partition open(exec::CoordinatorClient client) override {
    start(std::move(client));
    state_ = {};
    Partition cut;
    try {
      cut = restored_or_new_cut();
    } catch (const Error& error) {
      state_.fatal = error;
    }
    WireWriter wire;
    write_failure(wire, state_.fatal);
    channel_->from_first(wire.partition(cut).take());
    if (state_.fatal) throw Error(*state_.fatal);
    return cut;
  }

  Claim claim(bool is_idle) override {
    Claim granted = grant(0, is_idle);
    pause_if_empty(granted, is_idle);
    return granted;
  }

  void finish(std::size_t piece, std::vector<Output> outputs) override {
    record_finished(store_outputs(piece, std::move(outputs)));
  }

  void serve() override {
    while (const auto message = channel_->poll()) answer(*message);
    if (state_.fatal) throw Error(*state_.fatal);
  }

  void close(Report& report, const std::optional<Error>& failure) override {
    if (channel_->is_broken() && failure) throw Error(*failure);
    note_end(0, failure);
    while (state_.shares.size() + 1 < process_count()) answer(channel_->wait());
    if (!state_.fatal && state_.finished_count < state_.piece_count) state_.fatal = state_.device_failure;
    report.resumed_slices = state_.resumed_count;
    for (auto& [rank, share] : state_.shares) add_report(report, std::move(share), rank);
    WireWriter verdict;
    write_failure(verdict, state_.fatal);
    std::vector<TraceSpan> trace = std::exchange(report.trace, {});
    write_report(verdict, report);
    report.trace = std::move(trace);
    channel_->from_first(verdict.take());
    if (state_.fatal) throw Error(*state_.fatal);
    exchange_outputs();
  }

 private:
  /// What the first rank knows about the job that is running.
  struct CoordinatorState {
    std::size_t piece_count = 0;
    std::size_t finished_count = 0;
    std::size_t resumed_count = 0;
    std::deque<std::size_t> unassigned;
    std::map<std::size_t, std::size_t>
        rank_of_piece;                     ///< It has the pieces that are assigned and not finished.
    std::map<std::size_t, Report> shares;  ///< It has the report of each other rank that is done.
    std::size_t folded_count = 0;
    /// Partial outputs that wait for an earlier piece's.
    std::map<std::size_t, std::vector<Output>> unfolded;
    std::optional<Error> device_failure;
    std::optional<Error> fatal;
  };

  Partition restored_or_new_cut() {
    std::optional<CheckpointStore::Checkpoint> past = store_ ? store_->restore() : std::nullopt;
    if (!past) {
      past = {client_.propose_partition()};
      if (store_) store_->begin(past->partition);
    }
    state_.piece_count = past->partition.pieces.size();
    state_.finished_count = state_.resumed_count = past->finished.size();
    for (std::size_t piece = 0; piece < state_.piece_count; ++piece) {
      if (!past->finished.contains(piece)) state_.unassigned.push_back(piece);
    }
    for (auto& [piece, partials] : past->finished) fold(piece, std::move(partials));
    return std::move(past->partition);
  }

  /// Merges partial outputs in the order of the pieces, so that a sum's bits do not depend on who finished
  /// first.
  void fold(std::size_t piece, std::vector<Output> partials) {
    state_.unfolded[piece] = std::move(partials);
    for (; const auto next = state_.unfolded.extract(state_.folded_count); ++state_.folded_count) {
      for (const Output& partial : next.mapped()) client_.deliver(partial, exec::store_in_memory);
    }
  }

  Claim grant(std::size_t rank, bool is_idle) {
    std::deque<std::size_t>& unassigned = state_.unassigned;
    if (state_.fatal) return {.is_last = true};
    if (process_count() == 1) {
      const std::deque<std::size_t> all = std::exchange(unassigned, {});
      return {{all.begin(), all.end()}, true};
    }
    // Near the end of the job, a busy rank gets no piece in advance, since an idle rank could start it
    // sooner.
    if (unassigned.empty() || (!is_idle && unassigned.size() < 4 * process_count()))
      return {.is_last = state_.finished_count == state_.piece_count};
    const std::size_t piece = unassigned.front();
    unassigned.pop_front();
    state_.rank_of_piece[piece] = rank;
    return {{piece}};
  }

  void record_finished(const std::string& finished) {
    WireReader wire(finished);
    const std::size_t piece = wire.number();
    const std::string_view ranges = wire.text();
    std::vector<Output> partials = wire.outputs();
    if (store_) store_->record(piece, ranges, partials);
    fold(piece, std::move(partials));
    state_.rank_of_piece.erase(piece);
    client_.note_progress(++state_.finished_count);
  }

  /// Notes that a rank runs no more pieces. If it failed, its unfinished pieces go to the others.
  void note_end(std::size_t rank, const std::optional<Error>& failure) {
    if (!failure) return;
    std::optional<Error>& first = is_device_failure(*failure) ? state_.device_failure : state_.fatal;
    if (!first) first = on_rank(*failure, rank);
    std::erase_if(state_.rank_of_piece, [&](const auto& entry) {
      if (entry.second == rank) state_.unassigned.push_front(entry.first);
      return entry.second == rank;
    });
  }

  void answer(const RankChannel::Message& message) {
    WireReader wire(message.body);
    if (message.kind == Kind::claim) {
      const Claim granted = grant(message.sender, wire.number() != 0);
      WireWriter reply;
      reply.number(granted.is_last ? 1 : 0);
      for (const std::size_t piece : granted.pieces) reply.number(piece);
      channel_->send(message.sender, Kind::value, reply.take());
    } else if (message.kind == Kind::done) {
      note_end(message.sender, read_failure(wire));
      state_.shares[message.sender] = read_report(wire);
    } else {
      try {
        record_finished(message.body);
      } catch (const Error& error) {
        if (!state_.fatal) state_.fatal = error;
      }
    }
  }

  CoordinatorState state_;
};

}  // namespace

std::shared_ptr<exec::PieceCoordinator> make_rank_coordinator(const std::shared_ptr<RankChannel>& channel,
                                                              const std::shared_ptr<CheckpointStore>& store) {
  if (channel->is_first()) return std::make_shared<FirstRankCoordinator>(channel, store);
  return std::make_shared<OtherRankCoordinator>(channel, store);
}

std::shared_ptr<RankChannel> channel_of(const Engine& engine) {
  const auto* const of_ranks = dynamic_cast<const RankCoordinator*>(engine_state(engine).coordinator.get());
  return of_ranks != nullptr ? of_ranks->channel() : std::make_shared<RankChannel>();
}

}  // namespace clfit::cluster
