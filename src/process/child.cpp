#include "process/child.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "process/descendants.hpp"
#include "process/exec.hpp"
#include "process/signals.hpp"

namespace clfit::process {
namespace {

/// Those that this process opens itself are closed on exec, which tells them apart.
void close_inherited_descriptors() {
  std::vector<int> numbers;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd"))
    numbers.push_back(std::stoi(entry.path().filename()));
  const int placeholder = open("/dev/null", O_RDWR | O_CLOEXEC);
  for (const int number : numbers) {
    if (number == STDERR_FILENO || fcntl(number, F_GETFD) != 0) continue;
    // No later file may get the number of a standard stream.
    number < STDERR_FILENO ? dup2(placeholder, number) : close(number);
  }
  close(placeholder);
}

/// Forks a process that execs the program once a byte arrives on `launcher_socket`. If exec fails, errno
/// comes back; if it succeeds, the socket closes.
pid_t fork_waiting_program(const Program& program, int& launcher_socket) {
  const std::vector<char*> arguments = exec_list(program.words);
  const std::vector<char*> variables = exec_list(program.environment.entries());
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    refuse_start(program.words[0], errno);
  const pid_t id = fork();
  if (id < 0) refuse_start(program.words[0], errno);
  close(ends[id == 0 ? 0 : 1]);
  launcher_socket = ends[0];
  if (id != 0) return id;

  // The launcher cannot forward a SIGKILL, so the kernel is asked to end the program when the launcher dies.
  prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
  if (char start = 0; read(ends[1], &start, 1) != 1) _exit(127);
  restore_inherited_signals();
  if (program.prepare == nullptr || program.prepare())
    execvpe(arguments[0], arguments.data(), variables.data());
  const int error = errno;
  send(ends[1], &error, sizeof error, MSG_NOSIGNAL);
  _exit(127);
}

}  // namespace

int end_as(const Ending& ending) {
  if (ending.signal_number != 0) end_by_signal(ending.signal_number);
  return ending.status;
}

Child::Child(const Program& program, const std::filesystem::path& module_folder) {
  block_all_signals();
  // While SIGCHLD is ignored, Linux discards the statuses of children.
  std::signal(SIGCHLD, SIG_DFL);
  // A shell starts the process of a redirection such as 2> >(tee log) as this one's child.
  for (const pid_t id : running_descendants()) unrelated_.insert(id);
  prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0);

  int socket = -1;
  id_ = fork_waiting_program(program, socket);
  try {
    close_inherited_descriptors();
    unrelated_.insert(forwarder_.emplace(module_folder / "signal_witness", program.words, id_).witness());
    send(socket, "", 1, MSG_NOSIGNAL);
    if (int error = 0; recv(socket, &error, sizeof error, MSG_WAITALL) > 0)
      refuse_start(program.words[0], error);
    // On a thread of its own, forwarding goes on while the caller computes or waits for a full pipe.
    ending_ = std::async(std::launch::async, [this] { return supervise(); });
  } catch (...) {
    close(socket);
    kill(id_, SIGKILL);
    waitpid(id_, nullptr, 0);
    throw;
  }
  close(socket);
}

Child::~Child() {
  if (!wait_for({})) kill(id_, SIGKILL);
  ending_.wait();
}

Ending Child::supervise() {
  sigset_t all;
  sigfillset(&all);
  const timespec no_wait{};
  for (siginfo_t info{};;) {
    // A signal to the group may have ended or stopped the program, and is accounted for first.
    if (sigwaitinfo(&all, &info) > 0) forwarder_->forward(info);
    while (sigtimedwait(&all, &info, &no_wait) > 0) forwarder_->forward(info);
    int status = 0;
    for (pid_t id = 0; (id = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
      if (id != id_) continue;
      if (WIFEXITED(status)) return {WEXITSTATUS(status)};
      if (WIFSTOPPED(status)) {
        forwarder_->stop_like_program(WSTOPSIG(status));
        break;
      }
      const int number = WTERMSIG(status);
      return {128 + number, number, forwarder_->has_received(number) || take_signal(number)};
    }
  }
}

std::optional<Ending> Child::wait_for(std::chrono::milliseconds timeout) const {
  if (ending_.wait_for(timeout) != std::future_status::ready) return std::nullopt;
  return ending_.get();
}

std::vector<pid_t> Child::running_processes() const { return running_descendants(unrelated_); }

}  // namespace clfit::process
