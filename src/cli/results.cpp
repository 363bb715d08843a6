#include "cli/results.hpp"

#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <filesystem>
#include <new>
#include <random>
#include <utility>

#include "cli/ranks.hpp"
#include "cluster/same_job.hpp"
#include "core/element_type.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "io/file_watch.hpp"
#include "io/scratch.hpp"

namespace clfit::cli {
namespace {

std::string unique_unfinished_suffix() {
  return fmt::format(".{:08x}{}", std::random_device()(), unfinished_suffix);
}

/// Refuses ranks for which `path` leads to different folders. That each finds the unfinished file of a
/// resumable run proves nothing, since an earlier run may have left one of that name on a machine's own disk.
void require_shared_folder(const std::string& path) {
  std::optional<io::OutputFile> marker;
  if (ranks()->is_first()) {
    const std::string suffix = unique_unfinished_suffix();
    marker.emplace(path, suffix, true);
    ranks()->from_first(suffix);
  } else {
    const io::OutputFile found(path, ranks()->from_first({}), false);
  }
  ranks()->gather({});
}

}  // namespace

Results::Results(bool resumes) : resumes_(resumes) {}

bool Results::is_shared() const { return resumes_ || ranks()->rank_count() > 1; }

void Results::identify(const std::string& name, std::string value) {
  if (ranks()->rank_count() > 1) compared_among_ranks_.emplace_back(name, value);
  identity_.emplace_back(name, std::move(value));
}

void Results::identify_data(const std::string& name, std::span<const std::byte> data) {
  identify_content(name, data, identity_.size(), ranks()->rank_count() > 1);
}

void Results::identify_content(const std::string& name, std::span<const std::byte> data,
                               std::size_t first_entry, bool is_compared) {
  const bool is_journaled = resumes_ && ranks()->is_first();
  if (!is_journaled && !is_compared) return;
  const std::uint64_t hash = io::hash_of(data);
  const std::pair entry{"the content of " + name, describe_hash(hash)};
  if (is_compared) compared_among_ranks_.push_back(entry);
  if (!is_journaled) return;
  inputs_.push_back({first_entry, identity_.size(), data.size(), hash});
  identity_.push_back(entry);
}

bool Results::ranks_read_other_files() {
  if (ranks()->rank_count() == 1) return false;
  if (!ranks_read_other_files_) {
    const std::vector<std::string> files = ranks()->gather(io::describe_watched_files().value_or(""));
    const auto is_as_first = [&](const std::string& own) { return !own.empty() && own == files.front(); };
    ranks_read_other_files_ =
        ranks()->from_first(std::ranges::all_of(files, is_as_first) ? "same" : "other") != "same";
  }
  return *ranks_read_other_files_;
}

void Results::compare_ranks() {
  if (!compared_among_ranks_.empty())
    cluster::require_same_job(*ranks(), std::exchange(compared_among_ranks_, {}));
}

void Results::identify_array(const std::string& name, const io::Array& array) {
  const std::size_t first_entry = identity_.size();
  identify(name, fmt::format("{} of shape {}{}", opencl_name(array.type), io::format_shape(array.shape),
                             array.fortran_order ? " in Fortran order" : ""));
  identify_content(name, {array.data, array.size_bytes()}, first_entry, ranks_read_other_files());
}

io::OutputFile Results::open_unfinished(const std::string& path) {
  // Opening a pipe would wait for its reader.
  if (!io::plain_target(path)) {
    io::refuse_at({path}, "unwritable-file", "a run that is resumed needs a plain file here",
                  "name a file, and copy it afterwards.");
  }
  io::OutputFile file(path, unfinished_suffix, true);
  if (!journal_) {
    past_ = journal_.emplace(journal_path_for(path)).read();
    only_commits_ = past_ && check_past_run(journal_->path(), *past_, identity_, inputs_);
  }
  return file;
}

std::span<std::byte> Results::add_own(io::OutputFile file, const std::string& path,
                                      const io::NpyLayout& layout) {
  const std::span<std::byte> bytes = file.map(layout.header.size() + layout.data_bytes);
  std::copy_n(reinterpret_cast<const std::byte*>(layout.header.data()), layout.header.size(), bytes.begin());
  own_files_.push_back({std::move(file), path, layout.header, bytes.subspan(layout.header.size())});
  return own_files_.back().data;
}

std::span<std::byte> Results::add_shared(const std::string& path, io::NpyLayout layout,
                                         const std::byte* initial, bool is_draft) {
  compare_ranks();
  const bool is_first = ranks()->is_first();
  // The other ranks open the file once the first has told them its name. No name means no work.
  const std::string suffix = !is_first  ? ranks()->from_first({})
                             : resumes_ ? unfinished_suffix
                                        : unique_unfinished_suffix();
  if (suffix.empty()) return open_stand_in(layout.data_bytes);
  io::OutputFile file = is_first && resumes_ ? open_unfinished(path) : io::OutputFile(path, suffix, is_first);
  if (only_commits_) {
    const std::span<std::byte> stand_in = add_closed(std::move(file), path, layout.data_bytes);
    ranks()->from_first({});
    return stand_in;
  }
  if (is_first ? !past_ : !resumes_) file.set_kept(false);
  if (is_first && !past_) file.clear();
  const std::span<std::byte> data =
      file.map(layout.header.size() + layout.data_bytes).subspan(layout.header.size());
  if (is_first) ranks()->from_first(suffix);
  if (resumes_ && ranks()->rank_count() > 1) require_shared_folder(path);
  shared_files_.push_back({std::move(file), path, std::move(layout.header), data, initial, is_draft});
  return data;
}

std::span<std::byte> Results::add_closed(io::OutputFile file, const std::string& path,
                                         std::size_t data_bytes) {
  const std::string recorded_path = path_from_journal(journal_->path(), path);
  const std::vector<io::ClosedOutput>& closing = past_->closing;
  const auto closed = std::find_if(closing.begin(), closing.end(), [&](const io::ClosedOutput& output) {
    return output.path == recorded_path;
  });
  const std::string target = io::plain_target(path).value_or(path).string();
  if (closed != closing.end() && closed->is_in(target + unfinished_suffix)) {
    own_files_.push_back({std::move(file), path});
  } else if (closed != closing.end() && closed->is_in(target)) {
    file.set_kept(false);
  } else {
    io::refuse_at({journal_->path().string()}, "journal-mismatch",
                  fmt::format("the journal's run has finished, and {} is not one of its outputs", path),
                  "give the outputs of that run, so that this one can put the rest of them in place.");
  }
  return open_stand_in(data_bytes);
}

std::span<std::byte> Results::open_scratch(const std::string& path, std::size_t size_bytes) {
  void* const start = scratches_.emplace_back(io::map_scratch(path, size_bytes)).get();
  return {static_cast<std::byte*>(start), size_bytes};
}

std::span<std::byte> Results::open_stand_in(std::size_t size_bytes) {
  if (size_bytes == 0) return {};
  void* const start =
      ::mmap(nullptr, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  scratches_.emplace_back(start, [size_bytes](void* mapping) { ::munmap(mapping, size_bytes); });
  return {static_cast<std::byte*>(start), size_bytes};
}

std::span<std::byte> Results::add(const std::string& path, io::NpyLayout layout, const std::byte* initial) {
  if (is_shared()) return add_shared(path, std::move(layout), initial, false);
  const std::span<std::byte> data = add_own(io::OutputFile(path), path, layout);
  if (initial != nullptr) std::copy_n(initial, data.size(), data.begin());
  return data;
}

std::span<std::byte> Results::add_merged(const std::string& path, const io::NpyLayout& layout) {
  compare_ranks();
  if (!ranks()->is_first()) return open_scratch(path, layout.data_bytes);
  // The journal holds the slices' shares, so any output but the one that it lies beside may be a pipe.
  if (!resumes_ || (journal_ && !only_commits_ && !io::plain_target(path)))
    return add_own(io::OutputFile(path), path, layout);
  io::OutputFile file = open_unfinished(path);
  if (only_commits_) return add_closed(std::move(file), path, layout.data_bytes);
  file.set_kept(false);
  file.clear();
  return add_own(std::move(file), path, layout);
}

std::span<std::byte> Results::add_draft(const std::string& path, std::size_t size_bytes) {
  if (!is_shared()) return open_scratch(path, size_bytes);
  return add_shared(path, {{}, size_bytes}, nullptr, true);
}

void Results::reset_outside(File& file, std::vector<Interval> finished) const {
  std::ranges::copy(std::as_bytes(std::span(file.header)), file.data.data() - file.header.size());
  if (file.initial == nullptr && !past_) return;
  finished.push_back({file.data.size(), file.data.size()});
  std::sort(finished.begin(), finished.end(),
            [](const Interval& a, const Interval& b) { return a.begin < b.begin; });
  std::uint64_t begin = 0;
  for (const Interval& next : finished) {
    const std::span<std::byte> gap = file.data.subspan(begin, std::max(begin, next.begin) - begin);
    if (file.initial != nullptr) {
      std::copy_n(file.initial + begin, gap.size(), gap.begin());
    } else if (std::any_of(gap.begin(), gap.end(), [](std::byte value) { return value != std::byte{}; })) {
      std::fill(gap.begin(), gap.end(), std::byte{});
    }
    begin = std::max(begin, next.end);
  }
}

std::optional<cluster::Archive::Past> Results::restore() {
  std::optional<Past> past;
  if (past_) past = {past_->cut};
  if (only_commits_) {
    for (std::size_t piece = 0; piece < past->cut.pieces.size(); ++piece) past->finished.try_emplace(piece);
    return past;
  }
  std::vector<std::vector<Interval>> finished(shared_files_.size());
  if (past_) {
    std::vector<std::span<std::byte>> contents;
    for (const File& file : shared_files_) contents.push_back(file.data);
    for (io::JournalContents::Entry& entry : past_->entries) {
      if (past->finished.contains(entry.piece) || !entry.receipt.holds_in(contents)) continue;
      past->finished[entry.piece] = std::move(entry.partials);
      for (const io::Receipt::Run& run : entry.receipt.runs) {
        for_each_row(run.bytes, false, [&](std::uint64_t offset_bytes, std::uint64_t) {
          finished[run.file].push_back({offset_bytes, offset_bytes + run.bytes.row_bytes});
        });
      }
    }
    if (past->finished.empty()) {
      // No sum has been cut yet, and the plan may be what failed.
      past.reset();
    } else {
      journal_->go_on_after(past_->sound_bytes);
      start_recording();
    }
  }
  for (std::size_t index = 0; index < shared_files_.size(); ++index)
    reset_outside(shared_files_[index], std::move(finished[index]));
  if (ranks()->rank_count() > 1) {
    for (File& file : shared_files_) file.file.flush();
  }
  return past;
}

void Results::begin(const Cut& cut) {
  if (!resumes_) return;
  if (!journal_)
    refuse("usage", "--resume keeps its journal beside the output, and the job has none.", "give an --out.");
  journal_->begin(identity_, cut);
  start_recording();
}

void Results::start_recording() {
  is_recording_ = true;
  io::remove_on_undated_change(journal_->path());
  for (File& file : shared_files_) file.file.set_kept(true);
}

void Results::record(std::size_t piece, std::string_view receipt, std::span<const Output> partials) {
  if (is_recording_) journal_->append(piece, receipt, partials);
}

void Results::store(std::byte* to, std::span<const std::byte> from) {
  const auto file = std::find_if(shared_files_.begin(), shared_files_.end(), [&](const File& candidate) {
    return !std::less()(to, candidate.data.data()) &&
           std::less()(to, candidate.data.data() + candidate.data.size());
  });
  if (file == shared_files_.end()) fail("internal-error", "a result belongs to none of the outputs.", "");
  // Through a mapping, two machines would overwrite each other's part of a page.
  const std::uint64_t offset_bytes = to - file->data.data();
  if (ranks()->rank_count() == 1) {
    file->file.write_at(file->header.size() + offset_bytes, as_text(from));
  } else {
    // A rank holds locks in one file at a time, so that no two wait for each other.
    for (File& other : shared_files_) {
      if (&other != &*file) other.file.release_shared();
    }
    file->file.write_shared_at(file->header.size() + offset_bytes, as_text(from));
  }
  if (resumes_) receipt_.add(file - shared_files_.begin(), offset_bytes, from);
}

std::string Results::take_receipt() {
  for (File& file : shared_files_) file.file.release_shared();
  // A later run would trust a slice that was computed from the changed input, once the old one is put back.
  if (const std::optional<Error> change = io::find_changed_input()) throw Error(*change);
  return std::exchange(receipt_, {}).encoded();
}

void Results::end_share() {
  for (File& file : shared_files_) file.file.release_shared();
  if (const std::optional<Error> change = io::stop_watching_inputs()) throw Error(*change);
}

std::vector<Results::File*> Results::outputs() {
  std::vector<File*> outputs;
  for (std::deque<File>* files : {&own_files_, &shared_files_}) {
    for (File& file : *files) {
      if (!file.is_draft) outputs.push_back(&file);
    }
  }
  return outputs;
}

void Results::close_journal() {
  std::vector<io::ClosedOutput> closing;
  for (File* file : outputs()) {
    if (!io::plain_target(file->path)) continue;
    const std::size_t data_bytes = file->data.size();
    const bool may_replace_input =
        std::any_of(inputs_.begin(), inputs_.end(),
                    [&](const InputContent& input) { return input.size_bytes == data_bytes; });
    closing.push_back({path_from_journal(journal_->path(), file->path), file->header, data_bytes,
                       io::hash_of(file->data),
                       may_replace_input ? io::hash_of_tail(file->path, data_bytes).value_or(0) : 0});
    file->file.set_kept(true);
  }
  // What went to a pipe can only be had by folding the slices' shares again.
  if (!closing.empty() && closing.size() == outputs().size()) journal_->append_closing(closing);
}

void Results::complete(const std::function<void()>& complete_outputs) {
  if (ranks()->rank_count() > 1) {
    for (File& file : shared_files_) file.file.see_shared_writes();
  }
  if (complete_outputs) complete_outputs();
  for (File* file : outputs()) file->file.complete();
}

void Results::note_failure(const Error& error) {
  // A change that the times of this rank's inputs do not show may have reached any of the recorded slices.
  if (journal_ && error.finding().id == io::input_changed_id && !io::find_changed_input()) journal_->remove();
}

void Results::commit(const std::function<void()>& complete_outputs) {
  // No old file is replaced while a new one may still fail.
  try {
    complete(complete_outputs);
  } catch (const Error& error) {
    note_failure(error);
    throw;
  }
  if (is_recording_) close_journal();
  for (File* file : outputs()) file->file.commit();
  if (journal_) journal_->remove();
  // A device that is still busy may keep this object from being destroyed.
  for (File& file : shared_files_) file.file.set_kept(false);
  io::remove_temporary_files();
}

}  // namespace clfit::cli
