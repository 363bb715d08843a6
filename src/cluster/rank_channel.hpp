// Messages between the first rank and each of the others.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "clfit/detail/communicator.hpp"

namespace clfit::cluster {

using Failure = std::optional<Error>;

/// Returns the failure with its rank in the message, unless that is the first rank.
Error on_rank(const Error& failure, std::size_t rank);

class RankChannel {
 public:
  enum class Kind : char { value, claim, finished, done, failure, leaving, all_have_left };

  struct Message {
    std::size_t sender = 0;
    Kind kind = Kind::value;
    std::string body;
  };

  /// Without a communicator, this is the only rank.
  explicit RankChannel(std::unique_ptr<detail::Communicator> communicator = nullptr);

  [[nodiscard]] std::size_t rank() const { return place_.rank; }
  [[nodiscard]] std::size_t rank_count() const { return place_.count; }
  [[nodiscard]] bool is_first() const { return rank() == 0; }
  [[nodiscard]] detail::Communicator::Place on_machine() const {
    return communicator_ ? communicator_->on_machine() : place_;
  }

  void send(std::size_t receiver, Kind kind, std::string body);
  /// Once another rank has failed or left, these two throw its failure, now and in every later call.
  std::optional<Message> poll();
  Message wait();
  /// Whether poll() or wait() has thrown.
  [[nodiscard]] bool is_broken() const { return failure_.has_value(); }

  /// Every rank gets the first's `value`.
  std::string from_first(std::string value);
  /// The first rank gets the `value` of each rank, in their order; the others get nothing.
  std::vector<std::string> gather(std::string value);
  /// Gives every rank the sender's bytes, of any size. It would hang if a rank had failed, so call it only
  /// after all have reported success.
  void broadcast(std::size_t sender, std::string& bytes);

  /// Each rank calls this last, even in the middle of a job. It returns the first failure of any rank.
  Failure leave(const Failure& failure);

 private:
  /// The first rank tells all others of the failure. Later calls do nothing.
  void announce_failure(const Error& failure);
  Message wait_for_any();
  std::optional<Message> poll_any();
  /// Returns the failure that the message announces, if it does.
  Failure note_leaving(const Message& message);

  std::unique_ptr<detail::Communicator> communicator_;
  detail::Communicator::Place place_;
  std::size_t left_count_ = 0;
  Failure failure_;
  bool has_announced_failure_ = false;
};

}  // namespace clfit::cluster
