clfit_test(firmware SOURCES failure_test.cpp launch_test.cpp scheduler_test.cpp USES clfit_firmware)

# No sanitizer reaches the RV32 build.
if(CLFIT_SANITIZE)
  return()
elseif(NOT TARGET scheduler_rv32)
  clfit_missing_test(firmware.rv32 "no RISC-V GCC was found" firmware)
  return()
endif()

add_test(NAME firmware.TheRv32ImageIsUnder10KiB
         COMMAND sh -c "bytes=$(wc -c < \"$0\") && echo $bytes bytes && [ $bytes -lt 10240 ]"
                 ${PROJECT_BINARY_DIR}/firmware/scheduler.bin)
set_tests_properties(firmware.TheRv32ImageIsUnder10KiB PROPERTIES LABELS firmware)

clfit_rv32_image(afocl STACK_TOP 0x80005000 SOURCE afocl_image.cpp DEPENDS afocl_table.hpp)

# This runs the command of 0.1.0's manual on that manual's port and a header that 0.1.0 wrote.
set(manual ${PROJECT_SOURCE_DIR}/tests/compatibility/0.1.0/manual)
set(folder ${PROJECT_BINARY_DIR}/firmware/released_port)
file(GLOB_RECURSE scheduler_files ${PROJECT_SOURCE_DIR}/firmware/*)
file(MAKE_DIRECTORY ${folder})
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/firmware ${folder}/firmware SYMBOLIC)
configure_file(embedded_by_0_1_0.inc ${folder}/my_board.hpp COPYONLY)
configure_file(${manual}/accelerators-1.inc ${folder}/port.cpp COPYONLY)
file(READ ${manual}/port.sh command)
string(REPLACE riscv64-unknown-elf-g++ ${CLFIT_RISCV_CXX} command "${command}")
file(WRITE ${folder}/port.sh "${command}")
string(REGEX REPLACE "g\\+\\+$" "objcopy" objcopy ${CLFIT_RISCV_CXX})
add_custom_command(OUTPUT ${folder}/port.bin
  COMMAND sh port.sh
  COMMAND ${objcopy} -O binary a.out port.bin
  DEPENDS ${scheduler_files} ${folder}/my_board.hpp WORKING_DIRECTORY ${folder} VERBATIM)
add_custom_target(released_port_rv32 DEPENDS ${folder}/port.bin)

clfit_rv32_image(scenarios STACK_TOP 0x80100000 SOURCE rv32_scenarios.cpp
                 DEPENDS fake_board.hpp fake_host.hpp fake_unit.hpp scenario.hpp)
find_program(CLFIT_QEMU_RISCV32 qemu-system-riscv32)
if(NOT CLFIT_QEMU_RISCV32)
  clfit_missing_test(firmware.qemu "qemu-system-riscv32 was not found" firmware)
  return()
endif()

# With -icount, QEMU's instruction counter is exact.
set(qemu_command ${CLFIT_QEMU_RISCV32} -machine virt -bios none -display none -monitor none -nic none
    -serial stdio -icount shift=0,sleep=off -kernel ${PROJECT_BINARY_DIR}/firmware/scenarios.elf)
set(clfit_qemu_scenarios ${qemu_command} PARENT_SCOPE)
add_test(NAME firmware.RandomScenariosPassOnRv32UnderQemu COMMAND ${qemu_command})
set_tests_properties(firmware.RandomScenariosPassOnRv32UnderQemu PROPERTIES
                     LABELS firmware TIMEOUT 120 PASS_REGULAR_EXPRESSION "passed: 60 scenarios")
