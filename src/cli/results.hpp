// A job's output files, which ranks may share and a later run may finish.
#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>

#include "cli/past_run.hpp"
#include "cluster/archive.hpp"
#include "io/journal.hpp"
#include "io/npy.hpp"
#include "io/output_file.hpp"

namespace clfit::cli {

/// A job's journal lies beside its first output.
inline std::string journal_path_for(const std::string& output_path) { return output_path + ".journal"; }

/// Every rank makes the same calls.
class Results : public cluster::Archive {
 public:
  explicit Results(bool resumes);

  /// Whether the job's results come through the functions of the archive.
  [[nodiscard]] bool is_shared() const;

  /// Names something that decides the results. All of these come before the first file.
  void identify(const std::string& name, std::string value);
  void identify_data(const std::string& name, std::span<const std::byte> data);
  void identify_array(const std::string& name, const io::Array& array);
  /// Refuses ranks that differ in something named so far. Adding a file does this too.
  void compare_ranks();

  // Each returns the elements, which last as long as this object does.

  /// They start as a copy of `initial`, or as zeros.
  std::span<std::byte> add(const std::string& path, io::NpyLayout layout, const std::byte* initial = nullptr);
  /// For an output that pieces are folded into. Only the first rank's is kept.
  std::span<std::byte> add_merged(const std::string& path, const io::NpyLayout& layout);
  /// For bytes from which the first rank then makes `path` itself.
  std::span<std::byte> add_draft(const std::string& path, std::size_t size_bytes);

  /// On the first rank: calls `complete_outputs`, which may be empty, then gives the files their names, and
  /// removes the journal.
  void commit(const std::function<void()>& complete_outputs);

  /// Removes the journal if the error means that its slices cannot be trusted.
  void note_failure(const Error& error);

  [[nodiscard]] bool is_resumable() const override { return resumes_; }
  std::optional<Past> restore() override;
  void begin(const Cut& cut) override;
  void record(std::size_t piece, std::string_view receipt, std::span<const Output> partials) override;
  void store(std::byte* to, std::span<const std::byte> from) override;
  std::string take_receipt() override;
  void end_share() override;

 private:
  struct File {
    io::OutputFile file;
    std::string path;
    std::string header;
    std::span<std::byte> data;
    const std::byte* initial = nullptr;
    bool is_draft = false;
  };

  /// The input's other entries in the identity start at `first_entry`.
  void identify_content(const std::string& name, std::span<const std::byte> data, std::size_t first_entry,
                        bool is_compared);
  /// False if all ranks have the very same input files, so that none needs to read more than its windows.
  bool ranks_read_other_files();
  void complete(const std::function<void()>& complete_outputs);
  /// Under its unfinished name, and locked. The first of these also locks and reads the journal.
  io::OutputFile open_unfinished(const std::string& path);
  std::span<std::byte> add_own(io::OutputFile file, const std::string& path, const io::NpyLayout& layout);
  std::span<std::byte> add_shared(const std::string& path, io::NpyLayout layout, const std::byte* initial,
                                  bool is_draft);
  /// For an output that the last run completed. The elements are only a stand-in.
  std::span<std::byte> add_closed(io::OutputFile file, const std::string& path, std::size_t data_bytes);
  std::span<std::byte> open_scratch(const std::string& path, std::size_t size_bytes);
  /// Zeros that take neither memory nor disk space until they are written.
  std::span<std::byte> open_stand_in(std::size_t size_bytes);
  /// Those that commit() gives their names.
  std::vector<File*> outputs();
  void start_recording();
  /// Records that the outputs are complete, so that a later run can give them their names.
  void close_journal();
  /// Gives the bytes outside `finished` what they start as.
  void reset_outside(File& file, std::vector<Interval> finished) const;

  bool resumes_;
  io::JobIdentity identity_;
  io::JobIdentity compared_among_ranks_;
  std::optional<bool> ranks_read_other_files_;
  std::vector<InputContent> inputs_;
  std::deque<File> shared_files_;
  std::deque<File> own_files_;
  std::vector<std::shared_ptr<void>> scratches_;
  std::optional<io::JournalContents> past_;
  std::optional<io::JournalFile> journal_;
  bool is_recording_ = false;
  /// The last run completed every output, and this one only gives them their names.
  bool only_commits_ = false;
  io::Receipt receipt_;
};

}  // namespace clfit::cli
