#include "checkpoint/journal.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace clfit::checkpoint {
namespace {

void check_same_job(const std::string& journal_path, const JobIdentity& then, const JobIdentity& now,
                    const std::string& caveat) {
  const auto [old_entry, new_entry] = std::mismatch(then.begin(), then.end(), now.begin(), now.end());
  if (old_entry == then.end() && new_entry == now.end()) return;
  const bool is_comparable =
      old_entry != then.end() && new_entry != now.end() && old_entry->first == new_entry->first;
  const std::string change =
      is_comparable
          ? fmt::format("{} was {}, and is now {}", old_entry->first, old_entry->second, new_entry->second)
          : (new_entry != now.end() ? new_entry : old_entry)->first + " differs";
  io::refuse_at({journal_path}, FindingId::journal_mismatch, "the journal is of another job: " + change,
                "give the inputs and options of that run, or delete the journal to start afresh." + caveat);
}

/// Gives an input that `output` has replaced the entries that it had before.
void undo_replacement(const ClosedOutput& output, const JobIdentity& then, HashedJob& now) {
  for (const InputContent& input : now.inputs) {
    if (input.hash != output.data_hash || input.last_entry >= then.size() ||
        then[input.last_entry].second != exec::describe_hash(output.replaced_hash))
      continue;
    for (std::size_t entry = input.first_entry; entry <= input.last_entry; ++entry)
      now.identity[entry].second = then[entry].second;
  }
}

}  // namespace

HashedJob hash_job(const exec::JobDescription& description) {
  HashedJob job;
  for (const exec::JobDescription::Entry& entry : description.entries) {
    const std::size_t index = job.identity.size();
    if (entry.is_content)
      job.inputs.push_back({entry.follows_shape ? index - 1 : index, index, entry.bytes.size_bytes(),
                            entry.hash(exec::Padding::hashed)});
    job.identity.emplace_back(entry.name,
                              entry.is_content ? exec::describe_hash(job.inputs.back().hash) : entry.value);
  }
  return job;
}

std::string path_from_journal(const std::filesystem::path& journal_path,
                              const std::filesystem::path& output) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  const auto folder_of = [&](const fs::path& file) { return fs::absolute(file, ignored).parent_path(); };
  const fs::path folder = fs::proximate(folder_of(output), folder_of(journal_path), ignored);
  return (folder / output.filename()).lexically_normal().string();
}

bool check_past_run(const std::filesystem::path& journal_path, const JournalContents& past, HashedJob now) {
  for (const ClosedOutput& output : past.closing) {
    const std::filesystem::path path = journal_path.parent_path() / output.path;
    const auto target = io::plain_target(path);
    if (target && (output.is_in(target->string() + unfinished_suffix) || output.is_in(*target))) continue;
    check_same_job(journal_path, past.identity, now.identity,
                   fmt::format(" But that run was putting its outputs in place, and its {} is lost: if it "
                               "has replaced an input by its result, put the old input back first.",
                               path.string()));
    return false;
  }
  for (const ClosedOutput& output : past.closing) undo_replacement(output, past.identity, now);
  check_same_job(
      journal_path, past.identity, now.identity,
      past.entries.size() < past.partition.pieces.size()
          ? ""
          : " But that run had finished every slice: if it has replaced an input by its result, do "
            "not run it again; give each .npy.unfinished file that is left and not empty its "
            "final name, and delete the journal.");
  return !past.closing.empty();
}

}  // namespace clfit::checkpoint
