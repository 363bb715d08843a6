// The kernel delay of examples/accel/kernels.cl: group g waits until cycle cycles[g], and counts its run.
// It copies its registers when it starts, so it can be built for either protocol.
module delay (
    `include "unit_ports.svh"
);
  localparam bit CHAINED = 0;
  localparam bit [63:0] REGISTERS = 64'h1b5550;
  `include "unit_interfaces.svh"

  wire [31:0] num_groups_x = registers['h10/4], num_groups_y = registers['h18/4];
  wire [31:0] group_id_x = registers['h28/4], group_id_y = registers['h30/4], group_id_z = registers['h38/4];
  reg [63:0] cycles, runs;
  reg [31:0] group;

  localparam IDLE = 3'd0, READ_CYCLES = 3'd1, READ_RUNS = 3'd2, WAIT = 3'd3, WRITE = 3'd4;
  reg [2:0] step;
  reg [31:0] wanted, elapsed, run_count;

  assign busy = step != IDLE;
  assign request = busy && step != WAIT;
  assign writes = step == WRITE;
  assign address = (step == READ_CYCLES ? cycles : runs) + {30'b0, group, 2'b0};
  assign word_count = 1;
  assign write_data = run_count + 1;
  assign write_bytes = 4'b1111;

  always @(posedge clock) begin
    if (busy) elapsed <= elapsed + 1;
    if (start) begin
      group <= (group_id_z * num_groups_y + group_id_y) * num_groups_x + group_id_x;
      cycles <= {registers['h44/4], registers['h40/4]};
      runs <= {registers['h50/4], registers['h4c/4]};
      elapsed <= 1;
      step <= READ_CYCLES;
    end else if (step == WAIT) begin
      if (elapsed >= wanted) step <= WRITE;
    end else if (answered) begin
      if (step == READ_CYCLES) wanted <= read_data;
      if (step == READ_RUNS) run_count <= read_data;
      step <= writes ? IDLE : step + 1;
    end
    if (reset) step <= IDLE;
  end
endmodule
