// Passes each of a group's 64 requests through the core that it names, and answers with the result and the
// enabled cycles that it took. cores.vh has the instances. Two cycles in three are not enabled, and the
// operands are inverted whenever they must not count.
module calculator (
    input ap_clk, input ap_rst,
    input s_axi_awvalid, output s_axi_awready, input [5:0] s_axi_awaddr,
    input s_axi_wvalid, output s_axi_wready, input [31:0] s_axi_wdata, output reg s_axi_bvalid,
    input s_axi_arvalid, output s_axi_arready, input [5:0] s_axi_araddr,
    output reg s_axi_rvalid, output reg [31:0] s_axi_rdata,
    output reg m_axi_arvalid, input m_axi_arready, output [31:0] m_axi_araddr,
    input m_axi_rvalid, input [255:0] m_axi_rdata,
    output reg m_axi_awvalid, input m_axi_awready, output [31:0] m_axi_awaddr,
    output reg m_axi_wvalid, input m_axi_wready, output reg [255:0] m_axi_wdata, input m_axi_bvalid
);
  reg [31:0] registers[0:7];
  reg [255:0] request;
  reg [63:0] cycles;
  reg [5:0] index;
  reg [1:0] phase;
  reg running, done, waiting;

  wire enable = phase == 2;
  wire valid = waiting && enable && cycles == 0;
  wire [63:0] a, b, c, results[0:63];
  wire [7:0] code;
  wire [5:0] chosen = request[205:200];
  wire [63:0] ready;
  assign {code, c, b, a} = valid ? request[199:0] : ~request[199:0];
  `include "cores.vh"

  assign {s_axi_awready, s_axi_wready, s_axi_arready} = {{2{s_axi_awvalid && s_axi_wvalid}}, 1'b1};
  assign m_axi_araddr = registers[3] + {registers[2], index, 5'b0};
  assign m_axi_awaddr = registers[4] + {registers[2], index, 5'b0};

  always @(posedge ap_clk) begin
    {s_axi_bvalid, s_axi_rvalid} <= {s_axi_wready, s_axi_arvalid};
    s_axi_rdata <= s_axi_araddr == 0 ? {!running, done, running} : registers[s_axi_araddr[5:3]];
    if (s_axi_wready) registers[s_axi_awaddr[5:3]] <= s_axi_wdata;
    if (s_axi_arvalid && s_axi_araddr == 0) done <= 0;
    if (m_axi_arready) m_axi_arvalid <= 0;
    if (m_axi_awready) m_axi_awvalid <= 0;
    if (m_axi_wready) m_axi_wvalid <= 0;
    phase <= enable ? 0 : phase + 1;

    if (s_axi_wready && s_axi_awaddr == 0 && s_axi_wdata[0]) {running, m_axi_arvalid} <= 2'b11;
    if (m_axi_rvalid) {request, waiting, cycles} <= {m_axi_rdata, 1'b1, 64'b0};
    if (waiting && enable) cycles <= cycles + 1;
    if (waiting && enable && (ready[chosen] || cycles == 20))
      {m_axi_wdata, waiting, m_axi_awvalid, m_axi_wvalid} <= {128'b0, cycles, results[chosen], 3'b011};
    if (m_axi_bvalid) index <= index + 1;
    if (m_axi_bvalid) {running, done, m_axi_arvalid} <= index == 63 ? 3'b010 : 3'b101;
    if (ap_rst) {running, done, waiting, m_axi_arvalid, m_axi_awvalid, m_axi_wvalid} <= 0;
  end
endmodule
