#include "checkpoint/output_set.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <random>
#include <utility>

#include "base/error.hpp"
#include "device/runtime_use.hpp"
#include "exec/executor.hpp"
#include "io/file/claims.hpp"
#include "io/file/watch.hpp"

namespace clfit::detail {
namespace {

std::string unique_unfinished_suffix() {
  return fmt::format(".{:08x}{}", std::random_device()(), checkpoint::unfinished_suffix);
}

/// Refuses ranks for which `path` leads to different folders. That each finds the unfinished file of a
/// resumable run proves nothing, since an earlier run may have left one of that name on a machine's own disk.
void require_shared_folder(cluster::RankChannel& ranks, const std::string& path) {
  std::optional<io::OutputFile> marker;
  if (ranks.is_first()) {
    const std::string suffix = unique_unfinished_suffix();
    marker.emplace(path, suffix, true);
    ranks.from_first(suffix);
  } else {
    const io::OutputFile found(path, ranks.from_first({}), false);
  }
  ranks.gather({});
}

/// Every rank calls it. It refuses ranks whose jobs differ. If they all read the very same files, it takes
/// their arrays to be equal, so that no rank needs to read more than its windows.
void compare_ranks(cluster::RankChannel& ranks, exec::JobDescription description) {
  if (ranks.rank_count() == 1) return;
  const std::vector<std::string> files = ranks.gather(io::describe_watched_files().value_or(""));
  const auto is_as_first = [&](const std::string& own) { return !own.empty() && own == files.front(); };
  if (ranks.from_first(std::ranges::all_of(files, is_as_first) ? "same" : "other") == "same")
    std::erase_if(description.entries,
                  [](const exec::JobDescription::Entry& entry) { return entry.follows_shape; });
  cluster::require_same_job(ranks, description);
}

/// Returns the plain file that `path` leads to. It is empty for a pipe or a device, which outputs may share.
std::filesystem::path resolved_file(const std::string& path) {
  std::error_code unknown;
  const auto target = io::plain_target(path);
  return target ? std::filesystem::weakly_canonical(std::filesystem::absolute(*target, unknown), unknown)
                : "";
}

}  // namespace

ArrayView OutputSet::add_file(const std::string& path, io::NpyLayout layout, ArrayView array) {
  if (stage_ != Stage::adding)
    refuse(FindingId::usage, "an output file was added after its job had run.",
           "use one OutputFiles for each run.");
  if (const auto file = resolved_file(path);
      !file.empty() &&
      std::ranges::any_of(files_, [&](const File& other) { return resolved_file(other.path) == file; }))
    refuse(FindingId::usage, fmt::format("two outputs would both be written to {}.", path),
           "give each its own file.");
  const auto range = std::make_shared<io::AddressRange>(path, layout.header.size() + layout.data_bytes);
  files_.push_back({path, std::move(layout.header), range});
  array.data = files_.back().data().data();
  array.owner = range;
  return array;
}

ArrayView OutputSet::add(const std::string& path, ArrayView array, const ConstArrayView* initial) {
  io::NpyLayout layout = io::npy_layout(path, array.type, array.shape, array.layout == Layout::column_major);
  if (initial != nullptr && initial->data == nullptr && layout.data_bytes > 0)
    io::refuse_at({path}, FindingId::usage, "the array that it starts as has a null data pointer",
                  "point the view at the elements.");
  array = add_file(path, std::move(layout), std::move(array));
  if (initial != nullptr) files_.back().initial = *initial;
  return array;
}

ArrayView OutputSet::add_draft(const std::string& path, std::size_t size_bytes) {
  ArrayView draft =
      add_file(path, {{}, size_bytes}, {.type = numeric_type(TypeKind::u8), .shape = {size_bytes}});
  files_.back().is_draft = true;
  return draft;
}

io::OutputFile OutputSet::open_unfinished(const std::string& path) {
  // Opening a pipe would wait for its reader.
  if (!io::plain_target(path)) {
    io::refuse_at({path}, FindingId::unwritable_file, "a run that is resumed needs a plain file here",
                  "name a file, and copy it afterwards.");
  }
  io::OutputFile file(path, checkpoint::unfinished_suffix, true);
  if (!journal_) {
    past_ = journal_.emplace(checkpoint::journal_path_for(path)).read();
    only_commits_ = past_ && checkpoint::check_past_run(journal_->path(), *past_, job_);
  }
  return file;
}

void OutputSet::open_own(File& output, io::OutputFile file) {
  output.file.emplace(std::move(file)).map(*output.range);
  std::ranges::copy(std::as_bytes(std::span(output.header)), output.range->bytes().begin());
  if (output.initial)
    std::copy_n(static_cast<const std::byte*>(output.initial->data), output.data().size(),
                output.data().begin());
}

void OutputSet::open_shared(File& output) {
  const bool is_first = ranks_->is_first();
  // The first rank tells the others the file's suffix. An empty one says that an earlier run has done all the
  // work.
  const std::string suffix = !is_first  ? ranks_->from_first({})
                             : resumes_ ? checkpoint::unfinished_suffix
                                        : unique_unfinished_suffix();
  if (suffix.empty()) return;
  io::OutputFile file =
      is_first && resumes_ ? open_unfinished(output.path) : io::OutputFile(output.path, suffix, is_first);
  if (only_commits_) {
    open_completed(output, std::move(file));
    ranks_->from_first({});
    return;
  }
  if (is_first ? !past_ : !resumes_) file.set_kept(false);
  if (is_first && !past_) file.clear();
  output.file.emplace(std::move(file)).map(*output.range);
  if (is_first) ranks_->from_first(suffix);
  if (resumes_ && ranks_->rank_count() > 1) require_shared_folder(*ranks_, output.path);
  shared_files_.push_back(&output);
}

void OutputSet::open_merged(File& output) {
  if (!ranks_->is_first()) return;
  // The journal holds the slices' shares, so any output but the one that it lies beside may be a pipe.
  if (!resumes_ || (journal_ && !only_commits_ && !io::plain_target(output.path)))
    return open_own(output, io::OutputFile(output.path));
  io::OutputFile file = open_unfinished(output.path);
  if (only_commits_) return open_completed(output, std::move(file));
  file.set_kept(false);
  file.clear();
  open_own(output, std::move(file));
}

void OutputSet::open_completed(File& output, io::OutputFile file) {
  const auto closed =
      std::ranges::find(past_->closing, checkpoint::path_from_journal(journal_->path(), output.path),
                        &checkpoint::ClosedOutput::path);
  const std::string target = io::plain_target(output.path).value_or(output.path).string();
  if (closed != past_->closing.end() && closed->is_in(target + checkpoint::unfinished_suffix)) {
    output.file = std::move(file);
    output.completed_path = target + checkpoint::unfinished_suffix;
  } else if (closed != past_->closing.end() && closed->is_in(target)) {
    file.set_kept(false);
    output.completed_path = target;
  } else {
    io::refuse_at(
        {journal_->path().string()}, FindingId::journal_mismatch,
        fmt::format("the journal's run has finished, and {} is not one of its outputs", output.path),
        "give the outputs of that run, so that this one can put the rest of them in place.");
  }
}

void OutputSet::check_files_are_written(const exec::JobDescription& description) const {
  for (const File& output : files_) {
    if (output.initial)
      io::AddressRange::check_use("what " + output.path + " starts as", output.initial->data, false);
    const auto is_here = [&](const auto& written) { return output.range->contains(written.host); };
    if (!output.data().empty() && std::ranges::none_of(description.outputs, is_here))
      io::refuse_at({output.path}, FindingId::usage, "the job does not write this output file",
                    "give its view to the job as an output; another job needs an OutputFiles of its own.");
  }
}

void OutputSet::describe_places(exec::JobDescription& description) const {
  for (std::size_t position = 0; position < description.outputs.size(); ++position) {
    const exec::JobDescription::WrittenArray& written = description.outputs[position];
    for (std::size_t file = 0; file < files_.size(); ++file) {
      const std::byte* const first = files_[file].data().data();
      if (files_[file].range->contains(written.host) && (file != position || written.host != first))
        description.add("the place of " + written.name,
                        fmt::format("byte {} of output file {}", written.host - first, file));
    }
  }
}

void OutputSet::open(exec::JobDescription description) {
  check_files_are_written(description);
  describe_places(description);
  // An array that is updated holds nothing yet, so what decides the results is the array that it starts as.
  for (exec::JobDescription::Entry& entry : description.entries) {
    for (const File& output : files_) {
      if (output.initial && output.range->contains(entry.host))
        entry.host =
            static_cast<const std::byte*>(output.initial->data) + (entry.host - output.data().data());
    }
  }
  compare_ranks(*ranks_, description);
  if (resumes_ && ranks_->is_first()) job_ = checkpoint::hash_job(description);
  for (File& output : files_) {
    output.range->set_stage(io::AddressRange::Stage::open);
    const auto is_merged_here = [&](const exec::JobDescription::WrittenArray& written) {
      return written.is_merged && written.host == output.data().data();
    };
    if (std::ranges::any_of(description.outputs, is_merged_here)) {
      open_merged(output);
    } else if (is_shared()) {
      open_shared(output);
    } else {
      open_own(output, io::OutputFile(output.path));
    }
  }
}

Report OutputSet::run(const Engine& engine, const std::shared_ptr<exec::Operation>& operation,
                      const JobOptions& options) {
  if (stage_ != Stage::adding)
    refuse(FindingId::usage, "these output files have been given to a job before.",
           "use one OutputFiles for each run.");
  stage_ = Stage::running;
  const std::shared_ptr<OutputSet> self = shared_from_this();
  const auto close_ranges = [](OutputSet* set) {
    for (const File& output : set->files_) output.range->set_stage(io::AddressRange::Stage::closed);
  };
  const std::unique_ptr<OutputSet, decltype(close_ranges)> closes_ranges_at_return(this, close_ranges);
  const auto is_output_file = [this](const void* address) {
    return std::ranges::any_of(files_, [&](const File& output) { return output.range->contains(address); });
  };
  try {
    exec::JobDescription description;
    operation->describe(description);
    open(std::move(description));
    // What kernels print must not end up in a result.
    if (is_claimed_output("/dev/stdout")) ::dup2(STDERR_FILENO, STDOUT_FILENO);
    Report report = exec::execute(
        engine, operation,
        {options, is_shared() ? cluster::make_rank_coordinator(ranks_, self) : nullptr, is_output_file});
    stage_ = Stage::finished;
    for (const File& output : files_) {
      if (!output.completed_path.empty()) output.range->show_file(output.completed_path);
    }
    if (ranks_->rank_count() > 1 && ranks_->is_first()) {
      for (File* output : shared_files_) output->file->see_shared_writes();
    }
    return report;
  } catch (...) {
    note_failure(error_in(std::current_exception()));
    // Other ranks may still be opening the files, and a forked child's are its parent's.
    if (ranks_->rank_count() == 1 && !device::is_forked_child()) close_files();
    throw;
  }
}

OutputSet::~OutputSet() {
  if (stage_ != Stage::finished || ranks_->rank_count() > 1 || device::is_forked_child()) return;
  try {
    close_files();
  } catch (const std::exception&) {
    // The files then stay locked until the caller's views are gone.
    return;
  }
}

void OutputSet::close_files() {
  shared_files_.clear();
  for (File& output : files_) {
    // A file stays locked for as long as the mapping of its locked descriptor lasts, and the caller's views
    // keep that. So they get another mapping, which is read-only.
    const std::string unfinished = resolved_file(output.path).string() + checkpoint::unfinished_suffix;
    const bool is_mapped = output.file && !output.range->bytes().empty();
    if (resumes_ && is_mapped && ::access(unfinished.c_str(), R_OK) == 0) output.range->show_file(unfinished);
    output.file.reset();
  }
  journal_.reset();
}

std::vector<OutputSet::File*> OutputSet::named_files() {
  std::vector<File*> named;
  for (File& output : files_) {
    if (output.file && !output.is_draft) named.push_back(&output);
  }
  // Merged outputs get their names first, so that a lost one can be made again before an input is replaced.
  std::stable_partition(named.begin(), named.end(),
                        [&](File* output) { return std::ranges::count(shared_files_, output) == 0; });
  return named;
}

void OutputSet::note_failure(const Error& error) {
  // A change that the times of this rank's inputs do not show may have reached any of the recorded slices.
  if (journal_ && error.finding().id == FindingId::input_changed && !io::find_changed_input())
    journal_->remove();
}

void OutputSet::commit() {
  if (stage_ != Stage::finished) {
    refuse(FindingId::usage,
           stage_ == Stage::committed ? "the output files have been committed before."
                                      : "no job has finished these output files.",
           "run the job with JobOptions::outputs pointing at them, and then commit them once.");
  }
  stage_ = Stage::committed;
  if (!ranks_->is_first()) return;
  // No old file is replaced while a new one may still fail.
  try {
    if (complete_) std::exchange(complete_, {})();
    for (File* output : named_files()) output->file->complete();
  } catch (const Error& error) {
    note_failure(error);
    throw;
  }
  if (is_recording_) close_journal();
  for (File* output : named_files()) output->file->commit();
  if (journal_) journal_->remove();
  for (File* output : std::exchange(shared_files_, {})) output->file->set_kept(false);
  files_.clear();
}

}  // namespace clfit::detail
