clfit_pytest(api.layering test_layering.py LABEL api)

if(NOT CLFIT_CLANG OR NOT CLFIT_PYTHON OR NOT TARGET clfit_tool)
  clfit_missing_test(api.record "it needs the clfit command, Python and Clang 15" api)
  return()
elseif(EXISTS ${PROJECT_SOURCE_DIR}/include/clfit/mpi.hpp AND NOT TARGET clfit_mpi)
  clfit_missing_test(api.record "it reads clfit/mpi.hpp too, which needs MPI" api)
  return()
endif()

if(TARGET clfit_mpi)
  find_package(MPI QUIET COMPONENTS CXX)
endif()
list(JOIN MPI_CXX_INCLUDE_DIRS : mpi_folders)
set(environment CLFIT_CLANG=${CLFIT_CLANG} CLFIT_MPI_INCLUDE_PATH=${mpi_folders})
clfit_pytest(api.record test_record.py LABEL api ENVIRONMENT ${environment})
add_custom_target(record-api
  COMMAND ${CMAKE_COMMAND} -E env ${environment} CLFIT_BUILD_DIR=${PROJECT_BINARY_DIR}
          ${CLFIT_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/record.py
  DEPENDS clfit_tool VERBATIM)
