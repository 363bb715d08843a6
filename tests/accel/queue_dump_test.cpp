#include "accel/dump/queue_dump.hpp"

#include <cstring>
#include <set>

#include "samples.hpp"
#include "support/findings.hpp"
#include "support/property.hpp"

namespace clfit::test {
namespace {

using namespace accel;

void put_words(std::string& bytes, std::size_t offset, const std::vector<std::uint32_t>& words) {
  bytes.resize(std::max(bytes.size(), offset + 4 * words.size()));
  std::memcpy(&bytes[offset], words.data(), 4 * words.size());
}

/// Four slots, with three packets that the driver of PoCL 6.0 wrote. The first is finished, the second
/// running.
std::string sample_queue() {
  std::string bytes;
  put_words(bytes, 40, {3, 0, 1});
  put_words(bytes, 64, {0x30001, 0x30004, 2, 8, 6, 4, 0, 0, 1, 0, 0x5060, 0, 0, 0, 0x5040, 0});
  put_words(bytes, 128, {0x8108, 0, 0x40015040, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1});
  put_words(bytes, 192, {0x30104, 0x30004, 2, 0, 0, 0, 0, 0, 4097, 0, 0x50A0, 0, 0x1000, 0, 0x5080, 0});
  put_words(bytes, 256, {1});
  bytes.resize(320);
  return bytes;
}

/// That queue on a whole board, with an error log of version 1.
std::string sample_board() {
  std::string bytes;
  put_words(bytes, 0x308,
            {3, 1, 0x400, 0x1000, 0x1000, 0, 320, 0, 0x2000, 0, 0x10000, 0, 0x10000, 0, 0, 0, 4});
  bytes.resize(0x2000);
  bytes += sample_queue();
  put_words(bytes, bytes.size(), {0x676F4C45, 1, 1, 0, 0, 0, 0, 0, /* record */ 0, 4097, 7, 2, 5, 6, 7, 1});
  put_words(bytes, 0x11000, {2, 2, 2, 16, 32, 48, 4, 3, 2});
  put_words(bytes, 0x150A0, {0x4080, 0xABCD});
  return bytes;
}

std::string decoded(const std::string& bytes, const HostUnitTable& table = {},
                    std::uint64_t address = 0x4000'0000) {
  return describe_queue(parse_queue_dump(bytes, "dump", address), table);
}

TEST(QueueDump, QueueMemoryAloneGivesThePackets) {
  EXPECT_EQ(decoded(sample_queue()), R"(queue: 4 slots, write index 3, read index 1
packet 0, finished: dispatch of kernel 1
  3 dimensions, local 4 x 3 x 2, global 8 x 6 x 4
  metadata at 0x5040, arguments at 0x5060
packet 1, running: barrier on 0x40015040
packet 2, waiting: dispatch of kernel 4097
  3 dimensions, local 4 x 3 x 2, group counts and offset in the context at 0x1000, which the dump lacks
  metadata at 0x5080, arguments at 0x50a0
error log: not in this dump; it takes the 1024 bytes behind the queue
)");
}

TEST(QueueDump, AWholeBoardAlsoGivesOffsetsArgumentsAndErrors) {
  HostUnitTable table = example_table("delay", 1);
  table.board.pointer_bytes = 4;
  const std::string text = decoded(sample_board(), table);
  for (const char* part :
       {"2 x 2 x 2 groups, offset (16, 32, 48)", "const uint* cycles = 0x00004080", "uint* runs = 0x0000abcd",
        "error[accel-unit-timeout]: packet 0: unit 2", "(5, 6, 7) of kernel 4097 \"delay\""}) {
    EXPECT_THAT(text, testing::HasSubstr(part));
  }
  EXPECT_EQ(decoded(std::string(0x5000, '\0') + sample_board(), table, 0x5000), text);

  std::string absolute = sample_board();
  put_words(absolute, 0x318, {0x7000'1000, 0, 320, 0, 0x7000'2000, 0, 0x10000, 0, 0x7001'0000, 0, 1});
  put_words(absolute, 0x2000 + 192 + 48, {0x7001'1000});
  EXPECT_THAT(decoded(absolute), testing::HasSubstr("offset (16, 32, 48)"));
}

TEST(QueueDump, TheLogOfAShortQueueIsFoundBehindTheControlRegionOrAsOfOldBehindTheQueue) {
  for (const std::size_t offset : {0x400, 0x2100}) {
    std::string bytes = sample_board();
    put_words(bytes, 0x320, {256});
    put_words(bytes, offset,
              {0x676F4C45, 1,    2,  0, 0, 0, 0, 0, /* records */ 0, 4097, 12, 11, 100, 0, 0, 0,
               1,          4097, 13, 0, 1, 0, 0, 0});
    EXPECT_THAT(decoded(bytes),
                testing::ContainsRegex("offset 100 in y, but its units have neither global_offset_y nor "
                                       "global_id_y.*set argument_stride to 128"));
  }
}

TEST(QueueDump, AQueueThatHasWrappedIsListedOldestFirst) {
  std::string bytes = sample_queue();
  put_words(bytes, 40, {7, 0, 5});
  EXPECT_THAT(decoded(bytes),
              testing::ContainsRegex(
                  "packet 3, finished.*packet 4, finished: dispatch of kernel 1\n.*packet 5, running"));
}

TEST(QueueDump, OtherFilesAreRefused) {
  expect_finding("bad-queue-dump", {"dump", "0 bytes"}, [] { decoded(""); });
  expect_finding("bad-queue-dump", {"xxd -r"}, [] { decoded("00000000: 0401 0300\n"); });
  expect_finding("bad-queue-dump", {"no AlmaIF"}, [] { decoded(std::string(4096, '\0')); });
  expect_finding("truncated-file", {"100 of the queue's 320"},
                 [] { decoded(sample_board().substr(0, 0x2000 + 100)); });
  expect_finding("truncated-file", {"error log"}, [] { decoded(sample_board().substr(0, 0x2000 + 400)); });
  const std::string log_without_slots = std::string(64, '\0') + sample_board().substr(0x2000 + 320, 1025);
  expect_finding("bad-queue-dump", {"no AlmaIF"}, [&] { decoded(log_without_slots); });
  std::string newer = sample_board();
  put_words(newer, 0x2000 + 324, {2});
  expect_finding("bad-queue-dump", {"version 2"}, [&] { decoded(newer); });
}

TEST(QueueDump, DamageGivesAListingOrARefusal) {
  const HostUnitTable table = example_table("delay", 1);
  check_property(300, [&] {
    std::string bytes = draw(0, 1) == 1 ? sample_board() : sample_board().substr(0x2000, 1344);
    for (int left = draw(1, 6); left != 0; --left) {
      const std::size_t at = bytes.size() == 1344 ? draw(0, 400)
                             : draw(0, 1) == 1    ? draw(0x308, 0x34B)
                                                  : draw(0x2000, 0x2190);
      bytes[at] = static_cast<char>(draw(0, 255));
    }
    try {
      RC_ASSERT(decoded(bytes, table).starts_with("queue: "));
    } catch (const Error& error) {
      RC_ASSERT(error.finding().id == "bad-queue-dump" || error.finding().id == "truncated-file");
    }
  });
}

TEST(ErrorRecords, EachFaultHasItsOwnWordsAndLostRecordsAreCounted) {
  firmware::ErrorLog log{.count = 16};
  for (std::uint32_t index = 0; index < 16; ++index)
    log.records[index].failure.fault = firmware::Fault{index + 1};
  std::set<std::string> messages;
  for (const Finding& finding : error_findings(log, {})) {
    EXPECT_EQ(finding.id == "accel-unknown-error", messages.size() == 15) << finding.message;
    messages.insert(finding.message);
  }
  EXPECT_EQ(messages.size(), 16U);
  log.count = 40;
  EXPECT_THAT(error_findings(log, {}).front().message, testing::HasSubstr("dropped 9"));
}

}  // namespace
}  // namespace clfit::test
