#include "accel/hls/generated_files.hpp"

#include <algorithm>

#include "clfit/process.hpp"
#include "io/file/input.hpp"

namespace clfit::accel {
namespace {

bool is_hidden(const std::filesystem::path& part) { return part != "." && part.string().starts_with('.'); }

}  // namespace

bool is_archive(const std::filesystem::path& path) {
  std::error_code absent;
  return std::filesystem::is_regular_file(path, absent) && io::Input(path, false).peek(4) == "PK\3\4";
}

GeneratedFiles::GeneratedFiles(const std::filesystem::path& path) : path_(path) {
  std::error_code absent;
  if (std::filesystem::is_directory(path, absent)) {
    list_folder();
  } else {
    open_archive(io::Input(path, false).contents());
    protect_input(path);
  }
}

GeneratedFiles::GeneratedFiles(const std::string& name, io::Bytes archive) : path_(name) {
  open_archive(std::move(archive));
}

void GeneratedFiles::open_archive(io::Bytes bytes) {
  archive_.emplace(io::Place{path_.string()}, std::move(bytes), "unpack it, and give the folder.");
  for (std::string& name : archive_->names()) {
    const std::filesystem::path member(name);
    if (member.has_filename() && member.is_relative() && std::ranges::none_of(member, is_hidden) &&
        name.find('\0') == std::string::npos)
      names_.push_back(std::move(name));
  }
}

void GeneratedFiles::list_folder() {
  namespace fs = std::filesystem;
  std::error_code error;
  std::size_t entry_count = 0;
  for (fs::recursive_directory_iterator entry(path_, fs::directory_options::skip_permission_denied, error),
       end;
       !error && entry != end; entry.increment(error)) {
    if (++entry_count > 100'000) {
      io::refuse_at({path_.string()}, FindingId::size_too_large, "the folder has more than 100,000 entries",
                    "give the folder of one kernel's solution.");
    }
    std::error_code dangling;
    if (is_hidden(entry->path().filename())) {
      entry.disable_recursion_pending();
    } else if (entry->is_regular_file(dangling)) {
      names_.push_back(entry->path().lexically_relative(path_).string());
    }
  }
  if (error) {
    io::refuse_at({path_.string()}, FindingId::unreadable_file, "cannot list the folder: " + error.message(),
                  "check its permissions.");
  }
  std::ranges::sort(names_);
}

std::string GeneratedFiles::read(const std::string& name) const {
  if (!archive_) {
    protect_input(path_ / name);
    return std::string(io::Input(path_ / name, false).contents(max_generated_file_bytes).view);
  }
  if (archive_->size_bytes(name) > max_generated_file_bytes) {
    io::refuse_at(
        archive_->place_of(name), FindingId::size_too_large,
        "it is larger than " + format_bytes(max_generated_file_bytes) + ", the limit for one of its kind",
        "check that this is the file you meant.");
  }
  return std::string(archive_->extract(name).view);
}

std::string GeneratedFiles::source_name(const std::string& name) const {
  // An excerpt would cut off the end of a long path, which is the part that matters.
  const std::string printable =
      io::hex_escaped(name, [](unsigned char byte) { return byte >= ' ' && byte != 0x7F; });
  return archive_ ? path_.string() + ", member " + printable : (path_ / printable).string();
}

}  // namespace clfit::accel
