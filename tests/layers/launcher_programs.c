/* Programs for the tests of signals, descriptors and child processes. */
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "case.h"

static void make_mistake(void) { clRetainKernel(NULL); }

static void print_signal(int number) {
  const char line[] = {'0' + number / 10, '0' + number % 10, '\n'};
  if (write(STDOUT_FILENO, line, sizeof line) < 0) _exit(1);
}

/* Prints its process id, and then each of the named signals as it comes, until standard input ends. */
PROGRAM(print_signals) {
  for (char** word = words; *word != NULL; ++word)
    sigaction(atoi(*word), &(struct sigaction){.sa_handler = print_signal, .sa_flags = SA_RESTART}, NULL);
  dprintf(STDOUT_FILENO, "%d\n", getpid());
  getchar();
}

/* FILE. It gives that file every low descriptor, makes a mistake, and writes 42. */
PROGRAM(reuse_descriptors) {
  const int file = open(words[0], O_WRONLY | O_CREAT, 0600);
  for (int number = 0; number < 64; ++number) dup2(file, number);
  make_mistake();
  dprintf(file, "42");
}

/* Its child makes a mistake once the parent has ended, and with "later", once standard input has ended too.
 */
PROGRAM(leave_a_child) {
  int ends[2];
  if (pipe(ends) != 0 || fork() != 0) return;
  close(ends[1]);
  if (read(ends[0], ends, 1) == 0 && words[0] != NULL) getchar();
  usleep(100000);
  make_mistake();
  _exit(0);
}

/* COUNT calls each in a parent and in its child, at the same time. */
PROGRAM(call_in_two_processes) {
  const pid_t child = fork();
  for (int left = atoi(words[0]); left > 0; --left) clFlush(queue);
  if (child == 0) _exit(0);
  wait(NULL);
}

/* COUNT different mistakes. */
PROGRAM(many_mistakes) {
  cl_program program;
  clGetKernelInfo(ramp(), CL_KERNEL_PROGRAM, sizeof program, &program, NULL);
  for (int at = 0; at < atoi(words[0]); ++at) {
    char name[32];
    snprintf(name, sizeof name, "absent_%d", at);
    clCreateKernel(program, name, NULL);
  }
}

PROGRAM(end_without_exit) { _exit(0); }

/* The checker's parser does not know statement expressions. */
// Only the driver is told what WORD means.
PROGRAM(unreadable_kernel) {
  run(WITH(build("kernel void k(global int* v) { v[0] = WORD; }", ""), empty(4)), 1, 0);
}
