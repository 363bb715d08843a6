// The registers of verilog/vector_add.sv, in the form of an HLS tool's header.
// No such tool made this file.
// clang-format off
// control
// 0x00 : Control signals
//        bit 0  - ap_start (Read/Write/COH)
//        bit 1  - ap_done (Read/COR)
//        bit 2  - ap_idle (Read)
//        bit 3  - ap_ready (Read)
// 0x10 : Data signal of global_size_x
// 0x18 : Data signal of global_size_y
// 0x20 : Data signal of global_size_z
// 0x28 : Data signal of local_size_x
// 0x30 : Data signal of local_size_y
// 0x38 : Data signal of local_size_z
// 0x40 : Data signal of group_id_x
// 0x48 : Data signal of group_id_y
// 0x50 : Data signal of group_id_z
// 0x58 : Data signal of global_offset_x
// 0x60 : Data signal of global_offset_y
// 0x68 : Data signal of global_offset_z
// 0x70 : Data signal of a
// 0x7c : Data signal of b
// 0x88 : Data signal of out_r

#define XVECTOR_ADD_CONTROL_ADDR_AP_CTRL              0x00
#define XVECTOR_ADD_CONTROL_ADDR_GIE                  0x04
#define XVECTOR_ADD_CONTROL_ADDR_IER                  0x08
#define XVECTOR_ADD_CONTROL_ADDR_ISR                  0x0c
#define XVECTOR_ADD_CONTROL_ADDR_GLOBAL_SIZE_X_DATA   0x10
#define XVECTOR_ADD_CONTROL_BITS_GLOBAL_SIZE_X_DATA   32
#define XVECTOR_ADD_CONTROL_ADDR_GLOBAL_SIZE_Y_DATA   0x18
#define XVECTOR_ADD_CONTROL_BITS_GLOBAL_SIZE_Y_DATA   32
#define XVECTOR_ADD_CONTROL_ADDR_GLOBAL_SIZE_Z_DATA   0x20
#define XVECTOR_ADD_CONTROL_BITS_GLOBAL_SIZE_Z_DATA   32
#define XVECTOR_ADD_CONTROL_ADDR_LOCAL_SIZE_X_DATA    0x28
#define XVECTOR_ADD_CONTROL_BITS_LOCAL_SIZE_X_DATA    32
#define XVECTOR_ADD_CONTROL_ADDR_LOCAL_SIZE_Y_DATA    0x30
#define XVECTOR_ADD_CONTROL_BITS_LOCAL_SIZE_Y_DATA    32
#define XVECTOR_ADD_CONTROL_ADDR_LOCAL_SIZE_Z_DATA    0x38
#define XVECTOR_ADD_CONTROL_BITS_LOCAL_SIZE_Z_DATA    32
#define XVECTOR_ADD_CONTROL_ADDR_GROUP_ID_X_DATA      0x40
#define XVECTOR_ADD_CONTROL_BITS_GROUP_ID_X_DATA      32
#define XVECTOR_ADD_CONTROL_ADDR_GROUP_ID_Y_DATA      0x48
#define XVECTOR_ADD_CONTROL_BITS_GROUP_ID_Y_DATA      32
#define XVECTOR_ADD_CONTROL_ADDR_GROUP_ID_Z_DATA      0x50
#define XVECTOR_ADD_CONTROL_BITS_GROUP_ID_Z_DATA      32
#define XVECTOR_ADD_CONTROL_ADDR_GLOBAL_OFFSET_X_DATA 0x58
#define XVECTOR_ADD_CONTROL_BITS_GLOBAL_OFFSET_X_DATA 32
#define XVECTOR_ADD_CONTROL_ADDR_GLOBAL_OFFSET_Y_DATA 0x60
#define XVECTOR_ADD_CONTROL_BITS_GLOBAL_OFFSET_Y_DATA 32
#define XVECTOR_ADD_CONTROL_ADDR_GLOBAL_OFFSET_Z_DATA 0x68
#define XVECTOR_ADD_CONTROL_BITS_GLOBAL_OFFSET_Z_DATA 32
#define XVECTOR_ADD_CONTROL_ADDR_A_DATA               0x70
#define XVECTOR_ADD_CONTROL_BITS_A_DATA               64
#define XVECTOR_ADD_CONTROL_ADDR_B_DATA               0x7c
#define XVECTOR_ADD_CONTROL_BITS_B_DATA               64
#define XVECTOR_ADD_CONTROL_ADDR_OUT_R_DATA           0x88
#define XVECTOR_ADD_CONTROL_BITS_OUT_R_DATA           64
