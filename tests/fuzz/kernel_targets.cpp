// Windows, and OpenCL C.
#include <array>

#include "frontend/clang/client.hpp"
#include "frontend/facts/find_facts.hpp"
#include "frontend/layout_probe.hpp"
#include "frontend/rewrite/rewrite.hpp"
#include "frontend/trace/tracer.hpp"
#include "launch/untyped/resolve.hpp"
#include "model/index.hpp"
#include "target.hpp"

namespace clfit::fuzz {
namespace {

void read_window(std::string_view text) {
  static constexpr std::array<std::int32_t, 3> offsets{0, 2, 5};
  static const launch::WindowNames names{
      .constants = {{"width", 640}, {"zero", 0}, {"most", INT64_MAX}, {"least", INT64_MIN}},
      .tables = {{"table", {offsets.data(), numeric_type(TypeKind::i32), {offsets.size()}}}}};
  const std::vector<Subscript> window = launch::parse_window(text, names);
  // Spelled out, a window may be past a limit, and is then refused.
  const std::vector<Subscript> again = launch::parse_window(describe_window("a", window), names);
  require(again.size() == window.size() && dimensions_used(again) == dimensions_used(window),
          "a window reads back as it is described");
}

Inputs window_seeds() {
  return {"a", "src[y-2:y+3, :]", "a[y*width+x, ...]", "val[table[x]:table[x+1]]",
          "a[ 512*gx : 512*(gx+1), -z//3 + most/2, zero*least:, ]"};
}

void use_kernel(const tree::Unit& unit, const tree::Function& function, const frontend::Options& options) {
  const frontend::KernelSites sites = frontend::find_sites(unit, function);
  const KernelFacts kernel = frontend::find_facts(sites);
  static constexpr std::array<std::uint64_t, 8> contents{3, 1, 4, 1, 5, 9, 2, 6};
  const auto bytes = std::as_bytes(std::span(contents));
  frontend::Variant variant{.guarded_sites = std::vector(sites.sites.size(), true), .is_slice = true};
  std::vector<trace::ArgumentValue> arguments;
  for (const Parameter& parameter : kernel.parameters) {
    const std::size_t index = arguments.size();
    const bool is_pointer = parameter.kind == ParameterKind::pointer;
    const bool is_array = is_pointer && parameter.space != AddressSpace::local;
    variant.layouts.push_back(
        {is_array ? frontend::ArrayLayout::Kind::shifted : frontend::ArrayLayout::Kind::whole});
    arguments.push_back(
        {.bytes = is_pointer ? bytes : bytes.first(std::min(parameter.type.size_bytes, bytes.size())),
         .array_bytes = is_pointer ? 256U : 0U});
    if (parameter.type.kind != TypeKind::record || index > 3) continue;
    require(frontend::layout_probe(unit, *function.parameters[index]).word_count > 0,
            "a probe has an answer");
    require(frontend::probed_layout(*function.parameters[index], contents).fields.size() ==
                parameter.type.fields.size(),
            "a probe keeps the fields");
  }
  const frontend::RewrittenKernel rewritten = frontend::rewrite(sites, variant);
  require(!rewritten.is_changed || frontend::parse_with_clang(rewritten.text, options)->parse_error.empty(),
          "the rewritten kernel parses");
  trace::Tracer(unit, function)
      .find({.dimensions = 2, .global = {8, 4, 1}, .local = {2, 2, 1}, .arguments = arguments}, {300, 600});
}

void read_opencl_c(std::string_view text) {
  // Headers in other folders would make the outcome depend on the machine.
  if (text.find("include") != std::string_view::npos && text.find_first_of("/\\") != std::string_view::npos)
    return;
  static const frontend::Options options{
      .defines = {"N=4"},
      .headers = {{"pair.h", "#pragma once\ntypedef struct { char a; float3 b[N]; } Pair;"}},
      .device_macros = [](const std::vector<std::string>& names) {
        std::vector<std::optional<std::string>> answers(names.size());
        for (std::size_t at = 0; at < names.size(); ++at) {
          if (names[at].starts_with("__")) answers[at] = "120";
        }
        return answers;
      }};
  const auto unit = frontend::parse_with_clang(text, options);
  require(unit->text.ends_with('\n'), "the text ends its last line");
  for (const tree::Function& function : unit->functions) {
    if (function.is_kernel) without_refusal([&] { use_kernel(*unit, function, options); });
  }
}

Inputs opencl_c_seeds() {
  Inputs seeds{
      R"(#include "pair.h"
#if defined(N) && __OPENCL_VERSION__ >= 120 ? __has_include(<pair.h>) : 'a' % 2
#define J(a, b) a##b
#define P(f, ...) printf(#f, ##__VA_ARGS__)
#elif !defined X
#error no
#endif
#line 7 "k.cl"
#undef X
kernel void J(k, 1)(global Pair* p) { _Pragma("unroll N") P(%d, __LINE__, __FILE__); p[get_group_id(1)].b[1].x = 1; })",
      R"(#pragma pack(push, 2)
enum E { A = 1 << 3, B } __attribute__((packed));
typedef int V __attribute__((ext_vector_type(4)));
struct S { union { V v; long w[2][B]; }; struct { enum E e; } __attribute__((aligned(8))); };
kernel __attribute__((reqd_work_group_size(2, 2, 1))) void k(constant struct S* const s, struct S t, global int* o) {
  __typeof__(t.v) v = (V)(1, 2, t.v.lo); int a[] = {[1] = 2}, b[2] = {sizeof t, vec_step(v)};
  o[s->e + v.s1 + b[1]] = a[1]; })",
      R"(uint at(uint i, int* n) { return min(i, (uint)++*n) >> 1; }
kernel void k(global const int* in, global uint* out, local float* part, int n) {
  local int sums[4]; size_t i = get_global_linear_id();
  for (int j = 0; j < n; j += 2) { if (j == 4) continue; else sums[j & 3] -= in[at(j, &n)]; }
  do switch (in[i] % 3) { case 0: atomic_add(out + 1, 1); break; default: goto end; } while (i-- > 2);
  barrier(CLK_LOCAL_MEM_FENCE); /* a */ // b
  while (n && !i) vstore4(convert_float4(vload4(abs(n--), in)), get_local_id(0), part);
  end: *out = mad24(n, clamp(~n, 0, 9), 2) ? as_uint(1.5e-3f) : 0x10UL / get_num_groups(0); }
kernel void caller(global int* a, image2d_t b, sampler_t c) { k(a, (global uint*)a, 0, 1); })"};
  for (const std::string name : {"heat", "histogram", "matrix_product", "particles", "row_filter"})
    seeds.push_back(project_file("examples/kernels/" + name + ".cl"));
  return seeds;
}

}  // namespace

std::vector<Target> kernel_targets() {
  return {{"window", read_window, window_seeds}, {"opencl_c", read_opencl_c, opencl_c_seeds}};
}

}  // namespace clfit::fuzz
