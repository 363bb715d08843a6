// A compute unit: the kernel module that the macro KERNEL names, behind an HLS control interface, with an
// AXI4-Lite port to memory.
//
// An ap_ctrl_hs kernel reads its registers while it works, and is ready when it is done. A chained one copies
// them at its start and is ready at once, so the next start can wait in the registers.
module compute_unit #(
    parameter bit CHAINED = 0
) (
    input clock,
    input reset,
    output irq,

    input s_awvalid,
    output s_awready,
    input [15:0] s_awaddr,
    input s_wvalid,
    output s_wready,
    input [31:0] s_wdata,
    output s_bvalid,
    input s_bready,
    input s_arvalid,
    output s_arready,
    input [15:0] s_araddr,
    output s_rvalid,
    input s_rready,
    output [31:0] s_rdata,

    output m_awvalid,
    input m_awready,
    output [63:0] m_awaddr,
    output m_wvalid,
    input m_wready,
    output [31:0] m_wdata,
    output [3:0] m_wstrb,
    input m_bvalid,
    output m_bready,
    output m_arvalid,
    input m_arready,
    output [63:0] m_araddr,
    input m_rvalid,
    output m_rready,
    input [31:0] m_rdata,

    // For the simulator's measurements.
    output busy,
    output ap_idle
);
  wire ap_start, done_held;
  wire [31:0] registers[64];
  reg running;
  wire start = ap_start && !running;
  wire ap_done = running && !busy && !(CHAINED && done_held);
  wire ap_ready = CHAINED ? start : ap_done;
  assign ap_idle = !ap_start && !running;

  hls_control #(.CHAINED(CHAINED)) control (.*);

  wire request, writes;
  wire [63:0] address;
  wire answered = m_bvalid || m_rvalid;
  `KERNEL kernel (
      .*,
      .write_data(m_wdata),
      .write_bytes(m_wstrb),
      .read_data(m_rdata)
  );

  reg address_sent, data_sent;
  assign m_awaddr = address;
  assign m_araddr = address;
  assign m_awvalid = request && writes && !address_sent;
  assign m_wvalid = request && writes && !data_sent;
  assign m_arvalid = request && !writes && !address_sent;
  assign m_bready = 1;
  assign m_rready = 1;

  always @(posedge clock) begin
    if (start) running <= 1;
    if (ap_done || reset) running <= 0;
    if ((m_awvalid && m_awready) || (m_arvalid && m_arready)) address_sent <= 1;
    if (m_wvalid && m_wready) data_sent <= 1;
    if (answered || reset) {address_sent, data_sent} <= 0;
  end
endmodule
