#include "cluster/link.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <climits>
#include <thread>
#include <utility>

#include "cluster/report_wire.hpp"
#include "core/bytes.hpp"
#include "core/error.hpp"

namespace clfit::cluster {
namespace {

/// MPI's own waits spin, and would take a core from a device.
template <class Poll>
Link::Letter poll_until_letter(Poll poll) {
  using namespace std::chrono_literals;
  for (auto pause = 20us;; pause = std::min(2 * pause, 500us)) {
    if (auto letter = poll()) return std::move(*letter);
    std::this_thread::sleep_for(pause);
  }
}

}  // namespace

Link::Link(std::unique_ptr<detail::Communicator> communicator) : communicator_(std::move(communicator)) {
  if (communicator_) place_ = communicator_->in_job();
}

detail::Communicator::Place Link::on_machine() const {
  return communicator_ ? communicator_->on_machine() : place_;
}

void Link::send(std::size_t receiver, Kind kind, std::string body) {
  if (body.size() >= INT_MAX) {
    fail("size-too-large",
         fmt::format("a message of {} between two ranks is above MPI's limit of 2 GiB.",
                     format_bytes(body.size())),
         "a merged output that large needs a single process.");
  }
  body.push_back(static_cast<char>(kind));
  communicator_->send(receiver, body);
}

std::optional<Link::Letter> Link::poll_any() {
  auto message = rank_count() > 1 ? communicator_->try_receive() : std::nullopt;
  if (!message) return std::nullopt;
  if (message->bytes.empty()) {
    WireWriter body;
    write_failure(body,
                  Error({"ranks-differ", Severity::error,
                         "the engine was destroyed, or MPI finalized, before this job, which the other ranks "
                         "have started.",
                         "see why that rank did not start the job: it may have met an error of its own."},
                        Error::Stage::before_launch));
    return Letter{message->sender, Kind::failure, body.take()};
  }
  const auto kind = static_cast<Kind>(message->bytes.back());
  message->bytes.pop_back();
  return Letter{message->sender, kind, std::move(message->bytes)};
}

Link::Letter Link::wait_for_any() {
  return poll_until_letter([this] { return poll_any(); });
}

std::optional<Error> Link::note_parting(const Letter& letter) {
  if (letter.kind == Kind::leaving) ++left_count_;
  if (letter.kind != Kind::leaving && letter.kind != Kind::failure) return std::nullopt;
  WireReader body(letter.body);
  const std::optional<Error> failure = read_failure(body);
  return failure ? std::optional(on_rank(*failure, letter.sender)) : std::nullopt;
}

void Link::announce_failure(const Error& failure) {
  if (std::exchange(has_announced_failure_, true)) return;
  WireWriter body;
  write_failure(body, failure);
  const std::string bytes = body.take();
  for (std::size_t other = 1; other < rank_count(); ++other) send(other, Kind::failure, bytes);
}

std::optional<Link::Letter> Link::poll() {
  if (failure_) throw Error(*failure_);
  std::optional<Letter> letter = poll_any();
  if (!letter) return std::nullopt;
  if (const auto failure = note_parting(*letter)) {
    failure_ = failure;
    // The others wait for this rank, which will not answer now.
    if (is_first()) announce_failure(*failure);
    throw Error(*failure);
  }
  return letter->kind == Kind::leaving ? std::nullopt : letter;
}

Link::Letter Link::wait() {
  return poll_until_letter([this] { return poll(); });
}

std::string Link::from_first(std::string value) {
  if (!is_first()) return wait().body;
  for (std::size_t other = 1; other < rank_count(); ++other) send(other, Kind::value, value);
  return value;
}

std::vector<std::string> Link::gather(std::string value) {
  if (!is_first()) {
    send(0, Kind::value, std::move(value));
    return {};
  }
  std::vector<std::string> values(rank_count());
  values.front() = std::move(value);
  for (std::size_t count = 1; count < rank_count(); ++count) {
    Letter letter = wait();
    values.at(letter.sender) = std::move(letter.body);
  }
  return values;
}

void Link::broadcast(std::size_t sender, std::string& bytes) {
  if (rank_count() > 1) communicator_->broadcast(sender, bytes);
}

std::optional<Error> Link::part(const std::optional<Error>& failure) {
  const auto body_of = [](const std::optional<Error>& error) {
    WireWriter body;
    write_failure(body, error);
    return body.take();
  };
  if (!is_first()) {
    send(0, Kind::leaving, body_of(failure));
    Letter letter;
    while (letter.kind != Kind::farewell) letter = wait_for_any();
    WireReader body(letter.body);
    return read_failure(body);
  }
  std::optional<Error> first = failure;
  while (left_count_ + 1 < rank_count()) {
    // Others may be waiting for something that will now never come.
    if (first) announce_failure(*first);
    if (auto told = note_parting(wait_for_any()); !first) first = std::move(told);
  }
  for (std::size_t other = 1; other < rank_count(); ++other) send(other, Kind::farewell, body_of(first));
  return first;
}

}  // namespace clfit::cluster
