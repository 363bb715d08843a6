// Gives the library's calls to the OpenCL loader. No other file names the loader's symbols.
#include "device/driver/table.hpp"

namespace clfit::device {

#define CLFIT_LOADER_FUNCTION(name) &::name,
constinit DriverTable driver{CLFIT_DRIVER_FUNCTIONS(CLFIT_LOADER_FUNCTION)};
#undef CLFIT_LOADER_FUNCTION

}  // namespace clfit::device
