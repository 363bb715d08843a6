// Connects a unit's ports to its kernel. The unit sets CHAINED and REGISTERS, as hls_control describes them.
//
// An ap_ctrl_hs kernel reads its registers while it works, and is ready when it is done. A chained one copies
// them at its start and is ready at once, so the next start can wait in the registers.
wire clock = ap_clk, reset = !ap_rst_n;

wire [31:0] registers[64];
wire start;  // For one cycle.
wire busy;  // The kernel drives it, from the cycle after `start` until the work is done.

wire ap_start, done_held;
reg running;
wire ap_done = running && !busy && !(CHAINED && done_held);
wire ap_ready = CHAINED ? start : ap_done;
wire ap_idle = !ap_start && !running;
assign start = ap_start && !running;
always @(posedge clock) running <= !reset && (start || (running && !ap_done));

hls_control #(.CHAINED(CHAINED), .REGISTERS(REGISTERS)) control (.*);

// See axi_master.
wire request, writes, word_moves, answered;
wire [63:0] address;
wire [8:0] word_count, word_index;
wire [31:0] write_data, read_data;
wire [3:0] write_bytes;

axi_master memory (.*);
