#include "layers/check/log/finding_log.hpp"

#include <gtest/gtest.h>

#include <fstream>

#include "support/temporary_folder.hpp"

namespace clfit::layer {
namespace {

/// A log in which a wild program has set every word before the texts to `word`, and all text to x.
SharedFindingLog overwritten_log(const std::filesystem::path& path, std::uint64_t word) {
  constexpr std::size_t text_bytes = 4U << 20U;
  SharedFindingLog finding_log = SharedFindingLog::create(path, {});
  std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
  for (std::size_t left = (file_size(path) - text_bytes) / sizeof word; left > 0; --left)
    file.write(reinterpret_cast<const char*>(&word), sizeof word);
  file << std::string(text_bytes, 'x');
  return finding_log;
}

TEST(FindingLog, GivesNoMoreTextThanItHolds) {
  const test::TemporaryFolder folder;
  std::size_t text_bytes = 0;
  for (const CountedFinding& entry : overwritten_log(folder.path() / "findings", 1).entries())
    text_bytes += entry.finding.id.size();
  EXPECT_EQ(text_bytes, 4U << 20U);
}

TEST(FindingLog, CountsAFindingAsLostIfTheEndOfItsTextIsWild) {
  const test::TemporaryFolder folder;
  const std::filesystem::path path = folder.path() / "findings";
  SharedFindingLog finding_log = SharedFindingLog::create(path, {});
  // The count of text bytes follows the settings, the counters and the count of records.
  std::fstream(path, std::ios::in | std::ios::out)
          .seekp(sizeof(Settings) + 8 * (static_cast<std::size_t>(Counter::count) + 1))
      << std::string(8, '\xff');
  finding_log.add(1, {"id", Severity::error, "A message."});
  EXPECT_EQ(finding_log.total(Counter::lost_errors), 1U);
  EXPECT_TRUE(finding_log.entries().empty());
}

}  // namespace
}  // namespace clfit::layer
