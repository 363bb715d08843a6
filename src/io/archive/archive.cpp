// Compressed files and archives, and which of an archive's files is the one to read.
#include <archive.h>
#include <archive_entry.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <exception>
#include <filesystem>
#include <memory>
#include <new>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/bytes.hpp"
#include "base/text.hpp"
#include "io/formats.hpp"

namespace clfit::io {
namespace {

/// libarchive's reader over an Input.
class ArchiveStream {
 public:
  /// Turns on one of libarchive's formats or filters.
  using Support = int (*)(archive*);

  ArchiveStream(Input& input, Support format, Support filter) : input_(input) {
    if (!handle_) throw std::bad_alloc();
    checked(format(handle_.get()));
    checked(filter(handle_.get()));
    checked(archive_read_open(handle_.get(), this, nullptr, supply, nullptr));
  }

  /// Moves on to the next plain file, and returns its name.
  std::optional<std::string> next_file() {
    archive_entry* entry = nullptr;
    while (checked(archive_read_next_header(handle_.get(), &entry)) != ARCHIVE_EOF) {
      if (archive_entry_filetype(entry) != AE_IFREG || archive_entry_hardlink(entry) != nullptr) continue;
      const char* const name = archive_entry_pathname(entry);
      return name != nullptr ? name : "";
    }
    return std::nullopt;
  }

  /// The contents of the file that next_file() gave last.
  Input::Source contents() {
    return [this](std::span<char> target) -> std::size_t {
      if (failure_) std::rethrow_exception(failure_);
      const la_ssize_t count = archive_read_data(handle_.get(), target.data(), target.size());
      if (count < 0) refuse_archive();
      return count;
    };
  }

 private:
  /// An exception must not unwind through libarchive, so it is stored until libarchive has returned.
  static la_ssize_t supply(archive* /*handle*/, void* self, const void** bytes) {
    ArchiveStream& stream = *static_cast<ArchiveStream*>(self);
    try {
      *bytes = stream.buffer_.data();
      const std::size_t count = stream.input_.read(stream.buffer_);
      stream.has_ended_ = count == 0;
      return static_cast<la_ssize_t>(count);
    } catch (...) {
      stream.failure_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  }

  /// A warning is about a name that the locale cannot spell, which does no harm.
  int checked(int status) {
    if (failure_ || (status < ARCHIVE_OK && status != ARCHIVE_WARN)) refuse_archive();
    return status;
  }

  [[noreturn]] void refuse_archive() {
    if (failure_) std::rethrow_exception(failure_);
    const char* const reason = archive_error_string(handle_.get());
    const std::string cause =
        fmt::format("it cannot be unpacked ({})", reason != nullptr ? reason : "no data");
    try {
      if (has_ended_) refuse_truncated({input_.name()}, cause);
      refuse_damaged({input_.name()}, cause);
    } catch (const Error&) {
      // libarchive forgets its error at the next call, so later reads throw this one again.
      failure_ = std::current_exception();
      throw;
    }
  }

  Input& input_;
  std::string buffer_ = std::string(256_KiB, '\0');
  std::exception_ptr failure_;
  bool has_ended_ = false;
  std::unique_ptr<archive, int (*)(archive*)> handle_{archive_read_new(), archive_read_free};
};

/// Finds an archive's main file among names that come one at a time.
class MainFileChoice {
 public:
  /// A later preference is more likely to be the main file.
  enum class Preference { hidden, other, array, named_as_folder };

  /// Records a file, and returns whether it outranks all files before it.
  bool add(const std::string& name) {
    const Preference preference = preference_for(name);
    if (preference == Preference::hidden || preference < best_) return false;
    if (preference > best_) {
      listed_.clear();
      count_ = 0;
    }
    best_ = preference;
    constexpr std::size_t most_listed = 8;
    if (listed_.size() < most_listed) listed_.push_back(excerpt(name));
    return ++count_ == 1;
  }

  [[nodiscard]] Preference best() const { return best_; }

  /// `extract` is the start of a command that prints one file of the archive.
  void require_one(const Place& place, std::string_view extract) const {
    if (count_ == 0)
      refuse_at(place, FindingId::unsupported_format, "the archive holds no file", "pack it again.");
    if (count_ == 1) return;
    refuse_at(place, FindingId::unsupported_format,
              fmt::format("the archive holds {} files that could be meant: {}{}", count_,
                          fmt::join(listed_, ", "), count_ > listed_.size() ? " and more" : ""),
              fmt::format("unpack it and name the file that you mean, or pass <({} ARCHIVE FILE).", extract));
  }

 private:
  static Preference preference_for(const std::string& name) {
    std::filesystem::path path = lower_case(name);
    // macOS adds a file named ._NAME beside each one that it packs.
    if (path.filename().empty() || path.filename().string().starts_with('.')) return Preference::hidden;
    const auto ends_in = [&](std::initializer_list<const char*> extensions) {
      return std::ranges::find(extensions, path.extension()) != extensions.end();
    };
    if (ends_in({".gz", ".bz2", ".xz", ".zst"})) path.replace_extension();
    if (!ends_in({".mtx", ".npy", ".npz", ".csv", ".tsv"})) return Preference::other;
    return ends_in({".mtx"}) && path.stem() == path.parent_path().filename() ? Preference::named_as_folder
                                                                             : Preference::array;
  }

  Preference best_ = Preference::hidden;
  std::size_t count_ = 0;
  std::vector<std::string> listed_;
};

}  // namespace

bool read_if_compressed(Input& input, const InnerReader& read) {
  const std::string_view start = input.peek(10);
  // libarchive does not compare a gzipped file with its checksum, so zlib unpacks those.
  if (start.starts_with("\x1f\x8b")) {
    Input contents(input.name(), [&](std::span<char> target) { return input.read(target); });
    contents.unpack_if_gzipped();
    read(contents);
    return true;
  }
  constexpr std::array<std::pair<std::string_view, ArchiveStream::Support>, 4> filters{{
      {"BZh", archive_read_support_filter_bzip2},
      {"\xfd\x37zXZ", archive_read_support_filter_xz},
      {"\x28\xb5\x2f\xfd", archive_read_support_filter_zstd},
      {"\x50\x2a\x4d\x18", archive_read_support_filter_zstd},  // pzstd starts with a frame to skip.
  }};
  const auto* const filter =
      std::ranges::find_if(filters, [&](const auto& known) { return start.starts_with(known.first); });
  if (filter == filters.end()) return false;
  ArchiveStream stream(input, archive_read_support_format_raw, filter->second);
  stream.next_file();
  Input contents(input.name(), stream.contents());
  read(contents);
  return true;
}

void read_main_file_of_tar(Input& input, const InnerReader& read) {
  ArchiveStream stream(input, archive_read_support_format_tar, archive_read_support_filter_none);
  MainFileChoice choice;
  // Any other file may yet be outranked by a later one, so it is set aside until the archive has ended.
  std::optional<Input> set_aside;
  while (const std::optional<std::string> name = stream.next_file()) {
    if (!choice.add(*name)) continue;
    set_aside.reset();
    Input member(member_place({input.name()}, *name).name, stream.contents());
    if (choice.best() == MainFileChoice::Preference::named_as_folder) {
      read(member);
    } else {
      set_aside.emplace(member.name(), member.contents());
    }
  }
  input.check_for_damage();
  choice.require_one({input.name()}, "tar -xOf");
  if (set_aside) read(*set_aside);
}

void read_main_file_of_zip(const ZipArchive& archive, const InnerReader& read) {
  if (archive.contains("[Content_Types].xml") || archive.contains("content.xml")) {
    refuse_at(archive.place(), FindingId::unsupported_format,
              "the file is a spreadsheet or another office document, which clfit does not read",
              "save the sheet as CSV.");
  }
  MainFileChoice choice;
  std::string main_name;
  for (const std::string& name : archive.names()) {
    if (choice.add(name)) main_name = name;
  }
  choice.require_one(archive.place(), "unzip -p");
  Input member(archive.place_of(main_name).name, archive.extract(main_name));
  read(member);
}

}  // namespace clfit::io
