#include "device/program/build_setting.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <vector>

namespace clfit::device {
namespace {

/// The beginnings of the names of the variables that OpenCL's loaders, layers, runtimes and compilers read.
/// The whole environment would not do, since it differs in every shell and every batch job.
constexpr auto runtime_variable_prefixes = std::to_array<std::string_view>(
    {// Loaders, layers, Clang, Oclgrind, Intel's CPU runtime and PoCL.
     "OPENCL", "OCL", "CL_", "CLI_", "LD_", "LLVM", "CLANG", "CCC_", "VOLCANO_", "POCL_",
     // Intel's GPUs and FPGAs, and Xilinx.
     "IGC_", "NEO", "INTEL", "ZE_", "Override", "ACL_", "AOCL_", "XCL_", "XILINX_",
     // AMD, NVIDIA, Arm and clvk.
     "AMD", "GPU_", "HSA_", "ROC", "CUDA_", "NV", "__NV", "MALI_", "CLVK_", "CLSPV_", "VK_",
     // Mesa and its drivers.
     "MESA_", "RUSTICL_", "CLOVER_", "CLC_", "GALLI", "LP_", "NIR_", "ACO_", "R600_", "RADEON", "RADV_",
     "IR3_", "PAN_", "ZINK_", "ASAHI_", "AGX_"});

/// Returns the variables that a runtime may read, as sorted "NAME=VALUE" entries.
std::vector<std::string> runtime_variables() {
  std::vector<std::string> variables;
  // This switch makes Intel's GPU driver read hundreds of variables that have no common prefix.
  const bool takes_all = std::getenv("NEOReadDebugKeys") != nullptr;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    const auto begins_it = [&](std::string_view prefix) { return variable.starts_with(prefix); };
    if (takes_all || std::ranges::any_of(runtime_variable_prefixes, begins_it))
      variables.emplace_back(variable);
  }
  std::ranges::sort(variables);
  return variables;
}

/// Returns a text that changes when the file, or an entry of the folder, is replaced or written. It is empty
/// if the path does not exist.
std::string stamp_of(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return {};
  return fmt::format("{} {} {}.{}", path, status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

/// A driver that is rebuilt, or whose compiler is replaced, may still report the same version. The compiler
/// is often a library of its own that is not loaded yet, so the places where it is installed stand for it.
std::string describe_driver_files(cl_platform_id platform) {
  std::string stamps = stamp_of("/etc/ld.so.cache");
  Dl_info library{};
  const void* function = driver.clGetExtensionFunctionAddressForPlatform(platform, "clIcdGetPlatformIDsKHR");
  if (function == nullptr || dladdr(function, &library) == 0) return stamps;
  return stamps + stamp_of(library.dli_fname) +
         stamp_of(std::filesystem::path(library.dli_fname).parent_path());
}

/// Hosts that share a home folder may give one name to processors with different instruction sets.
std::string describe_processor() {
  std::ifstream file("/proc/cpuinfo");
  std::string description;
  for (std::string line; std::getline(file, line) && !line.empty();) {
    for (const char* field : {"model", "cpu family", "flags", "Features", "CPU part", "isa"}) {
      if (line.starts_with(field)) description += line;
    }
  }
  return description;
}

/// Splits options, lists of paths and "NAME=VALUE" alike.
std::vector<std::string> setting_words(std::string_view text) {
  constexpr std::string_view separators = " \t\n\"'=:;,";
  std::vector<std::string> words;
  for (std::size_t end = 0;;) {
    const std::size_t begin = text.find_first_not_of(separators, end);
    if (begin == std::string_view::npos) return words;
    end = text.find_first_of(separators, begin);
    words.emplace_back(text.substr(begin, end - begin));
  }
}

bool names_further_source(std::string_view word) {
  constexpr std::array options{"-include", "--include", "-imacros", "--imacros", "--pre-include", "@"};
  return std::ranges::any_of(options, [&](const char* option) { return word.starts_with(option); });
}

}  // namespace

std::string describe_runtime(const Device& device) {
  // Runtimes read most variables once, as they start, so a later change may or may not count.
  static const auto* const first_variables = new std::vector<std::string>(runtime_variables());
  auto* const platform = info_of(device.id).require<cl_platform_id>(CL_DEVICE_PLATFORM, "query a device");
  const DeviceInfo& info = device.info;
  const std::array parts{info.platform,
                         info_of(platform).text(CL_PLATFORM_VERSION),
                         info.vendor,
                         info.name,
                         info.version,
                         info.driver_version,
                         info_of(device.id).text(CL_DEVICE_EXTENSIONS),
                         describe_driver_files(platform),
                         info.type == DeviceType::cpu ? describe_processor() : ""};
  return fmt::format("{}{}", parts, *first_variables);
}

std::optional<std::string> describe_options(std::string_view options) {
  std::vector<std::string> texts = runtime_variables();
  texts.emplace_back(options);
  std::vector<std::string> stamps;
  for (const std::string& text : texts) {
    for (const std::string& word : setting_words(text)) {
      if (names_further_source(word)) return std::nullopt;
      std::error_code unreadable;
      if (word.find_first_of("/.") != std::string::npos && std::filesystem::is_regular_file(word, unreadable))
        stamps.push_back(stamp_of(word));
    }
  }
  return fmt::format("{}{}", texts, stamps);
}

}  // namespace clfit::device
