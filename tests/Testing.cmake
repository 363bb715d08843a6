# How tests are declared.

# Tests are never optimised, so they build three times faster. With the flags of CI's sanitized build, ccache
# compiles them once for both.
set(CMAKE_CXX_FLAGS_RELEASE -g1)

# Stands in for a test whose runtime is missing. It is reported as not run, and fails where CI is set.
function(clfit_missing_test name reason)
  clfit_leave_out("the test ${name}" "${reason}")
  add_test(NAME ${name} COMMAND sh -c "echo \"not run: $0\"; [ -z \"$CI\" ] && exit 77; exit 1" "${reason}")
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 LABELS "${ARGN}")
endfunction()

find_package(GTest QUIET)
find_package(rapidcheck QUIET)
set(CLFIT_CAN_TEST ON)
if(NOT TARGET GTest::gmock_main OR NOT TARGET rapidcheck)
  set(CLFIT_CAN_TEST OFF)
  clfit_missing_test(all "GoogleTest, GoogleMock or RapidCheck was not found")
  return()
endif()
include(GoogleTest)

# The first python3 that can run the outside judges.
foreach(python IN ITEMS /usr/bin/python3 python3)
  if(NOT CLFIT_PYTHON)
    execute_process(COMMAND ${python} -c "import numpy, pytest, scipy" RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
    if(status EQUAL 0)
      set(CLFIT_PYTHON ${python} CACHE STRING "A Python with NumPy, SciPy and pytest")
    endif()
  endif()
endforeach()

add_library(clfit_test_support INTERFACE)
target_include_directories(clfit_test_support INTERFACE ${CMAKE_CURRENT_LIST_DIR})
target_link_libraries(clfit_test_support INTERFACE clfit_internal GTest::gmock_main rapidcheck)

# clfit_test(NAME [SOURCES file...] [USES target...] [LABEL label])
#
# One GoogleTest program, by default of every *_test.cpp in the folder and its subfolders.
function(clfit_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "LABEL" "SOURCES;USES")
  if(NOT test_LABEL)
    set(test_LABEL ${name})
  endif()
  if(NOT test_SOURCES)
    file(GLOB_RECURSE test_SOURCES CONFIGURE_DEPENDS *_test.cpp)
  endif()
  add_executable(${name}_test ${test_SOURCES})
  target_link_libraries(${name}_test PRIVATE clfit_test_support ${test_USES})
  target_compile_options(${name}_test PRIVATE -O0)
  # The sanitizers are for the product, and would double the time to build its tests. The firmware is all headers.
  if(CLFIT_SANITIZE AND NOT test_LABEL STREQUAL firmware)
    get_target_property(options ${name}_test COMPILE_OPTIONS)
    list(REMOVE_ITEM options ${clfit_sanitizer_options})
    set_target_properties(${name}_test PROPERTIES COMPILE_OPTIONS "${options}")
  endif()
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  set(discovery TEST_PREFIX ${name}. DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
  set(properties LABELS ${test_LABEL} TIMEOUT 300)
  gtest_discover_tests(${name}_test ${discovery} TEST_FILTER -*OnGpus PROPERTIES ${properties})
  # These use PoCL only to stand in for a GPU, so it need not compile each kernel again for its local size.
  gtest_discover_tests(${name}_test ${discovery} TEST_FILTER *OnGpus
                       PROPERTIES ${properties} ENVIRONMENT POCL_WORK_GROUP_SPECIALIZATION=0)
endfunction()

# clfit_pytest(NAME FILE [LABEL label] [ENVIRONMENT VAR=value...])
#
# One pytest file. It finds the command through the `clfit` fixture of tests/conftest.py.
function(clfit_pytest name file)
  cmake_parse_arguments(PARSE_ARGV 2 test "" "LABEL" "ENVIRONMENT")
  if(NOT test_LABEL)
    set(test_LABEL cli)
  endif()
  if(NOT CLFIT_PYTHON OR NOT TARGET clfit_tool)
    clfit_missing_test(${name} "it needs the clfit command and a Python with NumPy, SciPy and pytest" ${test_LABEL})
    return()
  endif()
  add_test(NAME ${name} COMMAND ${CLFIT_PYTHON} -B -m pytest -q -rs -p no:cacheprovider
                                ${CMAKE_CURRENT_SOURCE_DIR}/${file})
  list(APPEND test_ENVIRONMENT CLFIT_BUILD_DIR=${PROJECT_BINARY_DIR})
  # These are the long tests. The cost starts them early, so that none is left to run alone at the end.
  set_tests_properties(${name} PROPERTIES LABELS ${test_LABEL} TIMEOUT 600 ENVIRONMENT "${test_ENVIRONMENT}"
                       COST 10 SKIP_RETURN_CODE 77)
endfunction()

# clfit_test_under_oclgrind(NAME FILTER)
#
# Runs the tests of NAME that match FILTER again on Oclgrind, and fails on anything that it reports.
find_file(CLFIT_OCLGRIND_ICD liboclgrind-rt-icd.so PATHS /usr/lib /usr/local/lib PATH_SUFFIXES oclgrind)
function(clfit_test_under_oclgrind name filter)
  if(NOT CLFIT_OCLGRIND_ICD)
    clfit_missing_test(${name}.oclgrind "Oclgrind was not found" oclgrind)
    return()
  endif()
  add_test(NAME ${name}.oclgrind COMMAND ${name}_test --gtest_filter=${filter})
  set(environment OCL_ICD_VENDORS=${CLFIT_OCLGRIND_ICD} CLFIT_DEVICE=oclgrind CLFIT_TEST_SIMULATED=1
                  OCLGRIND_DATA_RACES=1 OCLGRIND_CHECK_API=1)
  set_tests_properties(${name}.oclgrind PROPERTIES LABELS oclgrind TIMEOUT 600 COST 10 ENVIRONMENT "${environment}"
    FAIL_REGULAR_EXPRESSION "Kernel: ;Oclgrind - ;OCLGRIND FATAL;Invalid (read|write);Running 0 tests")
endfunction()
