// The tree that Clang gives, the process that gives it, and the cache of its results.
#include <fcntl.h>
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "frontend/clang/client.hpp"
#include "frontend/clang/parser_path.hpp"
#include "frontend/tree/element_type.hpp"
#include "frontend/tree/encoding.hpp"
#include "support/findings.hpp"
#include "support/temporary_folder.hpp"

namespace clfit::frontend {
namespace parser_tests {
namespace {

namespace fs = std::filesystem;
using test::expect_finding;
using testing::ElementsAre;
using testing::HasSubstr;
using Kind = tree::Node::Kind;

std::shared_ptr<const tree::Unit> parsed(const std::string& text, const Options& options = {}) {
  auto unit = parse_with_clang(text, options);
  EXPECT_EQ(unit->parse_error, "") << text;
  return unit;
}

std::string kernel_with(const std::string& body) { return "kernel void k(global int* a) { " + body + " }"; }

std::vector<std::string> texts_of(const tree::Unit& unit, Kind kind) {
  std::vector<std::string> texts;
  for (const tree::Node& node : unit.nodes) {
    if (node.kind == kind) texts.emplace_back(unit.text_of(node.span));
  }
  return texts;
}

const tree::Node& first_of(const tree::Unit& unit, Kind kind) {
  return unit.nodes.at(std::ranges::find(unit.nodes, kind, &tree::Node::kind) - unit.nodes.begin());
}

std::string repeated(const std::string& part, std::size_t count) {
  std::string text;
  while (count-- > 0) text += part;
  return text;
}

TEST(Tree, HasALoadForEveryRead) {
  const auto unit = parsed(
      "typedef struct { float4 v; } S;"
      "kernel void k(global S* s, global int* a) { s->v.xy = s[1].v.zz * as_float(*a); 1[a]++; (a[2]); }");
  EXPECT_THAT(texts_of(*unit, Kind::load), ElementsAre("s", "s", "s[1].v.zz", "a", "*a", "a", "a", "a[2]"));
  EXPECT_THAT(texts_of(*unit, Kind::dereference), ElementsAre("s", "*a"));
  EXPECT_THAT(texts_of(*unit, Kind::bit_cast), ElementsAre("as_float(*a)"));
  EXPECT_THAT(first_of(*unit, Kind::swizzle).lanes, ElementsAre(0, 1));
  EXPECT_EQ(first_of(*unit, Kind::swizzle).space, AddressSpace::global);
  EXPECT_EQ(first_of(*unit, Kind::increment).children[0]->children[0]->type->kind, tree::Type::Kind::pointer);
}

TEST(Tree, SpansStatementsAndSignaturesWhole) {
  const auto unit = parsed(
      "int f(int); __attribute__((always_inline)) int f(int x) { return x; }"
      "kernel __attribute__((reqd_work_group_size(2, 3, 4))) void k(void) {"
      "  for (;;) if (f(1)) break; else (f(2)) ; do ; while (0); }");
  EXPECT_THAT(texts_of(*unit, Kind::for_loop), ElementsAre("for (;;) if (f(1)) break; else (f(2)) ;"));
  EXPECT_THAT(texts_of(*unit, Kind::do_loop), ElementsAre("do ; while (0);"));
  const tree::Function& helper = unit->functions.at(0);
  EXPECT_EQ(first_of(*unit, Kind::call).function, &helper);
  EXPECT_EQ(unit->text_of(helper.signatures.at(0).whole), "int f(int);");
  EXPECT_THAT(unit->text_of(helper.signatures.at(1).whole), testing::StartsWith("__attribute__"));
  const tree::Function& kernel = unit->functions.at(1);
  EXPECT_THAT(unit->text_of(kernel.signatures.at(0).whole), testing::StartsWith("kernel"));
  EXPECT_EQ(unit->text_of(kernel.signatures.at(0).parameters), "void");
  EXPECT_EQ(kernel.required_local_size, (std::array<std::size_t, 3>{2, 3, 4}));
}

TEST(Tree, SpansAVectorOfOneNumberToItsParenthesis) {
  const auto unit =
      parsed(kernel_with("int4 v; v = -(int4)(*a); v = (int4)*a; v = (int4)((*a)); v = *a ? v : v * "
                         "(int4)(1); v = (int4)(1, 2, 3, 4);"
                         "v = (int4)(v);"));
  EXPECT_THAT(texts_of(*unit, Kind::assign),
              ElementsAre("v = -(int4)(*a)", "v = (int4)*a", "v = (int4)((*a))", "v = *a ? v : v * (int4)(1)",
                          "v = (int4)(1, 2, 3, 4)", "v = (int4)(v)"));
}

TEST(Tree, FoldsOnlyTheMacrosThatTheStandardFixes) {
  const auto unit = parsed(kernel_with("*a = INT_MIN; barrier(CLK_LOCAL_MEM_FENCE); a = NULL; *a = M_PI_F;"));
  EXPECT_EQ(first_of(*unit, Kind::integer).value, INT32_MIN);
  EXPECT_THAT(texts_of(*unit, Kind::integer), ElementsAre("INT_MIN", "NULL"));
  EXPECT_THAT(texts_of(*unit, Kind::floating), ElementsAre("M_PI_F"));
  EXPECT_THAT(texts_of(*unit, Kind::device_macro), ElementsAre("CLK_LOCAL_MEM_FENCE"));
}

TEST(Tree, SizesAnArrayByTheDevicesValueOfAMacro) {
  const Options options{.device_macros = [](const std::vector<std::string>& names) {
    return std::vector<std::optional<std::string>>(names.size(), "7");
  }};
  for (const std::string name : {"__OPENCL_C_VERSION__", "VENDOR_WARP"}) {
    const auto unit = parsed(kernel_with(fmt::format("int b[{0}]; *a = {0};", name)), options);
    EXPECT_EQ(unit->variables.at(1).type->count, 7);
    EXPECT_THAT(texts_of(*unit, Kind::device_macro), ElementsAre(name));
  }
}

TEST(Tree, FoldsTheDevicesValueOfAFlag) {
  std::vector<std::string> asked;
  const Options options{.device_macros = [&](const std::vector<std::string>& names) {
    asked.insert(asked.end(), names.begin(), names.end());
    return std::vector<std::optional<std::string>>(names.size(), "7");
  }};
  const auto unit =
      parsed(kernel_with("enum { E = CLK_FILTER_LINEAR }; int b[CLK_ADDRESS_REPEAT] = {E};"
                         "switch (*a) { case CLK_ADDRESS_CLAMP: barrier(CLK_LOCAL_MEM_FENCE); }"),
             options);
  EXPECT_EQ(first_of(*unit, Kind::integer).value, 7);
  EXPECT_EQ(unit->variables.at(1).type->count, 7);
  EXPECT_EQ(first_of(*unit, Kind::case_label).value, 7);
  EXPECT_THAT(asked, ElementsAre("CLK_ADDRESS_CLAMP", "CLK_ADDRESS_REPEAT", "CLK_FILTER_LINEAR"));
}

TEST(Tree, TellsABuiltInFunctionFromAnOwnOneOfItsName) {
  const auto own_calls = [](const std::string& function, const std::string& body) {
    const auto unit = parsed(function + kernel_with(body));
    std::vector<std::string> texts;
    for (const tree::Node& node : unit->nodes) {
      if (node.function != nullptr) texts.emplace_back(unit->text_of(node.span));
    }
    return texts;
  };
  EXPECT_THAT(
      own_calls("static char min(char x, int y) { return x; }", "*a = min(300, 400) + min((char)1, 2);"),
      ElementsAre("min((char)1, 2)"));
  EXPECT_THAT(own_calls("int clamp(int x, int n) { return x; }", "*a = clamp(1, 2) + clamp(1, 2, 3);"),
              ElementsAre("clamp(1, 2)"));
  EXPECT_THAT(own_calls("static int max(int x, int y) { return x; }", "*a = max(1, 2);"),
              ElementsAre("max(1, 2)"));
}

TEST(Tree, FollowsTheDevicesAddressesThePackingAndTheFlags) {
  const std::string text =
      "#pragma pack(push, 1)\nstruct S { char c; size_t n; };\n#pragma pack(pop)\n"
      "void f(int* p, struct S s) { *p = 1.5; }";
  EXPECT_EQ(parsed(text)->variables.at(1).type->size_bytes, 9);
  EXPECT_EQ(parsed(text, {.address_bits = 32})->variables.at(1).type->size_bytes, 5);
  EXPECT_EQ(parsed(text)->variables.at(0).type->space, AddressSpace::private_memory);
  const auto unit = parsed(text, {.compiler_flags = "-w -cl-std=CL2.0 -cl-single-precision-constant"});
  EXPECT_EQ(unit->variables.at(0).type->space, std::nullopt);
  EXPECT_EQ(first_of(*unit, Kind::cast).type->spelling, "float");
}

TEST(Tree, NamesARecordAsEachDeclarationDoes) {
  const auto unit =
      parsed("typedef struct tag { int x; } A; typedef A B; void f(global A* a, B b[][2], struct tag c) {}");
  std::vector<std::string> names;
  for (const tree::Variable& variable : unit->variables) names.push_back(element_type_of(variable).name);
  EXPECT_THAT(names, ElementsAre("A", "B", "tag"));
}

TEST(Parser, AcceptsWhatSomeDriverDoes) {
  for (const std::string body :
       {R"(long l; asm volatile("mov.u64 %0, %%clock64;" : "=l"(l) :: "memory");)",
        "*a = __nvvm_read_ptx_sreg_laneid();", "*a = amd_bfe(1, 2, 3) + intel_sub_group_shuffle(1, 1u);",
        "int x = a; global float* f = a; half h = 1;", "*a = work_group_reduce_add(get_global_linear_id());",
        "int* generic_pointer = a;",
        "\n#pragma unroll 0\n#pragma ivdep\n*a = 1; __attribute__((xcl_pipeline_loop)) for (;;) {}"}) {
    EXPECT_EQ(parsed(kernel_with(body))->functions.size(), 1);
  }
}

TEST(Parser, GivesTheTextAndTheFirstErrorOfWhatItDoesNotAccept) {
  const auto unit = parse_with_clang(kernel_with("") + "\nchannel int c; wrong", {.file_name = "k.cl"});
  EXPECT_THAT(unit->parse_error, testing::AllOf(testing::StartsWith("k.cl:2: "), HasSubstr("channel")));
  EXPECT_THAT(unit->text, HasSubstr("channel int c;"));
  EXPECT_TRUE(unit->functions.empty() && unit->nodes.empty());
}

TEST(Parser, KeepsTheSignaturesOfWhatItDoesNotAcceptOnRequest) {
  const auto unit = parse_with_clang(
      "channel int c; struct Bad { vendor_t v; }; kernel void lost(vendor_t v) {}"
      "kernel void k(global float* a, global struct Bad* b) { *a = read_channel(c); }",
      {.keeps_signatures = true});
  EXPECT_THAT(unit->parse_error, HasSubstr("channel"));
  ASSERT_EQ(unit->functions.size(), 1);
  EXPECT_EQ(unit->functions[0].parameters.at(0)->type->element->spelling, "float");
  EXPECT_EQ(unit->functions[0].body->kind, Kind::unknown);
}

TEST(Parser, ReadsALongSumAndRefusesWhatIsDeeper) {
  EXPECT_GT(parsed(kernel_with("*a = 1" + repeated(" + *a", 10'000) + ';'))->nodes.size(), 10'000);
  expect_finding("source-too-large", {"25000 deep", "<source>:1"},
                 [] { parsed(kernel_with("*a = 1" + repeated(" + 1", 26'000) + ';')); });
  expect_finding("source-too-large", {"too deep"},
                 [] { parsed("#if " + repeated("!", 2'000'000) + "1\n#endif"); });
}

TEST(TreeEncoding, KeepsAllAndNoticesEveryCut) {
  const std::string bytes = tree::Encoder::encode(*parsed(kernel_with("*a = (float2)(1.5f).y;")));
  EXPECT_EQ(tree::Encoder::encode(*tree::decode(bytes)), bytes);
  for (std::size_t size = 0; size < bytes.size(); ++size) EXPECT_FALSE(tree::decode(bytes.substr(0, size)));
}

/// Puts a shell script in the place of clfit-clang.
class OtherParser : public testing::Test {
 protected:
  void TearDown() override {
    if (is_named_) {
      setenv("CLFIT_CLANG_HELPER", real.c_str(), 1);
    } else {
      unsetenv("CLFIT_CLANG_HELPER");
    }
  }
  void use_script(const std::string& script) const {
    fs::remove(path);
    std::ofstream(path) << "#!/bin/sh\n" << script << '\n';
    fs::permissions(path, fs::perms::owner_all);
    setenv("CLFIT_CLANG_HELPER", path.c_str(), 1);
  }

  const test::TemporaryFolder folder;
  const fs::path path = folder.path() / "parser";
  const fs::path real = parser_path();

 private:
  const bool is_named_ = std::getenv("CLFIT_CLANG_HELPER") != nullptr;
};

TEST_F(OtherParser, ThatIsMissingOrCrashesIsNamed) {
  // The request is larger than a socket's buffer, so sending it fails.
  const auto parse = [] { parsed(std::string(1U << 22U, ' ')); };
  use_script("kill -KILL $$");
  expect_finding("parser-failed", {path, "signal 9"}, parse);
  use_script("echo cannot load libclang-cpp >&2");
  expect_finding("parser-failed", {path, "cannot load libclang-cpp"}, parse);
  fs::remove(path);
  expect_finding("parser-failed", {path, "No such file"}, parse);
}

TEST_F(OtherParser, GetsNeitherDescriptorsNorPreloadsAndLeavesNothingBehind) {
  const auto descriptor_count = [] { return std::distance(fs::directory_iterator("/proc/self/fd"), {}); };
  const int inheritable = fcntl(STDERR_FILENO, F_DUPFD, 200);
  const auto count = descriptor_count();
  use_script("[ -z \"$OPENCL_LAYERS\" ] && [ ! -e /proc/$$/fd/" + std::to_string(inheritable) +
             " ] && exec '" + real.string() + "'");
  setenv("OPENCL_LAYERS", "layer.so", 1);
  const auto handler = std::signal(SIGCHLD, SIG_IGN);
  EXPECT_EQ(parsed(kernel_with(""))->functions.size(), 1);
  std::signal(SIGCHLD, handler);
  unsetenv("OPENCL_LAYERS");
  const Options failing{
      .device_macros = [](const std::vector<std::string>&) -> std::vector<std::optional<std::string>> {
        throw std::range_error("lost");
      }};
  EXPECT_THROW(parsed("#if X\n#endif", failing), std::range_error);
  EXPECT_EQ(waitpid(-1, nullptr, WNOHANG), -1);
  EXPECT_EQ(descriptor_count(), count);
  close(inheritable);
}

TEST_F(OtherParser, RunsAgainOnlyWhenSomethingThatDecidesTheTreeChanges) {
  const fs::path log = folder.path() / "runs";
  const std::string script = "printf x >>'" + log.string() + "'; exec '" + real.string() + "'";
  use_script(script);
  for (const char* name : {"first", "second"}) fs::create_directory(folder.path() / name);
  std::ofstream(folder.path() / "second/a.h") << "#define A 1";
  std::string value = "10";
  int question_count = 0;
  Options options{.include_folders = {folder.path() / "first", folder.path() / "second"},
                  .device_macros =
                      [&](const std::vector<std::string>&) {
                        ++question_count;
                        return std::vector<std::optional<std::string>>{value};
                      },
                  .cache_folder = folder.path() / "cache"};
  std::uintmax_t run_count = 0;
  const auto expect_one_run = [&](std::int64_t expected) {
    for (int repeat = 0; repeat < 2; ++repeat) {
      const auto unit =
          parsed("#include <a.h>\n#if V > 10\nconstant int a = 9;\n#endif\nconstant int b = A;", options);
      EXPECT_EQ(first_of(*unit, Kind::integer).value, expected);
    }
    EXPECT_EQ(fs::file_size(log), ++run_count);
  };
  expect_one_run(1);
  std::ofstream(folder.path() / "second/a.h") << "#define A 2";
  expect_one_run(2);
  std::ofstream(folder.path() / "first/a.h") << "#define A 3";
  expect_one_run(3);
  value = "11";
  expect_one_run(9);
  for (const auto& entry : fs::directory_iterator(folder.path() / "cache/trees"))
    fs::resize_file(entry, entry.file_size() - 1);
  expect_one_run(9);
  use_script(script + " # Another build.");
  expect_one_run(9);
  options.compiler_flags = "-cl-std=CL2.0";
  expect_one_run(9);
  options.device_identity = "a device";
  question_count = 0;
  expect_one_run(9);
  EXPECT_EQ(question_count, 1);
}

}  // namespace
}  // namespace parser_tests
}  // namespace clfit::frontend
