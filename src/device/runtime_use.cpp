#include "device/runtime_use.hpp"

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <span>
#include <string>
#include <vector>

#include "base/error.hpp"

namespace clfit::device {
namespace {

std::atomic<bool> has_used_runtime = false;
std::atomic<bool> has_parents_runtime = false;
/// How many libraries were loaded when this process last forked, and when its parent forked it.
std::atomic<std::size_t> libraries_at_fork = 0;
std::atomic<std::size_t> inherited_libraries = 0;

/// Visits the loaded libraries, in the order in which they were loaded. The program's own name is empty.
template <class Visitor>
void for_each_library(Visitor visit) {
  dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t /*size_bytes*/, void* visitor) {
        (*static_cast<Visitor*>(visitor))(*library);
        return 0;
      },
      &visit);
}

std::vector<std::string> loaded_libraries() {
  std::vector<std::string> paths;
  for_each_library([&](const dl_phdr_info& library) { paths.emplace_back(library.dlpi_name); });
  return paths;
}

/// The libraries that hold code at any of these addresses.
std::vector<std::string> libraries_with(std::span<void* const> addresses) {
  std::vector<std::string> paths;
  for_each_library([&](const dl_phdr_info& library) {
    for (const auto& segment : std::span(library.dlpi_phdr, library.dlpi_phnum)) {
      const auto is_inside = [&](void* address) {
        return reinterpret_cast<std::uintptr_t>(address) - library.dlpi_addr - segment.p_vaddr <
               segment.p_memsz;
      };
      if (segment.p_type == PT_LOAD && std::ranges::any_of(addresses, is_inside))
        paths.emplace_back(library.dlpi_name);
    }
  });
  return paths;
}

/// A driver exports the function through which a loader finds it, and leaves the plain API to the loader.
bool is_driver(const std::string& path) {
  void* const library = path.empty() ? nullptr : dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) return false;
  const auto defines = [&](const char* name) {
    Dl_info place;
    return dladdr(dlsym(library, name), &place) != 0 && path == place.dli_fname;
  };
  const bool result = defines("clGetExtensionFunctionAddress") && !defines("clGetPlatformIDs");
  dlclose(library);
  return result;
}

/// Returns how many libraries were loaded at the first call. A driver among those is linked to the program,
/// which does not show that it was started.
std::size_t watch_forks() {
  static const std::size_t libraries_at_start = [] {
    const auto before_fork = [] {
      if (!has_used_runtime) libraries_at_fork = loaded_libraries().size();
    };
    const auto in_child = [] {
      has_parents_runtime = has_used_runtime.load();
      inherited_libraries = libraries_at_fork.load();
    };
    pthread_atfork(before_fork, nullptr, in_child);
    return loaded_libraries().size();
  }();
  return libraries_at_start;
}

/// The program may start a runtime by itself and fork before it first calls clfit.
[[maybe_unused]] const std::size_t watches_forks_from_start = watch_forks();

}  // namespace

void begin_runtime_use() {
  if (!has_used_runtime) {
    bool has_driver = false;
    const std::vector<std::string> libraries = loaded_libraries();
    for (std::size_t index = watch_forks(); index < libraries.size(); ++index) {
      if (!is_driver(libraries[index])) continue;
      has_driver = true;
      if (index < inherited_libraries) has_parents_runtime = true;
    }
    if (!has_driver) require_memory_to_start_runtime();
    has_used_runtime = true;
  }
  check_may_wait();
}

bool is_forked_child() { return has_parents_runtime; }

void check_not_forked() {
  if (!is_forked_child()) return;
  refuse(FindingId::used_after_fork,
         "this process was forked after OpenCL had been started, and a runtime's threads do not survive a "
         "fork.",
         "fork before the first use of clfit or OpenCL, or start the child with exec or posix_spawn.");
}

bool is_called_by_runtime() {
  // A runtime's own thread always has the driver on its stack, so a thread that once lacked it is the
  // program's own.
  thread_local bool is_programs_thread = false;
  if (is_programs_thread) return false;
  std::array<void*, 128> frames{};
  const int count = backtrace(frames.data(), frames.size());
  is_programs_thread = std::ranges::none_of(libraries_with(std::span(frames).first(count)), is_driver);
  return !is_programs_thread;
}

void check_may_wait() {
  check_not_forked();
  if (!is_called_by_runtime()) return;
  refuse(FindingId::used_in_callback,
         "clfit was called from an OpenCL callback, and would wait for the thread that runs the callback.",
         "let the callback signal one of the program's own threads, and call clfit there.");
}

}  // namespace clfit::device
