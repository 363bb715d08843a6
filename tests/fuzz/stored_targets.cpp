// The files that clfit writes for itself.
#include <algorithm>
#include <fstream>

#include "../support/temporary_folder.hpp"
#include "base/bytes.hpp"
#include "base/host/disk_cache.hpp"
#include "checkpoint/journal.hpp"
#include "clfit/profile.hpp"
#include "cluster/wire.hpp"
#include "io/file/input.hpp"
#include "layers/check/launcher/checked_run.hpp"
#include "layers/check/log/finding_log.hpp"
#include "ops/tuning/tuning.hpp"
#include "target.hpp"

namespace clfit::fuzz {
namespace {

void read_profile(std::string_view bytes) {
  const std::string json = clfit::profile_json(clfit::read_profile(as_file(bytes)));
  require(without_refusal([&] { return clfit::profile_json(clfit::read_profile(as_file(json))); }) == json,
          "a profile is the same once saved");
}

Inputs profile_seeds() {
  const DeviceInfo device{.name = "G\xc3\xa9 \"1\"",
                          .type = DeviceType::gpu,
                          .limits = {.max_work_group_items = 64, .max_work_item_sizes = {64, 8, 1}}};
  return {clfit::profile_json(std::vector{device}), clfit::profile_json(std::vector{device, device})};
}

void read_tuning(std::string_view text) {
  const ops::TuningTable table = ops::parse_tuning_table(text, "tuning.txt");
  require(without_refusal(
              [&] { return ops::parse_tuning_table(ops::format_tuning_table(table), "again.txt"); }) == table,
          "a tuning file is the same once saved");
}

Inputs tuning_seeds() {
  return {
      "# note\nclfit-tuning 1\n\n[device A #2]\ngemm-cpu f32 rows=6\tdepth=256 # best\r\n[cpu]\rspmv f64 "
      "tile=1"};
}

struct CacheWithOneEntry {
  CacheWithOneEntry() {
    cache.store("key", "binary");
    entry = std::filesystem::directory_iterator(folder.path())->path();
  }

  test::TemporaryFolder folder;
  DiskCache cache{folder.path()};
  std::filesystem::path entry;
};

void read_cache_entry(std::string_view bytes) {
  static const CacheWithOneEntry stored;
  const std::filesystem::path file = as_file(bytes);
  if (!is_symlink(stored.entry) && remove(stored.entry)) create_symlink(file, stored.entry);
  require(stored.cache.load("key").value_or("binary") == "binary", "a damaged entry is a miss");
}

Inputs cache_entry_seeds() { return {io::read_file(CacheWithOneEntry().entry)}; }

std::string sound_check_journal() {
  const test::TemporaryFolder folder;
  layer::SharedFindingLog journal = layer::SharedFindingLog::create(folder.path() / "journal", {});
  journal.add(1, {"an-id", Severity::error, "A \"message\".", "A fix.", "a.c:1"});
  journal.add(2, {"other", Severity::warning, "\xc3\xa9\n"});
  return io::read_file(folder.path() / "journal");
}

/// The file is large and mostly zeros, so the input is the writes that made it, as a wild program's might:
/// three bytes of offset, one of length, then the data.
void read_check_journal(std::string_view writes) {
  static const std::size_t file_bytes = sound_check_journal().size();
  const std::filesystem::path path = as_file("");
  resize_file(path, file_bytes);
  std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
  while (writes.size() > 4) {
    const std::size_t offset = little_endian(writes.substr(0, 3)) % file_bytes;
    const std::string_view data = writes.substr(4, little_endian(writes.substr(3, 1)));
    file.seekp(static_cast<std::streamoff>(offset)) << data.substr(0, file_bytes - offset);
    writes.remove_prefix(4 + data.size());
  }
  file.close();
  std::optional<layer::SharedFindingLog> opened = layer::SharedFindingLog::open(path);
  if (!opened) return;
  layer::SharedFindingLog& journal = *opened;
  journal.repeat(journal.add(3, {"third", Severity::error, "Found later."}).first);
  const CheckResult outcome{.checked_programs = {"app"}, .findings = journal.entries()};
  require(check_json(outcome).find('\0') == std::string::npos && !layer::summary_text(outcome).empty(),
          "the findings can be reported");
}

Inputs check_journal_seeds() {
  const std::string file = sound_check_journal();
  std::string writes;
  for (std::size_t at = 0; (at = file.find_first_not_of('\0', at)) != std::string::npos; at += 64)
    writes += number_bytes(at, 3) + number_bytes(64, 1) + file.substr(at, 64);
  return {writes};
}

/// A fuzzer would never hit a record's hash, so the input is the records, each behind two bytes of length.
void read_resume_journal(std::string_view records) {
  std::string bytes = "clfit-journal\n" + number_bytes(2, 8);
  while (records.size() > 2) {
    const std::string_view record = records.substr(2, little_endian(records.substr(0, 2)));
    bytes += to_wire(record, hash_of(std::as_bytes(std::span(record))));
    records.remove_prefix(2 + record.size());
  }
  const checkpoint::JournalContents contents = checkpoint::parse_journal({"journal"}, bytes.append(records));
  require(!contents.closing.empty() || contents.intact_bytes + records.size() == bytes.size(),
          "only the cut record is dropped");
  std::array<std::byte, 256> file{};
  const std::array files{std::span<std::byte>(file)};
  for (const checkpoint::JournalContents::Entry& entry : contents.entries) (void)entry.ranges.holds_in(files);
}

Inputs resume_journal_seeds() {
  const std::array<std::byte, 8> row{};
  checkpoint::WrittenRanges written;
  for (const std::uint64_t offset_bytes : {0, 16, 32, 100}) written.add(0, offset_bytes, row);
  const std::vector partials{Output{.region = {0, 8}, .is_partial = true, .bytes = {row.begin(), row.end()}}};
  const std::string plan = to_wire(checkpoint::JobIdentity{{"A", "hash"}}, Partition{"device", {{}, {}}});
  const std::string entry = to_wire(1, written.encoded(), partials);
  return {number_bytes(plan.size(), 2) + plan + number_bytes(entry.size(), 2) + entry};
}

}  // namespace

std::vector<Target> stored_targets() {
  return {{"profile", read_profile, profile_seeds},
          {"tuning", read_tuning, tuning_seeds},
          {"cache_entry", read_cache_entry, cache_entry_seeds},
          {"check_journal", read_check_journal, check_journal_seeds},
          {"resume_journal", read_resume_journal, resume_journal_seeds}};
}

}  // namespace clfit::fuzz
