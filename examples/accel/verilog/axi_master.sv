// An AXI4 master that reads or writes one run of aligned words at a time, as one burst or two: no burst may
// cross a multiple of 4 KiB.
module axi_master (
    input clock,
    input reset,

    input request,  // It and the next three are held until `answered`.
    input writes,
    input [63:0] address,
    input [8:0] word_count,  // 1 to 256.
    output reg [8:0] word_index,  // Of the word in write_data or read_data.
    input [31:0] write_data,
    input [3:0] write_bytes,
    output [31:0] read_data,
    output word_moves,
    output answered,  // With the last word of a read, or with the response to a write.

    output m_axi_gmem_AWVALID,
    input m_axi_gmem_AWREADY,
    output [63:0] m_axi_gmem_AWADDR,
    output [7:0] m_axi_gmem_AWLEN,
    output [2:0] m_axi_gmem_AWSIZE,
    output [1:0] m_axi_gmem_AWBURST,
    output m_axi_gmem_WVALID,
    input m_axi_gmem_WREADY,
    output [31:0] m_axi_gmem_WDATA,
    output [3:0] m_axi_gmem_WSTRB,
    output m_axi_gmem_WLAST,
    input m_axi_gmem_BVALID,
    output m_axi_gmem_BREADY,
    output m_axi_gmem_ARVALID,
    input m_axi_gmem_ARREADY,
    output [63:0] m_axi_gmem_ARADDR,
    output [7:0] m_axi_gmem_ARLEN,
    output [2:0] m_axi_gmem_ARSIZE,
    output [1:0] m_axi_gmem_ARBURST,
    input m_axi_gmem_RVALID,
    output m_axi_gmem_RREADY,
    input [31:0] m_axi_gmem_RDATA,
    input m_axi_gmem_RLAST
);
  reg address_sent;
  reg [8:0] burst_begin;
  wire [63:0] burst_address = address + {53'b0, burst_begin, 2'b0};
  wire [10:0] page_end = 11'(burst_begin) + 11'd1024 - 11'(burst_address[11:2]);
  wire [8:0] burst_end = page_end < 11'(word_count) ? 9'(page_end) : word_count;
  wire [7:0] length = 8'(burst_end - burst_begin - 9'd1);
  wire burst_ends = m_axi_gmem_BVALID || (m_axi_gmem_RVALID && m_axi_gmem_RLAST);

  assign {m_axi_gmem_AWADDR, m_axi_gmem_ARADDR} = {2{burst_address}};
  assign {m_axi_gmem_AWLEN, m_axi_gmem_ARLEN} = {2{length}};
  assign {m_axi_gmem_AWSIZE, m_axi_gmem_ARSIZE} = {2{3'd2}};  // Four bytes a beat.
  assign {m_axi_gmem_AWBURST, m_axi_gmem_ARBURST} = {2{2'd1}};  // Incrementing.
  assign m_axi_gmem_AWVALID = request && writes && !address_sent;
  assign m_axi_gmem_ARVALID = request && !writes && !address_sent;
  assign m_axi_gmem_WVALID = request && writes && word_index != burst_end;
  assign m_axi_gmem_WDATA = write_data;
  assign m_axi_gmem_WSTRB = write_bytes;
  assign m_axi_gmem_WLAST = word_index + 1 == burst_end;
  assign {m_axi_gmem_BREADY, m_axi_gmem_RREADY} = 2'b11;

  assign read_data = m_axi_gmem_RDATA;
  assign word_moves = m_axi_gmem_RVALID || (m_axi_gmem_WVALID && m_axi_gmem_WREADY);
  assign answered = burst_ends && burst_end == word_count;

  always @(posedge clock) begin
    if (m_axi_gmem_AWVALID && m_axi_gmem_AWREADY) address_sent <= 1;
    if (m_axi_gmem_ARVALID && m_axi_gmem_ARREADY) address_sent <= 1;
    if (word_moves) word_index <= word_index + 1;
    if (burst_ends) {address_sent, burst_begin} <= {1'b0, burst_end};
    if (answered || reset) {address_sent, burst_begin, word_index} <= 0;
  end
endmodule
