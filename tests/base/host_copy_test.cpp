#include "base/host/parallel.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

#include "base/bytes.hpp"

namespace clfit::test {
namespace {

TEST(HostCopy, CopiesExactlyItsBytesAtAnyAlignment) {
  std::vector<std::byte> source(5_MiB);
  for (std::size_t at = 0; at < source.size(); ++at) source[at] = static_cast<std::byte>(at % 251 + 1);
  for (const std::size_t size_bytes : {0UL, 1UL, 63UL, 64UL, 200UL, source.size() - 3}) {
    for (const std::size_t lead_bytes : {0, 1, 48}) {
      const auto from = std::span(source).last(size_bytes);
      std::vector<std::byte> expected(lead_bytes + size_bytes + 64);
      std::vector<std::byte> target = expected;
      std::ranges::copy(from, expected.data() + lead_bytes);
      copy_on_several_cores(target.data() + lead_bytes, from);
      EXPECT_TRUE(target == expected) << size_bytes << " bytes after " << lead_bytes;
    }
  }
}

}  // namespace
}  // namespace clfit::test
