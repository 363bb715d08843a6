#include "layers/common/tracking/call_stack.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <link.h>
#include <unwind.h>

#include <utility>
#include <vector>

#ifdef CLFIT_BACKTRACE_HEADER
#include CLFIT_BACKTRACE_HEADER
#endif

namespace clfit::layer {
namespace {

struct Module {
  const char* path = nullptr;  ///< It is empty for the program itself.
  std::uintptr_t load_bias = 0;
  std::uintptr_t begin = 0;  ///< The start of the segment that was asked about.
  std::uintptr_t end = 0;
  std::uint64_t load_count = 0;  ///< How many modules the process has loaded so far.
};

/// This avoids dladdr, which waits for a dlopen in another thread, whose constructors may be waiting for the
/// layer.
Module module_at(std::uintptr_t address) {
  Module module{.begin = address};
  const auto visit = [](dl_phdr_info* info, std::size_t /*size*/, void* data) {
    auto& found = *static_cast<Module*>(data);
    for (int at = 0; at < info->dlpi_phnum; ++at) {
      const auto& segment = info->dlpi_phdr[at];
      const std::uintptr_t begin = info->dlpi_addr + segment.p_vaddr;
      if (segment.p_type != PT_LOAD || found.begin - begin >= segment.p_memsz) continue;
      found = {info->dlpi_name, info->dlpi_addr, begin, begin + segment.p_memsz, info->dlpi_adds};
      return 1;
    }
    return 0;
  };
  dl_iterate_phdr(visit, &module);
  return module;
}

std::string file_name_of(const std::string& path) { return path.substr(path.rfind('/') + 1); }

bool is_plumbing(const std::string& path) {
  const std::string name = file_name_of(path);
  return name.starts_with("libOpenCL") || name.starts_with("libclfit_") || name.starts_with("libc.so") ||
         name.starts_with("libstdc++") || name.starts_with("ld-") || name.starts_with("libasan");
}

#ifdef CLFIT_BACKTRACE_HEADER

/// Reads the debug information of all that is loaded now. It cannot be freed.
void* read_debug_information() {
  return backtrace_create_state(
      nullptr, 0, [](void*, const char*, int) {}, nullptr);
}

std::vector<std::string> look_up_lines(void* information, std::uintptr_t address) {
  std::vector<std::string> lines;
  const auto add = [](void* data, std::uintptr_t /*address*/, const char* file, int line,
                      const char* /*function*/) {
    if (file != nullptr && line != 0 &&
        std::string_view(file).find("/usr/include/") == std::string_view::npos) {
      static_cast<std::vector<std::string>*>(data)->push_back(fmt::format("{}:{}", file_name_of(file), line));
    }
    return 0;
  };
  if (information != nullptr)
    backtrace_pcinfo(
        static_cast<backtrace_state*>(information), address, add, [](void*, const char*, int) {}, &lines);
  return lines;
}

#else

void* read_debug_information() { return nullptr; }
std::vector<std::string> look_up_lines(void* /*information*/, std::uintptr_t /*address*/) { return {}; }

#endif

}  // namespace

CallSite capture_call_site(const char* function) {
  static const Module own = module_at(reinterpret_cast<std::uintptr_t>(&capture_call_site));
  struct Walk {
    CallSite site;
    std::size_t count = 0;
  } walk{{function}};
  const auto visit = [](_Unwind_Context* context, void* data) {
    auto& [site, count] = *static_cast<Walk*>(data);
    const std::uintptr_t address = _Unwind_GetIP(context);
    if (address < own.begin || address >= own.end) site.frames[count++] = address;
    return count == site.frames.size() ? _URC_END_OF_STACK : _URC_NO_REASON;
  };
  _Unwind_Backtrace(visit, &walk);
  return walk.site;
}

std::string SourceLines::describe(const CallSite& site) {
  constexpr std::size_t max_lines = 4;
  std::string caller;
  std::vector<std::string> lines;
  for (const std::uintptr_t return_address : site.frames) {
    // A return address may lie on the line after its call.
    const std::uintptr_t address = return_address - 1;
    const Module module = module_at(address);
    if (module.path == nullptr || is_plumbing(module.path)) continue;
    if (caller.empty()) {
      caller =
          fmt::format("{}+{:#x}", file_name_of(*module.path != '\0' ? module.path : program_invocation_name),
                      address - module.load_bias);
    }
    if (known_modules_.insert(module.begin).second &&
        std::exchange(load_count_, module.load_count) != module.load_count) {
      information_ = read_debug_information();
    }
    for (std::string& line : look_up_lines(information_, address)) {
      if (lines.size() < max_lines) lines.push_back(std::move(line));
    }
  }
  if (lines.empty() && caller.empty()) return site.function;
  if (lines.empty()) lines.push_back(caller);
  return fmt::format("{}, in {}", fmt::join(lines, ", from "), site.function);
}

}  // namespace clfit::layer
