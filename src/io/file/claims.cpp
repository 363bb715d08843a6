#include "io/file/claims.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "io/file/descriptor.hpp"
#include "io/file/process_state.hpp"
#include "io/npy/header.hpp"

namespace clfit::io {
namespace {

namespace fs = std::filesystem;

/// A file's inode or, if the file is yet to be made, its folder's inode and its name there.
struct FileIdentity {
  dev_t device = 0;
  ino_t inode = 0;
  std::string name;

  bool operator==(const FileIdentity&) const = default;
};

std::optional<FileIdentity> entry_in_folder(const fs::path& path) {
  std::error_code ignored;
  struct stat folder {};
  if (::stat(fs::absolute(path, ignored).parent_path().c_str(), &folder) != 0) return std::nullopt;
  return FileIdentity{folder.st_dev, folder.st_ino, path.filename().string()};
}

/// Returns nothing for a device, which may be shared, and for a path that cannot be opened as a file anyway.
std::optional<FileIdentity> identity_of(const fs::path& path) {
  struct stat file {};
  if (::stat(path.c_str(), &file) != 0) return entry_in_folder(link_target(path));
  if (S_ISCHR(file.st_mode) || S_ISDIR(file.st_mode)) return std::nullopt;
  return FileIdentity{file.st_dev, file.st_ino, {}};
}

bool is_npy_file(const fs::path& path) {
  std::string start(npy_magic.size(), '\0');
  return std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start)) && start == npy_magic;
}

struct InputClaim {
  fs::path path;
  FileIdentity identity;
  bool is_protected = false;
};

struct OutputClaim {
  fs::path path;
  InPlace in_place = InPlace::never;
};

struct Claims {
  bool is_enforced = false;
  std::vector<InputClaim> inputs;
  std::vector<OutputClaim> outputs;
};

void check_output_spares_input(const OutputClaim& output, const InputClaim& input) {
  if (identity_of(output.path) != input.identity) return;
  const bool is_updatable = !input.is_protected && output.in_place != InPlace::never &&
                            plain_target(output.path) &&
                            (output.in_place == InPlace::any_file || is_npy_file(input.path));
  const bool has_same_name = entry_in_folder(output.path) == entry_in_folder(input.path);
  if (is_updatable && has_same_name) return;
  refuse(FindingId::usage,
         has_same_name
             ? fmt::format("the output {} is also an input, and would be lost.", output.path.string())
             : fmt::format("the output {} is also an input, named {}, and would be lost.",
                           output.path.string(), input.path.string()),
         is_updatable ? "name another file for it; or, to update the input in place, give both the same name."
                      : "name another file for it.");
}

void add_output_claim(Claims& claims, const OutputClaim& output) {
  if (!claims.is_enforced || output.path.empty()) return;
  const std::optional<FileIdentity> identity = identity_of(output.path);
  for (const OutputClaim& other : claims.outputs) {
    if (!identity || identity_of(other.path) != identity) continue;
    refuse(FindingId::usage,
           fmt::format("two outputs would both be written to {}{}.", output.path.string(),
                       other.path == output.path ? "" : ", which is also " + other.path.string()),
           "give each its own file.");
  }
  for (const InputClaim& input : claims.inputs) check_output_spares_input(output, input);
  claims.outputs.push_back(output);
}

}  // namespace

void claim_input(const fs::path& path, bool is_protected) {
  const Locked<Claims> claims;
  if (!claims->is_enforced) return;
  // A socket may be both standard input and standard output, since its two directions are separate.
  std::error_code ignored;
  if (!fs::exists(path, ignored) || fs::is_socket(path, ignored)) return;
  const std::optional<FileIdentity> identity = identity_of(path);
  if (!identity) return;
  const InputClaim input{path, *identity, is_protected};
  for (const OutputClaim& output : claims->outputs) check_output_spares_input(output, input);
  claims->inputs.push_back(input);
}

void claim_output_once(const fs::path& path) {
  const Locked<Claims> claims;
  if (std::ranges::none_of(claims->outputs, [&](const OutputClaim& known) { return known.path == path; }))
    add_output_claim(*claims, {path});
}

}  // namespace clfit::io

namespace clfit {

void protect_files() {
  for (const int number : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    // open() takes the lowest free number. A descriptor of a mere path can be neither read nor written.
    if (::fcntl(number, F_GETFD) < 0) ::open("/dev/null", O_PATH | O_CLOEXEC);
  }
  io::Locked<io::Claims>()->is_enforced = true;
  std::signal(SIGXFSZ, SIG_IGN);
}

void claim_output(const std::filesystem::path& path, InPlace in_place) {
  io::add_output_claim(*io::Locked<io::Claims>(), {path, in_place});
}

bool is_claimed_output(const std::filesystem::path& path) {
  const io::Locked<io::Claims> claims;
  const std::optional<io::FileIdentity> identity = io::identity_of(path);
  return identity && std::ranges::any_of(claims->outputs, [&](const io::OutputClaim& output) {
           return io::identity_of(output.path) == identity;
         });
}

void protect_input(const std::filesystem::path& path) { io::claim_input(path, /*is_protected=*/true); }

}  // namespace clfit
