#include "accel/source/runner_process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <sstream>

#include "accel/board/memory.hpp"
#include "process/exec.hpp"

namespace clfit::accel {
namespace {

[[noreturn]] void throw_runner_error(const std::string& text) {
  Finding finding;
  std::istringstream parts(text);
  for (std::string* part : {&finding.id, &finding.message, &finding.fix, &finding.where})
    std::getline(parts, *part, '\0');
  refuse(std::move(finding));
}

}  // namespace

RunnerProcess::RunnerProcess(const RunnerSetup& setup, const UnitSource& source, std::string memory_path,
                             std::uint64_t memory_offset)
    : setup_(setup), source_(source), memory_path_(std::move(memory_path)), memory_offset_(memory_offset) {}

RunnerProcess::~RunnerProcess() { end(); }

/// A CPU gets ten times what the board allows its logic.
std::uint64_t RunnerProcess::timeout_seconds() const {
  const double seconds =
      10.0 * static_cast<double>(setup_.board.timeout_cycles) / static_cast<double>(setup_.board.clock_hertz);
  return static_cast<std::uint64_t>(std::clamp(seconds, 1.0, 1e6));
}

void RunnerProcess::launch() {
  std::vector<std::string> words{setup_.program,
                                 std::to_string(memory_offset_),
                                 std::to_string(buffer_memory_of(setup_.board).bytes),
                                 std::to_string(timeout_seconds()),
                                 source_.path,
                                 source_.kernel.name};
  for (const std::string& define : setup_.files.defines) words.push_back("-D" + define);
  for (const std::string& folder : setup_.files.include_folders) words.push_back("-I" + folder);
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
    process::refuse_start(words[0], errno);
  socket_ = io::Descriptor(ends[0]);
  const io::Descriptor theirs(ends[1]);

  // What a kernel prints goes to standard error, since the host program has taken standard output over.
  posix_spawn_file_actions_t actions{};
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, theirs.number(), runner_socket);
  ::posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  const io::Descriptor memory(::open(memory_path_.c_str(), O_RDWR | O_CLOEXEC));
  ::posix_spawn_file_actions_adddup2(&actions, memory.number(), runner_memory);
  // In a group of its own, it gets none of the terminal's signals. It ends when its socket closes.
  posix_spawnattr_t attributes{};
  ::posix_spawnattr_init(&attributes);
  sigset_t blocked{};
  ::sigemptyset(&blocked);
  ::sigaddset(&blocked, SIGTTOU);
  ::posix_spawnattr_setsigmask(&attributes, &blocked);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
  const int error =
      ::posix_spawn(&id_, words[0].c_str(), &actions, &attributes, process::exec_list(words).data(), environ);
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  if (error != 0) process::refuse_start(words[0], error);
}

void RunnerProcess::end() {
  socket_ = {};
  if (id_ != 0) ::waitpid(std::exchange(id_, 0), nullptr, 0);
}

SourceFault RunnerProcess::stray_fault(const Start& start, const RunnerReply& reply,
                                       std::string place) const {
  const std::uint64_t offset = start.buffer_offsets.at(reply.argument).value_or(0);
  const char* const cause = offset >= buffer_memory_of(setup_.board).bytes
                                ? "which is null or lies outside the board's memory"
                            : reply.offset_bytes < 0 ? "before its start"
                                                     : "beyond the end of the board's memory";
  const std::uint64_t address =
      offset == UINT64_MAX ? 0 : buffer_memory_of(setup_.board).unit_address + offset;
  return {make_finding(
              FindingId::accel_source_fault, Severity::error,
              fmt::format("in {}, work-item ({}) {} byte {} of \"{}\", {}.", source_.group_name(start.range),
                          fmt::join(reply.item, ", "), reply.is_write != 0 ? "writes" : "reads",
                          reply.offset_bytes, source_.facts.parameters.at(reply.argument).name, cause),
              "check the index in the kernel, and the range against the buffers' sizes.", std::move(place)),
          StrayAccess{address + reply.offset_bytes, reply.is_write != 0}};
}

std::optional<SourceFault> RunnerProcess::run(const Start& start) {
  if (id_ == 0) launch();
  std::memcpy(message_.data(), &start.range, sizeof start.range);
  std::ranges::copy(start.arguments, reinterpret_cast<std::byte*>(&message_[sizeof start.range]));
  ::send(socket_.number(), message_.data(), sizeof start.range + start.arguments.size(), MSG_NOSIGNAL);
  ssize_t size = 0;
  // A runner that ends before it has read the request resets the socket, and its reply follows that error.
  do {
    size = ::recv(socket_.number(), message_.data(), message_.size(), 0);
  } while (size < 0 && (errno == EINTR || errno == ECONNRESET));
  RunnerReply reply{.kind = RunnerReply::Kind::crash};
  std::string text;
  if (size >= static_cast<ssize_t>(sizeof reply)) {
    std::memcpy(static_cast<void*>(&reply), message_.data(), sizeof reply);
    text = message_.substr(sizeof reply, size - sizeof reply);
  }
  if (reply.kind == RunnerReply::Kind::done) return std::nullopt;
  if (reply.kind == RunnerReply::Kind::stray) return stray_fault(start, reply, std::move(text));

  end();
  if (reply.kind == RunnerReply::Kind::error) throw_runner_error(text);
  const auto finding = [&](std::string_view what, const char* fix) {
    return make_finding(FindingId::accel_source_fault, Severity::error,
                        fmt::format("{} {}.", source_.group_name(start.range), what), fix,
                        source_.facts.where);
  };
  if (reply.kind == RunnerReply::Kind::timeout) {
    return SourceFault{finding(fmt::format("did not end within {} s of processor time", timeout_seconds()),
                               "look for an endless loop, or raise the table's timeout_cycles."),
                       std::nullopt, /*never_ends=*/true};
  }
  return SourceFault{finding(
      "crashed the process that ran it",
      "check the indices of its local and private arrays, and any pointer that it makes from a number.")};
}

}  // namespace clfit::accel
