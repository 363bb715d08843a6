#include "frontend/clang/parser_path.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <span>
#include <sstream>
#include <vector>

#include "base/error.hpp"

namespace clfit::frontend {
namespace {

struct OwnFile {
  std::filesystem::path path;
  std::string run_path;
};

std::string run_path_in(ElfW(Addr) base, const ElfW(Phdr) & dynamic_segment) {
  ElfW(Addr) strings = 0;
  const ElfW(Dyn)* run_path = nullptr;
  for (const auto* entry = std::bit_cast<const ElfW(Dyn)*>(base + dynamic_segment.p_vaddr);
       entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_STRTAB) strings = entry->d_un.d_ptr;
    if (entry->d_tag == DT_RUNPATH || entry->d_tag == DT_RPATH) run_path = entry;
  }
  // The loader relocates the entry on some architectures only.
  if (strings < base) strings += base;
  return run_path != nullptr ? std::bit_cast<const char*>(strings + run_path->d_un.d_val) : "";
}

/// This avoids dladdr, which waits for a dlopen in another thread.
int describe_if_own(dl_phdr_info* file, std::size_t /*size*/, void* result) {
  const std::span segments(file->dlpi_phdr, file->dlpi_phnum);
  const auto address = reinterpret_cast<std::uintptr_t>(&describe_if_own) - file->dlpi_addr;
  const auto holds_this_code = [&](const ElfW(Phdr) & segment) {
    return segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_memsz;
  };
  if (std::none_of(segments.begin(), segments.end(), holds_this_code)) return 0;
  OwnFile& own = *static_cast<OwnFile*>(result);
  own.path = *file->dlpi_name != '\0' ? file->dlpi_name : "/proc/self/exe";
  for (const ElfW(Phdr) & segment : segments) {
    if (segment.p_type == PT_DYNAMIC) own.run_path = run_path_in(file->dlpi_addr, segment);
  }
  return 1;
}

std::vector<std::filesystem::path> parser_folders() {
  OwnFile own;
  dl_iterate_phdr(describe_if_own, &own);
  std::error_code error;
  const std::filesystem::path origin = std::filesystem::weakly_canonical(own.path, error).parent_path();
  std::vector<std::filesystem::path> folders;
  if (origin.is_absolute()) folders = {origin, origin.parent_path() / "lib" / "clfit"};
  std::istringstream run_path(own.run_path);
  for (std::string folder; std::getline(run_path, folder, ':');) {
    for (const std::string_view variable : {"$ORIGIN", "${ORIGIN}"}) {
      if (folder.starts_with(variable)) folder.replace(0, variable.size(), origin.string());
    }
    if (!folder.empty()) folders.emplace_back(folder);
  }
  folders.insert(folders.end(), {"/usr/local/lib/clfit", "/usr/lib/clfit"});
  return folders;
}

}  // namespace

std::filesystem::path parser_path() {
  const char* named = secure_getenv("CLFIT_CLANG_HELPER");
  if (named != nullptr && *named != '\0') return named;
  std::vector<std::string> searched;
  for (const std::filesystem::path& folder : parser_folders()) {
    std::filesystem::path path = folder / "clfit-clang";
    if (access(path.c_str(), X_OK) == 0) return path;
    searched.push_back(folder.string());
  }
  refuse(FindingId::parser_failed,
         fmt::format("the program clfit-clang, which reads kernels, is in none of {}.",
                     fmt::join(searched, ", ")),
         "copy it from clfit's lib/clfit folder to one of them, or set CLFIT_CLANG_HELPER to its path.");
}

}  // namespace clfit::frontend
