#include "process/exec.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <sstream>
#include <system_error>

#include "base/error.hpp"

namespace clfit::process {

Environment::Environment() {
  for (char** entry = environ; *entry != nullptr; ++entry) entries_.emplace_back(*entry);
}

std::size_t Environment::index_of(std::string_view name) const {
  const std::string start = fmt::format("{}=", name);
  return std::ranges::find_if(entries_, [&](const std::string& entry) { return entry.starts_with(start); }) -
         entries_.begin();
}

std::string Environment::value_of(std::string_view name) const {
  const std::size_t index = index_of(name);
  return index < entries_.size() ? entries_[index].substr(name.size() + 1) : "";
}

void Environment::set(std::string_view name, std::string_view value) {
  const std::size_t index = index_of(name);
  (index < entries_.size() ? entries_[index] : entries_.emplace_back()) = fmt::format("{}={}", name, value);
}

void Environment::set_default(std::string_view name, std::string_view value) {
  if (index_of(name) == entries_.size()) set(name, value);
}

void Environment::prepend(std::string_view name, std::string_view item) {
  const std::string rest = value_of(name);
  set(name, fmt::format("{}{}{}", item, rest.empty() ? "" : ":", rest));
}

std::vector<char*> exec_list(const std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  for (std::size_t at = 0; at < texts.size(); ++at) pointers[at] = const_cast<char*>(texts[at].c_str());
  return pointers;
}

std::string find_program(const std::string& name) {
  const char* search_path = std::getenv("PATH");
  if (name.find('/') != std::string::npos || search_path == nullptr) return name;
  std::istringstream folders(search_path);
  for (std::string folder; std::getline(folders, folder, ':');) {
    std::string path = fmt::format("{}/{}", folder.empty() ? "." : folder, name);
    std::error_code ignored;
    if (access(path.c_str(), X_OK) == 0 && std::filesystem::is_regular_file(path, ignored)) return path;
  }
  return name;
}

void refuse_start(const std::string& program, int error_number) {
  refuse(FindingId::cannot_start_client,
         fmt::format("{} cannot be started: {}.", program, std::generic_category().message(error_number)),
         "check its path, and that it may be executed; one in this folder needs ./ before its name.");
}

std::string output_of(const std::vector<std::string>& command, const std::vector<std::string>& variables,
                      const OutputOptions& options) {
  std::array<int, 2> pipe_ends{};
  if (pipe2(pipe_ends.data(), O_CLOEXEC) != 0) return {};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, pipe_ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  if (options.with_errors) {
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  } else {
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  }
  if (!options.folder.empty()) posix_spawn_file_actions_addchdir_np(&actions, options.folder.c_str());
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals{};
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  // A command that ignored this one could not wait for its own children.
  sigaddset(&signals, SIGCHLD);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  pid_t child = 0;
  const int error = posix_spawnp(&child, command[0].c_str(), &actions, &attributes, exec_list(command).data(),
                                 exec_list(variables).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  close(pipe_ends[1]);
  std::string text;
  std::array<char, 4096> chunk{};
  for (ssize_t size = 0; (size = TEMP_FAILURE_RETRY(read(pipe_ends[0], chunk.data(), chunk.size()))) > 0;)
    text.append(chunk.data(), size);
  close(pipe_ends[0]);
  if (error == 0) TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  return text;
}

}  // namespace clfit::process
