// The kernel copy_bytes of examples/accel/kernels.cl. One start copies the whole range.
module copy_bytes (
    `include "unit_ports.svh"
);
  localparam bit CHAINED = 0;
  localparam bit [63:0] REGISTERS = 64'h6d0;
  `include "unit_interfaces.svh"

  wire [31:0] global_size_x = registers['h10/4];
  wire [63:0] in = {registers['h1c/4], registers['h18/4]};
  wire [63:0] out = {registers['h28/4], registers['h24/4]};

  reg working, holding;
  reg [31:0] index;
  reg [7:0] held;
  wire [63:0] byte_address = (holding ? out : in) + 64'(index);

  assign busy = working;
  assign request = working;
  assign writes = holding;
  assign address = {byte_address[63:2], 2'b0};
  assign word_count = 1;
  assign write_data = {4{held}};
  assign write_bytes = 4'b1 << byte_address[1:0];

  always @(posedge clock) begin
    if (start) begin
      {index, holding} <= 0;
      working <= 1;
    end else if (answered && !holding) begin
      held <= read_data[8*byte_address[1:0]+:8];
      holding <= 1;
    end else if (answered) begin
      index <= index + 1;
      holding <= 0;
      working <= index + 1 != global_size_x;
    end
    if (reset) working <= 0;
  end
endmodule
