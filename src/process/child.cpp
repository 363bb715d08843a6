#include "process/child.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <fstream>

#include "base/error.hpp"
#include "io/file/descriptor.hpp"
#include "process/signal_witness.hpp"
#include "process/signals.hpp"

namespace clfit::process {
namespace {

/// Lists the running descendants of `ancestor`, except those in `left_out` and their own descendants.
std::vector<pid_t> running_descendants(pid_t ancestor, const std::set<pid_t>& left_out = {}) {
  namespace fs = std::filesystem;
  std::vector<pid_t> found{ancestor};
  for (std::size_t next = 0; next < found.size(); ++next) {
    // Any process may end while it is read.
    std::error_code gone;
    for (fs::directory_iterator thread(fmt::format("/proc/{}/task", found[next]), gone);
         thread != fs::directory_iterator(); thread.increment(gone)) {
      std::ifstream children(thread->path() / "children");
      for (pid_t child = 0; children >> child;) {
        if (!left_out.contains(child) && state_of_process(child) != 'Z') found.push_back(child);
      }
    }
  }
  found.erase(found.begin());
  return found;
}

/// The descriptors that this process has opened itself are marked close-on-exec, which tells them from
/// inherited ones.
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
pid_t fork_waiting_program(const Program& program, io::Descriptor& launcher_socket) {
  const std::vector<char*> arguments = exec_list(program.words);
  const std::vector<char*> variables = exec_list(program.environment.entries());
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    refuse_start(program.words[0], errno);
  launcher_socket = io::Descriptor(ends[0]);
  const io::Descriptor program_socket(ends[1]);
  const pid_t id = fork();
  if (id < 0) refuse_start(program.words[0], errno);
  if (id != 0) return id;
  close(ends[0]);

  // The launcher cannot forward a SIGKILL, so the kernel is asked to end the program when the launcher dies.
  prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
  if (char start = 0; TEMP_FAILURE_RETRY(read(ends[1], &start, 1)) != 1) _exit(127);
  restore_inherited_signals();
  if (program.prepare == nullptr || program.prepare())
    execvpe(arguments[0], arguments.data(), variables.data());
  const int error = errno;
  send(ends[1], &error, sizeof error, MSG_NOSIGNAL);
  _exit(127);
}

ProgramEnding wait_for_end(pid_t program) {
  int status = 0;
  if (TEMP_FAILURE_RETRY(waitpid(program, &status, 0)) < 0) {
    fail(FindingId::usage,
         "the program has ended, but its status is lost: this process ignores SIGCHLD, or waits for all of "
         "its children.",
         "leave SIGCHLD at its default while the program runs.");
  }
  return WIFEXITED(status) ? ProgramEnding{WEXITSTATUS(status)}
                           : ProgramEnding{128 + WTERMSIG(status), WTERMSIG(status)};
}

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

/// Gives the program, once, each signal that was sent to this process in its place. The program stays in this
/// process's group, so that it keeps the terminal and gets the group's signals directly. All signals must be
/// blocked.
class Child::SignalForwarder {
 public:
  /// Starts the witness, with the program's `words` as its arguments: so pkill -f finds both or neither.
  SignalForwarder(const std::filesystem::path& witness, const std::vector<std::string>& words, pid_t program)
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
    socket_ = io::Descriptor(ends[0]);
    if (error != 0) refuse_start(witness, error);
    send(socket_.number(), &program, sizeof program, MSG_NOSIGNAL);
  }

  ~SignalForwarder() {
    // If something else has killed the witness, it may have been reaped, and its id may be another process's.
    if (waitpid(witness_, nullptr, WNOHANG) != 0) return;
    kill(witness_, SIGKILL);
    waitpid(witness_, nullptr, 0);
  }

  /// Passes on a signal that this process has taken, unless the program got it too or it is this process's
  /// own.
  void forward(const siginfo_t& info) {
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

  /// Stops this process as the program was stopped, so that a shell sees the job stop.
  void stop_like_program(int signal_number) {
    ask_witness({WitnessRequest::launcher_stops});
    if (!is_pending(SIGCONT)) take_default_action(signal_number);
  }

  /// Whether the signal has come from outside, to the group or to this process.
  [[nodiscard]] bool has_received(int signal_number) const {
    return sigismember(&received_, signal_number) == 1;
  }
  [[nodiscard]] pid_t witness() const { return witness_; }

 private:
  bool ask_witness(const WitnessRequest& request) const {
    constexpr int patience_ms = 100;
    if (send(socket_.number(), &request, sizeof request, MSG_NOSIGNAL) < 0) return false;
    for (pollfd socket{socket_.number(), POLLIN, 0}; poll(&socket, 1, patience_ms) == 0;) {
      // The whole group was stopped, and then only this process was continued.
      if (state_of_process(witness_) == 'T') kill(witness_, SIGCONT);
    }
    bool answer = false;
    return recv(socket_.number(), &answer, sizeof answer, 0) > 0 && answer;
  }

  [[nodiscard]] bool was_sent_to_group(const siginfo_t& info) const {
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

  pid_t program_;
  pid_t witness_ = 0;
  io::Descriptor socket_;
  sigset_t received_{};
};

Child::Child(const Program& program, const std::filesystem::path& module_folder) {
  if (program.is_wrapped) {
    block_all_signals();
    // While SIGCHLD is ignored, Linux discards the statuses of children.
    std::signal(SIGCHLD, SIG_DFL);
    // A shell starts the process of a redirection such as 2> >(tee log) as this one's child.
    for (const pid_t id : running_descendants(getpid())) unrelated_.insert(id);
    prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0);
  }
  io::Descriptor socket;
  id_ = fork_waiting_program(program, socket);
  try {
    if (program.is_wrapped) {
      close_inherited_descriptors();
      forwarder_ = std::make_unique<SignalForwarder>(module_folder / "signal_witness", program.words, id_);
      unrelated_.insert(forwarder_->witness());
    }
    send(socket.number(), "", 1, MSG_NOSIGNAL);
    if (int error = 0; TEMP_FAILURE_RETRY(recv(socket.number(), &error, sizeof error, MSG_WAITALL)) > 0)
      refuse_start(program.words[0], error);
    // On a thread of its own, forwarding goes on while the caller computes or waits for a full pipe.
    ending_ = std::async(std::launch::async, [this] { return forwarder_ ? supervise() : wait_for_end(id_); });
  } catch (...) {
    kill(id_, SIGKILL);
    waitpid(id_, nullptr, 0);
    throw;
  }
}

Child::~Child() {
  if (ending_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) kill(id_, SIGKILL);
  ending_.wait();
}

ProgramEnding Child::supervise() {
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

std::optional<ProgramEnding> Child::wait_for(std::chrono::milliseconds timeout) const {
  if (ending_.wait_for(timeout) != std::future_status::ready) return std::nullopt;
  return ending_.get();
}

std::vector<pid_t> Child::running_processes() const {
  if (forwarder_) return running_descendants(getpid(), unrelated_);
  if (wait_for({})) return {};
  std::vector<pid_t> running = running_descendants(id_);
  running.push_back(id_);
  return running;
}

}  // namespace clfit::process

int clfit::end_as(const ProgramEnding& ending) {
  if (ending.signal_number == 0) return ending.status;
  // A core file of this process would replace the program's.
  prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
  process::take_default_action(ending.signal_number);
  // The first process of a container is immune to its own signals.
  _exit(128 + ending.signal_number);
}
