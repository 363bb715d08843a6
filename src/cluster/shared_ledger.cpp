#include "cluster/shared_ledger.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <deque>
#include <thread>
#include <utility>

#include "cluster/report_wire.hpp"
#include "cluster/same_job.hpp"
#include "core/error.hpp"

namespace clfit::cluster {
namespace {

using Kind = Link::Kind;

/// Whether another rank's device could do what this one could not.
bool is_device_failure(const Error& error) {
  const std::string& id = error.finding().id;
  return id == "device-failure" || id == "device-timeout" || id == "device-out-of-memory" ||
         id == "accel-launch-failed";
}

/// What every rank does.
class RankLedger : public run::Ledger {
 public:
  RankLedger(std::shared_ptr<Link> link, std::shared_ptr<Archive> archive)
      : link_(std::move(link)), archive_(std::move(archive)) {}

  [[nodiscard]] std::size_t process_count() const override { return link_->rank_count(); }
  [[nodiscard]] bool is_resumable() const override { return archive_ && archive_->is_resumable(); }

  void require_same_job(const std::function<void(run::JobDescription&)>& describe) override {
    // Ranks with an archive have compared their files, which spares them reading all of each.
    if (archive_) return;
    run::JobDescription description;
    describe(description);
    cluster::require_same_job(*link_, description.entries);
  }

 protected:
  /// Returns the body of a letter of the kind `finished`.
  std::string keep(std::size_t piece, std::vector<Output> outputs) {
    if (!archive_) {
      own_outputs_.push_back(WireWriter().outputs(outputs).take());
      for (const Output& output : outputs) {
        if (!output.is_partial) client_.deliver(output, run::store_in_memory);
      }
      return WireWriter().number(piece).text("").outputs({}).take();
    }
    for (const Output& output : outputs) {
      if (!output.is_partial) client_.deliver(output, std::bind_front(&Archive::store, archive_));
    }
    std::erase_if(outputs, [](const Output& output) { return !output.is_partial; });
    return WireWriter().number(piece).text(archive_->take_receipt()).outputs(outputs).take();
  }

  /// Partial outputs are folded in the same order everywhere, so that the ranks end with the same bits.
  void exchange_outputs() {
    for (std::size_t sender = 0; !archive_ && sender < process_count(); ++sender) {
      const bool is_own = sender == link_->rank();
      std::string count = WireWriter().number(own_outputs_.size()).take();
      link_->broadcast(sender, count);
      for (std::uint64_t index = 0; index < WireReader(count).number(); ++index) {
        std::string bytes = is_own ? std::move(own_outputs_[index]) : std::string();
        link_->broadcast(sender, bytes);
        for (const Output& output : WireReader(bytes).outputs()) {
          if (!is_own || output.is_partial) client_.deliver(output, run::store_in_memory);
        }
      }
    }
  }

  void start(run::LedgerClient client) {
    client_ = std::move(client);
    own_outputs_.clear();
  }

  /// The failure so far, or else one of ending this rank's share.
  std::optional<Error> end_share(const std::optional<Error>& failure) {
    try {
      if (archive_) archive_->end_share();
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

  std::shared_ptr<Link> link_;
  std::shared_ptr<Archive> archive_;
  run::LedgerClient client_;

 private:
  std::vector<std::string> own_outputs_;
};

class OtherRankLedger : public RankLedger {
 public:
  using RankLedger::RankLedger;

  Cut open(run::LedgerClient client) override {
    start(std::move(client));
    const std::string bytes = link_->from_first({});
    WireReader wire(bytes);
    if (const auto failure = read_failure(wire)) throw Error(*failure);
    return wire.cut();
  }

  Claim claim(bool is_idle) override {
    link_->send(0, Kind::claim, WireWriter().number(is_idle ? 1 : 0).take());
    const std::string bytes = link_->wait().body;
    WireReader wire(bytes);
    Claim granted{.is_last = wire.number() != 0};
    while (!wire.at_end()) granted.pieces.push_back(wire.number());
    pause_if_empty(granted, is_idle);
    return granted;
  }

  void finish(std::size_t piece, std::vector<Output> outputs) override {
    link_->send(0, Kind::finished, keep(piece, std::move(outputs)));
  }

  void serve() override {}

  void close(Report& report, const std::optional<Error>& failure) override {
    if (link_->is_broken() && failure) throw Error(*failure);
    WireWriter done;
    write_failure(done, end_share(failure));
    write_report(done, report);
    link_->send(0, Kind::done, done.take());
    const std::string bytes = link_->from_first({});
    WireReader verdict(bytes);
    if (const auto cause = read_failure(verdict)) throw Error(*cause);
    report = read_report(verdict);
    exchange_outputs();
  }
};

class FirstRankLedger : public RankLedger {
 public:
  using RankLedger::RankLedger;

  Cut open(run::LedgerClient client) override {
    start(std::move(client));
    book_ = {};
    Cut cut;
    try {
      cut = restored_or_new_cut();
    } catch (const Error& error) {
      book_.fatal = error;
    }
    WireWriter wire;
    write_failure(wire, book_.fatal);
    link_->from_first(wire.cut(cut).take());
    if (book_.fatal) throw Error(*book_.fatal);
    return cut;
  }

  Claim claim(bool is_idle) override {
    Claim granted = grant(0, is_idle);
    pause_if_empty(granted, is_idle);
    return granted;
  }

  void finish(std::size_t piece, std::vector<Output> outputs) override {
    enter(keep(piece, std::move(outputs)));
  }

  void serve() override {
    while (const auto letter = link_->poll()) answer(*letter);
    if (book_.fatal) throw Error(*book_.fatal);
  }

  void close(Report& report, const std::optional<Error>& failure) override {
    if (link_->is_broken() && failure) throw Error(*failure);
    note_end(0, failure);
    while (book_.shares.size() + 1 < process_count()) answer(link_->wait());
    if (!book_.fatal && book_.finished_count < book_.piece_count) book_.fatal = book_.device_failure;
    report.resumed_slices = book_.resumed_count;
    for (auto& [rank, share] : book_.shares) add_report(report, std::move(share), rank);
    WireWriter verdict;
    write_failure(verdict, book_.fatal);
    std::vector<TraceSpan> trace = std::exchange(report.trace, {});
    write_report(verdict, report);
    report.trace = std::move(trace);
    link_->from_first(verdict.take());
    if (book_.fatal) throw Error(*book_.fatal);
    exchange_outputs();
  }

 private:
  /// Of one job.
  struct Book {
    std::size_t piece_count = 0;
    std::size_t finished_count = 0;
    std::size_t resumed_count = 0;
    std::deque<std::size_t> undealt;
    std::map<std::size_t, std::size_t> rank_of_piece;  ///< For those that are dealt and not finished.
    std::map<std::size_t, Report> shares;              ///< Of the other ranks that are done.
    std::size_t folded_count = 0;
    /// Partial outputs that wait for an earlier piece's.
    std::map<std::size_t, std::vector<Output>> unfolded;
    std::optional<Error> device_failure;
    std::optional<Error> fatal;
  };

  Cut restored_or_new_cut() {
    std::optional<Archive::Past> past = archive_ ? archive_->restore() : std::nullopt;
    if (!past) {
      past = {client_.propose_cut()};
      if (archive_) archive_->begin(past->cut);
    }
    book_.piece_count = past->cut.pieces.size();
    book_.finished_count = book_.resumed_count = past->finished.size();
    for (std::size_t piece = 0; piece < book_.piece_count; ++piece) {
      if (!past->finished.contains(piece)) book_.undealt.push_back(piece);
    }
    for (auto& [piece, partials] : past->finished) fold(piece, std::move(partials));
    return std::move(past->cut);
  }

  /// In the order of the pieces, so that a sum's bits do not depend on who finished first.
  void fold(std::size_t piece, std::vector<Output> partials) {
    book_.unfolded[piece] = std::move(partials);
    for (; const auto next = book_.unfolded.extract(book_.folded_count); ++book_.folded_count) {
      for (const Output& partial : next.mapped()) client_.deliver(partial, run::store_in_memory);
    }
  }

  Claim grant(std::size_t rank, bool is_idle) {
    std::deque<std::size_t>& undealt = book_.undealt;
    if (book_.fatal) return {.is_last = true};
    if (process_count() == 1) {
      const std::deque<std::size_t> all = std::exchange(undealt, {});
      return {{all.begin(), all.end()}, true};
    }
    // Near the end, a piece that waits behind another is lost to an idle rank.
    if (undealt.empty() || (!is_idle && undealt.size() < 4 * process_count()))
      return {.is_last = book_.finished_count == book_.piece_count};
    const std::size_t piece = undealt.front();
    undealt.pop_front();
    book_.rank_of_piece[piece] = rank;
    return {{piece}};
  }

  void enter(const std::string& finished) {
    WireReader wire(finished);
    const std::size_t piece = wire.number();
    const std::string_view receipt = wire.text();
    std::vector<Output> partials = wire.outputs();
    if (archive_) archive_->record(piece, receipt, partials);
    fold(piece, std::move(partials));
    book_.rank_of_piece.erase(piece);
    client_.note_progress(++book_.finished_count);
  }

  /// A rank runs no more pieces.
  void note_end(std::size_t rank, const std::optional<Error>& failure) {
    if (!failure) return;
    std::optional<Error>& first = is_device_failure(*failure) ? book_.device_failure : book_.fatal;
    if (!first) first = on_rank(*failure, rank);
    std::erase_if(book_.rank_of_piece, [&](const auto& entry) {
      if (entry.second == rank) book_.undealt.push_front(entry.first);
      return entry.second == rank;
    });
  }

  void answer(const Link::Letter& letter) {
    WireReader wire(letter.body);
    if (letter.kind == Kind::claim) {
      const Claim granted = grant(letter.sender, wire.number() != 0);
      WireWriter reply;
      reply.number(granted.is_last ? 1 : 0);
      for (const std::size_t piece : granted.pieces) reply.number(piece);
      link_->send(letter.sender, Kind::value, reply.take());
    } else if (letter.kind == Kind::done) {
      note_end(letter.sender, read_failure(wire));
      book_.shares[letter.sender] = read_report(wire);
    } else {
      try {
        enter(letter.body);
      } catch (const Error& error) {
        if (!book_.fatal) book_.fatal = error;
      }
    }
  }

  Book book_;
};

}  // namespace

std::shared_ptr<run::Ledger> make_shared_ledger(const std::shared_ptr<Link>& link,
                                                const std::shared_ptr<Archive>& archive) {
  if (link->is_first()) return std::make_shared<FirstRankLedger>(link, archive);
  return std::make_shared<OtherRankLedger>(link, archive);
}

}  // namespace clfit::cluster
