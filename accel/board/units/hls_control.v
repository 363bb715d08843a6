// The AXI4-Lite control interface of an HLS kernel: control and interrupt registers, then the kernel's own.
// Like the generated ones, it takes three cycles for a write and two for a read.
module hls_control #(
    parameter bit CHAINED = 0  // ap_ctrl_chain, else ap_ctrl_hs
) (
    input clock,
    input reset,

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
    output reg s_rvalid,
    input s_rready,
    output reg [31:0] s_rdata,

    output reg ap_start,
    input ap_ready,
    input ap_done,
    input ap_idle,
    output reg done_held,  // Bit 1 of the control register.
    output irq,
    output reg [31:0] registers[64]  // By offset / 4. Like real ones, a reset leaves them as they are.
);
  localparam CONTROL = 16'h00, GLOBAL_ENABLE = 16'h04, ENABLE = 16'h08, STATUS = 16'h0c;
  localparam ADDRESS = 2'd0, DATA = 2'd1, RESPONSE = 2'd2;

  reg [1:0] write_phase;
  reg [15:0] write_address;
  reg global_enable;
  reg [1:0] enable, status;

  assign s_awready = write_phase == ADDRESS;
  assign s_wready = write_phase == DATA;
  assign s_bvalid = write_phase == RESPONSE;
  assign s_arready = !s_rvalid;
  assign irq = global_enable && status != 0;

  wire writing = s_wvalid && s_wready;
  wire reading = s_arvalid && s_arready;
  wire writing_control = writing && write_address == CONTROL;
  wire acknowledged = CHAINED ? writing_control && s_wdata[4] : reading && s_araddr == CONTROL;
  // A chained unit keeps ap_done high until it may continue, and so keeps raising the interrupt.
  wire [1:0] events = {ap_ready, ap_done || (CHAINED && done_held)};
  wire [1:0] toggled = writing && write_address == STATUS ? s_wdata[1:0] : 2'b00;

  always @(posedge clock) begin
    if (s_awvalid && s_awready) begin
      write_address <= s_awaddr;
      write_phase <= DATA;
    end
    if (writing) write_phase <= RESPONSE;
    if (s_bvalid && s_bready) write_phase <= ADDRESS;

    if (s_rvalid && s_rready) s_rvalid <= 0;
    if (reading) begin
      s_rvalid <= 1;
      case (s_araddr)
        CONTROL: s_rdata <= {28'b0, ap_ready, ap_idle, done_held, ap_start};
        GLOBAL_ENABLE: s_rdata <= {31'b0, global_enable};
        ENABLE: s_rdata <= {30'b0, enable};
        STATUS: s_rdata <= {30'b0, status};
        default: s_rdata <= s_araddr < 16'h100 ? registers[s_araddr[7:2]] : 0;
      endcase
    end

    if (writing) begin
      if (write_address == GLOBAL_ENABLE) global_enable <= s_wdata[0];
      if (write_address == ENABLE) enable <= s_wdata[1:0];
      if (write_address < 16'h100) registers[write_address[7:2]] <= s_wdata;
    end
    ap_start <= (writing_control && s_wdata[0]) || (ap_start && !ap_ready);
    done_held <= ap_done || (done_held && !acknowledged);
    status <= (events & enable) | (status ^ toggled);

    if (reset) begin
      write_phase <= ADDRESS;
      s_rvalid <= 0;
      ap_start <= 0;
      done_held <= 0;
      global_enable <= 0;
      enable <= 0;
      status <= 0;
    end
  end
endmodule
