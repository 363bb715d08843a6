# These read the source, and run none of it.
if(CLFIT_SANITIZE)
  return()
endif()

clfit_pytest(api.layering test_layering.py LABEL api)

if(NOT CLFIT_CLANG OR NOT TARGET clfit_mpi)
  clfit_missing_test(api.public_headers "it needs Clang 15, and MPI for clfit/mpi.hpp" api)
  return()
endif()
find_package(MPI QUIET COMPONENTS CXX)
list(JOIN MPI_CXX_INCLUDE_DIRS : mpi_folders)
clfit_pytest(api.public_headers test_public_headers.py LABEL api
             ENVIRONMENT CLFIT_CLANG=${CLFIT_CLANG} CPATH=${mpi_folders})
