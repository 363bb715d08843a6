#include "frontend/preprocessor.hpp"

#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "frontend/program.hpp"
#include "support/findings.hpp"
#include "support/temporary_folder.hpp"

namespace clfit::frontend {
namespace {

using test::expect_finding;
using testing::ElementsAre;

std::string expanded(std::string_view text, const Options& options = {}) {
  const TokenStream stream = preprocess(text, options);
  std::string words;
  for (const Token& token : stream.tokens) words += (words.empty() ? "" : " ") + std::string(token.text);
  return words;
}

TEST(Preprocessor, ExpandsMacrosAsCDoes) {
  EXPECT_EQ(expanded("#define A(x) x + B\n#define B A\nA(1)(2)"), "1 + A ( 2 )");
  EXPECT_EQ(expanded("#define f(a) a*g\n#define g(a) f(a)\nf(2)(9)"), "2 * 9 * g");
  EXPECT_EQ(
      expanded("#define J(a,b) a##b\n#define K(a,b) J(a,b)\n#define N 4\nJ(float,N) K(float,N) J(,x) J(y,)"),
      "floatN float4 x y");
  EXPECT_EQ(expanded("#define S(x) #x\nS( a  + \"b\\n\" )"), R"("a + \"b\\n\"")");
  EXPECT_EQ(expanded("#define P(f, ...) p(f, ##__VA_ARGS__)\nP(1) P(1, 2, (3, 4))"),
            "p ( 1 ) p ( 1 , 2 , ( 3 , 4 ) )");
  EXPECT_EQ(expanded("#define F() 1\n#define G (2)\nF F() G\n#undef G\nG __LINE__"), "F 1 ( 2 ) G 5");
  EXPECT_EQ(expanded("A B C(3)", {.defines = {"A", "B=x=y", "C(n)=n+n"}}), "1 x = y 3 + 3");
}

TEST(Preprocessor, EvaluatesConditions) {
  for (const std::string condition :
       {"1 + 2 * 3 == 7", "-1 < 0", "-1 > 0u", "!defined X && defined(Y)", "Y == 2 ? 1 : 1/0", "1 || 1/0",
        "'a' == 97", "(1 << 40) > 0xFFFFFFFF", "!UNKNOWN", "HAS_Y"}) {
    EXPECT_EQ(
        expanded("#define Y 2\n#define HAS_Y defined(Y)\n#if " + condition + "\nyes\n#else\nno\n#endif"),
        "yes")
        << condition;
  }
  EXPECT_EQ(expanded("#if 0\n#if 1/0\ndon't\n#else\na\n#endif\n#elif 1\nb\n#elif 1\nc\n#endif"), "b");
}

TEST(Preprocessor, ReadsTextHoweverItWasSaved) {
  const std::string clean = "#define A 1 \\\n + 2\nA // x\n__LINE__\n";
  std::string windows = "\xEF\xBB\xBF";
  std::string wide = "\xFF\xFE";
  for (const char c : clean) {
    windows += c == '\n' ? "\r\n" : std::string(1, c);
    wide += {c, '\0'};
  }
  for (const std::string& text : {clean, windows, wide}) EXPECT_EQ(expanded(text), "1 + 2 4");
}

TEST(Preprocessor, FindsHeadersBesideTheFileAndInIncludeFolders) {
  const auto folder =
      std::filesystem::path(testing::TempDir()) / ("clfit-headers-" + std::to_string(getpid()));
  std::filesystem::create_directories(folder / "lib");
  std::ofstream(folder / "near.h") << "#pragma once\nnear\n#include <far.h>";
  std::ofstream(folder / "lib/far.h") << "far";
  const Options options{.file_name = folder / "main.cl",
                        .include_folders = {folder / "lib"},
                        .headers = {{"given.h", "given"}}};
  EXPECT_EQ(
      expanded("#define H \"near.h\"\n#include H\n#include \"lib/../near.h\"\n#include \"given.h\"", options),
      "near far given");
  std::filesystem::remove_all(folder);
}

TEST(Preprocessor, FindsUntidyHeadersHoweverTheirPathsAreSpelled) {
  const test::TemporaryFolder folder;
  const std::filesystem::path inside = folder.path() / "d\u00e9j\u00e0  vu";
  std::filesystem::create_directories(inside / "My Lib");
  std::ofstream(inside / "My Lib/caf\u00e9.h") << "\xEF\xBB\xBF#\tdefine\tA \\\r\n 1\r\nA";
  const Options options{.file_name = inside / "k.cl", .include_folders = {inside}};
  for (const std::string name : {"\"My Lib/caf\u00e9.h\"", "<My Lib/caf\u00e9.h>", "\"my lib\\Caf\u00e9.H\""})
    EXPECT_EQ(expanded("#include " + name + "\r\n", options), "1") << name;
  std::ofstream(inside / "ab.h") << "lower";
  std::ofstream(inside / "AB.h") << "upper";
  EXPECT_EQ(expanded("#include <AB.h>", options), "upper");
  expect_finding("build-error", {"not found"}, [&] { expanded("#include <Ab.h>", options); });
}

TEST(Preprocessor, AsksTheDeviceOnceAndOnlyForWhatTheProgramLeavesOpen) {
  std::vector<std::vector<std::string>> batches;
  const Options options{.device_macros = [&](const std::vector<std::string>& names) {
    batches.push_back(names);
    return std::vector<std::optional<std::string>>{"120", std::nullopt};
  }};
  EXPECT_EQ(expanded("#ifndef GUARD\n#define GUARD\n#define N 1\n#if N && VERSION > 110\na\n#endif\n#ifdef "
                     "OTHER\nb\n#endif\n#endif",
                     options),
            "a");
  EXPECT_THAT(batches, ElementsAre(ElementsAre("VERSION", "OTHER")));
}

TEST(Preprocessor, RefusesWithThePlace) {
  expect_finding("build-error", {"gone.h", "<source>:2"}, [] { expanded("\n#include \"gone.h\""); });
  expect_finding("build-error", {"needs N", "k.cl:7"}, [] { expanded("#line 7 \"k.cl\"\n#error needs N"); });
  expect_finding("build-error", {"never closed"}, [] { expanded("#if 1\n"); });
  expect_finding("build-error", {"takes 1 argument"}, [] { expanded("#define F(a) a\nF(1, 2)"); });
}

TEST(Preprocessor, RefusesWhatGrowsWithoutBound) {
  expect_finding("source-too-large", {"nest"}, [] {
    expanded("#include \"a\"", {.headers = {{"a", "#include \"a\""}}});
  });
  std::string doubling = "#define D(x) J(x, x)\n#define J(a, b) a##b\n";
  for (int level = 0; level < 40; ++level) doubling += "D(";
  expect_finding("source-too-large", {"tokens"}, [&] { expanded(doubling + "x" + std::string(40, ')')); });
}

TEST(Preprocessor, KeepsPragmasWithTheirMacrosExpanded) {
  const std::string text = Program("#define N 4\n#pragma unroll N\na\n_Pragma(\"unroll N\") b").text();
  EXPECT_THAT(text, testing::ContainsRegex("#pragma unroll 4\n.*a\n#pragma unroll 4\n.*b"));
}

TEST(BuildOptions, AreSplitIntoDefinesFoldersAndTheRest) {
  Options options;
  EXPECT_EQ(take_preprocessor_flags("-D A=1  -cl-std=CL2.0 -DB -I \"a b\" -w", options), "-cl-std=CL2.0 -w");
  EXPECT_THAT(options.defines, ElementsAre("A=1", "B"));
  EXPECT_THAT(options.include_folders, ElementsAre("a b"));
}

}  // namespace
}  // namespace clfit::frontend
