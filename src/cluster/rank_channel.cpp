#include "cluster/rank_channel.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <climits>
#include <thread>
#include <utility>

#include "base/bytes.hpp"
#include "cluster/wire.hpp"

namespace clfit::cluster {
namespace {

/// MPI's own waits spin, and would take a core from a device.
template <class Poll>
RankChannel::Message poll_until_message(Poll poll) {
  using namespace std::chrono_literals;
  for (auto pause = 20us;; pause = std::min(2 * pause, 500us)) {
    if (auto message = poll()) return std::move(*message);
    std::this_thread::sleep_for(pause);
  }
}

}  // namespace

Error on_rank(const Error& failure, std::size_t rank) {
  Finding finding = failure.finding();
  if (rank > 0) finding.message = fmt::format("on rank {}: {}", rank, finding.message);
  return {std::move(finding), failure.stage()};
}

RankChannel::RankChannel(std::unique_ptr<detail::Communicator> communicator)
    : communicator_(std::move(communicator)) {
  if (communicator_) place_ = communicator_->in_job();
}

void RankChannel::send(std::size_t receiver, Kind kind, std::string body) {
  if (body.size() >= INT_MAX) {
    fail(FindingId::size_too_large,
         fmt::format("a message of {} between two ranks is above MPI's limit of 2 GiB.",
                     format_bytes(body.size())),
         "a merged output that large needs a single process.");
  }
  body.push_back(static_cast<char>(kind));
  communicator_->send(receiver, body);
}

std::optional<RankChannel::Message> RankChannel::poll_any() {
  auto message = rank_count() > 1 ? communicator_->try_receive() : std::nullopt;
  if (!message) return std::nullopt;
  if (message->bytes.empty()) {
    const Failure absence =
        Error(make_finding(FindingId::ranks_differ, Severity::error,
                           "the engine was destroyed, or MPI finalized, before this job, which the other "
                           "ranks have started.",
                           "see why that rank did not start the job: it may have met an error of its own."),
              Error::Stage::before_launch);
    return Message{message->sender, Kind::failure, to_wire(absence)};
  }
  const auto kind = static_cast<Kind>(message->bytes.back());
  message->bytes.pop_back();
  return Message{message->sender, kind, std::move(message->bytes)};
}

RankChannel::Message RankChannel::wait_for_any() {
  return poll_until_message([this] { return poll_any(); });
}

Failure RankChannel::note_leaving(const Message& message) {
  if (message.kind == Kind::leaving) ++left_count_;
  if (message.kind != Kind::leaving && message.kind != Kind::failure) return std::nullopt;
  const auto failure = WireReader(message.body).take<Failure>();
  return failure ? std::optional(on_rank(*failure, message.sender)) : std::nullopt;
}

void RankChannel::announce_failure(const Error& failure) {
  if (std::exchange(has_announced_failure_, true)) return;
  for (std::size_t other = 1; other < rank_count(); ++other)
    send(other, Kind::failure, to_wire(Failure(failure)));
}

std::optional<RankChannel::Message> RankChannel::poll() {
  if (failure_) throw Error(*failure_);
  std::optional<Message> message = poll_any();
  if (!message) return std::nullopt;
  if (const auto failure = note_leaving(*message)) {
    failure_ = failure;
    // The others wait for this rank, which will not answer now.
    if (is_first()) announce_failure(*failure);
    throw Error(*failure);
  }
  return message->kind == Kind::leaving ? std::nullopt : message;
}

RankChannel::Message RankChannel::wait() {
  return poll_until_message([this] { return poll(); });
}

std::string RankChannel::from_first(std::string value) {
  if (!is_first()) return wait().body;
  for (std::size_t other = 1; other < rank_count(); ++other) send(other, Kind::value, value);
  return value;
}

std::vector<std::string> RankChannel::gather(std::string value) {
  if (!is_first()) {
    send(0, Kind::value, std::move(value));
    return {};
  }
  std::vector<std::string> values(rank_count());
  values.front() = std::move(value);
  for (std::size_t count = 1; count < rank_count(); ++count) {
    Message message = wait();
    values.at(message.sender) = std::move(message.body);
  }
  return values;
}

void RankChannel::broadcast(std::size_t sender, std::string& bytes) {
  if (rank_count() > 1) communicator_->broadcast(sender, bytes);
}

Failure RankChannel::leave(const Failure& failure) {
  if (!is_first()) {
    send(0, Kind::leaving, to_wire(failure));
    Message message;
    while (message.kind != Kind::all_have_left) message = wait_for_any();
    return WireReader(message.body).take<Failure>();
  }
  Failure first = failure;
  while (left_count_ + 1 < rank_count()) {
    // Others may be waiting for something that will now never come.
    if (first) announce_failure(*first);
    if (auto told = note_leaving(wait_for_any()); !first) first = std::move(told);
  }
  for (std::size_t other = 1; other < rank_count(); ++other) send(other, Kind::all_have_left, to_wire(first));
  return first;
}

}  // namespace clfit::cluster
