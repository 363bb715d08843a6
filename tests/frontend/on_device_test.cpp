// What the front end writes, judged by a real compiler.
#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#include <gmock/gmock.h>
#include <CL/opencl.hpp>

#include "frontend/as_written.hpp"
#include "frontend/clang/client.hpp"
#include "frontend/layout_probe.hpp"
#include "frontend/tree/element_type.hpp"

namespace clfit::frontend {
namespace {

using Words = std::vector<std::uint64_t>;

cl::Kernel build_kernel(const std::string& text, const char* name) {
  const cl::Program program(text);
  program.build();
  return {program, name};
}

Words run_probe(const Probe& probe) {
  cl::Kernel kernel = build_kernel(probe.text, Probe::kernel_name);
  Words words(probe.word_count, 0xDEAD);
  const cl::Buffer buffer(words.begin(), words.end(), false);
  kernel.setArg(0, buffer);
  cl::CommandQueue::getDefault().enqueueNDRangeKernel(kernel, cl::NullRange, 1, 1);
  cl::copy(buffer, words.begin(), words.end());
  return words;
}

TEST(OnDevice, ConditionsComeOutAsForItsCompiler) {
  const auto unit = parse_with_clang(
      "#if __OPENCL_C_VERSION__ >= CL_VERSION_1_2 && defined(cl_khr_fp64) && !defined(cl_no_such)\n"
      "kernel void modern() {}\n#endif\n#ifdef __has_builtin\n#if __has_builtin(__builtin_offsetof)\n"
      "kernel void clang() {}\n#endif\n#endif",
      {.device_macros = device_macros_by_probe(run_probe)});
  EXPECT_EQ(unit->functions.size(), 2);
}

TEST(OnDevice, BuildErrorsNameTheUsersFileAndLine) {
  const std::string kernel = "\n\nkernel void k(global int* a) {\n *a = missing + N; }";
  const Options options{.file_name = "main.cl", .defines = {"N=1"}, .headers = {{"k.h", kernel}}};
  for (const auto& [source, place] : {std::pair{kernel, "main.cl:4"}, {"#include \"k.h\"", "k.h:4"}}) {
    const auto unit = parse_with_clang(source, options);
    EXPECT_THAT(unit->parse_error, testing::StartsWith(place));
    try {
      build_kernel(text_as_written(source, options, *unit), "k");
      ADD_FAILURE();
    } catch (const cl::BuildError& error) {
      EXPECT_THAT(error.getBuildLog().at(0).second, testing::HasSubstr(place + std::string(":7")));
    }
  }
}

void expect_same_layout(const ElementType& a, const ElementType& b) {
  EXPECT_EQ(a.kind, b.kind);
  EXPECT_EQ(a.size_bytes, b.size_bytes);
  ASSERT_EQ(a.fields.size(), b.fields.size());
  for (std::size_t at = 0; at < a.fields.size(); ++at) {
    SCOPED_TRACE(a.fields[at].name);
    EXPECT_EQ(a.fields[at].offset_bytes, b.fields[at].offset_bytes);
    EXPECT_EQ(a.fields[at].shape, b.fields[at].shape);
    expect_same_layout(a.fields[at].type, b.fields[at].type);
  }
}

TEST(OnDevice, AProbeAgreesWithTheLayoutThatWeCompute) {
  const auto unit = parse_with_clang(R"(
    struct __attribute__((packed)) Tight { char c; int i; };
    struct Inner { short s; float3 v; } make(void) {
      #pragma nounroll
      for (;;) {}
    }
    typedef struct Inner Inner;
    typedef global struct {
      char first; struct Tight tight[3]; Inner inner[2][2]; enum { A, B } choice;
      int wide __attribute__((aligned(64))); union { char c[5]; int i; }; struct { char x; long y; };
      global float* pointer; bool flag;
    } *Items;
    kernel void k(Items items) {
      #pragma unroll
      for (int i = 0; i < 2; ++i) items[i].first = 0;
    })",
                                     {});
  const tree::Variable& items = *unit->functions.at(1).parameters.at(0);
  const Probe probe = layout_probe(*unit, items);
  ASSERT_GT(probe.word_count, 20);
  const ElementType probed = probed_layout(items, run_probe(probe));
  expect_same_layout(probed, element_type_of(*items.type->element));
  ASSERT_EQ(probed.fields.size(), 10);
  EXPECT_EQ(probed.size_bytes, 256);
  EXPECT_EQ(probed.fields[4].offset_bytes, 192);
  EXPECT_EQ(probed.fields[5].type.kind, TypeKind::opaque);
  EXPECT_EQ(probed.fields[8].type.kind, TypeKind::pointer);
}

}  // namespace
}  // namespace clfit::frontend
