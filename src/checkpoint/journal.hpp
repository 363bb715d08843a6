// The file from which a broken run is resumed, and the check that it is of the same job. docs/scaling.md has
// its format.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/hash.hpp"
#include "exec/job_description.hpp"
#include "io/file/descriptor.hpp"
#include "io/file/error.hpp"
#include "model/piece.hpp"

namespace clfit::checkpoint {

/// The inputs and options that decide a job's results, each with its name.
using JobIdentity = std::vector<std::pair<std::string, std::string>>;

/// The bytes that a piece wrote to a job's files. A later run trusts them only if they still have the hash,
/// so nothing needs to reach the disk in any order.
struct WrittenRanges {
  struct Run {
    std::uint64_t file = 0;
    Region bytes;  ///< The region has one plane.
  };

  void add(std::uint64_t file, std::uint64_t offset_bytes, std::span<const std::byte> bytes);
  /// Whether the files hold those bytes.
  [[nodiscard]] bool holds_in(std::span<const std::span<std::byte>> files) const;

  [[nodiscard]] std::string encoded() const;

  std::vector<Run> runs;
  std::uint64_t hash = 0;
};

/// An output that is complete on the disk, under its unfinished name or its final one. A journal's last
/// record lists these, so that a later run can put them in place.
struct ClosedOutput {
  /// Whether that file has this header and these elements.
  [[nodiscard]] bool is_in(const std::filesystem::path& file) const;

  std::string path;  ///< The path is relative to the journal's folder.
  std::string header;
  std::uint64_t data_bytes = 0;
  std::uint64_t data_hash = 0;
  /// The hash of the elements of the old file of this name, if those may be an input of the job; otherwise 0.
  std::uint64_t replaced_hash = 0;
};

/// The hash of a file's last bytes, where an .npy has its elements. None if it is shorter, or unreadable.
std::optional<std::uint64_t> hash_of_tail(const std::filesystem::path& file, std::uint64_t size_bytes);

struct JournalContents {
  struct Entry {
    std::size_t piece = 0;
    WrittenRanges ranges;
    std::vector<Output> partials;
  };

  JobIdentity identity;
  Partition partition;
  std::vector<Entry> entries;
  /// Empty unless the run had begun to put its outputs in place.
  std::vector<ClosedOutput> closing;
  /// The length of the journal before its closing record, or before the first record that is cut short or
  /// damaged.
  std::uint64_t intact_bytes = 0;
};

/// Refuses another kind of file, another version and a damaged first record.
JournalContents parse_journal(const io::Place& place, std::string_view bytes);

/// An open journal. It has a lock of its own, since the locks on a run's outputs end when those get their
/// names, and the journal is removed only after that.
class JournalFile {
 public:
  /// The caller holds the lock of the job's first output, so no other run can begin this journal.
  explicit JournalFile(std::filesystem::path path);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  /// Returns nothing if there is no journal yet.
  [[nodiscard]] std::optional<JournalContents> read() const;

  /// Starts a new journal, which appears with its beginning complete, in place of any old one.
  void begin(const JobIdentity& identity, const Partition& partition);
  /// Cuts the old journal off after its intact records, to append there.
  void continue_after(std::uint64_t intact_bytes);

  // These two need an earlier call of begin() or continue_after().

  void append(std::size_t piece, std::string_view encoded_ranges, std::span<const Output> partials);
  /// Returns when the record is on the disk.
  void append_closing(const std::vector<ClosedOutput>& outputs);

  void remove();

 private:
  void write(std::string_view bytes);

  std::filesystem::path path_;
  io::Descriptor file_;
};

/// Journals of 0.1.0 describe their job in the words of the command line. This rewrites such entries as the
/// library describes the same job today. It leaves today's entries as they are.
void update_names(JobIdentity& identity);

/// An output of a resumable job has this after its name until it is put in place.
constexpr const char* unfinished_suffix = ".unfinished";

/// A job's journal lies beside its first output.
inline std::string journal_path_for(const std::string& output_path) { return output_path + ".journal"; }

/// Data that a job reads, and that one of its outputs may replace.
struct InputContent {
  /// These are the positions of its entries in the job's identity. The last entry has the hash.
  std::size_t first_entry = 0;
  std::size_t last_entry = 0;
  std::uint64_t size_bytes = 0;
  std::uint64_t hash = 0;
};

struct HashedJob {
  JobIdentity identity;
  std::vector<InputContent> inputs;
};

/// Reads every array of the description once.
HashedJob hash_job(const exec::JobDescription& description);

/// An output's path as the journal's closing record has it.
std::string path_from_journal(const std::filesystem::path& journal_path, const std::filesystem::path& output);

/// Refuses the journal of another job. Returns whether all that is left is to put the outputs in place: then
/// each is complete under one of its two names, and an input may already have been replaced by one.
bool check_past_run(const std::filesystem::path& journal_path, const JournalContents& past, HashedJob now);

}  // namespace clfit::checkpoint
