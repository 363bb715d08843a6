// What source/ writes, judged by a real compiler.
#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#include <gmock/gmock.h>
#include <CL/opencl.hpp>

#include "frontend/program.hpp"

namespace clfit::frontend {
namespace {

using Words = std::vector<std::uint64_t>;

cl::Kernel build_kernel(const std::string& text, const char* name) {
  const cl::Program program(text);
  program.build();
  return {program, name};
}

Words run_kernel(cl::Kernel& kernel, std::size_t word_count, const cl::NDRange& offset,
                 const cl::NDRange& global, const cl::NDRange& local) {
  Words words(word_count, 0xDEAD);
  const cl::Buffer buffer(words.begin(), words.end(), false);
  kernel.setArg(0, buffer);
  cl::CommandQueue::getDefault().enqueueNDRangeKernel(kernel, offset, global, local);
  cl::copy(buffer, words.begin(), words.end());
  return words;
}

Words run_probe(const Probe& probe) {
  cl::Kernel kernel = build_kernel(probe.text, Probe::kernel_name);
  return run_kernel(kernel, probe.word_count, cl::NullRange, 1, 1);
}

TEST(OnDevice, ConditionsComeOutAsForItsCompiler) {
  const Program program(
      "#if __OPENCL_C_VERSION__ >= CL_VERSION_1_2 && defined(cl_khr_fp64) && !defined(cl_no_such)\n"
      "kernel void modern() {}\n#endif\n#if __has_builtin(__builtin_offsetof)\nkernel void clang() "
      "{}\n#endif",
      {.device_macros = device_macros_by_probe(run_probe)});
  EXPECT_EQ(program.kernels().size(), 2);
}

TEST(OnDevice, BuildErrorsNameTheUsersHeaderAndLine) {
  const Program program(
      "#include \"k.h\"",
      {.headers = {{"k.h", "\n\nkernel void k(global int* a) {\n *a = missing + get_num_groups(0); }"}}});
  try {
    build_kernel(program.sliced_text("k", std::array<std::size_t, 1>{0}, {}), "k");
    ADD_FAILURE();
  } catch (const cl::BuildError& error) {
    EXPECT_THAT(error.getBuildLog().at(0).second, testing::HasSubstr("k.h:4:7"));
  }
}

TEST(OnDevice, ASliceSeesTheIdsAndAddressesOfTheWhole) {
  const Program program(R"(
    #define KERNEL(name) kernel void name(global ulong* const restrict out)
    KERNEL(k);
    size_t ask(int what, uint d) {
      return what == 0 ? get_global_id(d) : what == 1 ? get_group_id(d) : what == 2 ? get_global_size(d)
           : what == 3 ? get_num_groups(d) : what == 4 ? get_global_offset(d) : get_enqueued_local_size(d);
    }
    KERNEL(k) { for (int i = 0; i < 24; ++i) out[get_global_linear_id() * 24 + i] = ask(i / 4, i % 4); }
    kernel void outer(global ulong* out) { k((out)); })");
  constexpr std::uint64_t base = 1ULL << 32U;
  const WholeLaunch launch{2, {4, 2 * base, 1}, {2, 2, 1}, {3, 6, 0}, {0, base, 0}};
  cl::Kernel kernel = build_kernel(program.sliced_text("k", std::array<std::size_t, 1>{0}, launch), "k");
  constexpr std::size_t answers = 24;
  constexpr std::uint64_t first_row = base + 10;
  kernel.setArg(1, static_cast<cl_long>(first_row * 4 * answers * 8));
  const Words words = run_kernel(kernel, 8 * answers, {3, 16}, {4, 2}, {2, 2});
  EXPECT_EQ(Words(words.end() - answers, words.end()), (Words{6, first_row + 7,
                                                              0, 0,
                                                              1, first_row / 2,
                                                              0, 0,
                                                              4, 2 * base,
                                                              1, 1,
                                                              2, base,
                                                              1, 1,
                                                              3, 6,
                                                              0, 0,
                                                              2, 2,
                                                              1, 1}));
}

TEST(SlicedText, HoldsOnlyTheNumbersThatTheKernelAsksFor) {
  const Program program(
      "kernel void k(global int* a) { a[get_global_id(1) * get_global_size(0)] = 1; }"
      "kernel void other(global int* a) { *a = get_num_groups(1); }");
  const auto text = [&](const WholeLaunch& launch) { return program.sliced_text("k", {}, launch); };
  EXPECT_EQ(text({2, {8, 8, 1}}), text({2, {8, 999, 1}, {4, 3, 1}, {5, 5, 0}}));
  EXPECT_NE(text({2, {8, 8, 1}}), text({2, {9, 8, 1}}));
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
  const Program program(R"(
    struct __attribute__((packed)) Tight { char c; int i; };
    typedef struct { short s; float3 v; } Inner;
    typedef global struct {
      char first; struct Tight tight[3]; Inner inner[2][2]; enum { A, B } choice;
      int wide __attribute__((aligned(64))); union { char c[5]; int i; }; struct { char x; long y; };
      global float* pointer; bool flag;
    } *Items;
    kernel void k(Items items) {
      #pragma unroll
      for (int i = 0; i < 2; ++i) items[i].first = 0;
    })");
  const ElementType probed = program.probed_layout("k", 0, run_probe(program.layout_probe("k", 0)));
  expect_same_layout(probed, program.kernels()[0].parameters[0].type);
  ASSERT_EQ(probed.fields.size(), 10);
  EXPECT_EQ(probed.size_bytes, 256);
  EXPECT_EQ(probed.fields[4].offset_bytes, 192);
  EXPECT_EQ(probed.fields[5].type.kind, TypeKind::opaque);
  EXPECT_EQ(probed.fields[8].type.kind, TypeKind::pointer);
}

}  // namespace
}  // namespace clfit::frontend
