#include "accel/board/client/client.hpp"

#include <fmt/format.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "accel/table/program_binary.hpp"
#include "base/error.hpp"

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

}  // namespace

Variables client_environment(const HostUnitTable& table, const std::filesystem::path& board_file,
                             const std::filesystem::path& redirect_library,
                             const std::filesystem::path& pocl_library) {
  Variables environment{{"CLFIT_BOARD_FILE", std::filesystem::absolute(board_file).string()},
                        {"POCL_DEVICES", "almaif"},
                        {"POCL_ALMAIF0_PARAMETERS", driver_parameters(table)}};
  std::string& preload = environment["LD_PRELOAD"];
  preload = preloadable(library_path(redirect_library, "build or install clfit again."));
  if (!pocl_library.empty()) {
    const std::string pocl =
        library_path(pocl_library, "give the libpocl.so of a PoCL that has the almaif driver.");
    // A PoCL that was built without ICD support stands in for the loader, and is named like it.
    if (pocl_library.filename().string().starts_with("libOpenCL")) {
      preload += ":" + preloadable(pocl);
    } else {
      environment["OCL_ICD_VENDORS"] = pocl;
    }
  }
  if (const char* earlier = std::getenv("LD_PRELOAD"); earlier != nullptr && *earlier != '\0') {
    preload += fmt::format(":{}", earlier);
  }
  return environment;
}

bool drop_raw_memory_capability() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  if (::syscall(SYS_capget, &header, sets.data()) != 0) return false;
  auto& [effective, permitted, inheritable] = sets[CAP_TO_INDEX(CAP_SYS_RAWIO)];
  for (std::uint32_t* set : {&effective, &permitted, &inheritable}) *set &= ~CAP_TO_MASK(CAP_SYS_RAWIO);
  ::prctl(PR_CAPBSET_DROP, CAP_SYS_RAWIO, 0, 0,
          0);  // This fails unless we are root, and only root could regain the capability.
  return ::syscall(SYS_capset, &header, sets.data()) == 0 && ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0;
}

}  // namespace clfit::accel
