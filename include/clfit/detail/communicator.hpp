// Private: what clfit needs of a message-passing library. clfit/mpi.hpp provides it.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "clfit/engine.hpp"

namespace clfit::detail {

/// Used by one thread at a time. Messages between two ranks arrive in order.
class Communicator {
 public:
  struct Message {
    std::size_t sender = 0;
    std::string bytes;
  };

  /// This process's number, and how many there are.
  struct Place {
    std::size_t rank = 0;
    std::size_t count = 1;
  };

  virtual ~Communicator() = default;

  [[nodiscard]] virtual Place in_job() const = 0;
  [[nodiscard]] virtual Place on_machine() const = 0;
  /// May wait for the receiver, but two ranks may send to each other at once. The message is below 2 GiB.
  virtual void send(std::size_t receiver, std::string_view bytes) = 0;
  /// An empty message says that its sender has left, and will send nothing more.
  virtual std::optional<Message> try_receive() = 0;
  /// Called by every rank: each gets the sender's bytes.
  virtual void broadcast(std::size_t sender, std::string& bytes) = 0;
};

Engine engine_of_ranks(std::unique_ptr<Communicator> communicator, EngineOptions options);

}  // namespace clfit::detail
