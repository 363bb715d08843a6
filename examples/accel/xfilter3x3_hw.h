// The registers of verilog/filter3x3.sv, in the form of an HLS tool's header.
// No such tool made this file.
// clang-format off
// control
// 0x00 : Control signals
//        bit 0  - ap_start (Read/Write/COH)
//        bit 1  - ap_done (Read)
//        bit 2  - ap_idle (Read)
//        bit 3  - ap_ready (Read)
//        bit 4  - ap_continue (Read/Write/SC)
// 0x10 : Data signal of group_id_x
// 0x18 : Data signal of group_id_y
// 0x20 : Data signal of group_id_z
// 0x28 : Data signal of global_offset_x
// 0x30 : Data signal of global_offset_y
// 0x38 : Data signal of global_offset_z
// 0x40 : Data signal of in_r
// 0x4c : Data signal of out_r
// 0x58 : Data signal of width
// 0x60 : Data signal of height

#define XFILTER3X3_CONTROL_ADDR_AP_CTRL              0x00
#define XFILTER3X3_CONTROL_ADDR_GIE                  0x04
#define XFILTER3X3_CONTROL_ADDR_IER                  0x08
#define XFILTER3X3_CONTROL_ADDR_ISR                  0x0c
#define XFILTER3X3_CONTROL_ADDR_GROUP_ID_X_DATA      0x10
#define XFILTER3X3_CONTROL_BITS_GROUP_ID_X_DATA      32
#define XFILTER3X3_CONTROL_ADDR_GROUP_ID_Y_DATA      0x18
#define XFILTER3X3_CONTROL_BITS_GROUP_ID_Y_DATA      32
#define XFILTER3X3_CONTROL_ADDR_GROUP_ID_Z_DATA      0x20
#define XFILTER3X3_CONTROL_BITS_GROUP_ID_Z_DATA      32
#define XFILTER3X3_CONTROL_ADDR_GLOBAL_OFFSET_X_DATA 0x28
#define XFILTER3X3_CONTROL_BITS_GLOBAL_OFFSET_X_DATA 32
#define XFILTER3X3_CONTROL_ADDR_GLOBAL_OFFSET_Y_DATA 0x30
#define XFILTER3X3_CONTROL_BITS_GLOBAL_OFFSET_Y_DATA 32
#define XFILTER3X3_CONTROL_ADDR_GLOBAL_OFFSET_Z_DATA 0x38
#define XFILTER3X3_CONTROL_BITS_GLOBAL_OFFSET_Z_DATA 32
#define XFILTER3X3_CONTROL_ADDR_IN_R_DATA            0x40
#define XFILTER3X3_CONTROL_BITS_IN_R_DATA            64
#define XFILTER3X3_CONTROL_ADDR_OUT_R_DATA           0x4c
#define XFILTER3X3_CONTROL_BITS_OUT_R_DATA           64
#define XFILTER3X3_CONTROL_ADDR_WIDTH_DATA           0x58
#define XFILTER3X3_CONTROL_BITS_WIDTH_DATA           32
#define XFILTER3X3_CONTROL_ADDR_HEIGHT_DATA          0x60
#define XFILTER3X3_CONTROL_BITS_HEIGHT_DATA          32
