if(NOT TARGET clfit_accel)
  return()
endif()

clfit_test(accel SOURCES hls_header_test.cpp queue_dump_test.cpp table_test.cpp USES clfit_accel)
target_compile_definitions(accel_test PRIVATE CLFIT_EXAMPLES_DIR="${PROJECT_SOURCE_DIR}/examples/accel")
clfit_pytest(accel.tools test_accel_tools.py LABEL accel ENVIRONMENT CLFIT_CXX=${CMAKE_CXX_COMPILER})
clfit_pytest(accel.firmware_ports test_firmware_ports.py LABEL accel ENVIRONMENT CLFIT_CXX=${CMAKE_CXX_COMPILER})
clfit_pytest(accel.unit_table test_unit_table.py LABEL accel)

if(NOT TARGET clfit_board OR NOT CLFIT_VERILATOR)
  clfit_missing_test(accel.board "the simulated board needs Verilator 5 and a RISC-V GCC" accel)
  return()
endif()

target_sources(accel_test PRIVATE axi_test.cpp board_test.cpp)
target_link_libraries(accel_test PRIVATE clfit_board)
# These runs are long, and show the sanitizers no code that the short ones do not.
if(NOT CLFIT_SANITIZE)
  target_sources(accel_test PRIVATE afocl_test.cpp released_port_test.cpp targets_test.cpp)
  target_compile_definitions(accel_test PRIVATE CLFIT_AFOCL_IMAGE="${PROJECT_BINARY_DIR}/firmware/afocl.bin"
                             CLFIT_RELEASED_PORT_IMAGE="${PROJECT_BINARY_DIR}/firmware/released_port/port.bin")
  add_dependencies(accel_test afocl_rv32 released_port_rv32)
  if(clfit_qemu_scenarios)
    list(JOIN clfit_qemu_scenarios "' '" qemu_words)
    target_compile_definitions(accel_test PRIVATE CLFIT_QEMU_COMMAND="'${qemu_words}'"
                               CLFIT_SCENARIOS_IMAGE="${PROJECT_BINARY_DIR}/firmware/scenarios.bin")
    add_dependencies(accel_test scenarios_rv32)
  else()
    clfit_missing_test(accel.Rv32Core "qemu-system-riscv32 was not found" accel)
  endif()
endif()
add_executable(host_cases host_cases.cpp)
target_link_libraries(host_cases PRIVATE OpenCL::OpenCL Threads::Threads)
target_compile_options(host_cases PRIVATE -O0)
set_target_properties(host_cases PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
clfit_pytest(accel.host_programs test_host_programs.py LABEL accel)
clfit_pytest(accel.board_layer test_board_layer.py LABEL accel)
clfit_pytest(accel.source_units test_source_units.py LABEL accel)
clfit_pytest(accel.board test_accel_board.py LABEL accel)
clfit_pytest(accel.rtl test_rtl.py LABEL accel)
clfit_pytest(accel.float_cores test_float_cores.py LABEL accel)

clfit_memory_redirect(clfit_decoy_redirect ${PROJECT_BINARY_DIR}/tests)
target_compile_definitions(clfit_decoy_redirect PRIVATE CLFIT_GUARDED_PATH="decoy")
clfit_pytest(accel.memory_redirect test_memory_redirect.py LABEL accel)

# No distribution has PoCL's almaif driver, so not even CI can be asked for it.
if(CLFIT_PYTHON AND TARGET clfit_tool AND CLFIT_BUILD_EXAMPLES)
  add_test(NAME accel.real_client
           COMMAND sh -c "[ -n \"$CLFIT_ALMAIF_OPENCL\" ] && exec \"$@\"; echo not run: CLFIT_ALMAIF_OPENCL is not set; exit 77"
                   sh ${CLFIT_PYTHON} -B -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/test_real_client.py
                   ${CMAKE_CURRENT_SOURCE_DIR}/test_host_programs.py)
  set_tests_properties(accel.real_client PROPERTIES LABELS accel TIMEOUT 600 SKIP_RETURN_CODE 77
                       ENVIRONMENT "CLFIT_BUILD_DIR=${PROJECT_BINARY_DIR};CLFIT_TEST_REAL_DRIVER=1")
else()
  clfit_missing_test(accel.real_client "it needs the clfit command, the examples and a Python with NumPy" accel)
endif()
