// The half of OutputSet that stores finished pieces, and keeps the journal of them.
#include "checkpoint/output_set.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
#include "io/file/watch.hpp"

namespace clfit::detail {

void OutputSet::reset_outside(File& output, std::vector<Interval> finished) const {
  std::ranges::copy(std::as_bytes(std::span(output.header)), output.data().data() - output.header.size());
  if (!output.initial && !past_) return;
  finished.push_back({output.data().size(), output.data().size()});
  std::ranges::sort(finished, {}, &Interval::begin);
  std::uint64_t begin = 0;
  for (const Interval& next : finished) {
    const std::span<std::byte> gap = output.data().subspan(begin, std::max(begin, next.begin) - begin);
    if (output.initial) {
      std::copy_n(static_cast<const std::byte*>(output.initial->data) + begin, gap.size(), gap.begin());
    } else if (std::ranges::any_of(gap, [](std::byte value) { return value != std::byte{}; })) {
      std::ranges::fill(gap, std::byte{});
    }
    begin = std::max(begin, next.end);
  }
}

std::optional<OutputSet::Checkpoint> OutputSet::restore() {
  std::optional<Checkpoint> past;
  if (past_) past = {past_->partition};
  if (only_commits_) {
    for (std::size_t piece = 0; piece < past->partition.pieces.size(); ++piece)
      past->finished.try_emplace(piece);
    return past;
  }
  std::vector<std::vector<Interval>> finished(shared_files_.size());
  if (past_) {
    std::vector<std::span<std::byte>> contents;
    contents.reserve(shared_files_.size());
    for (const File* file : shared_files_) contents.push_back(file->data());
    for (checkpoint::JournalContents::Entry& entry : past_->entries) {
      if (past->finished.contains(entry.piece) || !entry.ranges.holds_in(contents)) continue;
      past->finished[entry.piece] = std::move(entry.partials);
      for (const checkpoint::WrittenRanges::Run& run : entry.ranges.runs) {
        for_each_row(run.bytes, false, [&](std::uint64_t offset_bytes, std::uint64_t) {
          finished[run.file].push_back({offset_bytes, offset_bytes + run.bytes.row_bytes});
        });
      }
    }
    if (past->finished.empty()) {
      // No finished piece fixes the order of sums yet, and the old plan may be why the run failed, so plan
      // afresh.
      past.reset();
    } else {
      journal_->continue_after(past_->intact_bytes);
      start_recording();
    }
  }
  for (std::size_t index = 0; index < shared_files_.size(); ++index)
    reset_outside(*shared_files_[index], std::move(finished[index]));
  if (ranks_->rank_count() > 1) {
    for (File* file : shared_files_) file->file->flush();
  }
  return past;
}

void OutputSet::begin(const Partition& partition) {
  if (!resumes_) return;
  if (!journal_)
    refuse(FindingId::usage,
           "a resumable job keeps its journal beside its first output file, and this one has none.",
           {"give it an output ({}).", {{Option::output}}});
  journal_->begin(job_.identity, partition);
  start_recording();
}

void OutputSet::start_recording() {
  is_recording_ = true;
  io::remove_on_undated_change(journal_->path());
  for (File* file : shared_files_) file->file->set_kept(true);
}

void OutputSet::record(std::size_t piece, std::string_view ranges, std::span<const Output> partials) {
  if (is_recording_) journal_->append(piece, ranges, partials);
}

void OutputSet::store(std::byte* to, std::span<const std::byte> from) {
  const auto found =
      std::ranges::find_if(shared_files_, [&](const File* file) { return file->range->contains(to); });
  if (found == shared_files_.end()) {
    fail(FindingId::usage,
         "a job that resumes, or that ranks share, writes an array that is none of its output files.",
         "get each of the job's outputs from OutputFiles::add().");
  }
  File* const file = *found;
  // The bytes go through the descriptor: through a mapping, two machines would overwrite each other's part of
  // a page.
  const std::uint64_t offset_bytes = to - file->data().data();
  if (ranks_->rank_count() == 1) {
    file->file->write_at(file->header.size() + offset_bytes, as_text(from));
  } else {
    // A rank holds locks in one file at a time, so that no two wait for each other.
    for (File* other : shared_files_) {
      if (other != file) other->file->release_shared();
    }
    file->file->write_shared_at(file->header.size() + offset_bytes, as_text(from));
  }
  if (resumes_) ranges_.add(found - shared_files_.begin(), offset_bytes, from);
}

std::string OutputSet::take_written_ranges() {
  release_locks();
  // A later run would trust a slice that was computed from the changed input, once the old one is put back.
  if (const std::optional<Error> change = io::find_changed_input()) throw Error(*change);
  return std::exchange(ranges_, {}).encoded();
}

void OutputSet::end_share() {
  release_locks();
  if (const std::optional<Error> change = io::stop_watching_inputs()) throw Error(*change);
}

void OutputSet::close_journal() {
  std::vector<checkpoint::ClosedOutput> closing;
  for (File* file : named_files()) {
    if (!io::plain_target(file->path)) continue;
    const std::size_t data_bytes = file->data().size();
    const bool may_replace_input =
        std::ranges::count(job_.inputs, data_bytes, &checkpoint::InputContent::size_bytes) > 0;
    closing.push_back({checkpoint::path_from_journal(journal_->path(), file->path), file->header, data_bytes,
                       hash_of(file->data()),
                       may_replace_input ? checkpoint::hash_of_tail(file->path, data_bytes).value_or(0) : 0});
    file->file->set_kept(true);
  }
  // What went to a pipe can only be had by folding the slices' shares again.
  if (!closing.empty() && closing.size() == named_files().size()) journal_->append_closing(closing);
}

void OutputSet::release_locks() {
  for (File* file : shared_files_) file->file->release_shared();
}

}  // namespace clfit::detail
