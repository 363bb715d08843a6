#include <fmt/format.h>

#include "accel/hls/read_kernel.hpp"
#include "samples.hpp"
#include "support/findings.hpp"

namespace clfit::test {
namespace {

using namespace accel;

/// Has what varies between tools and kernels: underscores in the kernel's and the bundle's names, renamed
/// ports, narrow and wide values, an output, and a port whose name has ADDR in it.
constexpr const char* scale_header = R"(// ====================
// CTRL_BUS
// 0x000 : Control signals
//         bit 0  - ap_start (Read/Write/COH)
//         bit 1  - ap_done (Read/COR)
//         bit 9  - interrupt (Read)
// 0x00c : IP Interrupt Status Register (Read/TOW)
// 0x010 : Data signal of ap_return
//         bit 31~0 - ap_return[31:0] (Read)
// 0x018 : Data signal of group_id_x
//         bit 31~0 - group_id_x[31:0] (Read/Write)
// 0x01c : reserved
// 0x020 : Data signal of in_r
//         bit 31~0 - in_r[31:0] (Read/Write)
// 0x024 : Data signal of in_r
//         bit 31~0 - in_r[63:32] (Read/Write)
// 0x02c : Data signal of Gain
//         bit 31~0 - Gain[31:0] (Read/Write)
// 0x030 : Data signal of Gain
// 0x034 : Data signal of Gain
// 0x038 : Data signal of Gain
// 0x040 : Data signal of base_addr_V
//         bit 7~0 - base_addr_V[7:0] (Read/Write)
//         others  - reserved
// 0x048 : Data signal of status
//         bit 31~0 - status[31:0] (Read)
// 0x04c : Control signal of status
//         bit 0  - status_ap_vld (Read/COR)

#define XMY_SCALE_CTRL_BUS_ADDR_AP_CTRL          0x000
#define XMY_SCALE_CTRL_BUS_ADDR_ISR              0x00c
#define XMY_SCALE_CTRL_BUS_ADDR_AP_RETURN        0x010
#define XMY_SCALE_CTRL_BUS_BITS_AP_RETURN        32
#define XMY_SCALE_CTRL_BUS_ADDR_GROUP_ID_X_DATA  0x018
#define XMY_SCALE_CTRL_BUS_BITS_GROUP_ID_X_DATA  32
#define XMY_SCALE_CTRL_BUS_ADDR_IN_R_DATA        0x020
#define XMY_SCALE_CTRL_BUS_BITS_IN_R_DATA        64
#define XMY_SCALE_CTRL_BUS_ADDR_GAIN_DATA        0x02c
#define XMY_SCALE_CTRL_BUS_BITS_GAIN_DATA        128
#define XMY_SCALE_CTRL_BUS_ADDR_GAIN_DATA_       0x034
#define XMY_SCALE_CTRL_BUS_BITS_GAIN_DATA        128
#define XMY_SCALE_CTRL_BUS_ADDR_BASE_ADDR_V_DATA 0x040
#define XMY_SCALE_CTRL_BUS_BITS_BASE_ADDR_V_DATA 8
#define XMY_SCALE_CTRL_BUS_ADDR_STATUS_DATA      0x048
#define XMY_SCALE_CTRL_BUS_BITS_STATUS_DATA      32
#define XMY_SCALE_CTRL_BUS_ADDR_STATUS_CTRL      0x04c
)";

std::string header_summary(const std::string& text, const std::string& file_name = "some.h") {
  const HlsKernel header = parse_hls_header(text, file_name);
  std::string summary =
      header.name + " " + std::string(header.protocol ? protocol_name(*header.protocol) : "?");
  for (const HlsPort& port : header.ports)
    summary += fmt::format(" {}@{:x}/{}", port.name, port.offset, port.bits);
  return summary;
}

constexpr const char* scale_summary =
    "my_scale ap_ctrl_hs group_id_x@18/32 in_r@20/64 Gain@2c/128 base_addr_V@40/8";

TEST(HlsHeader, InputsAreFoundAndOutputsLeftOut) { EXPECT_EQ(header_summary(scale_header), scale_summary); }

TEST(HlsHeader, ItReadsTheSameHoweverItWasSavedOrTidied) {
  const std::string text = scale_header;
  for (const std::string& variant :
       {replaced(text, "\n", "\r\n"), replaced(text, "\n", "\r"), replaced(text, "\n", " \t\n\n"),
        "\xef\xbb\xbf" + text, replaced(text, " ", "\t"), replaced(text, "#define", "  #  define"),
        replaced(text, "0x02c\n", "(0X2CU) /* the gain */ // wide\n"), text.substr(0, text.size() - 1),
        "#ifndef GUARD_H\n#define GUARD_H\n" + text + "#endif\n",
        text + "/*\n#define XMY_SCALE_CTRL_BUS_ADDR_OLD_DATA 0x80\n*/\n// #define "
               "XMY_SCALE_CTRL_BUS_ADDR_X_DATA 0x90\n",
        "/*\n" + replaced(replaced(text, "//", " *"), "\n\n", "\n */\n")}) {
    EXPECT_EQ(header_summary(variant), scale_summary) << variant;
  }
}

TEST(HlsHeader, ApContinueMeansChained) {
  EXPECT_THAT(header_summary(replaced(scale_header, "bit 9  - interrupt (Read)",
                                      "bit 4  - ap_continue (Read/Write/SC)")),
              testing::HasSubstr("ap_ctrl_chain"));
}

TEST(HlsHeader, WithoutCommentsTheFileGivesTheNameAndTheProtocolIsNotGuessed) {
  const std::string text =
      "#define XA_B_CTRL_BUS_ADDR_AP_CTRL 0x0\n#define XA_B_CTRL_BUS_ADDR_N_DATA 0x10\n#define "
      "XA_B_CTRL_BUS_BITS_N_DATA 32\n";
  EXPECT_EQ(header_summary(text, "src/xa_b_hw.h"), "a_b ? n@10/32");
  std::vector<Finding> warnings;
  expect_finding("bad-hls-header", {"--protocol"},
                 [&] { describe_kernel(parse_hls_header(text, "xa_b_hw.h"), nullptr, warnings); });
}

TEST(HlsHeader, WhatTheSchedulerCannotDriveIsRefusedWithItsLine) {
  const std::string text = scale_header;
  for (const auto& [bad, mention] : std::vector<std::pair<std::string, std::string>>{
           {"", "defines no HLS registers"},
           {std::string("/\0/\0", 4), "without a byte-order mark"},
           {replaced(text, "ADDR_AP_CTRL", "ADDR_OTHER"), "port=return"},
           {text + "#define XMY_SCALE_A_ADDR_P_DATA 0x10\n#define XMY_SCALE_A_BITS_P_DATA 64\n"
                   "#define XMY_SCALE_B_ADDR_Q_DATA 0x10\n",
            "line 49: the kernel has more than two AXI4-Lite"},
           {text + "#define XMY_SCALE_CTRL_BUS_ADDR_TAPS_BASE 0x100\n", "m_axi"},
           {text + "#define XOTHER_CONTROL_ADDR_AP_CTRL 0x0\n", "more than one kernel"},
           {text + "#define XMY_SCALE_CTRL_BUS_ADDR_GAIN_DATA 0x50\n", "another value on line 38"},
           {text + "#define XMY_SCALE_CTRL_BUS_ADDR_GAIN_CTRL 0x3c\n", "handshake"},
           {replaced(text, "0x02c\n", "BASE + 4\n"), "\"BASE + 4\" is not a number"},
           {text.substr(0, text.find("#define XMY_SCALE_CTRL_BUS_BITS_BASE")), "no BITS macro"},
           {text.substr(0, text.find("#define XMY_SCALE_CTRL_BUS_ADDR_BASE")), "cut short"}}) {
    const std::string& header = bad;
    expect_finding("bad-hls-header", {"k.h", mention}, [&] { parse_hls_header(header, "k.h"); });
  }
}

TableKernel described(const std::string& parameters, std::vector<Finding>& warnings) {
  const auto kernels = test::kernels_in("kernel void other() {} kernel void My_Scale(" + parameters + ") {}");
  const HlsKernel header = parse_hls_header(scale_header, "k.h");
  return describe_kernel(header, &pick_kernel(kernels, header.name), warnings);
}

std::string argument_summary(const TableKernel& kernel) {
  std::string summary;
  for (const TableArgument& argument : kernel.arguments) {
    summary += fmt::format("{} {}:{}@{:x}; ", argument.type, argument.name, argument.scalar_bytes,
                           argument.register_offset);
  }
  return summary;
}

TEST(DescribeKernel, TheSourceGivesOrderAndTypesAndRenamedPortsAreMatched) {
  std::vector<Finding> warnings;
  const TableKernel kernel =
      described("float4 Gain, long unused, constant short* in, char base_addr", warnings);
  EXPECT_EQ(kernel.name, "My_Scale");
  EXPECT_EQ(argument_summary(kernel),
            "float4 Gain:16@2c; long unused:8@0; const short* in:0@20; char base_addr:1@40; ");
  EXPECT_EQ(kernel.range_registers[firmware::value::group_id], 0x18U);
  ASSERT_EQ(warnings.size(), 2U);
  EXPECT_EQ(warnings[0].id, "hls-port-unused");
  EXPECT_EQ(warnings[1].id, "hls-range-register-missing");
}

TEST(DescribeKernel, WithoutSourceTheGuessedTypesAreAnnounced) {
  std::vector<Finding> warnings;
  const TableKernel kernel = describe_kernel(parse_hls_header(scale_header, "k.h"), nullptr, warnings);
  EXPECT_EQ(argument_summary(kernel), "uint* in_r:0@20; uint4 Gain:16@2c; uchar base_addr_V:1@40; ");
  ASSERT_EQ(warnings.size(), 3U);
  EXPECT_THAT(warnings[0].message, testing::HasSubstr("(uint* in_r, uint4 Gain, uchar base_addr_V)"));
  EXPECT_THAT(warnings[1].message, testing::HasSubstr(R"(its registers "ap_return", "status")"));
  EXPECT_THAT(warnings[2].message, testing::HasSubstr("built for one local size"));
}

TEST(DescribeKernel, ALeadingUnderscoreAndAVectorWithoutItsPaddingAreMatched) {
  const auto kernels =
      test::kernels_in("kernel void my_scale(global int* in, float3 _Gain, char base_addr) {}");
  const std::string text =
      replaced(replaced(replaced(scale_header, "GAIN", "P_GAIN"), "Gain", "p_Gain"), " 128", " 96");
  std::vector<Finding> warnings;
  HostUnitTable table;
  add_kernel(table, describe_kernel(parse_hls_header(text, "k.h"), &kernels.front(), warnings), 1);
  EXPECT_THAT(to_firmware(table).kernels[0].arguments[1], testing::FieldsAre(0x2C, 3, 16));
}

TEST(DescribeKernel, IdsThatTheUnitCannotBeToldAreAnnounced) {
  const auto warnings_for = [](const std::string& index) {
    const auto kernels = test::kernels_in(
        "kernel void my_scale(global int* in, int4 Gain, char base_addr) { in[" + index + "] = 1; }");
    std::vector<Finding> warnings;
    describe_kernel(parse_hls_header(scale_header, "k.h"), &kernels.front(), warnings,
                    {.local_size = {{4, 4, 4}}});
    return warnings.empty() ? "" : warnings.front().message;
  };
  EXPECT_EQ(warnings_for("get_group_id(0) + get_local_id(1)"), "");
  EXPECT_THAT(warnings_for("get_global_id(0)"), testing::HasSubstr("no register global_offset_x"));
  EXPECT_THAT(warnings_for("get_group_id(2)"), testing::HasSubstr("no register group_id_z"));
}

TEST(DescribeKernel, ATableIsComparedWithTheUnitThatItIsFor) {
  std::vector<Finding> warnings;
  const TableKernel right =
      described("float4 Gain, long unused, constant short* in, char base_addr", warnings);
  const HlsKernel unit = parse_hls_header(scale_header, "k.h");
  require_same_registers(right, unit);
  const auto expect_refusal = [&](const std::string& mention, void (*edit)(TableKernel&)) {
    TableKernel wrong = right;
    edit(wrong);
    expect_finding("hls-header-mismatch", {"k.h", mention}, [&] { require_same_registers(wrong, unit); });
  };
  expect_refusal("the unit is ap_ctrl_hs",
                 [](TableKernel& kernel) { kernel.protocol = Protocol::ap_ctrl_chain; });
  expect_refusal("2 words at 0x20", [](TableKernel& kernel) { kernel.arguments[2].register_bits = 32; });
  expect_refusal("no register of 1 word at 0x80",
                 [](TableKernel& kernel) { kernel.range_registers[0] = 0x80; });
  expect_refusal("has \"group_id_x\"", [](TableKernel& kernel) {
    std::swap(kernel.range_registers[firmware::value::group_id], kernel.arguments[3].register_offset);
  });
}

TEST(DescribeKernel, ASourceOfAnotherKernelIsRefused) {
  std::vector<Finding> warnings;
  expect_finding("hls-header-mismatch", {"Gain"},
                 [&] { described("global int* in, char base_addr", warnings); });
  expect_finding("hls-header-mismatch", {"tile", "local memory"},
                 [&] { described("local int* tile", warnings); });
  const auto kernels = test::kernels_in("kernel void other() {}");
  expect_finding("hls-header-mismatch", {"my_scale", "--kernel: other"},
                 [&] { pick_kernel(kernels, "my_scale"); });
}

}  // namespace
}  // namespace clfit::test
