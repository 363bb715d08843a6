#include "io/archive/zip.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/arithmetic.hpp"
#include "base/bytes.hpp"
#include "io/archive/inflate.hpp"
#include "io/file/scratch.hpp"

namespace clfit::io {
namespace {

constexpr std::uint64_t zip_stored = 0;
constexpr std::uint64_t zip_deflated = 8;

std::uint64_t zip_field(std::string_view record, std::size_t offset, std::size_t size_bytes) {
  return little_endian(record.substr(offset, size_bytes));
}

/// The block of an entry's extra data that holds its 64-bit numbers; empty if there is none.
std::string_view zip64_block(std::string_view extra) {
  while (extra.size() >= 4) {
    const std::string_view block = extra.substr(4, zip_field(extra, 2, 2));
    if (zip_field(extra, 0, 2) == 1) return block;
    extra.remove_prefix(4 + block.size());
  }
  return {};
}

Bytes inflated(const Place& place, std::string_view stored, std::uint64_t size_bytes) {
  constexpr std::uint64_t best_deflate_ratio = 1032;
  if (size_bytes > saturating_multiply(stored.size(), best_deflate_ratio)) {
    refuse_damaged(place, fmt::format("{} cannot unpack to the {} declared", format_bytes(stored.size()),
                                      format_bytes(size_bytes)));
  }
  Inflater inflater(place, Inflater::Wrapper::none, [&] { return std::exchange(stored, {}); });
  // The extra byte reveals a member that is longer than declared.
  Scratch unpacked(place, "its unpacked form", size_bytes + 1);
  if (inflater.read({unpacked.as<char>(), size_bytes + 1}) != size_bytes) {
    refuse_damaged(place, fmt::format("it does not unpack to the {} bytes declared", size_bytes));
  }
  return std::move(unpacked).into_bytes(size_bytes);
}

}  // namespace

Place member_place(const Place& archive, std::string_view name) {
  return {fmt::format("{}, member {}", archive.name, excerpt(name))};
}

ZipArchive::ZipArchive(Place place, Bytes file, const char* packing_fix)
    : place_(std::move(place)), file_(std::move(file)), packing_fix_(packing_fix) {
  // Only a comment of up to 64 KiB may follow the end record.
  constexpr std::size_t end_bytes = 22;
  const std::size_t tail_offset =
      file_.view.size() - std::min<std::size_t>(file_.view.size(), end_bytes + 64_KiB);
  const std::string_view tail = file_.view.substr(tail_offset);
  const std::size_t found =
      tail.size() < end_bytes ? std::string_view::npos : tail.rfind("PK\5\6", tail.size() - end_bytes);
  if (found == std::string_view::npos)
    refuse_truncated(place_, "the table of contents at the end of the archive is missing");
  const std::size_t end_offset = tail_offset + found;
  std::uint64_t count = zip_field(tail, found + 10, 2);
  std::uint64_t offset = zip_field(tail, found + 16, 4);

  constexpr std::size_t locator_bytes = 20;
  if (end_offset >= locator_bytes && part(end_offset - locator_bytes, 4) == "PK\6\7") {
    const std::string_view end64 =
        record(zip_field(file_.view, end_offset - locator_bytes + 8, 8), 56, "PK\6\6");
    count = zip_field(end64, 32, 8);
    offset = zip_field(end64, 48, 8);
  }
  for (; count > 0; --count) offset = read_entry(offset);
}

std::vector<std::string> ZipArchive::names() const {
  std::vector<std::string> all;
  all.reserve(members_.size());
  for (const auto& [name, member] : members_) all.push_back(name);
  return all;
}

Bytes ZipArchive::extract(const std::string& name) const {
  const Member& member = members_.at(name);
  const Place place = place_of(name);
  const bool is_encrypted = (member.flags & 1U) != 0;
  if (is_encrypted || (member.method != zip_stored && member.method != zip_deflated)) {
    refuse_at(place, FindingId::unsupported_format,
              is_encrypted ? "it is encrypted"
                           : fmt::format("it is compressed by zip method {}, not deflate", member.method),
              packing_fix_);
  }
  const std::string_view header = record(member.header_offset, 30, "PK\3\4");
  const std::string_view stored =
      part(member.header_offset + header.size() + zip_field(header, 26, 2) + zip_field(header, 28, 2),
           member.stored_bytes);
  Bytes bytes =
      member.method == zip_stored ? Bytes{stored, file_.owner} : inflated(place, stored, member.size_bytes);
  if (checksum_of(bytes.view) != member.checksum)
    refuse_damaged(place, "its contents do not match their checksum");
  return bytes;
}

std::string_view ZipArchive::part(std::uint64_t offset, std::uint64_t size_bytes) const {
  if (saturating_add(offset, size_bytes) > file_.view.size()) {
    refuse_damaged(place_, "the archive's table of contents points past its end");
  }
  return file_.view.substr(offset, size_bytes);
}

std::string_view ZipArchive::record(std::uint64_t offset, std::uint64_t size_bytes,
                                    std::string_view signature) const {
  const std::string_view bytes = part(offset, size_bytes);
  if (!bytes.starts_with(signature)) {
    refuse_damaged(place_,
                   fmt::format("the archive has no record at byte {}, where one should start", offset));
  }
  return bytes;
}

std::uint64_t ZipArchive::read_entry(std::uint64_t offset) {
  const std::string_view entry = record(offset, 46, "PK\1\2");
  const std::string_view name = part(offset + entry.size(), zip_field(entry, 28, 2));
  const std::string_view extra = part(offset + entry.size() + name.size(), zip_field(entry, 30, 2));
  Member member{.flags = zip_field(entry, 8, 2),
                .method = zip_field(entry, 10, 2),
                .checksum = zip_field(entry, 16, 4),
                .stored_bytes = zip_field(entry, 20, 4),
                .size_bytes = zip_field(entry, 24, 4),
                .header_offset = zip_field(entry, 42, 4)};
  std::string_view wide = zip64_block(extra);
  for (std::uint64_t* number : {&member.size_bytes, &member.stored_bytes, &member.header_offset}) {
    if (*number != 0xffffffff || wide.size() < 8) continue;
    *number = zip_field(wide, 0, 8);
    wide.remove_prefix(8);
  }
  members_.insert_or_assign(std::string(name), member);
  return offset + entry.size() + name.size() + extra.size() + zip_field(entry, 32, 2);
}

}  // namespace clfit::io
