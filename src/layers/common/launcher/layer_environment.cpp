#include "layers/common/launcher/layer_environment.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <sstream>

#include "base/error.hpp"
#include "base/host/free_memory.hpp"

namespace clfit::layer {
namespace {

namespace fs = std::filesystem;

constexpr const char* loader_name = "libOpenCL.so.1";
/// The stand-in loader lies beside the layers.
inline constexpr const char* stand_in_file_name = "libclfit_check_loader.so";

/// Returns the OpenCL loader that the dynamic linker would give the program, or the shell if the program is a
/// script. The linker lists the libraries without running any of their code.
std::string loader_of(const std::string& program, process::Environment environment) {
  Dl_info linker{};
  if (dladdr(reinterpret_cast<void*>(getauxval(AT_BASE)), &linker) == 0) return {};
  environment.set("LD_PRELOAD", fmt::format("{}:{}", environment.value_of("LD_PRELOAD"), loader_name));
  for (const std::string& path : {process::find_program(program), std::string("/bin/sh")}) {
    std::istringstream lines(process::output_of({linker.dli_fname, "--list", path}, environment.entries()));
    for (std::string line; std::getline(lines, line);) {
      const std::size_t end = line.rfind(" (0x");
      if (line.find("libOpenCL.so") == std::string::npos || end == std::string::npos) continue;
      const std::size_t arrow = line.find("=> ");
      const std::size_t begin = arrow != std::string::npos ? arrow + 3 : line.find_first_not_of('\t');
      return fs::absolute(line.substr(begin, end - begin)).string();
    }
  }
  return {};
}

/// Lists of libraries cannot hold a path with a colon or a space, but they can hold a link to it.
std::string linked(const fs::path& library, const fs::path& link) {
  if (!fs::exists(library)) {
    refuse(FindingId::left_out, fmt::format("{} is missing.", library.lexically_normal().string()),
           "install OpenCL headers that have CL/cl_layer.h, then build or install clfit again.");
  }
  fs::create_symlink(library, link);
  return link.string();
}

/// The last layer is the first to see a call. A process loads a file once, so an outer run's link to the same
/// layer is removed.
std::string with_last_layer(const std::string& layers, const fs::path& layer) {
  std::istringstream items(layers);
  std::string list;
  for (std::string item; std::getline(items, item, ':');) {
    if (fs::path(item).filename() != layer.filename()) list += item + ':';
  }
  return list + layer.string();
}

/// Whether the OpenCL loader in this file loads layers.
bool knows_layers(const std::string& loader) {
  // Such a loader looks this function up by name.
  return system_file(loader).find("clInitLayer") != std::string_view::npos;
}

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

RunFolder::RunFolder() {
  const char* parent = std::getenv("TMPDIR");
  const bool is_usable = parent != nullptr && *parent == '/' && std::strpbrk(parent, ":; ") == nullptr;
  std::string pattern = fmt::format("{}/clfit-check-XXXXXX", is_usable ? parent : "/tmp");
  if (mkdtemp(pattern.data()) == nullptr) {
    refuse(FindingId::check_setup, fmt::format("{} cannot be made: {}.", pattern, std::strerror(errno)),
           "point TMPDIR at a folder that can be written.");
  }
  path_ = pattern;
}

RunFolder::~RunFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

process::Environment environment_with_layer(const std::string& program, const fs::path& layer,
                                            const fs::path& run_folder) {
  process::Environment environment;
  const std::string loader = loader_of(program, environment);
  const std::string link = linked(layer, run_folder / layer.filename());
  environment.set("OPENCL_LAYERS", with_last_layer(environment.value_of("OPENCL_LAYERS"), link));
  // The stand-in loader reads this variable, and may have been preloaded by an outer run.
  environment.set("CLFIT_CHECK_LAYER", link);
  // These libraries would load binaries from their caches, and the layer needs source.
  environment.set_default("PYOPENCL_NO_CACHE", "1");
  environment.set_default("OPENCV_OPENCL_CACHE_ENABLE", "0");
  if (loader.empty() || knows_layers(loader)) return environment;

  environment.set("CLFIT_CHECK_LOADER", loader);
  // Preloading wins over a program's own search path, and the folder serves those that dlopen libOpenCL.so.
  const fs::path stand_in = layer.parent_path() / stand_in_file_name;
  environment.prepend("LD_PRELOAD", linked(stand_in, run_folder / loader_name));
  environment.prepend("LD_LIBRARY_PATH", run_folder.string());
  linked(stand_in, run_folder / "libOpenCL.so");
  // AddressSanitizer would insist on being the first library.
  environment.prepend("ASAN_OPTIONS", "verify_asan_link_order=0");
  return environment;
}

void UncheckedProcesses::sample(const process::Child& child) {
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start_;
  if (spent_seconds_ > 0.1 + elapsed.count() / 100) return;
  const std::clock_t start_ticks = std::clock();
  for (const pid_t id : child.running_processes()) examine(id);
  spent_seconds_ += static_cast<double>(std::clock() - start_ticks) / CLOCKS_PER_SEC;
}

void UncheckedProcesses::examine(pid_t id) {
  const fs::path folder = fmt::format("/proc/{}", id);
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
