// A job's output files, which ranks may share and a later run may finish. clfit::OutputFiles is its public
// face.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "checkpoint/journal.hpp"
#include "clfit/output_files.hpp"
#include "cluster/rank_coordinator.hpp"
#include "exec/operation.hpp"
#include "io/file/output/output_file.hpp"
#include "io/npy/npy.hpp"

namespace clfit::detail {

/// The output files and the journal of one job. A shared_ptr must own it, and all ranks make the same calls.
class OutputSet : public cluster::CheckpointStore, public std::enable_shared_from_this<OutputSet> {
 public:
  OutputSet(std::shared_ptr<cluster::RankChannel> ranks, bool resumes)
      : ranks_(std::move(ranks)), resumes_(resumes) {}
  OutputSet(const OutputSet&) = delete;
  OutputSet& operator=(const OutputSet&) = delete;
  ~OutputSet() override;

  /// Whether other ranks or runs have a share in the outputs, so that pieces finish in any order and
  /// anywhere.
  [[nodiscard]] bool is_shared() const { return resumes_ || ranks_->rank_count() > 1; }

  /// `initial` is what the array starts as; zeros if it is null.
  ArrayView add(const std::string& path, ArrayView array, const ConstArrayView* initial);
  /// For a set that is shared: adds raw bytes from which the first rank then makes `path` itself, as it
  /// encodes an image. They are deleted by commit().
  ArrayView add_draft(const std::string& path, std::size_t size_bytes);
  /// commit() calls `complete` on the first rank, before any file gets its name. It can encode a draft.
  void on_commit(std::function<void()> complete) { complete_ = std::move(complete); }

  /// Opens the files, and runs the operation once.
  Report run(const Engine& engine, const std::shared_ptr<exec::Operation>& operation,
             const JobOptions& options);
  /// On the first rank, gives the files their names and removes the journal.
  void commit();

  [[nodiscard]] bool is_resumable() const override { return resumes_; }
  std::optional<Checkpoint> restore() override;
  void begin(const Partition& partition) override;
  void record(std::size_t piece, std::string_view ranges, std::span<const Output> partials) override;
  void store(std::byte* to, std::span<const std::byte> from) override;
  std::string take_written_ranges() override;
  void end_share() override;

 private:
  enum class Stage { adding, running, finished, committed };

  struct File {
    std::string path;
    std::string header;
    std::shared_ptr<io::AddressRange> range;
    std::optional<ConstArrayView> initial;
    bool is_draft = false;
    /// Empty before the job runs, and if this rank or run has nothing to do with the file.
    std::optional<io::OutputFile> file;
    /// Where the results are, if an earlier run completed them.
    std::string completed_path;

    [[nodiscard]] std::span<std::byte> data() const { return range->bytes().subspan(header.size()); }
  };

  ArrayView add_file(const std::string& path, io::NpyLayout layout, ArrayView array);
  /// Refuses a file that would replace an old one without holding a result.
  void check_files_are_written(const exec::JobDescription& description) const;
  /// Adds where each of the job's outputs lies, so that a resumed run cannot mix two of them. Stored journals
  /// have no such entry for an output that starts the file of its own position.
  void describe_places(exec::JobDescription& description) const;
  void open(exec::JobDescription description);
  /// Lets go of the files and the journal, so that another run can take them up while this object lives.
  void close_files();
  /// Opens a file that this process alone writes, through its mapping.
  void open_own(File& output, io::OutputFile file);
  /// Opens a file whose pieces come through store().
  void open_shared(File& output);
  /// Opens a file that the first rank folds the pieces' shares into.
  void open_merged(File& output);
  /// Takes up a file that the last run completed, and that only lacks its name.
  void open_completed(File& output, io::OutputFile file);
  /// Opens and locks the file under its unfinished name. The first call also locks and reads the journal.
  io::OutputFile open_unfinished(const std::string& path);
  /// The files that commit() gives their names.
  std::vector<File*> named_files();
  void start_recording();
  /// Records that the outputs are complete, so that a later run can give them their names.
  void close_journal();
  /// Gives the bytes outside `finished` what they start as.
  void reset_outside(File& output, std::vector<Interval> finished) const;
  void release_locks();
  /// Removes the journal if the error means that its slices cannot be trusted.
  void note_failure(const Error& error);

  std::shared_ptr<cluster::RankChannel> ranks_;
  bool resumes_;
  Stage stage_ = Stage::adding;
  std::deque<File> files_;
  /// Those of `files_` whose pieces come through store(), in the order by which the journal numbers them.
  std::vector<File*> shared_files_;
  std::function<void()> complete_;
  checkpoint::HashedJob job_;
  std::optional<checkpoint::JournalContents> past_;
  std::optional<checkpoint::JournalFile> journal_;
  bool is_recording_ = false;
  /// The last run completed every output, and this one only gives them their names.
  bool only_commits_ = false;
  checkpoint::WrittenRanges ranges_;
};

}  // namespace clfit::detail
