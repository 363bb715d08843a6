#include "clang/limits.hpp"

#include <llvm/Support/ErrorHandling.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <new>

#include "frontend/clang/protocol.hpp"

namespace clfit::parser {
namespace {

constexpr rlim_t max_cpu_seconds = 20;
constexpr rlim_t max_memory_gibibytes = 4;
constexpr std::size_t stack_bytes = std::size_t{64} << 20U;
constexpr std::size_t stack_guard_bytes = std::size_t{1} << 20U;

/// These are made beforehand, since they are sent from a signal handler or without memory.
std::string refusal_for(const std::string& message, const std::string& fix) {
  return frontend::protocol::framed({std::string(frontend::protocol::too_large_result), message, fix, ""});
}
const std::string too_slow = refusal_for(
    "reading the program takes more than " + std::to_string(max_cpu_seconds) + " s of processor time.",
    "split the program, and pass large tables as arrays.");
const std::string too_big =
    refusal_for("reading the program takes more than " + std::to_string(max_memory_gibibytes) +
                    " GiB of memory, or more than this process may have.",
                "split the program, and pass large tables as arrays.");
const std::string too_deep = refusal_for(
    "the program's expressions, statements, types or macros nest too deep.", "nest them less deeply.");

std::uintptr_t stack_top = 0;

[[noreturn]] void send_and_end(const std::string& refusal) {
  frontend::protocol::send_framed(STDIN_FILENO, refusal);
  std::_Exit(EXIT_SUCCESS);
}

/// After any fault other than the stack's overflow it returns, and the fault then ends the process.
void on_signal(int number, siginfo_t* information, void* /*context*/) {
  if (number == SIGXCPU) send_and_end(too_slow);
  const std::uintptr_t depth_bytes = stack_top - reinterpret_cast<std::uintptr_t>(information->si_addr);
  if (depth_bytes <= stack_bytes + stack_guard_bytes) send_and_end(too_deep);
}

template <class Resource>
void lower_limit(Resource resource, rlim_t most) {
  rlimit limit{};
  getrlimit(resource, &limit);
  limit.rlim_cur = std::min(limit.rlim_cur, most);
  setrlimit(resource, &limit);
}

void* start_work(void* work) {
  static std::array<char, 1U << 16U> handler_stack;
  const stack_t alternate{.ss_sp = handler_stack.data(), .ss_size = handler_stack.size()};
  sigaltstack(&alternate, nullptr);
  stack_top = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  reinterpret_cast<void (*)()>(work)();
  return nullptr;
}

}  // namespace

void run_within_limits(void (*work)()) {
  struct sigaction action {};
  action.sa_sigaction = on_signal;
  action.sa_flags = static_cast<int>(SA_SIGINFO | SA_ONSTACK | SA_RESETHAND);
  for (const int number : {SIGXCPU, SIGSEGV}) sigaction(number, &action, nullptr);
  std::set_new_handler([] { send_and_end(too_big); });
  llvm::install_bad_alloc_error_handler([](void*, const char*, bool) { send_and_end(too_big); });
  lower_limit(RLIMIT_CPU, max_cpu_seconds);
  lower_limit(RLIMIT_DATA, max_memory_gibibytes << 30U);
  lower_limit(RLIMIT_CORE, 0);

  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stack_bytes);
  pthread_attr_setguardsize(&attributes, stack_guard_bytes);
  pthread_t thread{};
  // Where no further thread is allowed, the main one's stack serves for all but very deep programs.
  if (pthread_create(&thread, &attributes, start_work, reinterpret_cast<void*>(work)) != 0)
    start_work(reinterpret_cast<void*>(work));
  pthread_join(thread, nullptr);
  std::abort();
}

}  // namespace clfit::parser
