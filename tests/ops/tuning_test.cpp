#include <gmock/gmock.h>

#include "base/error.hpp"
#include "exec/engine_state.hpp"
#include "ops/tuner.hpp"
#include "support/findings.hpp"
#include "support/temporary_folder.hpp"

namespace clfit::test {
namespace {

using namespace std::chrono_literals;

TEST(TuningTable, SurvivesBeingWrittenAndRead) {
  const ops::TuningTable table{{"device Card [rev #2]", {{"gemm-cpu f32", {{"a", 1}, {"b", 20}}}}},
                               {"device Other", {{"spmv-gpu f64", {{"c", 3}}}}}};
  EXPECT_EQ(ops::parse_tuning_table(ops::format_tuning_table(table), "t"), table);
}

TEST(TuningTable, ReadsWhatAnEditorLeaves) {
  EXPECT_EQ(ops::parse_tuning_table(
                "\xEF\xBB\xBF# mine\r\nclfit-tuning 1\r\n\r\n [ d ] \r\nk\tf32  a=1 # why", "t"),
            (ops::TuningTable{{"d", {{"k f32", {{"a", 1}}}}}}));
}

TEST(TuningTable, MayBeInUtf16) {
  constexpr std::u16string_view text = u"\ufeffclfit-tuning 1\r\n[device \u00e9]\r\nk f32 a=1";
  EXPECT_EQ(ops::parse_tuning_table({reinterpret_cast<const char*>(text.data()), 2 * text.size()}, "t"),
            (ops::TuningTable{{"device \u00e9", {{"k f32", {{"a", 1}}}}}}));
}

TEST(TuningTable, IgnoresLetterCaseExceptInADevicesName) {
  EXPECT_EQ(ops::parse_tuning_table("CLFIT-Tuning 1\n[DEVICE\tCard] # mine\nGEMM-cpu F32 Rows=1", "t"),
            (ops::TuningTable{{"device Card", {{"gemm-cpu f32", {{"rows", 1}}}}}}));
}

TEST(TuningTable, NamesTheLineOfAMistake) {
  const std::vector<std::pair<std::string, std::string>> mistakes{
      {"{}", "line 1: a tuning file starts"},
      {"clfit-tuning 2", "line 1: its version"},
      {"clfit-tuning 1\nk f32 a=1", "line 2: an entry"},
      {"clfit-tuning 1\r\n[d", "line 2: a section"},
      {"clfit-tuning 1\n[d]\nk f32 a=-1", "line 3: a parameter"},
      {"clfit-tuning 1\n[d]\nk f32 a1", "line 3: a parameter"},
      {"clfit-tuning 1\n[d]\nk f32 a=99999999999999999999", "line 3: a parameter"}};
  for (const auto& mistake : mistakes)
    expect_finding("bad-tuning-file", {"t, " + mistake.second},
                   [&] { ops::parse_tuning_table(mistake.first, "t"); });
}

TEST(TuningDefaults, CoverEveryDeviceWithModestLimits) {
  const auto kernels_on = [](DeviceType type, const std::string& architecture, std::uint64_t local_bytes) {
    const Limits limits{
        .local_memory_bytes = local_bytes, .max_work_group_items = 128, .max_work_item_sizes = {128, 1, 1}};
    ops::Tuning tuning({{.type = type, .limits = limits}, architecture});
    std::string names;
    for (const ops::Tunable* tunable : ops::all_tunables()) {
      if (tuning.parameters(*tunable, TypeKind::f32) && tuning.parameters(*tunable, TypeKind::f64))
        names += tunable->name + " ";
    }
    return names;
  };
  EXPECT_EQ(kernels_on(DeviceType::cpu, "2048-bit", 0), "spmv-cpu gemm-cpu blur-cpu ");
  EXPECT_EQ(kernels_on(DeviceType::accelerator, "", 16384), "spmv-gpu gemm-tiled blur-gpu ");
  EXPECT_EQ(kernels_on(DeviceType::gpu, "sm_86", 49152), "spmv-gpu gemm-tiled blur-gpu ");
  EXPECT_EQ(kernels_on(DeviceType::gpu, "sm_90", 49152), "spmv-gpu gemm-tensor gemm-tiled blur-gpu ");
}

/// An invented kernel that is faster the larger its width; but 5 does not build, and 6 is wrong.
const ops::Tunable& invented_tunable() {
  static const ops::Tunable tunable{
      "invented",
      {{"width", {1, 2, 3, 4, 5, 6, 7}}},
      [](const ops::Parameters& parameters, TypeKind, const ops::Target&) {
        return parameters.at("width") < 7;
      },
      [](const Engine& engine, TypeKind kind, double) {
        const auto width = [=] {
          return ops::present_parameters(engine, invented_tunable(), kind)->at("width");
        };
        return ops::TuningBenchmark{[=] {
                                      if (width() == 5) refuse(FindingId::build_error, "", "");
                                      return Report{.seconds = 1.0 / static_cast<double>(width())};
                                    },
                                    [=] { return width() != 6; }};
      }};
  return tunable;
}

KernelTuning tune_invented(std::uint64_t first_width, std::chrono::seconds allowed) {
  const Engine engine;
  ops::Tuning::of(device_state(engine)).set(invented_tunable(), TypeKind::f32, {{"width", first_width}});
  KernelTuning result = ops::search_parameters(engine, invented_tunable(), TypeKind::f32,
                                               std::chrono::steady_clock::now() + allowed);
  if (result.outcome != KernelTuning::Outcome::failed) {
    EXPECT_EQ(ops::present_parameters(engine, invented_tunable(), TypeKind::f32), result.parameters);
  }
  return result;
}

TEST(Tuner, FindsTheFastestCandidateThatIsRight) {
  const KernelTuning result = tune_invented(2, 100s);
  EXPECT_EQ(result.parameters, (ops::Parameters{{"width", 4}}));
  EXPECT_EQ(result.speedup, 2);
  EXPECT_EQ(result.tried_candidates, 6);
  EXPECT_EQ(result.rejected_candidates, 2);
}

TEST(Tuner, ReplacesWrongParametersEvenBySlowerOnes) {
  EXPECT_EQ(tune_invented(6, 100s).parameters, (ops::Parameters{{"width", 4}}));
}

TEST(Tuner, StartsNoCandidateAfterTheDeadline) {
  EXPECT_EQ(tune_invented(2, 0s).tried_candidates, 1);
  EXPECT_EQ(tune_invented(6, 0s).outcome, KernelTuning::Outcome::failed);
}

TEST(Tune, ReportsAndSavesEachResultAndLeavesItInTheEngine) {
  const TemporaryFolder folder;
  const Engine engine({.device = "cpu"});
  std::vector<std::string> reported;
  const TuningOptions options{
      {"SpMV"}, TypeKind::f32, 0.5, folder.path() / "new" / "tuning.txt", [&](const KernelTuning& tuning) {
        reported.push_back(tuning.kernel);
      }};
  const std::vector<KernelTuning> results = tune(engine, options);
  ASSERT_THAT(reported, testing::ElementsAre("spmv-cpu"));
  EXPECT_GT(results.at(0).tried_candidates, 0);
  EXPECT_EQ(current_tuning(engine, options).at(0).parameters, results[0].parameters);
  EXPECT_EQ(ops::read_tuning_file(options.file).at("device " + engine.device().name).at("spmv-cpu f32"),
            results[0].parameters);
}

TEST(Tune, RefusesWhatItCannotDo) {
  const Engine engine;
  expect_finding("usage", {"fft"}, [&] { tune(engine, {.kernels = {"fft"}, .file = {}}); });
  expect_finding("usage", {"c64"}, [&] { tune(engine, {.kind = TypeKind::c64, .file = {}}); });
  expect_finding("usage", {"-1 seconds"}, [&] { tune(engine, {.seconds = -1, .file = {}}); });
}

}  // namespace
}  // namespace clfit::test
