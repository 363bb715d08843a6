// What the program cache's keys hold, who can read its entries, and PoCL's containers.
#include <gmock/gmock.h>
#include <sys/stat.h>

#include <cstdlib>
#include <fstream>
#include <set>

#include "base/host/disk_cache.hpp"
#include "device/discovery.hpp"
#include "device/program/programs.hpp"
#include "support/temporary_folder.hpp"

namespace clfit::test {
namespace {

using std::filesystem::perms;

/// Sets a variable that is not set otherwise, for as long as this lives.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::string& value) : name_(name) { setenv(name, value.c_str(), 1); }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable() { unsetenv(name_); }

 private:
  const char* name_;
};

TEST(CacheKey, FollowsTheVariablesOfEveryRuntimeAndNoOthers) {
  const auto plain = device::describe_options("");
  for (const char* name : {"POCL_EXTRA_BUILD_FLAGS", "OCLGRIND_BUILD_OPTIONS", "CL_CONFIG_USE_VECTORIZER",
                           "AMD_OCL_BUILD_OPTIONS_APPEND", "IGC_EnableDPEmulation", "CUDA_FORCE_PTX_JIT",
                           "RUSTICL_FEATURES", "CLOVER_EXTRA_BUILD_OPTIONS", "CLVK_CLSPV_OPTIONS"}) {
    const ScopedVariable variable(name, "1");
    EXPECT_NE(device::describe_options(""), plain) << name;
  }
  const ScopedVariable job("SLURM_JOB_ID", "7");
  EXPECT_EQ(device::describe_options(""), plain);
  const ScopedVariable debug_keys("NEOReadDebugKeys", "1");
  EXPECT_THAT(device::describe_options("").value_or(""), testing::HasSubstr("SLURM_JOB_ID"));
}

TEST(CacheKey, FollowsFilesThatOptionsAndVariablesName) {
  const TemporaryFolder folder;
  const std::string path = folder.path() / "layer.so";
  std::set<std::optional<std::string>> keys;
  for (const char* content : {"first", "the second"}) {
    std::ofstream(path) << content;
    keys.insert(device::describe_options("-fplugin=" + path));
    const ScopedVariable plugins("OCLGRIND_PLUGINS", "/none:" + path);
    keys.insert(device::describe_options(""));
  }
  EXPECT_EQ(keys.size(), 4U);
  EXPECT_EQ(device::describe_options("-w -include common.h"), std::nullopt);
  const ScopedVariable flags("OCLGRIND_BUILD_OPTIONS", "-imacros sizes.h");
  EXPECT_EQ(device::describe_options(""), std::nullopt);
}

TEST(CacheKey, HoldsTheDriversFileAndTheProcessor) {
  const std::string runtime = device::describe_runtime({device::find_devices().at(0), false});
  EXPECT_THAT(runtime, testing::ContainsRegex("libpocl[.a-z0-9]* [0-9]+ [0-9]+"));
  EXPECT_THAT(runtime, testing::ContainsRegex("flags|Features|isa"));
}

TEST(DiskCache, IsClosedToOtherUsersWhateverTheUmask) {
  const TemporaryFolder folder;
  const std::filesystem::path inner = folder.path() / "new" / "clfit";
  const DiskCache cache(inner);
  const mode_t old_mask = umask(0);
  cache.store("key", "binary");
  umask(old_mask);
  const std::filesystem::path entry = std::filesystem::directory_iterator(inner)->path();
  EXPECT_EQ(status(inner).permissions(), perms::owner_all);
  EXPECT_EQ(status(entry).permissions(), perms::owner_read | perms::owner_write);

  permissions(entry, perms::others_read, std::filesystem::perm_options::add);
  EXPECT_EQ(cache.load("key"), std::nullopt);
  cache.store("other key", "binary");
  EXPECT_FALSE(exists(entry));
}

/// A container of version 8, with the file "/program.bc" and one kernel.
std::string version_8_container(const std::string& hash) {
  const auto number = [](char value, std::size_t size_bytes) {
    return value + std::string(size_bytes - 1, '\0');
  };
  return std::string("poclbin") + '\0' + "deviceid" + number(8, 4) + number(1, 4) + number(0, 8) + hash +
         std::string(41 - hash.size(), '\0') + number(11, 4) + "/program.bc" + number(4, 4) + "code" +
         number(14, 8) + "kernel";
}

const std::string content_hash = "AB/" + std::string(37, 'C');

TEST(PoclBinary, Version8GetsAnAliasAndIsCheckedForItsLength) {
  const std::string binary = version_8_container(content_hash);
  const device::PoclAlias first(true);
  const device::PoclAlias second(true);
  EXPECT_EQ(first.applied_to(binary), binary);
  EXPECT_EQ(second.applied_to(binary), version_8_container(content_hash.substr(0, 38) + "-2"));
  EXPECT_EQ(second.applied_to(version_8_container("temporary")), version_8_container("temporary-2"));
  EXPECT_FALSE(device::is_cut_pocl_binary(binary));
  for (std::size_t size_bytes = 8; size_bytes < binary.size(); ++size_bytes)
    EXPECT_TRUE(device::is_cut_pocl_binary(binary.substr(0, size_bytes))) << size_bytes;
}

TEST(PoclBinary, GetsAFolderOfItsOwnWherePoclWouldDeleteIt) {
  const std::string binary = version_8_container(content_hash);
  EXPECT_FALSE(device::is_temporary_pocl_binary(binary));
  const device::PoclAlias alias(true);
  const ScopedVariable cache_off("POCL_KERNEL_CACHE", "0");
  EXPECT_TRUE(device::is_temporary_pocl_binary(alias.applied_to(binary)));
  EXPECT_NE(alias.applied_to(binary), alias.applied_to(binary));
}

}  // namespace
}  // namespace clfit::test
