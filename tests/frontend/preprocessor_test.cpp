#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "frontend/as_written.hpp"
#include "frontend/clang/client.hpp"
#include "support/findings.hpp"
#include "support/temporary_folder.hpp"

namespace clfit::frontend {
namespace {

using test::expect_finding;
using testing::ElementsAre;

/// Returns the preprocessed text on one line, without directives and with single blanks.
std::string expanded(std::string_view text, const Options& options = {}) {
  std::istringstream lines(parse_with_clang(text, options)->text);
  std::string result;
  for (std::string line; std::getline(lines, line);) {
    std::istringstream words(line.starts_with('#') ? "" : line);
    for (std::string word; words >> word;) result += (result.empty() ? "" : " ") + word;
  }
  return result;
}

/// Answers from a table, and records each batch of questions.
struct TableDevice {
  std::map<std::string, std::string> macros;
  std::vector<std::vector<std::string>> batches;

  Options options() {
    return {.device_macros = [this](const std::vector<std::string>& names) {
      batches.push_back(names);
      std::vector<std::optional<std::string>> answers;
      answers.reserve(names.size());
      for (const std::string& name : names)
        answers.push_back(macros.contains(name) ? std::optional(macros[name]) : std::nullopt);
      return answers;
    }};
  }
};

TEST(Preprocessor, ExpandsMacrosAsCDoes) {
  EXPECT_EQ(expanded("#define A(x) x + B\n#define B A\nA(1)(2)"), "1 + A (2)");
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
  const test::TemporaryFolder temporary;
  const std::filesystem::path& folder = temporary.path();
  std::filesystem::create_directories(folder / "lib");
  std::ofstream(folder / "near.h") << "#pragma once\nnear\n#include <far.h>";
  std::ofstream(folder / "lib/far.h") << "far";
  const Options options{.file_name = folder / "main.cl",
                        .include_folders = {folder / "lib"},
                        .headers = {{"given.h", "given"}}};
  EXPECT_EQ(
      expanded("#define H \"near.h\"\n#include H\n#include \"lib/../near.h\"\n#include \"given.h\"", options),
      "near far given");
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

TEST(Preprocessor, FindsAHeaderBesideTheHeaderThatNamesIt) {
  const test::TemporaryFolder folder;
  for (const std::string name : {"a", "b"}) {
    std::filesystem::create_directory(folder.path() / name);
    std::ofstream(folder.path() / name / (name + ".h")) << "#include \"config.h\"";
    std::ofstream(folder.path() / name / "config.h") << name;
  }
  const Options options{.file_name = folder.path() / "k.cl", .include_folders = {folder.path() / "a"}};
  const std::string text = "#include \"a.h\"\n#include \"b\\b.h\"";
  EXPECT_EQ(expanded(text, options), "a b");
  EXPECT_THAT(parse_with_clang(text, options)->file_names,
              ElementsAre(options.file_name, folder.path() / "a/a.h", folder.path() / "a/config.h",
                          folder.path() / "b/b.h", folder.path() / "b/config.h"));
}

TEST(Preprocessor, AsksTheDeviceOnceAndOnlyForWhatTheProgramLeavesOpen) {
  TableDevice device{{{"VERSION", "120"}}};
  EXPECT_EQ(
      expanded("#ifndef GUARD\n#define GUARD\n#define N 1\n#if N && VERSION > 110\nint a;\n#endif\n#ifdef "
               "OTHER\nint b;\n#endif\n#endif",
               device.options()),
      "int a;");
  EXPECT_THAT(device.batches, ElementsAre(ElementsAre("VERSION", "OTHER")));
  device.batches.clear();
  parse_with_clang("kernel void k(global int* a) { barrier(CLK_LOCAL_MEM_FENCE); *a = INT_MAX; }",
                   device.options());
  EXPECT_THAT(device.batches, ElementsAre());
}

TEST(Preprocessor, GivesConditionsTheDevicesMacrosAndKeepsTheirNamesElsewhere) {
  TableDevice device{{{"V", "300"}, {"__has_builtin", "__has_builtin"}, {"__has_builtin(x)", "1"}}};
  const auto result = [&](const std::string& text) {
    return expanded("#define F(a) a\n" + text, device.options());
  };
  EXPECT_EQ(result("#if V < 200\n#error old\n#elif F(V) == 300\nV F(V) if (V)\n#endif\nV"), "V V if (V) V");
  EXPECT_EQ(result("#ifndef V\n#elif V\nV\n#endif\n#undef V\n#ifdef V\nno\n#endif"), "V");
  EXPECT_EQ(result("#if __has_builtin(F(x)) && !__has_builtin(y)\nyes\n#endif"), "yes");
  for (const std::string name :
       {"__SPIR__", "__clang__", "__x86_64__", "cl_khr_fp64", "__has_feature", "M_PI"})
    EXPECT_EQ(result("#ifdef " + name + "\nclang\n#endif"), "") << name;
}

TEST(Preprocessor, RefusesWithThePlace) {
  expect_finding("build-error", {"gone.h", "<source>:2"}, [] { expanded("\n#include \"gone.h\""); });
  expect_finding("build-error", {"needs N", "k.cl:7"}, [] { expanded("#line 7 \"k.cl\"\n#error needs N"); });
  expect_finding("build-error", {"unterminated", "<source>:1"}, [] { expanded("#if 1\n"); });
  expect_finding("build-error", {"too many arguments", "<source>:2"},
                 [] { expanded("#define F(a) a\nF(1, 2)"); });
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
  const std::string text =
      parse_with_clang("#define N 4\n#pragma unroll N\na\n_Pragma(\"unroll N\") b", {})->text;
  EXPECT_THAT(text, testing::ContainsRegex("#pragma unroll 4\n.*a\n#pragma unroll 4\n.*b"));
}

TEST(Preprocessor, RestoresAPushedMacro) {
  EXPECT_EQ(expanded("#pragma push_macro(\"S\")\n#undef S\n#define S 100\nS\n#pragma pop_macro(\"S\")\nS",
                     {.defines = {"S=3"}}),
            "100 3");
}

// The journals of 0.1.0 hold a hash of the text that it gave for this program.
TEST(Preprocessor, LaysTheTextOutAsTheFirstReleaseDid) {
  const Options options{
      .file_name = "k.cl", .defines = {"T=float"}, .headers = {{"a.h", "\n int\ta;/* */ int b;"}}};
  EXPECT_EQ(parse_with_clang(R"(#include "a.h"
#define F(name, value) T name##_f = value;
#pragma OPENCL  EXTENSION cl_khr_fp64: enable
#undef M_PI
F(
  x, 1+
  2) int \
 y::z;
#line 30 "k.cl"
  _Pragma("unroll") c
#line 60
d)",
                             options)
                ->text,
            R"(#line 2 "a.h"
 int a;      int b;
#pragma OPENCL EXTENSION cl_khr_fp64: enable
#undef M_PI
#line 5 "k.cl"
float
x_f
#line 5
=
1 +
2
#line 5
;

     int
 y::z;
#pragma unroll 
#line 30 "k.cl"
                    c
#line 60
d
)");
}

TEST(TextAsWritten, IsTheUsersOwnUnlessItDependsOnHeadersOrHasOddCharacters) {
  const Options options{.file_name = "k.cl", .defines = {"N=4"}, .headers = {{"a.h", ""}}};
  const auto for_driver = [&](const std::string& text) {
    return text_as_written(text, options, *parse_with_clang(text, options));
  };
  const std::string text = "constant int a = N; // Four.\r\n";
  EXPECT_THAT(for_driver("\xEF\xBB\xBF" + text), testing::EndsWith("#line 1 \"k.cl\"\n" + text + '\n'));
  EXPECT_EQ(expanded(for_driver(text)), "constant int a = 4 ;");
  for (const std::string start : {"#include <a.h>\n", "#if __has_include(<b.h>)\n#endif\n", "\xC2\xA0", "\r"})
    EXPECT_EQ(for_driver(start + text), parse_with_clang(start + text, options)->text) << start;
}

TEST(BuildOptions, AreSplitIntoDefinesFoldersAndTheRest) {
  Options options;
  EXPECT_EQ(take_preprocessor_flags("-D A=1  -cl-std=CL2.0 -DB -I \"a b\" -w", options), "-cl-std=CL2.0 -w");
  EXPECT_THAT(options.defines, ElementsAre("A=1", "B"));
  EXPECT_THAT(options.include_folders, ElementsAre("a b"));
}

}  // namespace
}  // namespace clfit::frontend
