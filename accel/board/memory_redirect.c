// A library for LD_PRELOAD that points PoCL's almaif driver at a simulated board.
//
// The driver opens /dev/mem and has no setting for anything else. Here that name, and any other for the same
// device, opens the regular file that CLFIT_BOARD_FILE names, or fails. It never reaches the device.
#define _GNU_SOURCE
// These would rename or wrap the functions that this file defines.
#undef _FILE_OFFSET_BITS
#undef _TIME_BITS
#undef _FORTIFY_SOURCE

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// The tests guard a decoy instead, so that a broken guard does no harm.
#ifndef CLFIT_GUARDED_PATH
#define CLFIT_GUARDED_PATH "/dev/mem"
#endif

static int open_unguarded(int folder, const char* path, int flags, mode_t mode) {
  int (*next)(int, const char*, int, ...) = NULL;
  *(void**)&next = dlsym(RTLD_NEXT, "openat64");
  if (next != NULL) return next(folder, path, flags, mode);
  errno = ENOSYS;
  return -1;
}

static bool is_guarded(int folder, const char* path) {
  if (strcmp(path, CLFIT_GUARDED_PATH) == 0) return true;
  struct stat64 guarded;
  struct stat64 named;
  if (stat64(CLFIT_GUARDED_PATH, &guarded) != 0 || fstatat64(folder, path, &named, 0) != 0) return false;
  if (S_ISCHR(named.st_mode) && S_ISCHR(guarded.st_mode)) return named.st_rdev == guarded.st_rdev;
  return named.st_dev == guarded.st_dev && named.st_ino == guarded.st_ino;
}

static int refuse(const char* cause) {
  fprintf(stderr, "error[bad-board-file]: %s stays closed, and CLFIT_BOARD_FILE %s.\n  fix: %s\n",
          CLFIT_GUARDED_PATH, cause,
          "run the program under clfit accel board, or set the variables that it prints.");
  errno = EACCES;
  return -1;
}

static int open_board_file(int flags) {
  const char* path = getenv("CLFIT_BOARD_FILE");
  if (path == NULL || *path == '\0') return refuse("is not set");
  // O_PATH pins the file without opening it, so nothing can take its place between the check and the open.
  const int pinned = open_unguarded(AT_FDCWD, path, O_PATH | O_CLOEXEC, 0);
  if (pinned < 0) return refuse("names no file");
  char pinned_path[32];
  snprintf(pinned_path, sizeof pinned_path, "/proc/self/fd/%d", pinned);
  struct stat64 status;
  const bool is_plain =
      fstat64(pinned, &status) == 0 && S_ISREG(status.st_mode) && !is_guarded(AT_FDCWD, pinned_path);
  const int file = is_plain ? open_unguarded(AT_FDCWD, pinned_path, flags & (O_ACCMODE | O_CLOEXEC), 0) : -1;
  close(pinned);
  return file >= 0 ? file : refuse(is_plain ? "cannot be opened" : "is not a regular file");
}

static int open_guarded(int folder, const char* path, int flags, mode_t mode) {
  const int earlier_error = errno;
  if (path != NULL && is_guarded(folder, path)) return open_board_file(flags);
  errno = earlier_error;
  return open_unguarded(folder, path, flags, mode);
}

static mode_t mode_argument(int flags, va_list rest) {
  return (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
}

// Every name under which the C library offers open(). Those with underscores are for fortified callers.

int openat(int fd, const char* file, int oflag, ...) {
  va_list rest;
  va_start(rest, oflag);
  const mode_t mode = mode_argument(oflag, rest);
  va_end(rest);
  return open_guarded(fd, file, oflag, mode);
}

int open(const char* file, int oflag, ...) {
  va_list rest;
  va_start(rest, oflag);
  const mode_t mode = mode_argument(oflag, rest);
  va_end(rest);
  return open_guarded(AT_FDCWD, file, oflag, mode);
}

int __open_2(const char* path, int flags) { return open_guarded(AT_FDCWD, path, flags, 0); }
int __openat_2(int folder, const char* path, int flags) { return open_guarded(folder, path, flags, 0); }

int open64(const char* file, int oflag, ...) __attribute__((alias("open")));
int openat64(int fd, const char* file, int oflag, ...) __attribute__((alias("openat")));
int __open64_2(const char* path, int flags) __attribute__((alias("__open_2")));
int __openat64_2(int folder, const char* path, int flags) __attribute__((alias("__openat_2")));
