// The firmware for AFOCL. `clfit accel embed` writes my_board.hpp; docs/firmware.md has the steps.
#include "port.hpp"
// The table comes after the scheduler's own headers.
#include "my_board.hpp"

int main() {
  clfit::firmware::afocl::serve_queue<clfit_unit_table>();
  return 1;
}
