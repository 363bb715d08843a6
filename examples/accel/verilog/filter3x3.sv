// The kernel filter3x3 of examples/accel/kernels.cl, for work-groups of 8 x 8. It is chained.
module filter3x3 (
    `include "unit_ports.svh"
);
  localparam bit CHAINED = 1;
  localparam bit [63:0] REGISTERS = 64'h15b5550;
  `include "unit_interfaces.svh"

  reg [31:0] first_x, first_y, width, height;
  reg [63:0] in, out;

  reg working;
  reg [2:0] local_x, local_y;
  reg [1:0] tap_x, tap_y;  // 0 to 2. A tap_y of 3 stands for the write.
  reg [11:0] sum;

  // One before, at or one after `centre`, kept inside the image.
  function automatic [31:0] neighbour(input [31:0] centre, input [1:0] tap, input [31:0] size);
    if (tap == 0 && centre != 0) return centre - 1;
    if (tap == 2 && centre + 1 != size) return centre + 1;
    return centre;
  endfunction

  wire [31:0] x = first_x + 32'(local_x), y = first_y + 32'(local_y);
  wire outside = x >= width || y >= height;
  wire [31:0] index = writes ? y * width + x : neighbour(y, tap_y, height) * width + neighbour(x, tap_x, width);
  wire [63:0] byte_address = (writes ? out : in) + 64'(index);
  wire [7:0] pixel = read_data[8*byte_address[1:0]+:8];

  assign busy = working;
  assign request = working && !outside;
  assign writes = tap_y == 3;
  assign address = {byte_address[63:2], 2'b0};
  assign word_count = 1;
  assign write_data = {4{sum[11:4]}};
  assign write_bytes = 4'b1 << byte_address[1:0];

  always @(posedge clock) begin
    if (start) begin
      first_x <= registers['h28/4] + 8 * registers['h10/4];
      first_y <= registers['h30/4] + 8 * registers['h18/4];
      in <= {registers['h44/4], registers['h40/4]};
      out <= {registers['h50/4], registers['h4c/4]};
      width <= registers['h58/4];
      height <= registers['h60/4];
      {local_x, local_y, tap_x, tap_y} <= 0;
      sum <= 8;
      working <= 1;
    end else if (working && (outside || (answered && writes))) begin
      {local_y, local_x} <= {local_y, local_x} + 1;
      tap_y <= 0;
      sum <= 8;
      working <= {local_y, local_x} != 63;
    end else if (answered) begin
      sum <= sum + (12'(pixel) << (2'(tap_x == 1) + 2'(tap_y == 1)));
      tap_x <= tap_x == 2 ? 0 : tap_x + 1;
      if (tap_x == 2) tap_y <= tap_y + 1;
    end
    if (reset) working <= 0;
  end
endmodule
