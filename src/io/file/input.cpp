#include "io/file/input.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <utility>

#include "base/bytes.hpp"
#include "io/file/claims.hpp"
#include "io/file/scratch.hpp"
#include "io/file/watch.hpp"

namespace clfit::io {
namespace {

[[noreturn]] void refuse_reading(const std::string& name, int error_number) {
  const Place place{name.empty() ? "\"\"" : name};
  if (error_number == ENOENT || error_number == ENOTDIR) {
    refuse_at(place, FindingId::file_not_found, "no such file",
              "check the spelling and the working directory.");
  }
  if (error_number == EISDIR) {
    refuse_at(place, FindingId::unreadable_file, "this is a directory, not a file", "name a file inside it.");
  }
  refuse_at(place, FindingId::unreadable_file, "the file cannot be read: " + system_message(error_number),
            "check its permissions and the disk that it is on.");
}

}  // namespace

Input::Input(const std::filesystem::path& path, bool is_watched)
    : name_(path.string()), file_(::open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
  struct stat status {};
  if (!file_.is_open() || ::fstat(file_.number(), &status) != 0) refuse_reading(name_, errno);
  if (S_ISDIR(status.st_mode)) refuse_reading(name_, EISDIR);
  if (S_ISREG(status.st_mode)) mappable_bytes_ = status.st_size;
  claim_input(path);
  if (is_watched) watch_input(name_, file_);
}

Input::Input(std::string name, Source source) : name_(std::move(name)), source_(std::move(source)) {}

Input::Input(std::string name, Bytes bytes)
    : name_(std::move(name)),
      source_([rest = bytes.view](std::span<char> target) mutable {
        const std::size_t count = rest.copy(target.data(), target.size());
        rest.remove_prefix(count);
        return count;
      }),
      given_(std::move(bytes)) {}

void Input::unpack_if_gzipped() {
  if (!peek(2).starts_with("\x1f\x8b")) return;
  auto supplier = [this, buffer = std::exchange(peeked_, {}), is_first = true]() mutable -> std::string_view {
    if (std::exchange(is_first, false)) return buffer;
    buffer.resize(256_KiB);
    return {buffer.data(), read_stored(buffer)};
  };
  inflater_ = std::make_unique<Inflater>(Place{name_}, Inflater::Wrapper::gzip, std::move(supplier));
  mappable_bytes_ = 0;
}

std::string_view Input::peek(std::size_t size_bytes) {
  if (const std::size_t held_bytes = peeked_.size(); held_bytes < size_bytes) {
    peeked_.resize(size_bytes);
    peeked_.resize(held_bytes + read_unpacked(std::span(peeked_).subspan(held_bytes)));
  }
  return std::string_view(peeked_).substr(0, size_bytes);
}

void Input::skip(std::size_t size_bytes) {
  peeked_.erase(0, size_bytes);
  skipped_bytes_ += size_bytes;
}

std::size_t Input::read(std::span<char> target) {
  const std::size_t held_bytes = peeked_.copy(target.data(), target.size());
  peeked_.erase(0, held_bytes);
  return held_bytes + read_unpacked(target.subspan(held_bytes));
}

Bytes Input::contents(std::uint64_t limit_bytes) {
  const auto require_within_limit = [&](std::size_t size_bytes) {
    if (size_bytes <= limit_bytes) return;
    refuse_at({name_}, FindingId::size_too_large,
              "the file is larger than " + format_bytes(limit_bytes) + ", the limit for one of its kind",
              "check that this is the file you meant.");
  };
  require_within_limit(mappable_bytes_);
  if (mappable_bytes_ > skipped_bytes_) {
    if (const auto mapping = map_file(file_.number(), mappable_bytes_, false)) {
      const std::string_view file(static_cast<const char*>(mapping.get()), mappable_bytes_);
      return {file.substr(skipped_bytes_), mapping};
    }
  }
  if (given_.owner) return {given_.view.substr(skipped_bytes_), given_.owner};
  Scratch whole({name_}, "the whole of it");
  std::size_t filled = 0;
  while (filled == whole.size_bytes()) {
    whole.reserve(filled + 1);
    filled += read({whole.as<char>() + filled, whole.size_bytes() - filled});
    require_within_limit(filled);
  }
  return std::move(whole).into_bytes(filled);
}

std::size_t Input::read_at(std::uint64_t offset_bytes, std::span<char> target) const {
  std::size_t filled = 0;
  while (filled < target.size()) {
    const ssize_t count = ::pread(file_.number(), target.data() + filled, target.size() - filled,
                                  static_cast<off_t>(offset_bytes + filled));
    if (count < 0 && errno != EINTR) refuse_reading(name_, errno);
    if (count == 0) break;
    if (count > 0) filled += count;
  }
  return filled;
}

void Input::check_for_damage() {
  if (!inflater_ && !source_) return;
  std::string discarded(1_MiB, '\0');
  for (std::size_t read_bytes = 0; read_bytes < 64_MiB; read_bytes += discarded.size()) {
    if (read(discarded) < discarded.size()) return;
  }
}

std::size_t Input::read_stored(std::span<char> target) {
  std::size_t filled = 0;
  while (filled < target.size() && !ended_) {
    const ssize_t count = source_ ? static_cast<ssize_t>(source_(target.subspan(filled)))
                                  : ::read(file_.number(), target.data() + filled, target.size() - filled);
    if (count < 0 && errno != EINTR) refuse_reading(name_, errno);
    if (count > 0) filled += count;
    ended_ = count == 0;
  }
  return filled;
}

std::size_t Input::read_unpacked(std::span<char> target) {
  return inflater_ ? inflater_->read(target) : read_stored(target);
}

std::string read_file(const std::filesystem::path& path) {
  return std::string(Input(path, /*is_watched=*/false).contents(512_MiB).view);
}

}  // namespace clfit::io
