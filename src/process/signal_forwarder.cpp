#include "process/signal_forwarder.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "process/exec.hpp"
#include "process/process_state.hpp"
#include "process/signals.hpp"

namespace clfit::process {
namespace {

bool is_pending(int number) {
  sigset_t pending;
  return sigpending(&pending) == 0 && sigismember(&pending, number) == 1;
}

/// Whether a later signal has undone this one. Linux then drops it wherever it is pending, at the witness
/// too.
bool is_superseded(int number) {
  if (number == SIGCONT) return is_pending(SIGTSTP) || is_pending(SIGTTIN) || is_pending(SIGTTOU);
  return (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU) && is_pending(SIGCONT);
}

}  // namespace

SignalForwarder::SignalForwarder(const std::filesystem::path& witness, const std::vector<std::string>& words,
                                 pid_t program)
    : program_(program) {
  sigemptyset(&received_);
  std::vector<std::string> arguments{witness.filename()};
  arguments.insert(arguments.end(), words.begin(), words.end());
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) refuse_start(witness, errno);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
  const int error =
      posix_spawn(&witness_, witness.c_str(), &actions, nullptr, exec_list(arguments).data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  socket_ = ends[0];
  if (error != 0) {
    close(socket_);
    refuse_start(witness, error);
  }
  send(socket_, &program, sizeof program, MSG_NOSIGNAL);
}

SignalForwarder::~SignalForwarder() {
  // If something else has killed the witness, it may have been reaped, and its id may be another process's.
  if (waitpid(witness_, nullptr, WNOHANG) == 0) {
    kill(witness_, SIGKILL);
    waitpid(witness_, nullptr, 0);
  }
  close(socket_);
}

bool SignalForwarder::ask_witness(const WitnessRequest& request) const {
  constexpr int patience_ms = 100;
  if (send(socket_, &request, sizeof request, MSG_NOSIGNAL) < 0) return false;
  for (pollfd socket{socket_, POLLIN, 0}; poll(&socket, 1, patience_ms) == 0;) {
    // The whole group was stopped, and then only this process was continued.
    if (state_of_process(witness_) == 'T') kill(witness_, SIGCONT);
  }
  bool answer = false;
  return recv(socket_, &answer, sizeof answer, 0) > 0 && answer;
}

bool SignalForwarder::was_sent_to_group(const siginfo_t& info) const {
  // Service managers and pkill signal one process after another.
  constexpr int wait_ms = 10;
  if (!ask_witness({info.si_signo, info.si_pid, wait_ms})) return false;
  // Linux queues real-time signals, and merges others while they are pending. A burst of those may have
  // merged differently here and at the witness, so both are emptied.
  if (info.si_signo >= SIGRTMIN) return true;
  do {
    take_signal(info.si_signo);
  } while (ask_witness({info.si_signo, info.si_pid}));
  return true;
}

void SignalForwarder::forward(const siginfo_t& info) {
  const int number = info.si_signo;
  const bool is_from_process = info.si_code <= 0;
  // Linux names a process as the sender of its own SIGPIPE and SIGXFSZ.
  if (is_from_process ? info.si_pid == getpid() : number == SIGCHLD) return;
  sigaddset(&received_, number);
  if (was_sent_to_group(info)) {
    // The program has made a group of its own, as timeout does. Alone, it would have been this group's
    // leader.
    if (getpgrp() == getpid() && getpgid(program_) == program_) kill(-program_, number);
  } else if (info.si_code == SI_QUEUE) {
    sigqueue(program_, number, info.si_value);
  } else if (info.si_pid != witness_ && !is_superseded(number)) {
    kill(program_, number);
  }
}

void SignalForwarder::stop_like_program(int signal_number) {
  ask_witness({WitnessRequest::launcher_stops});
  if (!is_pending(SIGCONT)) take_default_action(signal_number);
}

}  // namespace clfit::process
