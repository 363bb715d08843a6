#include <gmock/gmock.h>

#include "base/element_type.hpp"
#include "rules/arguments.hpp"
#include "rules/launch.hpp"
#include "rules/layout.hpp"
#include "rules/slicing.hpp"

namespace clfit::rules {
namespace {

using enum TypeKind;
using testing::ElementsAre;
using testing::IsEmpty;

const Limits limits{.local_memory_bytes = 1000,
                    .max_constant_args = 1,
                    .max_parameter_bytes = 32,
                    .max_work_group_items = 256,
                    .max_work_item_sizes = {256, 256, 4}};

KernelFacts sample_kernel() {
  return {.name = "k",
          .from_source = true,
          .parameters = {{"data", ParameterKind::pointer, AddressSpace::global, numeric_type(f32, 4)},
                         {"tile", ParameterKind::pointer, AddressSpace::local, numeric_type(i32)},
                         {"gain", ParameterKind::value, AddressSpace::private_memory, numeric_type(f32)}}};
}

void expect_says(const std::optional<Finding>& finding, FindingId id,
                 std::initializer_list<std::string> mentions) {
  ASSERT_TRUE(finding) << to_string(id);
  EXPECT_EQ(finding->id, to_string(id));
  for (const std::string& mention : mentions) EXPECT_THAT(to_string(*finding), testing::HasSubstr(mention));
}

std::optional<Finding> judge(const KernelFacts& kernel, const Range& range,
                             PartialGroups partial = PartialGroups::refused) {
  const std::vector<Finding> findings = check_range(kernel, range, limits, partial);
  return findings.empty() ? std::nullopt : std::optional(findings[0]);
}

TEST(Range, IsJudgedWithItsNumbers) {
  KernelFacts kernel = sample_kernel();
  EXPECT_FALSE(judge(kernel, {{1000, 2}, {125, 2}}));
  EXPECT_FALSE(judge(kernel, {{1000}, {64}}, PartialGroups::allowed));
  expect_says(judge(kernel, {{4, 0}}), FindingId::empty_range, {"{4, 0}"});
  expect_says(judge(kernel, {{1000}, {64}}), FindingId::local_size_not_dividing,
              {"1000", "64", "{50}", "{1024}"});
  expect_says(judge(kernel, {{1000}, {0}}), FindingId::local_size_not_dividing, {"{250}"});
  expect_says(judge(kernel, {{8, 8, 8}, {1, 1, 8}}), FindingId::work_group_too_large,
              {"dimension 2", "{1, 1, 4}"});
  kernel.group_dependence = {"calls barrier"};
  expect_says(judge(kernel, {{1000, 7}, {1000, 1}}), FindingId::work_group_too_large,
              {"1000 x 1 = 1000", "{250, 1}", "calls barrier"});
  kernel.required_local_size = {8, 2, 1};
  EXPECT_FALSE(judge(kernel, {{16, 2}}));
  expect_says(judge(kernel, {{16}}), FindingId::required_size_mismatch, {"{8, 2}", "{16, 2}"});
  expect_says(judge(kernel, {{12, 2}}, PartialGroups::allowed), FindingId::local_size_not_dividing, {"12"});
}

TEST(Range, LacksADimensionThatTheKernelAsksFor) {
  KernelFacts kernel = sample_kernel();
  kernel.id_calls[1] = "get_global_id(1)";
  expect_says(judge(kernel, {{8}}), FindingId::work_dim_mismatch, {"get_global_id(1)", "work_dim 2"});
  EXPECT_FALSE(judge(kernel, {{8, 1}}));
  kernel.adapts_to_dimensions = true;
  EXPECT_FALSE(judge(kernel, {{8}}));
}

TEST(Range, TheSuggestedLocalSizeAlwaysPasses) {
  for (std::size_t x = 1; x < 600; x += 37) {
    for (std::size_t y = 1; y < 400; y += 29) {
      Range range{{x, y, 12}, {300, 96, 5}};
      range.local = fitting_local_size(range, limits);
      EXPECT_THAT(check_range(sample_kernel(), range, limits), IsEmpty());
    }
  }
  EXPECT_THAT(fitting_local_size({{192, 192}, {96, 96}}, limits), ElementsAre(64, 4));
}

TEST(Resources, AreAddedUp) {
  KernelFacts kernel = sample_kernel();
  kernel.declared_local_bytes = 400;
  EXPECT_FALSE(check_local_memory(kernel, std::array<std::uint64_t, 3>{9999, 600, 4}, limits));
  expect_says(check_local_memory(kernel, std::array<std::uint64_t, 3>{0, 601, 0}, limits),
              FindingId::local_memory_overflow, {"1001", "601 for \"tile\"", "600 bytes"});
  EXPECT_FALSE(check_parameter_space(kernel, limits, 8));
  expect_says(check_parameter_space(kernel, limits, 16), FindingId::too_many_args, {"36", "32"});
  kernel.parameters[0].space = kernel.parameters[1].space = AddressSpace::constant;
  expect_says(check_parameter_space(kernel, limits), FindingId::too_many_args, {"2 constant"});
}

TEST(Slicing, AFixGivesItsOptionAsDataAndNamesNoFlag) {
  const KernelFacts kernel = sample_kernel();
  const Limits narrow{.address_bits = 32};
  constexpr std::size_t too_many = std::size_t{1} << 33U;
  for (const auto& [finding, option] :
       {std::pair(check_free_of_groups(kernel, true), Option::local_size),
        std::pair(check_index_width(kernel, 0, too_many), Option::rebase),
        std::pair(check_id_width(kernel, {{too_many}}, narrow), Option::rebase),
        std::pair(check_address_width(kernel, 0, too_many, narrow), Option::rebase)}) {
    ASSERT_TRUE(finding);
    EXPECT_THAT(finding->changes, ElementsAre(testing::Field(&OptionChange::option, option)));
    EXPECT_THAT(finding->fix, testing::Not(testing::HasSubstr("--")));
  }
}

TEST(Arguments, MustSuitTheirParameters) {
  using enum Argument::Kind;
  const KernelFacts kernel = sample_kernel();
  EXPECT_FALSE(check_argument_count(kernel, 3));
  expect_says(check_argument_count(kernel, 2), FindingId::arg_count_mismatch,
              {"global float4* data, local int* tile, float gain"});
  EXPECT_FALSE(check_argument(kernel, 0, {array, numeric_type(f32)}));
  EXPECT_FALSE(check_argument(kernel, 0, {array}));
  EXPECT_FALSE(check_argument(kernel, 1, {local_memory}));
  expect_says(check_argument(kernel, 0, {array, numeric_type(f64)}), FindingId::arg_type_mismatch,
              {"data", "double"});
  expect_says(check_argument(kernel, 1, {array}), FindingId::arg_address_space, {"tile", "a buffer"});
  expect_says(check_argument(kernel, 2, {value, numeric_type(i32)}), FindingId::arg_type_mismatch,
              {"gain", "int"});
  expect_says(check_argument(kernel, 2, {value, {.size_bytes = 8}}), FindingId::arg_size_mismatch,
              {"8 bytes", "cl_float"});
}

ElementType body(std::size_t size_bytes, std::vector<Field> fields) {
  return {record, size_bytes, 1, "Body", std::move(fields)};
}

TEST(Layout, ComparesBytesAndNotTheirGrouping) {
  const Field id{"id", 0, numeric_type(i32)};
  const ElementType device = body(32, {id, {"at", 16, numeric_type(f32, 3)}});
  const auto against = [&](const ElementType& host) {
    return check_layout(sample_kernel(), 0, host, device);
  };
  EXPECT_FALSE(
      against(body(32, {id, {"pad", 4, numeric_type(u8), {12}}, {"at", 16, numeric_type(f32), {3}}})));
  EXPECT_FALSE(against(body(32, {id, {"place", 16, numeric_type(f32, 4)}})));
  expect_says(against(body(16, {id, {"at", 4, numeric_type(f32), {3}}})), FindingId::layout_mismatch,
              {"16 bytes on the host and 32", "4  float at[3]   -", "cl_float3 at;"});
  expect_says(against(body(32, {id, {"at", 16, numeric_type(i32, 4)}})), FindingId::layout_mismatch,
              {"byte 16"});
  expect_says(against(body(32, {id, {"at", 16, numeric_type(f32), {2}}})), FindingId::layout_mismatch,
              {"byte 24"});
}

TEST(Layout, NoticesSwappedFieldsAndNestedPointers) {
  const ElementType real = numeric_type(f32);
  expect_says(check_layout(sample_kernel(), 0, body(8, {{"y", 0, real}, {"x", 4, real}}),
                           body(8, {{"x", 0, real}, {"y", 4, real}})),
              FindingId::layout_mismatch, {"byte 0"});
  EXPECT_FALSE(check_no_pointers(sample_kernel(), 0, body(4, {{"x", 0, real}})));
  expect_says(
      check_no_pointers(sample_kernel(), 0, body(8, {{"inner", 0, body(8, {{"items", 0, {pointer, 8}}})}})),
      FindingId::pointer_in_struct, {"inner.items"});
}

TEST(Layout, DeclaresPackedAndPaddedStructs) {
  EXPECT_EQ(matching_declaration(body(5, {{"c", 0, numeric_type(i8)}, {"i", 1, numeric_type(i32)}})),
            "#pragma pack(push, 1)\nstruct Body {\n  cl_char c;\n  cl_int i;\n};\n#pragma pack(pop)\n");
  EXPECT_EQ(matching_declaration(body(16, {{"i", 0, numeric_type(i32)}})),
            "struct Body {\n  cl_int i;\n  cl_uchar padding_4[12];\n};\n");
}

}  // namespace
}  // namespace clfit::rules
