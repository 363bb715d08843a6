#include <fmt/format.h>
#include <gmock/gmock.h>

#include "base/element_type.hpp"
#include "frontend/clang/client.hpp"
#include "frontend/facts/find_facts.hpp"

namespace clfit::frontend {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

std::vector<KernelFacts> facts_of_all(const std::string& text) {
  const auto unit = parse_with_clang(text, {});
  EXPECT_EQ(unit->parse_error, "");
  return find_facts(*unit);
}

KernelFacts facts_of(const std::string& text) { return facts_of_all(text).at(0); }

/// The facts of `a` in a kernel with this body.
Parameter pointer_in(const std::string& body, const std::string& before = "") {
  return facts_of(before + "kernel void k(global float* a, int n) { size_t i = get_global_id(0);" + body +
                  "}")
      .parameters[0];
}

TEST(Facts, DescribeEachParameter) {
  const KernelFacts facts = facts_of(R"(
    typedef unsigned short word; typedef const word cword; typedef global float4* rows;
    typedef struct { int id; float3 at; char tag[2][3]; } Body; enum Mode { FAST };
    __kernel __attribute__((reqd_work_group_size(2 * 4, 2, 1)))
    void k(global cword* restrict a, rows b, constant Body c[], local void* d, unsigned long e,
           read_only image2d_t f, sampler_t g, global int (*h)[4], enum Mode i) {})");
  std::vector<std::string> types;
  types.reserve(facts.parameters.size());
  for (const Parameter& parameter : facts.parameters) types.push_back(opencl_name(parameter.type));
  EXPECT_THAT(types, ElementsAre("ushort", "float4", "Body", "void", "ulong", "image2d_t", "sampler_t", "int",
                                 "int"));
  EXPECT_TRUE(facts.parameters[0].is_const);
  EXPECT_FALSE(facts.parameters[1].is_const);
  EXPECT_EQ(facts.parameters[1].space, AddressSpace::global);
  EXPECT_EQ(facts.parameters[2].space, AddressSpace::constant);
  EXPECT_EQ(facts.parameters[2].type.size_bytes, 48);
  EXPECT_THAT(facts.parameters[2].type.fields[2].shape, ElementsAre(2, 3));
  EXPECT_EQ(facts.parameters[3].space, AddressSpace::local);
  EXPECT_EQ(facts.parameters[4].kind, ParameterKind::value);
  EXPECT_EQ(facts.parameters[5].kind, ParameterKind::image);
  EXPECT_EQ(facts.parameters[6].kind, ParameterKind::sampler);
  EXPECT_THAT(*facts.required_local_size, ElementsAre(8, 2, 1));
  EXPECT_EQ(facts.where, "<source>:5");
}

TEST(Facts, TellReadsFromWritesThroughAliasesAndHelpers) {
  using enum Seen;
  const std::string helpers =
      "void put(global float* p) { *p = 1; } global float* row(global float* p, int y) { return p + y; }"
      "void vendor_function(global float* p);";
  const std::vector<std::tuple<std::string, Seen, Seen>> cases{
      {"", no, no},
      {"a[i] = 1;", no, yes},
      {"float x = (float)(a[i]) * 2;", yes, no},
      {"a[i]++;", yes, yes},
      {"put(&a[i]);", no, yes},
      {"float x = *row(a, n);", yes, no},
      {"global float *p = 0, *q = 0; while (n--) { if (q) *q = 0; q = p; p = a; }", no, yes},
      {"vstore4((float4)(0, 1, 2, 3).wzyx, i, a);", no, yes},
      {"float4 v = vload4(i, a);", yes, no},
      {"atomic_xchg(a, 1.f);", yes, yes},
      {"{ float a[2]; a[0] = 1; } int s = sizeof(a[0]);", no, no},
      {"if (0) a[0] = 1;", no, no},
      {"const int off = 0; if (off && a[0]) a[0] = 1;", no, no},
      {"goto in; if (0) { in: a[0] = 1; }", no, yes},
      {"int on = 0; on += n; if (on) a[0] = 1;", no, yes},
      {"global const float* p = a; *(global float*)p = 1;", no, yes},
      {"vendor_function(a);", maybe, maybe},
      {"int x = ({ 1; }); a[0] = x;", no, yes},
  };
  for (const auto& [body, reads, writes] : cases) {
    const Parameter parameter = pointer_in(body, helpers);
    EXPECT_EQ(parameter.reads, reads) << body;
    EXPECT_EQ(parameter.writes, writes) << body;
  }
}

TEST(Facts, DoNotTakeAnUpdateInMemoryForItsOperand) {
  for (const std::string body : {"if (--left[0] == 0) a[i] = 1;", "if (left[0]++) {} else a[i] = 1;",
                                 "int now = left[0] += 2; if (now != 2) a[i] = 1;"}) {
    EXPECT_EQ(pointer_in("int left[1] = {n};" + body).writes, Seen::yes) << body;
  }
}

TEST(Facts, NoticeACastToAnotherElementType) {
  EXPECT_EQ(pointer_in("((global int*)a)[i] = 1;").reinterpreted, Seen::yes);
  EXPECT_EQ(pointer_in("((global const float*)a)[i];").reinterpreted, Seen::no);
  EXPECT_EQ(pointer_in("a[(size_t)a % 64] = 1;").reinterpreted, Seen::maybe);
  EXPECT_EQ(pointer_in("union { global float* p; long n; } u = {a}; a[u.n % 64] = 1;").reinterpreted,
            Seen::maybe);
  EXPECT_EQ(pointer_in("if (a) a[i] = 1;").reinterpreted, Seen::no);
  const auto of_records = [](const std::string& body) {
    return facts_of(
               "typedef struct { int id; float at[2]; } S; void put(global float* p) { *p = 1; }"
               "kernel void k(global S* s) {" +
               body + "}")
        .parameters[0]
        .reinterpreted;
  };
  EXPECT_EQ(of_records("put(s[1].at); s->at[1] = atomic_inc(&s->id);"), Seen::no);
  EXPECT_EQ(of_records("put((global float*)s);"), Seen::yes);
}

TEST(Facts, TellOverwritingFromBuildingOnTheOldValue) {
  EXPECT_FALSE(pointer_in("a[i] += 1;").may_overwrite);
  EXPECT_TRUE(pointer_in("a[i] += 1; a[0] = 0;").may_overwrite);
  EXPECT_TRUE(pointer_in("atomic_xchg(a, 1.f);").may_overwrite);
}

TEST(Facts, FollowImagesThroughHelpers) {
  const KernelFacts facts = facts_of(R"(
    float4 get(read_only image2d_t image, int on) { return on ? read_imagef(image, (int2)0) : 0; }
    kernel void k(read_only image2d_t a, read_only image2d_t b, write_only image2d_t c) {
      write_imagef(c, get_image_dim(b), get(a, 1) + get(b, 0));
    })");
  std::vector<Seen> seen;
  for (const Parameter& image : facts.parameters) seen.insert(seen.end(), {image.reads, image.writes});
  using enum Seen;
  EXPECT_THAT(seen, ElementsAre(yes, no, no, no, no, yes));
}

TEST(Facts, NoticeDoublesThatAreNamedButNotLiterals) {
  const std::vector<KernelFacts> kernels = facts_of_all(R"(
    typedef double real;
    kernel void literal(global float* a) { *a *= 0.1; a[1] = (a[2]) + 0.1; }
    kernel void variable(global float* a) { real x = *a; }
    kernel void cast(global float* a) { *a = (double)a[1] * 3; })");
  EXPECT_FALSE(kernels.at(0).names_f64);
  EXPECT_TRUE(kernels.at(1).names_f64);
  EXPECT_TRUE(kernels.at(2).names_f64);
}

TEST(Facts, CountOnlyWhatTheKernelReaches) {
  const std::vector<KernelFacts> kernels = facts_of_all(R"(
    #define ID(what, d) get_##what##_id(d)
    size_t id(int d) { return ID(global, d); }
    void wait(void) { barrier(CLK_LOCAL_MEM_FENCE); }
    kernel void flat(global int* a) { a[id(0) + id(2)] = 0; }
    kernel void tiled(global int* a) { local int t[8][4]; t[0][ID(local, 1)] = get_num_groups(0); wait(); }
    kernel void any(global int* a) { for (int d = 0; d < 3; ++d) a[id(d)] = 0; })");
  const KernelFacts& flat = kernels.at(0);
  EXPECT_THAT(flat.id_calls, ElementsAre("get_global_id(0)", "", "get_global_id(2)"));
  EXPECT_THAT(flat.group_dependence, IsEmpty());
  EXPECT_FALSE(flat.needs_global_size || flat.adapts_to_dimensions || flat.knows_its_group);
  const KernelFacts& tiled = kernels.at(1);
  EXPECT_THAT(tiled.group_dependence, testing::UnorderedElementsAre("uses local memory", "calls get_local_id",
                                                                    "calls get_num_groups", "calls barrier"));
  EXPECT_EQ(tiled.declared_local_bytes, 128);
  EXPECT_TRUE(tiled.needs_global_size && tiled.knows_its_group);
  EXPECT_TRUE(kernels.at(2).adapts_to_dimensions);
}

TEST(Facts, ReachTheEndOfALongSum) {
  std::string sum = "get_local_id(1)";
  for (int term = 0; term < 3000; ++term) sum += " + n";
  const KernelFacts facts = facts_of("kernel void k(global int* a, int n) { if (" + sum + ") *a = 1; }");
  EXPECT_EQ(facts.parameters[0].writes, Seen::yes);
  EXPECT_EQ(facts.id_calls[1], "get_local_id(1)");
}

TEST(Facts, TreatAStructWithCountlessMembersAsOpaque) {
  std::string text = "typedef struct { int a; } T0;";
  for (int level = 0; level < 15; ++level)
    text += fmt::format("typedef struct {{ T{0} a, b; }} T{1};", level, level + 1);
  const KernelFacts facts = facts_of(text + "kernel void k(global T15* t, global T3* u) { t->b = t->a; }");
  EXPECT_EQ(facts.parameters[0].type.kind, TypeKind::opaque);
  EXPECT_EQ(facts.parameters[0].type.size_bytes, 4 << 15);
  EXPECT_EQ(facts.parameters[0].writes, Seen::yes);
  EXPECT_EQ(facts.parameters[1].type.kind, TypeKind::record);
}

}  // namespace
}  // namespace clfit::frontend
