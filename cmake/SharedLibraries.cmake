# Run by cpack: names the Debian packages of the shared libraries that the binaries load. CPack's own search
# would make Open MPI a dependency, though only an optional module loads it.

if(NOT CPACK_GENERATOR STREQUAL "DEB")
  return()
endif()
find_program(shlibdeps dpkg-shlibdeps)
if(NOT shlibdeps)
  message(FATAL_ERROR "A .deb needs dpkg-shlibdeps: install dpkg-dev.")
endif()

if(CPACK_BUILD_CONFIG)
  set(CPACK_CLFIT_BUILD_TYPE ${CPACK_BUILD_CONFIG})
endif()
include(${CPACK_CLFIT_BINARIES}-${CPACK_CLFIT_BUILD_TYPE}.cmake)

# The tool insists on a source package's folder.
file(WRITE ${CPACK_CLFIT_BINARIES}/debian/control "")
execute_process(COMMAND ${shlibdeps} -O -dDepends ${binaries_DEPENDS} -dRecommends ${binaries_RECOMMENDS}
                WORKING_DIRECTORY ${CPACK_CLFIT_BINARIES}
                RESULT_VARIABLE status OUTPUT_VARIABLE found ERROR_VARIABLE complaints)
if(NOT status EQUAL 0)
  message(FATAL_ERROR "dpkg-shlibdeps failed:\n${complaints}")
endif()
foreach(field IN ITEMS Depends Recommends)
  string(TOUPPER CPACK_DEBIAN_PACKAGE_${field} variable)
  if(found MATCHES "shlibs:${field}=([^\n]+)")
    string(APPEND ${variable} ", ${CMAKE_MATCH_1}")
  endif()
endforeach()
