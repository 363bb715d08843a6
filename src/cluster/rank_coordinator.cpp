#include "cluster/rank_coordinator.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <deque>
#include <thread>
#include <utility>

#include "base/error.hpp"
#include "cluster/wire.hpp"
#include "exec/engine_state.hpp"
#include "exec/schedule/supervisor.hpp"

namespace clfit::cluster {
namespace {

using Kind = RankChannel::Kind;

/// Describes the first difference between a rank and the first rank. It is empty if there is none.
std::string first_difference(const std::vector<std::string>& descriptions) {
  for (std::size_t rank = 1; rank < descriptions.size(); ++rank) {
    if (descriptions[rank] == descriptions.front()) continue;
    const auto first = WireReader(descriptions.front()).take<exec::JobDescription::Texts>();
    const auto other = WireReader(descriptions[rank]).take<exec::JobDescription::Texts>();
    const auto [firsts, others] = std::ranges::mismatch(first, other);
    if (firsts == first.end() || others == other.end() || firsts->first != others->first)
      return fmt::format("rank {} has other arguments than rank 0", rank);
    return fmt::format("{} is {} on rank 0, and {} on rank {}", firsts->first, firsts->second, others->second,
                       rank);
  }
  return {};
}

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
    cluster::require_same_job(*channel_, description);
  }

  Claim claim(bool is_idle) final {
    Claim granted = ask_first_rank(is_idle);
    // A device that waits for another rank's piece to come back need not ask all the time.
    if (is_idle && granted.pieces.empty() && !granted.is_last)
      std::this_thread::sleep_for(
          std::chrono::microseconds(std::min<std::size_t>(100 * process_count(), 100'000)));
    return granted;
  }

 protected:
  /// Puts a finished piece's outputs in their places, and returns the body of the message that announces it.
  std::string store_outputs(std::size_t piece, std::vector<Output> outputs) {
    if (!store_) own_outputs_.push_back(to_wire(outputs));
    const exec::Store store =
        store_ ? exec::Store(std::bind_front(&CheckpointStore::store, store_)) : exec::store_in_memory;
    for (const Output& output : outputs) {
      if (!output.is_partial) client_.deliver(output, store);
    }
    std::erase_if(outputs, [&](const Output& output) { return !store_ || !output.is_partial; });
    return to_wire(piece, store_ ? store_->take_written_ranges() : "", outputs);
  }

  /// Partial outputs are folded in the same order everywhere, so that the ranks end with the same bits.
  void exchange_outputs() {
    for (std::size_t sender = 0; !store_ && sender < process_count(); ++sender) {
      const bool is_own = sender == channel_->rank();
      std::string count = to_wire(own_outputs_.size());
      channel_->broadcast(sender, count);
      for (std::uint64_t index = 0; index < WireReader(count).take<std::uint64_t>(); ++index) {
        std::string bytes = is_own ? std::move(own_outputs_[index]) : std::string();
        channel_->broadcast(sender, bytes);
        for (const Output& output : WireReader(bytes).take<std::vector<Output>>()) {
          if (!is_own || output.is_partial) client_.deliver(output, exec::store_in_memory);
        }
      }
    }
  }

  void start(exec::CoordinatorClient client) {
    client_ = std::move(client);
    own_outputs_.clear();
  }

  virtual Claim ask_first_rank(bool is_idle) = 0;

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
    if (const auto failure = wire.take<Failure>()) throw Error(*failure);
    return wire.take<Partition>();
  }

  Claim ask_first_rank(bool is_idle) override {
    channel_->send(0, Kind::claim, to_wire(is_idle));
    const std::string bytes = channel_->wait().body;
    WireReader wire(bytes);
    return {wire.take<std::vector<std::size_t>>(), wire.take<bool>()};
  }

  void finish(std::size_t piece, std::vector<Output> outputs) override {
    channel_->send(0, Kind::finished, store_outputs(piece, std::move(outputs)));
  }

  void serve() override {}

  void close(Report& report, const Failure& failure) override {
    if (channel_->is_broken() && failure) throw Error(*failure);
    Failure own = failure;
    try {
      if (store_) store_->end_share();
    } catch (const Error& error) {
      own = error;
    }
    channel_->send(0, Kind::done, to_wire(own, report));
    const std::string bytes = channel_->from_first({});
    WireReader verdict(bytes);
    if (const auto cause = verdict.take<Failure>()) throw Error(*cause);
    report = verdict.take<Report>();
    exchange_outputs();
  }
};

class FirstRankCoordinator : public RankCoordinator {
 public:
  using RankCoordinator::RankCoordinator;

  Partition open(exec::CoordinatorClient client) override {
    start(std::move(client));
    state_ = {};
    Partition partition;
    try {
      partition = restored_or_new_partition();
    } catch (const Error& error) {
      state_.fatal = error;
    }
    channel_->from_first(to_wire(state_.fatal, partition));
    if (state_.fatal) throw Error(*state_.fatal);
    return partition;
  }

  Claim ask_first_rank(bool is_idle) override { return grant(0, is_idle); }

  void finish(std::size_t piece, std::vector<Output> outputs) override {
    record_finished(store_outputs(piece, std::move(outputs)));
  }

  void serve() override {
    while (const auto message = channel_->poll()) answer(*message);
    if (state_.fatal) throw Error(*state_.fatal);
  }

  void close(Report& report, const Failure& failure) override {
    if (channel_->is_broken() && failure) throw Error(*failure);
    note_end(0, failure);
    while (state_.shares.size() + 1 < process_count()) answer(channel_->wait());
    if (!state_.fatal && state_.finished_count < state_.piece_count) state_.fatal = state_.device_failure;
    report.resumed_slices = state_.resumed_count;
    for (auto& [rank, share] : state_.shares) {
      const std::size_t first_device = report.devices.size();
      for (const DeviceShare& device : share.devices) report.devices.emplace_back(device).rank = rank;
      exec::add_share(report, first_device, std::move(share));
    }
    // Only the first rank gets the trace.
    std::vector<TraceSpan> trace = std::exchange(report.trace, {});
    channel_->from_first(to_wire(state_.fatal, report));
    report.trace = std::move(trace);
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
    /// Holds the pieces that are assigned and not finished.
    std::map<std::size_t, std::size_t> rank_of_piece;
    std::map<std::size_t, Report> shares;  ///< Holds the report of each other rank that is done.
    std::size_t folded_count = 0;
    /// Partial outputs that wait for an earlier piece's.
    std::map<std::size_t, std::vector<Output>> unfolded;
    Failure device_failure;
    Failure fatal;
  };

  Partition restored_or_new_partition() {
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
    const auto piece = wire.take<std::size_t>();
    const auto ranges = wire.take<std::string_view>();
    auto partials = wire.take<std::vector<Output>>();
    if (store_) store_->record(piece, ranges, partials);
    fold(piece, std::move(partials));
    state_.rank_of_piece.erase(piece);
    client_.note_progress(++state_.finished_count);
  }

  /// Notes that a rank runs no more pieces. If it failed, its unfinished pieces go to the others.
  void note_end(std::size_t rank, const Failure& failure) {
    if (!failure) return;
    Failure& first = is_device_failure(*failure) ? state_.device_failure : state_.fatal;
    if (!first) first = on_rank(*failure, rank);
    std::erase_if(state_.rank_of_piece, [&](const auto& entry) {
      if (entry.second == rank) state_.unassigned.push_front(entry.first);
      return entry.second == rank;
    });
  }

  void answer(const RankChannel::Message& message) {
    WireReader wire(message.body);
    if (message.kind == Kind::claim) {
      const Claim granted = grant(message.sender, wire.take<bool>());
      channel_->send(message.sender, Kind::value, to_wire(granted.pieces, granted.is_last));
    } else if (message.kind == Kind::done) {
      note_end(message.sender, wire.take<Failure>());
      state_.shares[message.sender] = wire.take<Report>();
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

void require_same_job(RankChannel& channel, const exec::JobDescription& description) {
  const std::string difference =
      channel.from_first(first_difference(channel.gather(to_wire(description.texts_among_ranks()))));
  if (difference.empty()) return;
  refuse(FindingId::ranks_differ, fmt::format("the ranks share one job, but {}.", difference),
         "give every rank the same kernel, options and inputs.");
}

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
