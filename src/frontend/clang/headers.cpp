#include "frontend/clang/headers.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <memory>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/text_encoding.hpp"

namespace clfit::frontend {
namespace headers {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_file_bytes = 64U << 20U;

bool is_file(const fs::path& path) {
  std::error_code error;
  return fs::is_regular_file(path, error);
}

/// Programs from Windows and macOS may spell a header's path in any letter case. The result is empty unless
/// exactly one file is meant.
fs::path in_stored_case(const fs::path& path) {
  fs::path stored;
  for (const fs::path& part : path) {
    std::error_code error;
    std::vector<fs::path> matches;
    if (fs::exists(stored / part, error)) {
      matches.push_back(part);
    } else {
      for (fs::directory_iterator entry(stored / ".", error); !error && entry != fs::directory_iterator();
           entry.increment(error)) {
        const fs::path name = entry->path().filename();
        if (lower_case(name.string()) == lower_case(part.string())) matches.push_back(name);
      }
    }
    if (matches.size() != 1) return {};
    stored /= matches[0];
  }
  return stored;
}

std::string identity_of(const fs::path& path) {
  std::error_code error;
  const fs::path canonical = fs::canonical(path, error);
  return (error ? path : canonical).string();
}

protocol::Message answer_with(const Options& options, const fs::path& path, std::string_view bytes) {
  // A program that includes itself is one file, which matters to #pragma once.
  const std::string identity = identity_of(path);
  return {identity == identity_of(options.file_name) ? "" : identity, path.string(),
          decoded_source(bytes, path.string())};
}

protocol::Message read_header(const Options& options, const fs::path& path) {
  if (!is_file(path)) return {};
  std::error_code error;
  std::string bytes(std::min<std::uintmax_t>(fs::file_size(path, error), max_file_bytes + 1), '\0');
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  if (!file || std::fread(bytes.data(), 1, bytes.size(), file.get()) != bytes.size()) return {};
  return answer_with(options, path, bytes);
}

}  // namespace
}  // namespace headers

std::string decoded_source(std::string_view bytes, const std::string& file_name) {
  if (bytes.size() > headers::max_file_bytes) {
    refuse(FindingId::source_too_large, fmt::format("{} is larger than 64 MiB.", file_name),
           "check that it is OpenCL C, and pass large tables as arrays.");
  }
  return decode_text_file(bytes, file_name);
}

std::vector<std::filesystem::path> header_folders(const Options& options) {
  std::vector folders{std::filesystem::path(options.file_name).parent_path()};
  folders.insert(folders.end(), options.include_folders.begin(), options.include_folders.end());
  folders.emplace_back();
  return folders;
}

protocol::Message find_header(const Options& options, std::size_t folder, std::string name) {
  namespace fs = std::filesystem;
  std::replace(name.begin(), name.end(), '\\', '/');
  const std::vector<fs::path> folders = header_folders(options);
  for (const fs::path& path :
       {(folders[0] / name).lexically_normal(), fs::path(name).lexically_normal(), fs::path(name)}) {
    const auto given = options.headers.find(path.string());
    if (given != options.headers.end()) return headers::answer_with(options, path, given->second);
  }
  const fs::path path = folders.at(folder) / name;
  const bool is_spelled_as_stored = std::any_of(
      folders.begin(), folders.end(), [&](const fs::path& other) { return headers::is_file(other / name); });
  return headers::read_header(options, is_spelled_as_stored ? path : headers::in_stored_case(path));
}

}  // namespace clfit::frontend
