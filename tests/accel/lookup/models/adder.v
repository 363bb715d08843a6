// A user's model of a vendor's core.
module lookup_add_ip (input [31:0] a, input [31:0] b, output [31:0] sum);
  assign sum = a + b;
endmodule
