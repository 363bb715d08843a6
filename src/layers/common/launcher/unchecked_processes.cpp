#include "layers/common/launcher/unchecked_processes.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <ctime>

#include "base/host/free_memory.hpp"
#include "layers/common/launcher/layer_environment.hpp"

namespace clfit::layer {
namespace {

/// The path of a mapped file whose name starts as a loader's does. It is empty if there is none.
std::string mapped_loader(const std::string& maps) {
  for (const char* start : {"/libOpenCL.so", "/libOpenCL-"}) {
    const std::size_t name = maps.find(start);
    if (name == std::string::npos) continue;
    const std::size_t path = maps.find('/', maps.rfind('\n', name) + 1);
    return maps.substr(path, maps.find('\n', name) - path);
  }
  return {};
}

/// The value of OPENCL_LAYERS, and the text after it up to the next variable: ocl-icd puts zeros for colons.
std::string layers_in(const std::string& variables) {
  const std::string start("\0OPENCL_LAYERS=", sizeof "OPENCL_LAYERS=");
  const std::size_t name = ('\0' + variables).find(start);
  if (name == std::string::npos) return {};
  const std::size_t value = name + start.size() - 1;
  return variables.substr(value, variables.find('=', value) - value);
}

/// Only this user and root can enter the run's folder, through which the layer loads.
bool is_other_users_process(pid_t id) {
  struct stat process {};
  return ::stat(fmt::format("/proc/{}", id).c_str(), &process) == 0 && process.st_uid != ::geteuid() &&
         process.st_uid != 0;
}

}  // namespace

void UncheckedProcesses::sample(const process::Child& child) {
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start_;
  if (spent_seconds_ > 0.1 + elapsed.count() / 100) return;
  const std::clock_t start_ticks = std::clock();
  for (const pid_t id : child.running_processes()) examine(id);
  spent_seconds_ += static_cast<double>(std::clock() - start_ticks) / CLOCKS_PER_SEC;
}

void UncheckedProcesses::examine(pid_t id) {
  const std::filesystem::path folder = fmt::format("/proc/{}", id);
  const std::string maps = system_file(folder / "maps");
  if (maps.find(layer_link_.filename()) != std::string::npos) {
    unchecked_.erase(id);
    return;
  }
  const std::string loader = mapped_loader(maps);
  if (loader.empty() || maps.find(stand_in_file_name) != std::string::npos) return;
  const std::string variables = system_file(folder / "environ");
  const std::string name = system_file(folder / "comm");
  // A process that has ended or replaced itself meanwhile shows no variables either.
  if (name.empty() || mapped_loader(system_file(folder / "maps")) != loader) return;
  const auto [known, is_new] = knows_layers_.try_emplace(loader);
  if (is_new) known->second = knows_layers(loader);
  const bool lists_layer = layers_in(variables).find(layer_link_) != std::string::npos;
  if (known->second && lists_layer && !is_other_users_process(id)) return;
  unchecked_[id] = fmt::format("{} ({})", name.substr(0, name.size() - 1),
                               !lists_layer    ? "it lost the variable OPENCL_LAYERS"
                               : known->second ? "it runs as another user"
                                               : fmt::format("its loader, {}, ignores layers", loader));
}

std::set<std::string> UncheckedProcesses::described() const {
  std::set<std::string> descriptions;
  for (const auto& [id, description] : unchecked_) descriptions.insert(description);
  return descriptions;
}

}  // namespace clfit::layer
