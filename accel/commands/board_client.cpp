#include "accel/commands/board_client.hpp"

#include <fmt/format.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "accel/table/argument_types.hpp"
#include "base/error.hpp"
#include "layers/board/shared/run_files.hpp"

namespace clfit::accel {
namespace {

std::string library_path(const std::filesystem::path& library, std::string_view fix) {
  std::error_code error;
  std::string path = std::filesystem::absolute(library, error).lexically_normal().string();
  if (!std::filesystem::is_regular_file(path, error)) {
    refuse(FindingId::cannot_start_client, fmt::format("there is no library at {}.", path), std::string(fix));
  }
  return path;
}

/// The loader splits LD_PRELOAD at spaces and colons, and would skip the parts with only a warning.
std::string preloadable(const std::string& path) {
  if (path.find_first_of(": ") != std::string::npos) {
    refuse(FindingId::cannot_start_client,
           fmt::format("LD_PRELOAD cannot hold \"{}\", which has a space or a colon.", path),
           "move it to a folder whose path has neither.");
  }
  return path;
}

process::Environment driver_environment(const HostUnitTable& table,
                                        const std::filesystem::path& pocl_library) {
  if (table.board.external_bytes != 0) {
    refuse_table(table.source_name,
                 "the real driver would spread buffers over data memory and external memory, and simulated "
                 "units reach only one",
                 "leave out --pocl and CLFIT_ALMAIF_OPENCL, or remove external_bytes and raise data_bytes.");
  }
  process::Environment environment;
  environment.set("POCL_DEVICES", "almaif");
  environment.set("POCL_ALMAIF0_PARAMETERS", driver_parameters(table));
  const std::string pocl =
      library_path(pocl_library, "give the libpocl.so of a PoCL that has the almaif driver.");
  // A PoCL that was built without ICD support stands in for the loader, and is named like it.
  if (pocl_library.filename().string().starts_with("libOpenCL")) {
    environment.prepend("LD_PRELOAD", preloadable(pocl));
  } else {
    environment.set("OCL_ICD_VENDORS", pocl);
  }
  environment.prepend("LD_PRELOAD", preloadable(library_path(own_folder() / CLFIT_MEMORY_REDIRECT,
                                                             "build or install clfit again.")));
  return environment;
}

/// Xilinx's host programs look for its platform by name, and take their binary as an argument.
std::string platform_name(const cli::AccelBoardFlags& flags) {
  if (!flags.platform_name.empty()) return flags.platform_name;
  const auto is_xclbin = [](const std::string& word) { return word.ends_with("xclbin"); };
  return std::ranges::any_of(flags.program, is_xclbin) ? "Xilinx" : "clfit";
}

std::vector<layer::board::KernelDescription> kernel_descriptions(const HostUnitTable& table) {
  std::vector<layer::board::KernelDescription> descriptions;
  for (const TableKernel& kernel : table.kernels) {
    if (table.find_kernel(kernel.id) != &kernel) continue;
    const BuiltInKernel* const built_in = kernel.built_in ? find_built_in_kernel(kernel.id) : nullptr;
    descriptions.push_back({.name = kernel.name,
                            .built_in_name = built_in != nullptr ? std::string(built_in->name) : "",
                            .id = kernel.id,
                            .required_local_size = kernel.required_local_size});
    for (const TableArgument& argument : kernel.arguments)
      descriptions.back().arguments.push_back({argument.name, argument.type, argument.scalar_bytes});
  }
  return descriptions;
}

/// Permanently drops CAP_SYS_RAWIO, which Linux demands for opening /dev/mem. A client then cannot reach real
/// memory even if the redirecting library fails to load. It is safe after fork; if it returns false, errno
/// says why.
bool drop_raw_memory_capability() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  if (::syscall(SYS_capget, &header, sets.data()) != 0) return false;
  auto& [effective, permitted, inheritable] = sets[CAP_TO_INDEX(CAP_SYS_RAWIO)];
  for (std::uint32_t* set : {&effective, &permitted, &inheritable}) *set &= ~CAP_TO_MASK(CAP_SYS_RAWIO);
  // This fails unless we are root, and only root could regain the capability.
  ::prctl(PR_CAPBSET_DROP, CAP_SYS_RAWIO, 0, 0, 0);
  return ::syscall(SYS_capset, &header, sets.data()) == 0 && ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0;
}

}  // namespace

std::filesystem::path own_folder() { return std::filesystem::read_symlink("/proc/self/exe").parent_path(); }

BoardClient::BoardClient(const HostUnitTable& table, const std::filesystem::path& board_file,
                         const cli::AccelBoardFlags& flags)
    : program_{.words = flags.program, .prepare = drop_raw_memory_capability} {
  const std::string memory_path = std::filesystem::absolute(board_file).string();
  if (flags.pocl.empty()) {
    const std::filesystem::path& folder = folder_.emplace().path();
    layer::board::write_description(folder, {.memory_path = memory_path,
                                             .platform_name = platform_name(flags),
                                             .address = table.board.address,
                                             .data_bytes = table.board.data_bytes,
                                             .external_address = table.board.external_address,
                                             .external_bytes = table.board.external_bytes,
                                             .argument_stride = table.board.argument_stride,
                                             .clock_hertz = table.board.clock_hertz,
                                             .kernels = kernel_descriptions(table)});
    program_.environment =
        layer::environment_with_layer(flags.program.empty() ? "sh" : flags.program.front(),
                                      own_folder() / layer::board::layer_file_name, folder);
  } else {
    program_.environment = driver_environment(table, flags.pocl);
  }
  program_.environment.set("CLFIT_BOARD_FILE", memory_path);
}

process::Child BoardClient::start() const { return {program_, own_folder()}; }

std::string BoardClient::export_commands() const {
  const process::Environment inherited;
  std::string commands;
  for (const std::string& entry : program_.environment.entries()) {
    if (std::ranges::count(inherited.entries(), entry) != 0) continue;
    const std::size_t value = entry.find('=') + 1;
    commands += "export " + entry.substr(0, value) + '\'';
    for (const char letter : entry.substr(value))
      commands += letter == '\'' ? "'\\''" : std::string(1, letter);
    commands += "'\n";
  }
  return commands;
}

std::vector<Finding> BoardClient::findings(bool has_connected, bool has_launched) const {
  std::vector<Finding> findings =
      folder_ ? layer::board::read_findings(folder_->path()) : std::vector<Finding>();
  // A program may ask for a GPU first, and then take the board.
  if (has_connected)
    std::erase_if(findings, [](const Finding& found) { return found.id == FindingId::accel_no_driver; });
  if (has_launched || !findings.empty()) return findings;
  if (has_connected) {
    return {make_finding(FindingId::accel_no_driver, Severity::warning,
                         "the program opened the board, but launched no kernel on it.",
                         "check the status of the program's OpenCL calls, as clfit check does.")};
  }
  return {make_finding(
      FindingId::accel_no_driver, Severity::warning, "the program never reached the board.",
      folder_ ? "check that it calls OpenCL through the loader, and keeps its environment. If it "
                "looks for a vendor's platform, give that name with --platform."
              : "check that --pocl or CLFIT_ALMAIF_OPENCL names a PoCL 6.0 that has the almaif "
                "driver, or leave both out.")};
}

}  // namespace clfit::accel
