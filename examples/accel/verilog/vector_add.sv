// The kernel vector_add of examples/accel/kernels.cl, for any 3-D work-group. It moves each row of a group
// in bursts of up to 64 words.
module vector_add (
    `include "unit_ports.svh"
);
  localparam bit CHAINED = 0;
  localparam bit [63:0] REGISTERS = 64'hdb5555550;
  `include "unit_interfaces.svh"

  wire [31:0] global_size_x = registers['h10/4], global_size_y = registers['h18/4];
  wire [31:0] local_size_x = registers['h28/4], local_size_y = registers['h30/4], local_size_z = registers['h38/4];
  wire [31:0] group_id_x = registers['h40/4], group_id_y = registers['h48/4], group_id_z = registers['h50/4];
  wire [31:0] offset_x = registers['h58/4], offset_y = registers['h60/4], offset_z = registers['h68/4];
  wire [63:0] a = {registers['h74/4], registers['h70/4]};
  wire [63:0] b = {registers['h80/4], registers['h7c/4]};
  wire [63:0] out = {registers['h8c/4], registers['h88/4]};

  localparam IDLE = 2'd0, READ_A = 2'd1, READ_B = 2'd2, WRITE = 2'd3;
  reg [1:0] step;
  reg [31:0] local_x, local_y, local_z;
  reg [31:0] sums[64];

  wire [31:0] x = offset_x + group_id_x * local_size_x + local_x;
  wire [31:0] y = offset_y + group_id_y * local_size_y + local_y;
  wire [31:0] z = offset_z + group_id_z * local_size_z + local_z;
  wire [31:0] index = (z * global_size_y + y) * global_size_x + x;
  wire [31:0] left_in_row = local_size_x - local_x;
  wire last_x = left_in_row <= 64, last_y = local_y + 1 == local_size_y;
  wire last_z = local_z + 1 == local_size_z;

  assign busy = step != IDLE;
  assign request = busy;
  assign writes = step == WRITE;
  assign address = (step == READ_A ? a : step == READ_B ? b : out) + {30'b0, index, 2'b0};
  assign word_count = last_x ? 9'(left_in_row) : 64;
  assign write_data = sums[word_index[5:0]];
  assign write_bytes = 4'b1111;

  always @(posedge clock) begin
    if (word_moves && !writes) sums[word_index[5:0]] <= step == READ_A ? read_data : write_data + read_data;
    if (start) begin
      {local_x, local_y, local_z} <= 0;
      step <= READ_A;
    end else if (answered && !writes) begin
      step <= step + 1;
    end else if (answered) begin
      local_x <= last_x ? 0 : local_x + 64;
      if (last_x) local_y <= last_y ? 0 : local_y + 1;
      if (last_x && last_y) local_z <= local_z + 1;
      step <= last_x && last_y && last_z ? IDLE : READ_A;
    end
    if (reset) step <= IDLE;
  end
endmodule
