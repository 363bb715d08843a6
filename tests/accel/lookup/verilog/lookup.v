// out[g] = rom[in[g] % 16] + g, for group g. It has what the examples lack: a second control interface, a reset
// that is active high, no interrupt, a ROM, a module from elsewhere, 32-bit addresses, narrow transfers, and
// ports of two widths that only read and only write.
module lookup (
    input ap_clk, input ap_rst,
    input s_axi_b_awvalid, output s_axi_b_awready, input [5:0] s_axi_b_awaddr,
    input s_axi_b_wvalid, output s_axi_b_wready, input [31:0] s_axi_b_wdata, output s_axi_b_bvalid,
    input s_axi_b_arvalid, output s_axi_b_arready, input [5:0] s_axi_b_araddr,
    output s_axi_b_rvalid, output [31:0] s_axi_b_rdata,
    input s_axi_a_awvalid, output s_axi_a_awready, input [5:0] s_axi_a_awaddr,
    input s_axi_a_wvalid, output s_axi_a_wready, input [31:0] s_axi_a_wdata, output s_axi_a_bvalid,
    input s_axi_a_arvalid, output s_axi_a_arready, input [5:0] s_axi_a_araddr,
    output s_axi_a_rvalid, output [31:0] s_axi_a_rdata,
    output reg m_in_arvalid, input m_in_arready, output [31:0] m_in_araddr, output [2:0] m_in_arsize,
    input m_in_rvalid, input [511:0] m_in_rdata,
    output reg m_out_awvalid, input m_out_awready, output [31:0] m_out_awaddr,
    output reg m_out_wvalid, input m_out_wready, output [127:0] m_out_wdata, output [15:0] m_out_wstrb,
    input m_out_bvalid
);
  wire [31:0] group, in, out, sum;
  wire start;
  reg running, done;
  reg [3:0] bit;  // A keyword of SystemVerilog.
  reg [31:0] rom[0:15];
  initial $readmemh("./lookup_rom.dat", rom);
  // synthesis translate_off
  monitor_of_another_simulator monitor ();
  // synthesis translate_on

  lookup_registers b (ap_clk, s_axi_b_awvalid, s_axi_b_awready, s_axi_b_awaddr, s_axi_b_wvalid, s_axi_b_wready,
      s_axi_b_wdata, s_axi_b_bvalid, s_axi_b_arvalid, s_axi_b_arready, s_axi_b_araddr, s_axi_b_rvalid,
      s_axi_b_rdata, {!running, done, running}, start, group, );
  lookup_registers a (ap_clk, s_axi_a_awvalid, s_axi_a_awready, s_axi_a_awaddr, s_axi_a_wvalid, s_axi_a_wready,
      s_axi_a_wdata, s_axi_a_bvalid, s_axi_a_arvalid, s_axi_a_arready, s_axi_a_araddr, s_axi_a_rvalid,
      s_axi_a_rdata, 3'b0, , in, out);
  lookup_add_ip adder (rom[bit], group, sum);

  assign m_in_araddr = in + 4 * group;
  assign m_in_arsize = 2;
  assign m_out_awaddr = out + 4 * group;
  assign m_out_wdata = {4{sum}};
  assign m_out_wstrb = 16'hf << m_out_awaddr[3:0];

  always @(posedge ap_clk) begin
    if (m_in_arready) m_in_arvalid <= 0;
    if (m_out_awready) m_out_awvalid <= 0;
    if (m_out_wready) m_out_wvalid <= 0;
    if (s_axi_b_arvalid && s_axi_b_araddr == 0) done <= 0;
    if (start) {running, m_in_arvalid} <= 2'b11;
    if (m_in_rvalid) {bit, m_out_awvalid, m_out_wvalid} <= {m_in_rdata[8*m_in_araddr[5:0]+:4], 2'b11};
    if (m_out_bvalid) {running, done} <= 2'b01;
    if (ap_rst) {running, done, m_in_arvalid, m_out_awvalid, m_out_wvalid} <= 0;
  end
endmodule

// Registers at 0x10 and 0x18. It waits for both halves of a write, as AXI4 allows.
module lookup_registers (
    input clock, input awvalid, output awready, input [5:0] awaddr, input wvalid, output wready,
    input [31:0] wdata, output reg bvalid, input arvalid, output arready, input [5:0] araddr,
    output reg rvalid, output reg [31:0] rdata, input [2:0] control, output start,
    output reg [31:0] first, output reg [31:0] second
);
  assign {awready, wready, arready} = {{2{awvalid && wvalid}}, 1'b1};
  assign start = wready && awaddr == 0 && wdata[0];
  always @(posedge clock) begin
    {bvalid, rvalid} <= {wready, arvalid};
    if (wready && awaddr == 'h10) first <= wdata;
    if (wready && awaddr == 'h18) second <= wdata;
    rdata <= araddr == 0 ? control : araddr == 'h10 ? first : araddr == 'h18 ? second : 0;
  end
endmodule
