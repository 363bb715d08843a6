// check_program() as a library user calls it. The programs are those of case.h.
#include "clfit/check.hpp"

#include <gmock/gmock.h>
#include <sys/stat.h>
#include <unistd.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <csignal>
#include <fstream>

#include "support/findings.hpp"
#include "support/temporary_folder.hpp"

namespace clfit {
namespace {

using test::expect_finding;

/// The case runs on Oclgrind, which builds a kernel faster than PoCL does.
std::vector<std::string> mistake(const std::string& name, const std::string& variant = {}) {
  std::vector<std::string> words{"env", std::string("OCL_ICD_VENDORS=") + OCLGRIND_ICD,
                                 "ASAN_OPTIONS=detect_leaks=0", MISTAKES, name};
  if (!variant.empty()) words.push_back(variant);
  return words;
}

std::vector<std::string> ids_in(const CheckResult& result) {
  std::vector<std::string> ids(result.findings.size());
  std::ranges::transform(result.findings, ids.begin(),
                         [](const CountedFinding& found) { return found.finding.id; });
  return ids;
}

nlohmann::json json_in(const std::filesystem::path& path) {
  return nlohmann::json::parse(std::ifstream(path));
}

TEST(CheckProgram, ReturnsTheFindingsAndWritesItsFiles) {
  const test::TemporaryFolder folder;
  const CheckOptions options{.module_folder = MODULE_FOLDER,
                             .json_file = folder.path() / "found.json",
                             .trace_file = folder.path() / "trace.json"};
  const CheckResult result = check_program(mistake("local_size_not_dividing"), options);
  ASSERT_THAT(ids_in(result), testing::ElementsAre("local-size-not-dividing"));
  EXPECT_THAT(result.findings[0].finding.where, testing::HasSubstr("launch_cases.c:"));
  EXPECT_THAT(result.checked_programs, testing::ElementsAre("mistakes"));
  EXPECT_EQ(result.error_count, 1U);
  EXPECT_EQ(result.ending.status, 0);
  EXPECT_EQ(json_in(options.json_file)["findings"][0]["message"], result.findings[0].finding.message);
  const nlohmann::json events = json_in(options.trace_file)["traceEvents"];
  const auto launch = std::find_if(events.begin(), events.end(), [](const auto& event) {
    return event["name"] == "clEnqueueNDRangeKernel";
  });
  ASSERT_NE(launch, events.end());
  EXPECT_EQ((*launch)["args"]["status"], -54);
}

TEST(CheckProgram, JudgesByTheGivenLimitsAndLeavesOutMutedIds) {
  const auto correct = mistake("local_size_not_dividing", "fixed");
  CheckOptions options{.module_folder = MODULE_FOLDER};
  EXPECT_THAT(ids_in(check_program(correct, options)), testing::IsEmpty());
  options.max_work_group_items = 2;
  EXPECT_THAT(ids_in(check_program(correct, options)), testing::ElementsAre("work-group-too-large"));
  options.muted_ids = {"work-group-too-large"};
  EXPECT_THAT(ids_in(check_program(correct, options)), testing::IsEmpty());
}

TEST(CheckProgram, ReportsHowTheProgramEndedAndThatNothingWasChecked) {
  const CheckResult exited = check_program({"sh", "-c", "exit 7"}, {.module_folder = MODULE_FOLDER});
  EXPECT_EQ(exited.ending.status, 7);
  EXPECT_THAT(ids_in(exited), testing::ElementsAre("layer-not-loaded"));
  const CheckResult killed = check_program({"sh", "-c", "kill -KILL $$"}, {.module_folder = MODULE_FOLDER});
  EXPECT_EQ(killed.ending.signal_number, SIGKILL);
  EXPECT_EQ(killed.ending.status, 128 + SIGKILL);
}

TEST(CheckProgram, LeavesTheCallingProcessAsItWas) {
  const auto state = [] {
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
    struct stat output {};
    fstat(STDOUT_FILENO, &output);
    return std::pair(sigismember(&blocked, SIGINT), output.st_ino);
  };
  const auto before = state();
  testing::internal::CaptureStderr();
  check_program(mistake("local_size_not_dividing"), {.module_folder = MODULE_FOLDER});
  EXPECT_THAT(testing::internal::GetCapturedStderr(), testing::Not(testing::HasSubstr("error[")));
  EXPECT_EQ(state(), before);
}

TEST(CheckProgram, DoesNotInventAStatusThatWasLost) {
  const auto handler = std::signal(SIGCHLD, SIG_IGN);
  expect_finding("usage", {"SIGCHLD"}, [] { check_program({"false"}, {.module_folder = MODULE_FOLDER}); });
  std::signal(SIGCHLD, handler);
}

TEST(CheckProgram, RefusesBadInput) {
  const test::TemporaryFolder folder;
  const auto refuses = [](const char* id, const char* mention, const std::vector<std::string>& words,
                          const CheckOptions& options) {
    expect_finding(id, {mention}, [&] { check_program(words, options); });
  };
  refuses("usage", "empty", {}, {.module_folder = MODULE_FOLDER});
  refuses("usage", "zero byte", {"true", std::string("a\0b", 3)}, {.module_folder = MODULE_FOLDER});
  refuses("usage", "module_folder", {"true"}, {});
  refuses("left-out", "is missing", {"true"}, {.module_folder = folder.path()});
  refuses("cannot-start-client", "absent", {folder.path() / "absent"}, {.module_folder = MODULE_FOLDER});
  refuses("usage", "leaks", {"true"}, {.module_folder = MODULE_FOLDER, .muted_ids = {"leaks"}});
  refuses("bad-profile", "of 0", {"true"}, {.module_folder = MODULE_FOLDER, .like = DeviceInfo{}});
  refuses("usage", "both", {"true"},
          {.module_folder = MODULE_FOLDER,
           .json_file = folder.path() / "a",
           .trace_file = folder.path() / "." / "a"});
  EXPECT_TRUE(is_empty(folder.path()));
}

TEST(CheckJson, KeepsAnyBytesAsText) {
  const CheckResult result{.checked_programs = {"a\"\n\xff"}};
  EXPECT_EQ(nlohmann::json::parse(check_json(result))["checked_programs"][0], "a\"\n\uFFFD");
}

}  // namespace
}  // namespace clfit
