#include "cli/watchdog.hpp"

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <mutex>
#include <thread>
#include <utility>

#include "cli/commands.hpp"
#include "io/file_watch.hpp"
#include "io/output_file.hpp"

namespace clfit::cli {
namespace {

/// It is never destroyed, since the watching thread outlives main().
struct Watch {
  static Watch& of_process() {
    static auto* const watch = new Watch;
    return *watch;
  }

  void set(double limit_seconds, std::string text, int exit_status) {
    const std::lock_guard lock(mutex);
    since = std::chrono::steady_clock::now();
    seconds = limit_seconds;
    message = std::move(text);
    status = exit_status;
  }

  std::mutex mutex;
  std::chrono::steady_clock::time_point since;
  double seconds = 0;
  std::string message;
  int status = 0;
  std::string interrupt_advice;
};

[[noreturn]] void die_of(int signal_number, const std::string& advice) {
  io::remove_temporary_files();
  if (!advice.empty())
    std::fprintf(stderr, "%s%s\n", isatty(STDERR_FILENO) != 0 ? "\r\033[K" : "", advice.c_str());
  // The shell is to see the signal itself, so that a script around this stops too.
  std::signal(signal_number, SIG_DFL);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signal_number);
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  std::raise(signal_number);
  _exit(128 + signal_number);
}

[[noreturn]] void exit_with(const std::string& message, int status) {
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
  if (const std::optional<Error> change = io::stop_watching_inputs()) exit_with(change->what(), job_failed);
  if (signal_number == SIGBUS) {
    exit_with(
        to_string({"unreadable-file", Severity::error,
                   "a file that the job has mapped could not be read or written, so the job has ended.",
                   "check the disks of the inputs and outputs, and that nothing else changes the files."}),
        job_failed);
  }
  is_crashing = true;
}

[[noreturn]] void watch_for(const sigset_t& signals) {
  Watch& watch = Watch::of_process();
  constexpr timespec pause{0, 50'000'000};
  for (;;) {
    const int signal_number = sigtimedwait(&signals, nullptr, &pause);
    if (const std::optional<Error> change = io::find_changed_input()) exit_with(change->what(), job_failed);
    if (const int fault = memory_fault_signal) explain_memory_fault(fault);
    catch_memory_faults();
    const std::lock_guard lock(watch.mutex);
    if (signal_number > 0) die_of(signal_number, watch.interrupt_advice);
    const std::chrono::duration<double> waited = std::chrono::steady_clock::now() - watch.since;
    if (watch.seconds > 0 && waited.count() >= watch.seconds) exit_with(watch.message, watch.status);
  }
}

}  // namespace

void start_watchdog() {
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
  std::thread([signals] { watch_for(signals); }).detach();
}

void catch_memory_faults() {
  if (is_crashing) return;
  struct sigaction hold {};
  hold.sa_handler = hold_faulting_thread;
  hold.sa_flags = SA_ONSTACK;
  sigaction(SIGSEGV, &hold, nullptr);
  sigaction(SIGBUS, &hold, nullptr);
}

void set_interrupt_advice(std::string advice) {
  const std::lock_guard lock(Watch::of_process().mutex);
  Watch::of_process().interrupt_advice = std::move(advice);
}

Deadline::Deadline(double seconds, const std::string& message, int status) {
  Watch::of_process().set(seconds, message, status);
}

Deadline::~Deadline() { Watch::of_process().set(0, {}, 0); }

void extend_deadline() {
  const std::lock_guard lock(Watch::of_process().mutex);
  Watch::of_process().since = std::chrono::steady_clock::now();
}

void end_process_within(double seconds, int status) { Watch::of_process().set(seconds, {}, status); }

}  // namespace clfit::cli
