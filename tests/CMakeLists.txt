include(Testing.cmake)
if(NOT CLFIT_CAN_TEST)
  return()
endif()

find_program(CLFIT_CLANG clang++-15)
find_program(CLFIT_VERILATOR verilator)

# Every folder with a CMakeLists.txt is added. accel/ and install/ use programs of the two that go first.
file(GLOB folders RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS */CMakeLists.txt)
list(TRANSFORM folders REPLACE "/.*" "")
list(PREPEND folders firmware layers)
list(REMOVE_DUPLICATES folders)
# These show the sanitizers no code, and a sanitized library does not link into an ordinary program.
if(CLFIT_SANITIZE)
  list(REMOVE_ITEM folders compatibility docs install scripts)
endif()
foreach(folder IN LISTS folders)
  add_subdirectory(${folder})
endforeach()
