// The signal witness, a program of its own so that killall clfit does not reach it. Besides answering the
// launcher, it does what a stopped launcher cannot: it keeps that and the program stopped or running
// together.
#include "process/signal_witness.hpp"

#include <poll.h>
#include <unistd.h>

#include "process/signals.hpp"

namespace {

using clfit::process::state_of_process;
using clfit::process::take_signal;
using clfit::process::WitnessRequest;

bool has_signal(const WitnessRequest& request) {
  siginfo_t info{};
  while (take_signal(request.signal_number, &info, request.wait_ms)) {
    if (info.si_pid == request.sender) return true;
  }
  return false;
}

}  // namespace

int main() {
  constexpr int check_period_ms = 50;
  const pid_t launcher = getppid();
  pid_t program = 0;
  if (read(STDIN_FILENO, &program, sizeof program) != sizeof program) return 2;
  bool has_program_stopped = false;
  int mismatch_count = 0;
  for (;;) {
    if (pollfd socket{STDIN_FILENO, POLLIN, 0}; poll(&socket, 1, check_period_ms) > 0) {
      WitnessRequest request;
      if (read(STDIN_FILENO, &request, sizeof request) != sizeof request) return 0;
      has_program_stopped = request.signal_number == WitnessRequest::launcher_stops;
      mismatch_count = 0;
      const bool answer = !has_program_stopped && has_signal(request);
      if (write(STDIN_FILENO, &answer, sizeof answer) != sizeof answer) return 0;
    } else if (state_of_process(launcher) != 'T' || state_of_process(program) == 'T') {
      mismatch_count = 0;
    } else if (++mismatch_count >= 2) {
      // One mismatch may be a signal on its way through the group. Two mean that only the program was
      // continued, or that only the launcher got SIGSTOP, which it cannot forward.
      has_program_stopped ? kill(launcher, SIGCONT) : kill(program, SIGSTOP);
      has_program_stopped = true;
      mismatch_count = 0;
    }
  }
}
