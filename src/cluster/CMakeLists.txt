clfit_room(cluster SOURCES link.cpp rank_engine.cpp report_wire.cpp same_job.cpp shared_ledger.cpp USES clfit_run)

option(CLFIT_WITH_MPI "Build the MPI component, if MPI is found" ${PROJECT_IS_TOP_LEVEL})
if(CLFIT_WITH_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI 3 QUIET COMPONENTS CXX)
endif()
if(NOT CLFIT_WITH_MPI OR NOT MPI_CXX_FOUND)
  clfit_leave_out("running on several machines" "MPI was not found or not wanted")
  return()
endif()

add_library(clfit_mpi INTERFACE)
add_library(clfit::mpi ALIAS clfit_mpi)
target_link_libraries(clfit_mpi INTERFACE clfit MPI::MPI_CXX)

# The command loads this only under mpirun, so that it starts fast and needs no MPI otherwise.
if(CLFIT_BUILD_TOOL)
  add_library(clfit_mpi_plugin MODULE mpi_plugin.cpp)
  target_include_directories(clfit_mpi_plugin PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(clfit_mpi_plugin PRIVATE MPI::MPI_CXX)
  set_target_properties(clfit_mpi_plugin PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/clfit)
endif()
