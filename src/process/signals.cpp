#include "process/signals.hpp"

#include <pthread.h>

namespace clfit::process {
namespace {

struct SignalState {
  SignalState() {
    pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
    sigemptyset(&ignored);
    for (int number = 1; number < NSIG; ++number) {
      struct sigaction action {};
      if (sigaction(number, nullptr, &action) == 0 && action.sa_handler == SIG_IGN)
        sigaddset(&ignored, number);
    }
  }

  sigset_t blocked{};
  sigset_t ignored{};
};

/// The state is recorded before main(), which changes some signals for the command's own use.
const SignalState inherited_signals;

}  // namespace

void block_all_signals() {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, nullptr);
}

void restore_inherited_signals() {
  for (int number = 1; number < NSIG; ++number)
    std::signal(number, sigismember(&inherited_signals.ignored, number) == 1 ? SIG_IGN : SIG_DFL);
  pthread_sigmask(SIG_SETMASK, &inherited_signals.blocked, nullptr);
}

void take_default_action(int number) {
  sigset_t only;
  sigset_t before;
  sigemptyset(&only);
  sigaddset(&only, number);
  std::signal(number, SIG_DFL);
  std::raise(number);
  pthread_sigmask(SIG_UNBLOCK, &only, &before);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

}  // namespace clfit::process
