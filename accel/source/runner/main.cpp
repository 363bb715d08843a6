// The program that runs a kernel's source for the simulated board. It is a process of its own, so that a
// kernel that crashes or never ends takes only this process with it.
//
//   source-runner OFFSET BYTES SECONDS SOURCE KERNEL [-DMACRO | -IFOLDER]...
//
// Data memory is the BYTES at OFFSET in its file, and one start may take SECONDS of processor time.
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <set>

#include "accel/source/runner/guarded_kernel.hpp"
#include "base/error.hpp"

namespace clfit::accel {
namespace {

void send_reply(const RunnerReply& reply, std::string_view text) {
  std::string message(reinterpret_cast<const char*>(&reply), sizeof reply);
  message += text;
  ::send(runner_socket, message.data(), message.size(), MSG_NOSIGNAL);
}

void end_for_timeout(int /*signal*/) {
  constexpr RunnerReply reply{.kind = RunnerReply::Kind::timeout};
  ::send(runner_socket, &reply, sizeof reply, MSG_NOSIGNAL);
  ::_exit(1);
}

/// The timer counts processor time, so that a busy machine fails no kernel. Zero stops it.
void set_timer(long seconds) {
  const itimerval timer{.it_value = {.tv_sec = seconds}};
  ::setitimer(ITIMER_PROF, &timer, nullptr);
}

/// The memory lies between two wide gaps, in which an access that no guard sees ends this process.
std::span<std::byte> map_memory(std::uint64_t offset, std::uint64_t bytes) {
  constexpr std::uint64_t gap_bytes = std::uint64_t{1} << 28U;
  const std::uint64_t skipped = offset % ::sysconf(_SC_PAGESIZE);
  void* start =
      ::mmap(nullptr, bytes + 2 * gap_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start != MAP_FAILED) {
    start = ::mmap(static_cast<std::byte*>(start) + gap_bytes, skipped + bytes, PROT_READ | PROT_WRITE,
                   MAP_SHARED | MAP_FIXED, runner_memory, static_cast<off_t>(offset - skipped));
  }
  if (start == MAP_FAILED) throw std::bad_alloc();
  return {static_cast<std::byte*>(start) + skipped, bytes};
}

void serve(const std::vector<std::string>& words) {
  frontend::Options options{.file_name = words.at(3), .is_of_binary = true};
  for (std::size_t index = 5; index < words.size(); ++index)
    (words[index].starts_with("-D") ? options.defines : options.include_folders)
        .push_back(words[index].substr(2));
  GuardedKernel kernel(options, words.at(4), map_memory(std::stoull(words[0]), std::stoull(words[1])));
  const long seconds = std::stol(words[2]);
  std::signal(SIGPROF, end_for_timeout);

  std::vector<std::byte> request(max_message_bytes);
  std::set<Triple> local_sizes;
  for (;;) {
    const ssize_t size = TEMP_FAILURE_RETRY(::recv(runner_socket, request.data(), request.size(), 0));
    // Nothing needs to be released, and a runtime takes long over it.
    if (size < static_cast<ssize_t>(sizeof(StartRange))) ::_exit(0);
    StartRange range;
    std::memcpy(static_cast<void*>(&range), request.data(), sizeof range);
    // A runtime may compile the kernel once more for each local size, as part of its first launch.
    constexpr long compiling_seconds = 20;
    set_timer(seconds + (local_sizes.insert(range.local_size).second ? compiling_seconds : 0));
    std::string place;
    const RunnerReply reply = kernel.run(range, std::span(request).first(size).subspan(sizeof range), place);
    set_timer(0);
    std::fflush(stdout);
    send_reply(reply, place);
  }
}

}  // namespace
}  // namespace clfit::accel

int main(int argc, char** argv) {
  using namespace clfit;
  const rlimit no_core{};
  ::setrlimit(RLIMIT_CORE, &no_core);
  // PoCL then lists first a device that runs a group on the calling thread, which takes a fifth of the time.
  ::setenv("POCL_DEVICES", "basic pthread", 1);
  try {
    accel::serve({argv + 1, argv + argc});
  } catch (...) {
    const Finding finding = error_in(std::current_exception()).finding();
    std::string text;
    for (const std::string& part : {finding.id, finding.message, finding.fix, finding.where})
      text += part.substr(0, accel::max_message_bytes / 5) + '\0';
    accel::send_reply({.kind = accel::RunnerReply::Kind::error}, text);
  }
  ::_exit(1);
}
