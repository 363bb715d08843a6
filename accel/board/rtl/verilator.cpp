#include "accel/board/rtl/verilator.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <iostream>
#include <iterator>
#include <map>
#include <sstream>

#include "accel/board/rtl/verilator_output.hpp"
#include "base/error.hpp"
#include "base/host/disk_cache.hpp"
#include "base/host/parallel.hpp"
#include "base/text.hpp"
#include "io/file/descriptor.hpp"
#include "process/exec.hpp"

namespace clfit::accel {
namespace {

using Command = std::vector<std::string>;

constexpr std::string_view runtime_glue =
#include "runtime.in.inc"
    ;
constexpr std::string_view waveform_glue =
#include "waveform.in.inc"
    ;
constexpr std::string_view model_glue =
#include "model.in.inc"
    ;

/// An FPGA's registers start at zero, and delays mean nothing there. Two modules of one name are an error,
/// since Verilator would take either. The pass "gate" would copy a pipeline's long stall condition into each
/// stage of a divider, which takes three times as long to build and runs slower.
constexpr std::string_view verilator_flags =
    "--cc --prefix Vunit --Mdir . -fno-gate --no-timing --x-assign 0 --x-initial 0 --timescale-override "
    "1ps/1ps "
    "-Wno-fatal -Wno-lint -Wno-style -Werror-MODDUP --output-split-cfuncs 2000 ";
constexpr std::string_view compiler_flags =
    "-std=gnu++17 -w -fPIC -pthread -DVM_COVERAGE=0 -DVM_SC=0 -DVM_TIMING=0 -DVM_TRACE_FST=0 "
    "-DVM_TRACE_SAIF=0 ";

Command words_in(const std::string& text) {
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), {}};
}

Command operator+(Command first, const Command& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::string run_tool(const Command& command, const std::filesystem::path& folder = {}) {
  return process::output_of(command, process::Environment().entries(),
                            {.folder = folder, .with_errors = true});
}

/// Tools run in another folder, so a relative path would not lead to them.
std::string tool_path(const std::string& name) {
  const std::string path = process::find_program(name);
  const bool is_found = path.find('/') != std::string::npos && ::access(path.c_str(), X_OK) == 0;
  return is_found ? std::filesystem::absolute(path).string() : "";
}

struct Verilator {
  std::string path;
  std::string version;
};

Verilator find_verilator() {
  const std::string named = process::Environment().value_of("CLFIT_VERILATOR");
  const std::string name = named.empty() ? "verilator" : named;
  const std::string path = tool_path(name);
  const std::string version =
      path.empty() ? "" : process::output_of({path, "--version"}, process::Environment().entries());
  const Command words = words_in(version);
  if (words.size() < 2 || parsed_number<int>(words[1].substr(0, words[1].find('.'))).value_or(0) < 5) {
    refuse(FindingId::missing_tool,
           path.empty() ? fmt::format("Verilog is simulated with Verilator, and {} was not found.", name)
                        : fmt::format("{} is not Verilator 5 or later; it says: {}", path,
                                      first_errors(run_tool({path, "--version"}))),
           "install the package verilator, or name the program with CLFIT_VERILATOR. --source needs none.");
  }
  return {path, version};
}

Command find_compiler() {
  Command command = words_in(process::Environment().value_of("CXX"));
  const Command names = command.empty() ? Command{"c++", "g++", "clang++"} : Command{command[0]};
  command.resize(std::max<std::size_t>(command.size(), 1));
  for (const std::string& name : names) {
    command[0] = tool_path(name);
    if (!command[0].empty()) return command;
  }
  refuse(FindingId::missing_tool,
         fmt::format("Verilator's models need a C++ compiler, and {} was not found.", names[0]),
         "install the package g++, or name a compiler with CXX. --source needs none.");
}

/// Ctrl-C ends the tools at once, and this process when their folders have been removed.
class DeferredInterrupt {
 public:
  DeferredInterrupt() {
    sigset_t interrupt{};
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    pthread_sigmask(SIG_BLOCK, &interrupt, &earlier_);
  }
  DeferredInterrupt(const DeferredInterrupt&) = delete;
  DeferredInterrupt& operator=(const DeferredInterrupt&) = delete;
  ~DeferredInterrupt() { pthread_sigmask(SIG_SETMASK, &earlier_, nullptr); }

 private:
  sigset_t earlier_{};
};

struct SourceFile {
  std::string text;
  std::string flags;
};

/// One library, from the cache or on its way there.
struct LibraryBuild {
  std::string key;
  std::string_view glue;
  const Design* design = nullptr;
  std::string bytes;
  std::unique_ptr<TemporaryFolder> folder;
  std::vector<SourceFile> sources;
};

std::string model_key(const Design& design, bool is_traced) {
  std::string key = fmt::format("{} {} {}\n", verilator_flags, is_traced, design.top);
  for (const DesignFile& file : design.files)
    key += fmt::format("{} {} {}\n{}", file.name, file.is_included, file.text.size(), file.text);
  return key;
}

void verilate(const Verilator& verilator, const Design& design, bool is_traced,
              const TemporaryFolder& folder) {
  folder.write("done.vlt", fmt::format("`verilator_config\npublic_flat_rd -module \"{}\" -var \"ap_done\"\n",
                                       design.top));
  Command command = Command{verilator.path} +
                    words_in(std::string(verilator_flags) + (is_traced ? "--trace" : "")) +
                    Command{"--top-module", design.top, "done.vlt"};
  for (const DesignFile& file : design.files) {
    folder.write(file.name, file.text);
    if (!file.is_included) command.push_back(file.name);
  }
  const auto has = [](const std::string& messages, std::string_view words) {
    return messages.find(words) != std::string::npos;
  };
  std::string messages = run_tool(command, folder.path());
  // A .v file may be SystemVerilog, or may use its keywords as names. Older Verilators must unroll the shift
  // registers of an HLS tool's memory ports.
  for (const auto& [error, flags] : {std::pair{"syntax error", "+1364-2005ext+v"},
                                     {"BLKLOOPINIT", "--unroll-count 4096 --unroll-stmts 10000000"}}) {
    if (!has(messages, error)) continue;
    command = command + words_in(flags);
    if (const std::string again = run_tool(command, folder.path()); !has(again, error)) messages = again;
  }
  if (has(messages, "%Error") || folder.read("Vunit_classes.mk").empty()) refuse_verilog(design, messages);
}

/// Each compilation spends a second on Verilator's headers, so small files are joined. Code that runs once
/// is not optimised.
std::vector<SourceFile> model_sources(const TemporaryFolder& folder, bool is_traced) {
  constexpr std::uintmax_t joined_bytes = 1'000'000;
  folder.write("signals.inc", signal_lines(folder.read("Vunit.h"), folder.read("Vunit___024root.h")));
  const std::string flags =
      fmt::format("-fvisibility=hidden -DVM_TRACE={0:d} -DVM_TRACE_VCD={0:d}", is_traced);
  std::vector<SourceFile> sources{{std::string(model_glue), flags + " -O1"}};
  std::string cold_includes;
  std::uintmax_t cold_bytes = 0;
  std::uintmax_t bytes = 0;
  for (const auto& entry : std::filesystem::directory_iterator(folder.path())) {
    const std::string name = entry.path().filename();
    // A file with "vm_classes" only includes others, and nothing calls the functions for DPI.
    if (!name.starts_with("Vunit") || !name.ends_with(".cpp") ||
        name.find("_vm_classes_") != std::string::npos || name == "Vunit__Dpi.cpp")
      continue;
    const std::string include = fmt::format("#include \"{}\"\n", name);
    if (name.ends_with("__Slow.cpp")) {
      cold_includes += include;
      cold_bytes += entry.file_size();
      continue;
    }
    if (bytes > joined_bytes) {
      sources.push_back({"", flags + " -O1"});
      bytes = 0;
    }
    sources.back().text += include;
    bytes += entry.file_size();
  }
  if (cold_bytes > joined_bytes / 10) sources.push_back({"", flags + " -O0"});
  sources.back().text += cold_includes;
  return sources;
}

void run_compiler(const Command& command, const TemporaryFolder& folder, const std::string& output_name) {
  const std::string messages = run_tool(command + Command{"-o", output_name}, folder.path());
  if (std::filesystem::exists(folder.path() / output_name)) return;
  refuse(FindingId::missing_tool,
         fmt::format("{} could not compile Verilator's C++:\n  {}", command[0], first_errors(messages)),
         "name a compiler for C++17 with CXX, and see that TMPDIR has space.");
}

void build_libraries(const Verilator& verilator, const std::vector<LibraryBuild*>& builds, bool is_traced) {
  const Command compiler = find_compiler() + words_in(std::string(compiler_flags));
  const std::string root(trimmed(
      process::output_of({verilator.path, "--getenv", "VERILATOR_ROOT"}, process::Environment().entries())));
  parallel_for(builds.size(), [&](std::size_t index) {
    LibraryBuild& build = *builds[index];
    build.folder = std::make_unique<TemporaryFolder>();
    if (build.design != nullptr) verilate(verilator, *build.design, is_traced, *build.folder);
    build.sources = build.design != nullptr ? model_sources(*build.folder, is_traced)
                                            : std::vector<SourceFile>{{std::string(build.glue), "-O0"}};
  });

  std::vector<std::pair<const LibraryBuild*, std::size_t>> compilations;
  for (const LibraryBuild* build : builds) {
    for (std::size_t index = 0; index < build->sources.size(); ++index)
      compilations.emplace_back(build, index);
  }
  parallel_for(compilations.size(), [&](std::size_t task) {
    const auto [build, index] = compilations[task];
    const std::string name = fmt::format("part{}", index);
    build->folder->write(name + ".cpp", build->sources[index].text);
    run_compiler(compiler + words_in(build->sources[index].flags) +
                     Command{"-I" + root + "/include", "-I" + root + "/include/vltstd", "-c", name + ".cpp"},
                 *build->folder, name + ".o");
  });

  for (LibraryBuild* build : builds) {
    Command command = compiler + Command{"-shared", "-s", "-Wl,-Bsymbolic-functions"};
    for (std::size_t index = 0; index < build->sources.size(); ++index)
      command.push_back(fmt::format("part{}.o", index));
    run_compiler(command, *build->folder, "library.so");
    build->bytes = build->folder->read("library.so");
    build->folder.reset();
  }
}

/// The cache has checked these very bytes, so they are loaded from memory. Returns null on failure.
void* load_from_memory(const LibraryBuild& build) {
  // The loader knows a library by its path, so no descriptor's number may be used twice.
  static std::vector<io::Descriptor> files;
  const int file = files.emplace_back(::memfd_create("clfit-verilated", MFD_CLOEXEC)).number();
  if (::write(file, build.bytes.data(), build.bytes.size()) != std::ssize(build.bytes)) return nullptr;
  return ::dlopen(fmt::format("{}/{}", io::descriptor_folder, file).c_str(),
                  RTLD_NOW | (build.design == nullptr ? RTLD_GLOBAL : RTLD_LOCAL));
}

}  // namespace

void* LoadedLibrary::symbol(const char* name) const { return ::dlsym(handle_, name); }

VerilatedLibraries load_verilated(const std::vector<Design>& designs, bool is_traced) {
  static const Verilator verilator = find_verilator();
  static std::map<std::string, void*> loaded;
  const DiskCache cache(DiskCache::default_folder());
  const DeferredInterrupt deferred;

  std::vector<LibraryBuild> builds;
  const auto add = [&](std::string_view glue, const Design* design) {
    // Machines that share a cache may have different C libraries.
    std::array<char, 64> c_library{};
    ::confstr(_CS_GNU_LIBC_VERSION, c_library.data(), c_library.size());
    builds.push_back(
        {.key = fmt::format("{}\n{}\n{}\n{}\n{}", verilator.version, c_library.data(), compiler_flags, glue,
                            design != nullptr ? model_key(*design, is_traced) : ""),
         .glue = glue,
         .design = design});
  };
  add(runtime_glue, nullptr);
  if (is_traced) add(waveform_glue, nullptr);
  for (const Design& design : designs) add(model_glue, &design);

  std::vector<LibraryBuild*> missing;
  for (LibraryBuild& build : builds) {
    if (loaded.contains(build.key)) continue;
    build.bytes = cache.load(build.key).value_or("");
    const bool is_repeat = std::ranges::find(missing, build.key, &LibraryBuild::key) != missing.end();
    if (build.bytes.empty() && !is_repeat) missing.push_back(&build);
  }
  if (!missing.empty() && ::isatty(STDERR_FILENO) != 0)
    std::cerr << "Building the Verilog with Verilator. Later runs take it from the cache.\n";
  if (!missing.empty()) build_libraries(verilator, missing, is_traced);
  for (const LibraryBuild* build : missing) cache.store(build->key, build->bytes);

  VerilatedLibraries libraries;
  for (const LibraryBuild& build : builds) {
    if (!loaded.contains(build.key)) {
      void* const handle = load_from_memory(build);
      if (handle == nullptr) {
        const char* const cause = ::dlerror();
        refuse(FindingId::bad_rtl,
               fmt::format("the compiled Verilog cannot be loaded: {}.",
                           cause != nullptr ? cause : "out of memory"),
               "leave DPI out of the Verilog. If CXX is not this system's compiler, unset it, and empty the "
               "cache.");
      }
      loaded[build.key] = handle;
    }
    const LoadedLibrary library(loaded[build.key]);
    if (build.design != nullptr) {
      libraries.models.push_back(library);
    } else {
      (build.glue == runtime_glue ? libraries.runtime : libraries.waveform) = library;
    }
  }
  return libraries;
}

}  // namespace clfit::accel
