# The .deb that `cpack` makes: all that is installed, as one package.

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_VERSION ${clfit_version})
set(CPACK_PACKAGE_CONTACT "The clfit maintainers" CACHE STRING "The Maintainer of the .deb")
set(CPACK_PACKAGE_DESCRIPTION
    "A C++20 library and a command that cut a launch into slices that fit the\ndevice, and say why a launch is wrong.")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
# A device, and what a user of the static library links. SharedLibraries.cmake adds the rest.
set(CPACK_DEBIAN_PACKAGE_DEPENDS
    "pocl-opencl-icd | opencl-icd, ocl-icd-opencl-dev, libarchive-dev, libfmt-dev, libjpeg-dev, libpng-dev, libtiff-dev, zlib1g-dev")

set(needed clfit_clang)
set(optional "")
set(suggested "")
if(TARGET clfit_tool)
  list(APPEND needed clfit_tool ${clfit_modules})
endif()
if(clfit_mpi_plugin IN_LIST needed)
  list(REMOVE_ITEM needed clfit_mpi_plugin)
  set(optional clfit_mpi_plugin)
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS openmpi-bin)
  list(APPEND suggested libopenmpi-dev)
endif()
if(TARGET clfit_board)
  # The board runs these, where another OpenCL driver may have met the dependency above.
  list(APPEND suggested "verilator (>= 5)" "g++ | c++-compiler" pocl-opencl-icd)
endif()
list(JOIN suggested ", " CPACK_DEBIAN_PACKAGE_SUGGESTS)
list(TRANSFORM needed REPLACE "(.+)" "$<TARGET_FILE:\\1>")
list(TRANSFORM optional REPLACE "(.+)" "$<TARGET_FILE:\\1>")

set(CPACK_CLFIT_BINARIES ${PROJECT_BINARY_DIR}/package/binaries)
file(GENERATE OUTPUT ${CPACK_CLFIT_BINARIES}-$<CONFIG>.cmake
     CONTENT "set(binaries_DEPENDS [[${needed}]])\nset(binaries_RECOMMENDS [[${optional}]])\n")
set(CPACK_CLFIT_BUILD_TYPE ${CMAKE_BUILD_TYPE})
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_LIST_DIR}/SharedLibraries.cmake)
include(CPack)
