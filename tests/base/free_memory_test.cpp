// The host's free memory, read from invented copies of /proc and /sys.
#include <gtest/gtest.h>

#include <fstream>
#include <map>

#include "base/bytes.hpp"
#include "base/host/free_memory.hpp"
#include "support/temporary_folder.hpp"

namespace clfit::test {
namespace {

/// On a machine of 8 GiB, of which processes hold 1 GiB.
std::uint64_t physical_room_with(std::map<std::string, std::string> files) {
  const TemporaryFolder root;
  files.try_emplace("proc/meminfo", "MemTotal: 8388608 kB\nAnonPages: 786432 kB\nShmem: 262144 kB\n");
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root.path() / name).parent_path());
    std::ofstream(root.path() / name) << text;
  }
  return free_host_memory(root.path()).physical_bytes;
}

TEST(FreeHostMemory, IsTheMachinesWithoutAControlGroupAndUnlimitedIfUnknown) {
  EXPECT_EQ(physical_room_with({}), 7_GiB);
  EXPECT_EQ(physical_room_with({{"proc/meminfo", ""}}), unlimited);
}

TEST(FreeHostMemory, IsWhatTheTightestAncestorLeavesWithoutItsCache) {
  EXPECT_EQ(physical_room_with({{"proc/self/cgroup", "0::/job/step\n"},
                                {"sys/fs/cgroup/job/step/memory.max", "max\n"},
                                {"sys/fs/cgroup/job/memory.max", "1000000\n"},
                                {"sys/fs/cgroup/job/memory.stat", "anon 300000\nfile 690000\nshmem 5000\n"}}),
            695000U);
}

TEST(FreeHostMemory, FindsAContainersGroupOfVersion1AtTheTop) {
  EXPECT_EQ(physical_room_with({{"proc/self/cgroup", "5:cpu:/other\n4:memory:/docker/abc\n0::/\n"},
                                {"sys/fs/cgroup/memory/memory.limit_in_bytes", "1000000\n"},
                                {"sys/fs/cgroup/memory/memory.stat", "rss 1\ntotal_rss 400000\n"}}),
            600000U);
}

}  // namespace
}  // namespace clfit::test
