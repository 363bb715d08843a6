clfit_test(layers SOURCES finding_log_test.cpp)

if(NOT TARGET clfit_check_layer OR NOT CLFIT_OCLGRIND_ICD)
  clfit_missing_test(layers "it needs CL/cl_layer.h and Oclgrind" layer)
  return()
endif()

# Wrong on purpose, so the linter does not read them.
add_executable(mistakes
  argument_cases.c call_cases.c case.c extension_programs.c flush_cases.c kernel_memory_cases.c launch_cases.c
  launcher_programs.c order_cases.c programs.c)
target_link_libraries(mistakes PRIVATE OpenCL::OpenCL Threads::Threads)
add_executable(loader_steps loader_steps.c)
add_library(newer_driver MODULE newer_driver.c)
target_include_directories(loader_steps SYSTEM PRIVATE ${OpenCL_INCLUDE_DIRS})
target_include_directories(newer_driver SYSTEM PRIVATE ${OpenCL_INCLUDE_DIRS})
target_link_libraries(loader_steps PRIVATE ${CMAKE_DL_LIBS})
target_compile_options(mistakes PRIVATE -O0 -g)
set_target_properties(mistakes loader_steps newer_driver PROPERTIES EXPORT_COMPILE_COMMANDS OFF UNITY_BUILD OFF
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/lib)

clfit_test(check_api SOURCES check_api_test.cpp LABEL layers)
target_compile_definitions(check_api_test PRIVATE MISTAKES="$<TARGET_FILE:mistakes>" OCLGRIND_ICD="${CLFIT_OCLGRIND_ICD}"
  MODULE_FOLDER="$<TARGET_FILE_DIR:clfit_check_layer>")
add_dependencies(check_api_test mistakes clfit_check_layer clfit_check_loader)

set(environment CLFIT_OCLGRIND_ICD=${CLFIT_OCLGRIND_ICD})
clfit_pytest(layers.mistakes test_mistakes.py LABEL layers ENVIRONMENT ${environment})
clfit_pytest(layers.command test_check.py LABEL layers ENVIRONMENT ${environment})
clfit_pytest(layers.reporting test_reporting.py LABEL layers ENVIRONMENT ${environment})
clfit_pytest(layers.specification test_specification.py LABEL layers ENVIRONMENT ${environment})
clfit_pytest(layers.launcher test_launcher.py LABEL layers ENVIRONMENT ${environment})
if(TARGET clfit_board)
  clfit_pytest(layers.board_launcher test_launcher.py LABEL layers ENVIRONMENT ${environment} CLFIT_TEST_LAUNCHER=board)
endif()
