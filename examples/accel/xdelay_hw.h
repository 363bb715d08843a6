// The registers of verilog/delay.sv, in the form of an HLS tool's header.
// No such tool made this file.
// clang-format off
// control
// 0x00 : Control signals
//        bit 0  - ap_start (Read/Write/COH)
//        bit 1  - ap_done (Read/COR)
//        bit 2  - ap_idle (Read)
//        bit 3  - ap_ready (Read)
// 0x10 : Data signal of num_groups_x
// 0x18 : Data signal of num_groups_y
// 0x20 : Data signal of num_groups_z
// 0x28 : Data signal of group_id_x
// 0x30 : Data signal of group_id_y
// 0x38 : Data signal of group_id_z
// 0x40 : Data signal of cycles
// 0x4c : Data signal of runs

#define XDELAY_CONTROL_ADDR_AP_CTRL           0x00
#define XDELAY_CONTROL_ADDR_GIE               0x04
#define XDELAY_CONTROL_ADDR_IER               0x08
#define XDELAY_CONTROL_ADDR_ISR               0x0c
#define XDELAY_CONTROL_ADDR_NUM_GROUPS_X_DATA 0x10
#define XDELAY_CONTROL_BITS_NUM_GROUPS_X_DATA 32
#define XDELAY_CONTROL_ADDR_NUM_GROUPS_Y_DATA 0x18
#define XDELAY_CONTROL_BITS_NUM_GROUPS_Y_DATA 32
#define XDELAY_CONTROL_ADDR_NUM_GROUPS_Z_DATA 0x20
#define XDELAY_CONTROL_BITS_NUM_GROUPS_Z_DATA 32
#define XDELAY_CONTROL_ADDR_GROUP_ID_X_DATA   0x28
#define XDELAY_CONTROL_BITS_GROUP_ID_X_DATA   32
#define XDELAY_CONTROL_ADDR_GROUP_ID_Y_DATA   0x30
#define XDELAY_CONTROL_BITS_GROUP_ID_Y_DATA   32
#define XDELAY_CONTROL_ADDR_GROUP_ID_Z_DATA   0x38
#define XDELAY_CONTROL_BITS_GROUP_ID_Z_DATA   32
#define XDELAY_CONTROL_ADDR_CYCLES_DATA       0x40
#define XDELAY_CONTROL_BITS_CYCLES_DATA       64
#define XDELAY_CONTROL_ADDR_RUNS_DATA         0x4c
#define XDELAY_CONTROL_BITS_RUNS_DATA         64
