// The AXI4-Lite control interface of an HLS kernel: control and interrupt registers, then the kernel's own.
// Like the generated ones, it takes three cycles for a write and two for a read.
module hls_control #(
    parameter bit CHAINED = 0,  // ap_ctrl_chain, else ap_ctrl_hs
    parameter bit [63:0] REGISTERS = 0  // Bit i is set if there is a register at offset 4 * i.
) (
    input clock,
    input reset,

    input s_axi_control_AWVALID,
    output s_axi_control_AWREADY,
    input [7:0] s_axi_control_AWADDR,
    input s_axi_control_WVALID,
    output s_axi_control_WREADY,
    input [31:0] s_axi_control_WDATA,
    output s_axi_control_BVALID,
    input s_axi_control_BREADY,
    input s_axi_control_ARVALID,
    output s_axi_control_ARREADY,
    input [7:0] s_axi_control_ARADDR,
    output reg s_axi_control_RVALID,
    input s_axi_control_RREADY,
    output reg [31:0] s_axi_control_RDATA,

    output reg ap_start,
    input ap_ready,
    input ap_done,
    input ap_idle,
    output reg done_held,  // Bit 1 of the control register.
    output interrupt,
    output reg [31:0] registers[64]  // By offset / 4. Like real ones, a reset leaves them as they are.
);
  localparam CONTROL = 8'h00, GLOBAL_ENABLE = 8'h04, ENABLE = 8'h08, STATUS = 8'h0c;
  localparam ADDRESS = 2'd0, DATA = 2'd1, RESPONSE = 2'd2;

  reg [1:0] write_phase;
  reg [7:0] write_address;
  reg global_enable;
  reg [1:0] enable, status;

  assign s_axi_control_AWREADY = write_phase == ADDRESS;
  assign s_axi_control_WREADY = write_phase == DATA;
  assign s_axi_control_BVALID = write_phase == RESPONSE;
  assign s_axi_control_ARREADY = !s_axi_control_RVALID;
  assign interrupt = global_enable && status != 0;

  wire writing = s_axi_control_WVALID && s_axi_control_WREADY;
  wire reading = s_axi_control_ARVALID && s_axi_control_ARREADY;
  wire writing_control = writing && write_address == CONTROL;
  wire acknowledged =
      CHAINED ? writing_control && s_axi_control_WDATA[4] : reading && s_axi_control_ARADDR == CONTROL;
  // A chained unit keeps ap_done high until it may continue, and so keeps raising the interrupt.
  wire [1:0] events = {ap_ready, ap_done || (CHAINED && done_held)};
  wire [1:0] toggled = writing && write_address == STATUS ? s_axi_control_WDATA[1:0] : 2'b00;

  always @(posedge clock) begin
    if (s_axi_control_AWVALID && s_axi_control_AWREADY) begin
      write_address <= s_axi_control_AWADDR;
      write_phase <= DATA;
    end
    if (writing) write_phase <= RESPONSE;
    if (s_axi_control_BVALID && s_axi_control_BREADY) write_phase <= ADDRESS;

    if (s_axi_control_RVALID && s_axi_control_RREADY) s_axi_control_RVALID <= 0;
    if (reading) begin
      s_axi_control_RVALID <= 1;
      case (s_axi_control_ARADDR)
        CONTROL: s_axi_control_RDATA <= {28'b0, ap_ready, ap_idle, done_held, ap_start};
        GLOBAL_ENABLE: s_axi_control_RDATA <= {31'b0, global_enable};
        ENABLE: s_axi_control_RDATA <= {30'b0, enable};
        STATUS: s_axi_control_RDATA <= {30'b0, status};
        default: s_axi_control_RDATA <= registers[s_axi_control_ARADDR[7:2]];
      endcase
    end

    if (writing) begin
      if (write_address == GLOBAL_ENABLE) global_enable <= s_axi_control_WDATA[0];
      if (write_address == ENABLE) enable <= s_axi_control_WDATA[1:0];
      if (REGISTERS[write_address[7:2]]) registers[write_address[7:2]] <= s_axi_control_WDATA;
    end
    ap_start <= (writing_control && s_axi_control_WDATA[0]) || (ap_start && !ap_ready);
    done_held <= ap_done || (done_held && !acknowledged);
    status <= (events & enable) | (status ^ toggled);

    if (reset) begin
      write_phase <= ADDRESS;
      s_axi_control_RVALID <= 0;
      ap_start <= 0;
      done_held <= 0;
      global_enable <= 0;
      enable <= 0;
      status <= 0;
    end
  end
endmodule
