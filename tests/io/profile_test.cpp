#include "clfit/profile.hpp"

#include <fstream>

#include "support/findings.hpp"
#include "support/temporary_folder.hpp"

namespace clfit::test {
namespace {

/// Version 1, as users have it on disk.
constexpr std::string_view stored_profile = R"({
  "format": "clfit-profile",
  "version": 1,
  "devices": [
    {
      "index": 0,
      "name": "Board \"A\"",
      "vendor": "Vendor",
      "platform": "Platform",
      "opencl_version": "OpenCL 1.2",
      "driver_version": "7",
      "type": "accelerator",
      "memory_bytes": 8589934592,
      "max_alloc_bytes": 268435456,
      "alignment_bytes": 64,
      "local_memory_bytes": 16384,
      "constant_buffer_bytes": 65536,
      "max_constant_args": 8,
      "max_parameter_bytes": 256,
      "max_work_group_items": 64,
      "compute_units": 4,
      "address_bits": 32,
      "max_work_item_sizes": [
        64,
        32,
        16
      ],
      "has_f64": false,
      "shares_host_memory": true
    }
  ]
}
)";

std::vector<DeviceInfo> read_edited_profile(const std::string& old_text, const std::string& new_text) {
  std::string text(stored_profile);
  text.replace(text.find(old_text), old_text.size(), new_text);
  const TemporaryFolder folder;
  std::ofstream(folder.path() / "board.json") << text;
  return clfit::read_profile(folder.path() / "board.json");
}

TEST(Profile, VersionOneIsReadAndWrittenWhole) {
  const std::vector<DeviceInfo> devices = read_edited_profile("{\n", "\xEF\xBB\xBF{\r\n");
  EXPECT_EQ(devices.at(0).limits.max_alloc_bytes, 268435456U);
  EXPECT_EQ(clfit::profile_json(devices), stored_profile);
}

TEST(Profile, MayHaveCommentsAndWholeNumbersWithAPoint) {
  EXPECT_EQ(read_edited_profile("268435456", "/* less */ 2.5e8").at(0).limits.max_alloc_bytes, 250'000'000U);
}

TEST(Profile, AMistakeIsNamed) {
  const auto expect_refused = [](const std::string& old_text, const std::string& new_text,
                                 const std::string& mention) {
    expect_finding("bad-profile", {"board.json", mention}, [&] { read_edited_profile(old_text, new_text); });
  };
  expect_refused("\"version\": 1", "\"version\": 2", "version 2");
  expect_refused("268435456", "\"256MiB\"", "max_alloc_bytes");
  expect_refused("268435456", "1, \"max_alloc_bytes\": 2", "twice");
  expect_refused("268435456", "-1", "max_alloc_bytes");
  expect_refused("\"compute_units\": 4,", "", "compute_units");
  expect_refused("16384,", "16384", "line 17");
  expect_refused("accelerator", "fpga", "fpga");
  expect_refused("\"Vendor\"", std::string(100000, '['), "nests");
}

}  // namespace
}  // namespace clfit::test
