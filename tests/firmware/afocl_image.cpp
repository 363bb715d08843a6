// AFOCL's port, built for RV32 so that its own instructions can run on a mock of that board.
#define CLFIT_FIRMWARE_WITHOUT_INT64

#include "afocl_table.hpp"
#include "firmware/afocl/port.hpp"

extern "C" void firmware_main() {
  using namespace clfit;
  firmware::afocl::serve_queue<test::afocl_table<firmware::SizedTable<2, 1, 4, 7>>>();
}
