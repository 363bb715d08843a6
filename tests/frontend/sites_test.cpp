// Sites and obstacles, and the proof from Clang's own code that no access escapes the rewriter.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include <fstream>
#include <map>
#include <set>
#include <sstream>

#include "frontend/clang/client.hpp"
#include "frontend/rewrite/rewrite.hpp"
#include "rewrite_corpus.hpp"
#include "support/temporary_folder.hpp"

namespace clfit::frontend {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;

struct Analysed {
  explicit Analysed(const corpus::Kernel& kernel, const std::string& flags = "-cl-std=CL2.0")
      : unit(parse_with_clang(kernel.source(), {.compiler_flags = flags})) {
    const auto is_k = [](const tree::Function& function) { return function.name == "k"; };
    const auto found = std::find_if(unit->functions.begin(), unit->functions.end(), is_k);
    if (found == unit->functions.end()) throw std::runtime_error(unit->parse_error);
    sites = find_sites(*unit, *found);
  }
  Analysed(const char* body, const char* before = "") : Analysed(corpus::Kernel{"", before, body}) {}

  [[nodiscard]] Variant all(ArrayLayout::Kind kind) const { return {.layouts = {{kind}, {kind}, {kind}}}; }

  std::shared_ptr<const tree::Unit> unit;
  KernelSites sites;
};

/// Gives each site as its directions, the arrays that it reaches, and how it accumulates.
std::string sites_in(const char* body, const char* before = "") {
  const Analysed analysed(body, before);
  std::vector<std::string> texts;
  for (const AccessSite& site : analysed.sites.sites) {
    constexpr std::array accumulations{"", " add", " min", " max"};
    texts.push_back(fmt::format("{}{}{}{}{}", site.reads ? "r" : "", site.writes ? "w" : "",
                                fmt::join(site.parameters, ""), site.may_reach_others ? "?" : "",
                                accumulations.at(static_cast<std::size_t>(site.accumulation))));
  }
  return fmt::format("{}", fmt::join(texts, ", "));
}

TEST(Sites, FollowPointersThroughCallsMemoryAndNumbers) {
  EXPECT_EQ(
      sites_in("*next(out) = *next((global int*)a);", "global int* next(global int* p) { return p + 1; }"),
      "r0, w2");
  EXPECT_EQ(sites_in("global const int* p = a; set(&p, b); out[i] = *p;",
                     "void set(global const int** to, global const int* from) { *to = from; }"),
            "r01, w2");
  EXPECT_EQ(sites_in("global const int *p = 0, *q = a; for (;;) { out[i] = *p; p = q; q = b; }"), "r01, w2");
  EXPECT_EQ(sites_in("ulong n = vload2(0, (ulong[]){0, (ulong)a}).y; *(global int*)(n + 4) = 1;"), "w0");
  EXPECT_EQ(sites_in("global const int *p = a, *q = b; for (int n = 0; n < 8; ++n) ((char*)&p)[n] = "
                     "((char*)&q)[n]; out[i] = *p;"),
            "r01, w2");
  EXPECT_EQ(sites_in("int own = 1; const int* p = &own; if (l) p = a; out[i] = *p + own;"), "r0?, w2");
  EXPECT_EQ(sites_in("prefetch(a, 1); out[sizeof b[0]] = &a[i] - a;"), "w2");
}

TEST(Sites, AccumulateOnlyIfTheOldValueHasNoOtherUse) {
  EXPECT_EQ(
      sites_in(
          "out[0] += 2; --out[1], atomic_min(out, l); (void)atomic_fetch_max((global atomic_int*)out, l);"),
      "rw2 add, rw2 add, rw2 min, rw2 max");
  EXPECT_EQ(
      sites_in("int n = out[0]++; if (atomic_inc(out)) out[1] *= 2; out[2] += 0.5f; n = ({ out[3] += 1; });"),
      "rw2, rw2, rw2, rw2, rw2");
}

TEST(Sites, KnowWhatACompilerAssumesOfAnAddress) {
  const Analysed analysed(
      "((global Packed*)out)->pair.y = ((global const Loose*)a)[i].x + vloada_half3(i, (global half*)b).x;",
      "typedef struct __attribute__((packed, aligned(8))) { short tag; int2 pair; } Packed;"
      "typedef int4 __attribute__((aligned(4))) Loose;");
  std::vector<std::pair<std::uint64_t, std::uint64_t>> found;
  found.reserve(3);
  for (const AccessSite& site : analysed.sites.sites)
    found.emplace_back(site.size_bytes, site.alignment_bytes);
  EXPECT_EQ(found, (decltype(found){{16, 4}, {6, 8}, {8, 2}}));
}

/// Has a letter for each of the three arrays: w if it must be whole.
std::string wholes_in(const char* body, const char* before = "") {
  const Analysed analysed(body, before);
  std::string letters;
  for (std::size_t parameter = 0; parameter < 3; ++parameter)
    letters += obstacle_to_translating(analysed.sites, parameter) ? 'w' : '-';
  return letters;
}

TEST(Sites, AnArrayWhoseAddressMattersStaysWhole) {
  EXPECT_EQ(wholes_in("out[i] = (size_t)(a + i) % 64 + ((size_t)b & 15) + ((size_t)(a + l) - (size_t)a) + (a "
                      "+ l < a + 9);"),
            "---");
  EXPECT_EQ(wholes_in("out[i] = *(global const int*)(((size_t)a + 15) & ~(size_t)(16 - 1));"), "---");
  EXPECT_EQ(wholes_in("out[i] = *(global const int*)(((size_t)a + 255) & ~(size_t)255);"), "w--");
  EXPECT_EQ(wholes_in("*(global const int* global*)out = b;"), "-w-");
  EXPECT_EQ(wholes_in("atomic_xchg(out, (int)(size_t)a);"), "w--");
  EXPECT_EQ(wholes_in("out[i] = **(global int* global*)a;"), "www");
  EXPECT_EQ(wholes_in("out[i] = *(global int*)(size_t)a[i];"), "www");
  EXPECT_EQ(wholes_in("global int* p = (global int*)l; if (g < 99) p = out; *p = 1;"), "---");
  EXPECT_EQ(wholes_in("if (a == out) return;"), "w-w");
  EXPECT_EQ(wholes_in("struct { global const int* p; } s = {b}; elsewhere(&s);", "void elsewhere(void*);"),
            "-w-");
  EXPECT_EQ(wholes_in("__asm__(\"\" : : \"r\"(a));"), "w--");
  EXPECT_EQ(wholes_in("^{ out[i] = 1; }();"), "www");
  const Analysed shared("out[i] = *(l ? a : b);");
  EXPECT_TRUE(obstacle_to_translating(shared.sites, 0, 32));
  EXPECT_FALSE(obstacle_to_translating(shared.sites, 2, 32));
  EXPECT_TRUE(Analysed("atomic_inc(&count);", "global int count;").sites.needs_one_launch);
  EXPECT_FALSE(Analysed("out[i] = count;", "global int count;").sites.needs_one_launch);
}

std::string obstacle_in(const char* body, const char* before = "") {
  const std::string helpers = std::string("#define B barrier(CLK_LOCAL_MEM_FENCE)\n") + before;
  return obstacle_to_stopping(Analysed(body, helpers.c_str()).sites).value_or(Obstacle()).reason;
}

TEST(Stopping, NeedsTheWholeGroupAtEachAddedVote) {
  for (const char* body :
       {"if (l < 3) { out[i] = a[i]; if (g < 0) B; }", "if (l < 3) return; for (int n = a[g]; n > 0; --n) B;",
        "int n = 0; if (l) n = 1; if (n) { out[i] = 1; while (g < 0) B; }",
        "int n = 0; set(&n); if (n) { out[i] = 1; while (g < 0) B; }", "if (l) maybe(out, g);",
        "for (int n = 0; n < 1; ++n) { B; if (a[i]) break; out[i] = 1; }"}) {
    EXPECT_THAT(
        obstacle_in(
            body,
            "void set(int* n) { *n = get_local_id(0); } void maybe(global int* p, int g) { if (p[g]) B; }"),
        HasSubstr("only some of a group"))
        << body;
  }
  for (const char* body :
       {"out[i] = a[i]; if (l < 3) { if (g < 0) B; }", "if (a[g]) { out[i] = a[i]; if (g < 0) B; }",
        "for (int n = l; n < 64; n += 16) { out[n] = 1; B; out[n] += 1; }",
        "if (i >= a[0]) return; out[i] = 1; B; for (int n = a[g]; n > 0; --n) B;",
        "if (i / 16 < 3) { out[i] = 1; for (int n = 8; n > 0; n /= 2) B; }",
        "local int n; for (;;) { if (!l) n = atomic_inc(out); B; if (n > 9) break; out[n] = 1; B; }"}) {
    EXPECT_EQ(obstacle_in(body), "") << body;
  }
  EXPECT_THAT(obstacle_in("if (a[g]) goto end; B; end: out[i] = 1;"), HasSubstr("goto"));
}

TEST(Stopping, IsRuledOutByWaitsAndByWhatMustNotRepeat) {
  for (const char* body :
       {"while (atomic_cmpxchg(out, 0, i) != 0) {}", "while (atomic_add(out, 0) != g) {}",
        "for (int end = 0; !end;) if (!atomic_xchg(out, 1)) { out[1]++; end = atomic_xchg(out, 0); }",
        "while (!((global struct { volatile int flag; }*)out)->flag) {}"}) {
    EXPECT_THAT(obstacle_in(body), HasSubstr("waits")) << body;
  }
  for (const char* body :
       {"volatile global int* p = out; int old; do old = *p; while (atomic_cmpxchg(p, old, old * 3) != old);",
        "for (int n; (n = atomic_inc(out)) < 99;) out[n + 1] = 1;",
        "for (int at = a[i]; atomic_cmpxchg(out + at, 0, i) != 0; at = (at + 1) % 64) {}",
        "volatile global int* p = out; for (int n = 0; n < 9; ++n) out[i + 1] += *p;"}) {
    EXPECT_EQ(obstacle_in(body), "") << body;
  }
  EXPECT_EQ(obstacle_in("printf(\"%d\", a[i]);"), "calls printf");
  EXPECT_EQ(obstacle_in("out[i] = work_group_reduce_add(a[i]);"), "calls work_group_reduce_add");
}

TEST(Rewriting, AddsOnlyWhatTheVariantNeeds) {
  const Analysed analysed(corpus::Kernel{"", "", "out[i] = a[l];"});
  Variant variant = analysed.all(ArrayLayout::Kind::whole);
  EXPECT_FALSE(rewrite(analysed.sites, variant).is_changed);
  variant = analysed.all(ArrayLayout::Kind::shifted);
  variant.is_slice = true;
  const RewrittenKernel rewritten = rewrite(analysed.sites, variant);
  EXPECT_THAT(rewritten.buffers, IsEmpty());
  EXPECT_EQ(rewritten.words.size(), 3) << "the starts of a and out, and the first group";
}

TEST(Rewriting, TakesALongSumAndKeepsTheLines) {
  std::string sum = "0";
  for (int term = 0; term < 10'000; ++term) sum += " + a[i]";
  const Analysed analysed(corpus::Kernel{"", "", "barrier(CLK_LOCAL_MEM_FENCE);\nout[i] = " + sum + ";"});
  EXPECT_TRUE(rewrite(analysed.sites, analysed.all(ArrayLayout::Kind::paged)).is_changed);

  for (const corpus::Kernel& kernel : corpus::kernels) {
    const Analysed original(kernel, "");
    const auto unit = parse_with_clang(
        rewrite(original.sites, original.all(ArrayLayout::Kind::paged)).text + "kernel void last() {}", {});
    ASSERT_EQ(unit->parse_error, "") << kernel;
    EXPECT_EQ(unit->functions.back().location.line, std::ranges::count(kernel.source(), '\n') + 1) << kernel;
  }
}

#ifdef CLFIT_CLANG
/// The instructions of each function that is the user's, as Clang makes them before any optimization.
std::vector<std::vector<std::string>> instructions_of(const std::string& text, const std::string& flags) {
  const test::TemporaryFolder folder;
  std::ofstream(folder.path() / "k.cl") << text;
  const std::string command = fmt::format(
      "cd '{}' && '{}' -x cl {} -target spir64 -Werror -O0 -Xclang -disable-llvm-passes "
      "-Xclang -opaque-pointers -S -emit-llvm k.cl",
      folder.path().string(), CLFIT_CLANG, flags);
  if (std::system(command.c_str()) != 0) throw std::runtime_error("Clang refuses the rewritten kernel");
  std::vector<std::vector<std::string>> functions;
  std::ifstream code(folder.path() / "k.ll");
  bool is_users = false;
  for (std::string line; std::getline(code, line);) {
    if (line.starts_with("define"))
      is_users = line.find("@clfit") == std::string::npos || line.find("@clfit_state") != std::string::npos;
    if (line.starts_with("define")) functions.emplace_back();
    if (is_users && line.starts_with("  ")) functions.back().push_back(line.substr(2));
  }
  return functions;
}

/// The values, such as %5, in an instruction's text.
std::vector<std::string> values_in(std::string_view text) {
  std::vector<std::string> values;
  for (std::size_t at = text.find('%'); at != std::string_view::npos; at = text.find('%', at + 1)) {
    const std::string_view value = text.substr(at, text.find_first_of(" ,)", at) - at);
    if (!value.starts_with("%struct") && !value.starts_with("%union")) values.emplace_back(value);
  }
  return values;
}

/// Returns the instructions that use a global, constant or generic pointer which did not come from a guard.
std::vector<std::string> unguarded_in(const std::vector<std::string>& function) {
  std::set<std::string> safe;
  std::map<std::string, bool> holds_only_safe;
  std::vector<std::string> unguarded;
  for (const std::string& line : function) {
    const auto has = [&](const char* text) { return line.find(text) != std::string::npos; };
    const std::vector<std::string> values = values_in(line);
    const bool is_moved = has("= getelementptr") || has("= addrspacecast") || has("= bitcast");
    if (has("= alloca") || has("_locate_") || (is_moved && values.size() == 2 && safe.contains(values[1])) ||
        (has("= load") && holds_only_safe.contains(values.back()) && holds_only_safe[values.back()])) {
      safe.insert(values[0]);
    }
    if (line.starts_with("store") && values.size() == 2) {
      holds_only_safe.try_emplace(values[1], true).first->second &= safe.contains(values[0]);
    }
    // Only the last operand of a load or store is accessed. A built-in's name is mangled, or starts with
    // llvm.
    const bool is_access = has("= load") || line.starts_with("store");
    if (!is_access && !has("@_Z") && !has("@llvm.") && !has("atomicrmw") && !has("cmpxchg ")) continue;
    const std::string operands = line.substr(is_access ? line.rfind(", ptr") : 0);
    for (const char* type : {"ptr addrspace(1) ", "ptr addrspace(2) ", "ptr addrspace(4) "}) {
      for (std::size_t at = operands.find(type); at != std::string::npos; at = operands.find(type, at + 1)) {
        const std::vector<std::string> pointer = values_in(operands.substr(at, operands.find(',', at) - at));
        if (!pointer.empty() && !safe.contains(pointer[0])) unguarded.push_back(line);
      }
    }
  }
  return unguarded;
}

std::vector<std::string> unguarded_when_paged(const Analysed& analysed, const std::string& flags) {
  std::vector<std::string> all;
  for (const auto& function :
       instructions_of(rewrite(analysed.sites, analysed.all(ArrayLayout::Kind::paged)).text, flags)) {
    for (const std::string& line : unguarded_in(function)) all.push_back(line);
  }
  return all;
}

TEST(Coverage, EveryAccessComesFromAGuard) {
  for (const corpus::Kernel& kernel : corpus::kernels) {
    EXPECT_THAT(unguarded_when_paged(Analysed(kernel, "-cl-std=CL1.2"), "-cl-std=CL1.2"), IsEmpty())
        << kernel;
  }
  const Analysed generic(R"(
    int own[4] = {0};
    global atomic_int* counter = (global atomic_int*)out;
    out[i] = twice(own) + twice(a + i) + vload3(0, l ? (const int*)b : own).y + atomic_load(counter);
    atomic_compare_exchange_strong(counter + 1, out + 2, atomic_fetch_add_explicit(counter, 1, memory_order_relaxed));
    atomic_store(counter + 3, 1);)",
                         "int twice(const int* p) { return 2 * *p; }");
  EXPECT_THAT(unguarded_when_paged(generic, "-cl-std=CL2.0"), IsEmpty());
}

TEST(Coverage, NoticesASiteThatIsLeftOut) {
  std::size_t count = 0;
  for (const corpus::Kernel& kernel : corpus::kernels) {
    Analysed analysed(kernel, "-cl-std=CL1.2");
    const std::vector<AccessSite> all = analysed.sites.sites;
    for (std::size_t site = 0; site < all.size(); ++site) {
      if (count++ % 7 != 0) continue;
      analysed.sites.sites = all;
      analysed.sites.sites.erase(analysed.sites.sites.begin() + static_cast<std::ptrdiff_t>(site));
      EXPECT_THAT(unguarded_when_paged(analysed, "-cl-std=CL1.2"), testing::Not(IsEmpty()))
          << analysed.unit->text_of(all[site].node->span);
    }
  }
}
#endif

}  // namespace
}  // namespace clfit::frontend
