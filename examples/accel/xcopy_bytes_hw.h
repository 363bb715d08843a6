// The registers of verilog/copy_bytes.sv, in the form of an HLS tool's header.
// No such tool made this file.
// clang-format off
// control
// 0x00 : Control signals
//        bit 0  - ap_start (Read/Write/COH)
//        bit 1  - ap_done (Read/COR)
//        bit 2  - ap_idle (Read)
//        bit 3  - ap_ready (Read)
// 0x10 : Data signal of global_size_x
// 0x18 : Data signal of in_r
// 0x24 : Data signal of out_r

#define XCOPY_BYTES_CONTROL_ADDR_AP_CTRL            0x00
#define XCOPY_BYTES_CONTROL_ADDR_GIE                0x04
#define XCOPY_BYTES_CONTROL_ADDR_IER                0x08
#define XCOPY_BYTES_CONTROL_ADDR_ISR                0x0c
#define XCOPY_BYTES_CONTROL_ADDR_GLOBAL_SIZE_X_DATA 0x10
#define XCOPY_BYTES_CONTROL_BITS_GLOBAL_SIZE_X_DATA 32
#define XCOPY_BYTES_CONTROL_ADDR_IN_R_DATA          0x18
#define XCOPY_BYTES_CONTROL_BITS_IN_R_DATA          64
#define XCOPY_BYTES_CONTROL_ADDR_OUT_R_DATA         0x24
#define XCOPY_BYTES_CONTROL_BITS_OUT_R_DATA         64
