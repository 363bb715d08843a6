#include "layers/common/launcher/layer_environment.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <sys/auxv.h>

#include <fstream>
#include <sstream>

#include "base/error.hpp"
#include "process/exec.hpp"

namespace clfit::layer {
namespace {

namespace fs = std::filesystem;

constexpr const char* loader_name = "libOpenCL.so.1";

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

}  // namespace

bool knows_layers(const std::string& loader) {
  std::ostringstream bytes;
  bytes << std::ifstream(loader, std::ios::binary).rdbuf();
  // Such a loader looks this function up by name.
  return bytes.view().find("clInitLayer") != std::string_view::npos;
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

}  // namespace clfit::layer
