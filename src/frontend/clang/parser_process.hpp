// A running clfit-clang.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>

#include "frontend/clang/protocol.hpp"

namespace clfit::frontend {

/// It may run inside any program and on any thread: it sets no signal handler, passes on no descriptor, and
/// does not need the exit status, which the program may take or discard.
class ParserProcess {
 public:
  explicit ParserProcess(std::filesystem::path path);
  ParserProcess(const ParserProcess&) = delete;
  ParserProcess& operator=(const ParserProcess&) = delete;
  ~ParserProcess();

  /// Sends a request or an answer, and returns the next question or the result. It is never empty.
  protocol::Message exchange(const protocol::Message& message);

  [[noreturn]] void refuse_as_failed(std::string_view what) const;

 private:
  /// A connected pair, of which the process gets `theirs`.
  struct Sockets {
    Sockets() = default;
    Sockets(const Sockets&) = delete;
    Sockets& operator=(const Sockets&) = delete;
    ~Sockets();
    bool open();
    void close_theirs();

    int ours = -1;
    int theirs = -1;
  };

  int start();
  /// Waits for the end of the process, and returns its status if nobody else has taken that.
  std::optional<int> wait();

  std::filesystem::path path_;
  Sockets messages_;
  Sockets errors_;
  pid_t id_ = 0;
};

}  // namespace clfit::frontend
