#include "clfit/process.hpp"

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <limits>
#include <optional>
#include <thread>
#include <utility>

#include "base/error.hpp"
#include "exec/executor.hpp"
#include "exec/threads.hpp"
#include "io/file/output/output_file.hpp"
#include "io/file/process_state.hpp"
#include "io/file/watch.hpp"
#include "process/signals.hpp"

namespace clfit {
namespace {

struct Watch {
  double exit_at_seconds = std::numeric_limits<double>::infinity();
  int exit_status = 0;
  std::string interrupt_message;
};

double now_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

[[noreturn]] void die_of(int signal_number, const std::string& message) {
  io::remove_temporary_files();
  if (!message.empty())
    std::fprintf(stderr, "%s%s\n", isatty(STDERR_FILENO) != 0 ? "\r\033[K" : "", message.c_str());
  // The shell is to see the signal itself, so that a script around this stops too.
  process::take_default_action(signal_number);
  _exit(128 + signal_number);
}

[[noreturn]] void exit_with(const std::string& message, int status = 1) {
  io::remove_temporary_files();
  if (!message.empty()) std::fprintf(stderr, "%s\n", message.c_str());
  _exit(status);
}

/// The signal of a thread that has touched memory that is not there, or zero.
std::atomic<int> memory_fault_signal = 0;
std::atomic<bool> is_crashing = false;
struct sigaction earlier_segv_action;

/// An input that shrinks or changes under a kernel can cause either signal. The handler can do next to
/// nothing safely, so it holds its thread while the watching thread looks for the cause and ends the process.
void hold_faulting_thread(int signal_number) {
  memory_fault_signal = signal_number;
  constexpr timespec pause{0, 10'000'000};
  for (int pauses = 0; pauses < 6000 && !is_crashing; ++pauses) nanosleep(&pause, nullptr);
  // No file is to blame, so the process crashes on return as it would have without this handler.
  sigaction(signal_number, &earlier_segv_action, nullptr);
  std::raise(signal_number);
}

void explain_memory_fault(int signal_number) {
  if (const std::optional<Error> change = io::stop_watching_inputs()) exit_with(change->what());
  if (signal_number == SIGBUS) {
    exit_with(to_string(
        make_finding(FindingId::unreadable_file, Severity::error,
                     "a file that the job has mapped could not be read or written, so the job has ended.",
                     "check the disks of the inputs and outputs, and that nothing else changes the files.")));
  }
  is_crashing = true;
}

/// A runtime's compiler replaces these handlers with its own, so they are installed again before each job and
/// whenever the watching thread wakes.
void catch_memory_faults() {
  if (is_crashing) return;
  struct sigaction hold {};
  hold.sa_handler = hold_faulting_thread;
  hold.sa_flags = SA_ONSTACK;
  sigaction(SIGSEGV, &hold, nullptr);
  sigaction(SIGBUS, &hold, nullptr);
}

[[noreturn]] void watch_for(const sigset_t& signals) {
  constexpr timespec pause{0, 50'000'000};
  for (;;) {
    const int signal_number = sigtimedwait(&signals, nullptr, &pause);
    if (const std::optional<Error> change = io::find_changed_input()) exit_with(change->what());
    if (const int fault = memory_fault_signal) explain_memory_fault(fault);
    catch_memory_faults();
    const io::Locked<Watch> watch;
    if (signal_number > 0) die_of(signal_number, watch->interrupt_message);
    if (now_seconds() >= watch->exit_at_seconds) exit_with({}, watch->exit_status);
  }
}

}  // namespace

void watch_signals() {
  // A second call would take the handler of memory faults for the earlier one, and a crash would never end.
  static std::atomic<bool> is_watching = false;
  if (is_watching.exchange(true)) return;
  // A handler would not do: compilers inside OpenCL runtimes install their own.
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal_number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction present {};
    sigaction(signal_number, nullptr, &present);
    if (present.sa_handler != SIG_IGN) sigaddset(&signals, signal_number);
  }
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  sigaction(SIGSEGV, nullptr, &earlier_segv_action);
  catch_memory_faults();
  exec::before_each_job = catch_memory_faults;
  std::thread([signals] { watch_for(signals); }).detach();
}

void set_interrupt_message(std::string message) {
  io::Locked<Watch>()->interrupt_message = std::move(message);
}

void watch_inputs() { io::start_watching_inputs(); }

void exit_within(double seconds, int status) {
  const io::Locked<Watch> watch;
  watch->exit_at_seconds = now_seconds() + seconds;
  watch->exit_status = status;
}

Error current_error() { return io::find_changed_input().value_or(error_in(std::current_exception())); }

bool prepare_to_exit() {
  const bool is_alone = exec::wait_for_threads(std::chrono::milliseconds(20));
  io::remove_temporary_files();
  return is_alone;
}

}  // namespace clfit
