// The ports of every kernel.
input clock,
input reset,
input [31:0] registers[64],
input start,  // For one cycle.
output busy,  // From the cycle after `start` until the work is done.

// One access to an aligned word of memory, held until `answered`.
output request,
output writes,
output [63:0] address,
output [31:0] write_data,
output [3:0] write_bytes,
input answered,
input [31:0] read_data
