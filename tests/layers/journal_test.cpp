#include "layers/check/journal.hpp"

#include <gtest/gtest.h>

#include <fstream>

#include "support/temporary_folder.hpp"

namespace clfit::layer {
namespace {

/// A journal in which a wild program has set every word before the texts to `word`, and all text to x.
Journal overwritten_journal(const std::filesystem::path& path, std::uint64_t word) {
  constexpr std::size_t text_bytes = 4U << 20U;
  Journal journal = Journal::create(path, {});
  std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
  for (std::size_t left = (file_size(path) - text_bytes) / sizeof word; left > 0; --left)
    file.write(reinterpret_cast<const char*>(&word), sizeof word);
  file << std::string(text_bytes, 'x');
  return journal;
}

TEST(CheckJournal, GivesNoMoreTextThanItHolds) {
  const test::TemporaryFolder folder;
  std::size_t text_bytes = 0;
  for (const Journal::Entry& entry : overwritten_journal(folder.path() / "journal", 1).entries())
    text_bytes += entry.finding.id.size();
  EXPECT_EQ(text_bytes, 4U << 20U);
}

TEST(CheckJournal, CountsAFindingAsLostIfTheEndOfItsTextIsWild) {
  const test::TemporaryFolder folder;
  const std::filesystem::path path = folder.path() / "journal";
  Journal journal = Journal::create(path, {});
  // The count of text bytes follows the settings, the tallies and the count of records.
  std::fstream(path, std::ios::in | std::ios::out)
          .seekp(sizeof(Settings) + 8 * (static_cast<std::size_t>(Tally::count) + 1))
      << std::string(8, '\xff');
  journal.add(1, {"id", Severity::error, "A message."});
  EXPECT_EQ(journal.total(Tally::lost_errors), 1U);
  EXPECT_TRUE(journal.entries().empty());
}

}  // namespace
}  // namespace clfit::layer
