#include "frontend/clang/parser_process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <system_error>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"

namespace clfit::frontend {

bool ParserProcess::Sockets::open() {
  std::array<int, 2> pair{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair.data()) != 0) return false;
  // If the program has closed a standard stream, what it writes there must not arrive here.
  ours = fcntl(pair[0], F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  theirs = fcntl(pair[1], F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  for (const int socket : pair) close(socket);
  return ours >= 0 && theirs >= 0;
}

void ParserProcess::Sockets::close_theirs() {
  if (theirs >= 0) close(std::exchange(theirs, -1));
}

ParserProcess::Sockets::~Sockets() {
  close_theirs();
  if (ours >= 0) close(ours);
}

ParserProcess::ParserProcess(std::filesystem::path path) : path_(std::move(path)) {
  const int error = messages_.open() && errors_.open() ? start() : errno;
  if (error != 0) refuse_as_failed("cannot be started: " + std::generic_category().message(error));
  messages_.close_theirs();
  errors_.close_theirs();
  // The process ends itself much sooner. A child that another thread forks may keep its socket open, though.
  const timeval patience{.tv_sec = 600};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
    setsockopt(messages_.ours, SOL_SOCKET, option, &patience, sizeof patience);
}

int ParserProcess::start() {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, messages_.theirs, STDIN_FILENO);
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO})
    posix_spawn_file_actions_adddup2(&actions, errors_.theirs, stream);
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
  // In a group of its own, it does not get the Ctrl-C that the program may want to survive.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);
  // No other variable is passed on, so nothing is preloaded into it.
  const char* libraries = secure_getenv("LD_LIBRARY_PATH");
  std::string variable = libraries != nullptr ? fmt::format("LD_LIBRARY_PATH={}", libraries) : "";
  std::string program = path_.string();
  const std::array<char*, 2> arguments{program.data(), nullptr};
  const std::array<char*, 2> environment{libraries != nullptr ? variable.data() : nullptr, nullptr};
  const int error =
      posix_spawn(&id_, program.c_str(), &actions, &attributes, arguments.data(), environment.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

std::optional<int> ParserProcess::wait() {
  shutdown(messages_.ours, SHUT_RDWR);
  const pid_t id = std::exchange(id_, 0);
  int status = 0;
  while (id != 0) {
    if (waitpid(id, &status, 0) == id) return status;
    if (errno != EINTR) break;
  }
  return std::nullopt;
}

ParserProcess::~ParserProcess() { wait(); }

protocol::Message ParserProcess::exchange(const protocol::Message& message) {
  // One that has refused may be gone before it has read all, so its result counts even if sending fails.
  protocol::send_message(messages_.ours, message);
  errno = 0;
  std::optional<protocol::Message> reply = protocol::receive_message(messages_.ours);
  if (reply && !reply->empty()) return std::move(*reply);
  if (errno == EAGAIN && waitpid(id_, nullptr, WNOHANG) == 0) kill(id_, SIGKILL);
  const std::optional<int> status = wait();
  std::string output(1000, '\0');
  output.resize(static_cast<std::size_t>(
      std::max<ssize_t>(0, recv(errors_.ours, output.data(), output.size(), MSG_DONTWAIT))));
  std::string what = status && WIFSIGNALED(*status) ? fmt::format("was ended by signal {}", WTERMSIG(*status))
                                                    : "ended without a result";
  std::string_view said = trimmed(output);
  if (said.ends_with('.')) said.remove_suffix(1);
  refuse_as_failed(said.empty() ? what : fmt::format("{}: {}", what, said));
}

void ParserProcess::refuse_as_failed(std::string_view what) const {
  refuse(FindingId::parser_failed, fmt::format("{}, which reads kernels, {}.", path_.string(), what),
         "check that it and Clang's libraries are installed. If other kernels work, report this one.");
}

}  // namespace clfit::frontend
