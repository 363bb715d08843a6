// A library for LD_PRELOAD that signals its process once, just before a chosen call:
//   FAULTY_FILE_CALL     "rename NAME" (to that name), "remove NAME" or "lock NAME", without the folder
//   FAULTY_FILE_SIGNAL   the signal's number
#include <dlfcn.h>
#include <fcntl.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <string>

namespace {

void meet_file_fault(const std::string& verb, const std::filesystem::path& file) {
  static std::atomic<bool> has_met = false;
  const char* call = std::getenv("FAULTY_FILE_CALL");
  const char* signal_number = std::getenv("FAULTY_FILE_SIGNAL");
  if (call == nullptr || signal_number == nullptr || call != verb + " " + file.filename().string()) return;
  if (!has_met.exchange(true)) std::raise(std::stoi(signal_number));
}

template <class... Parameters>
int call_next(const char* name, Parameters... parameters) {
  return reinterpret_cast<int (*)(Parameters...)>(dlsym(RTLD_NEXT, name))(parameters...);
}

}  // namespace

// The labels spare these from matching the C library's declarations.
int faulty_rename(const char* from, const char* to) __asm__("rename");
int faulty_unlink(const char* path) __asm__("unlink");
int faulty_remove(const char* path) __asm__("remove");
int faulty_fcntl(int descriptor, int operation, void* argument) __asm__("fcntl");

int faulty_rename(const char* from, const char* to) {
  meet_file_fault("rename", to);
  return call_next("rename", from, to);
}

int faulty_unlink(const char* path) {
  meet_file_fault("remove", path);
  return call_next("unlink", path);
}

int faulty_remove(const char* path) {
  meet_file_fault("remove", path);
  return call_next("remove", path);
}

int faulty_fcntl(int descriptor, int operation, void* argument) {
  if (std::error_code ignored; operation == F_OFD_SETLK) {
    meet_file_fault("lock",
                    std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(descriptor), ignored));
  }
  return call_next("fcntl", descriptor, operation, argument);
}
