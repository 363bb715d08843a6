// What a journal says of the run that wrote it, and whether this run may go on from there.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "checkpoint/journal.hpp"
#include "exec/job_description.hpp"

namespace clfit::checkpoint {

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
