#include "process/descendants.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <fstream>

#include "process/process_state.hpp"

namespace clfit::process {

std::vector<pid_t> running_descendants(pid_t ancestor, const std::set<pid_t>& left_out) {
  namespace fs = std::filesystem;
  std::vector<pid_t> found{ancestor};
  for (std::size_t next = 0; next < found.size(); ++next) {
    // Any process may end while it is read.
    std::error_code gone;
    for (fs::directory_iterator thread(fmt::format("/proc/{}/task", found[next]), gone);
         thread != fs::directory_iterator(); thread.increment(gone)) {
      std::ifstream children(thread->path() / "children");
      for (pid_t child = 0; children >> child;) {
        if (!left_out.contains(child) && state_of_process(child) != 'Z') found.push_back(child);
      }
    }
  }
  found.erase(found.begin());
  return found;
}

}  // namespace clfit::process
