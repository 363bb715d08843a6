if(NOT TARGET clfit_mpi)
  return()
endif()

# Ranks::join() loads this only under mpirun, so that the command starts fast and needs no MPI otherwise.
add_library(clfit_mpi_plugin MODULE mpi_plugin.cpp)
target_include_directories(clfit_mpi_plugin PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(clfit_mpi_plugin PRIVATE MPI::MPI_CXX)
set_target_properties(clfit_mpi_plugin PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/clfit)
