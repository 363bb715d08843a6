// Outputs that go straight to .npy files, may be larger than RAM, and let a broken job resume.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "clfit/array_view.hpp"
#include "clfit/engine.hpp"

namespace clfit {

namespace detail {
class OutputSet;
}

struct OutputOptions {
  /// Keeps a journal beside the first output. If an earlier run of the same job left one, the job goes on
  /// from its finished slices; the journal of another job is refused with "journal-mismatch".
  bool resume = false;
};

/// The output files of one run of one job. Add them, give their views to the job, run it with
/// JobOptions::outputs pointing here, and commit. Until commit(), old files of these names stay as they are.
/// With an engine that ranks share, every rank makes the same calls, only the first sees all results, and the
/// folder must be a shared one.
class OutputFiles {
 public:
  explicit OutputFiles(const Engine& engine, const OutputOptions& options = {});

  /// An output that starts as zeros. The file is made, and takes disk space, only when the job runs; until
  /// then the view serves to bind and plan the job. Afterwards the results can be read through it. Its memory
  /// is read-only for all but that job, which is refused unless it writes every file.
  ArrayView add(const std::filesystem::path& path, const ElementType& type, std::vector<std::size_t> shape,
                Layout layout = Layout::row_major);
  /// An output that starts as a copy of `initial`, taken when the job starts. It may replace the file that
  /// `initial` was read from.
  ArrayView add(const std::filesystem::path& path, const ConstArrayView& initial);

  /// Gives the files their names, once the job has run. Each appears whole or not at all.
  void commit();

 private:
  friend detail::Internals;

  std::shared_ptr<detail::OutputSet> state_;
};

/// For a run that will not resume: the warning "journal-unused", if a broken run left a journal beside its
/// first output. Ask before the run, since that may take as long as the one that broke.
std::optional<Finding> check_for_journal(const std::filesystem::path& first_output);

}  // namespace clfit
