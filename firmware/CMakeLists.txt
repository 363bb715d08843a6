# The scheduler is headers only. They are included as "firmware/file.hpp".
add_library(clfit_firmware INTERFACE)
target_include_directories(clfit_firmware INTERFACE ${PROJECT_SOURCE_DIR})

find_program(CLFIT_RISCV_CXX NAMES riscv64-unknown-elf-g++ riscv32-unknown-elf-g++ riscv-none-elf-g++
             DOC "A RISC-V C++ compiler for bare metal")
if(NOT CLFIT_RISCV_CXX)
  clfit_leave_out("the RV32 firmware" "no RISC-V GCC was found")
  return()
endif()

# clfit_rv32_image(NAME STACK_TOP address SOURCE file [DEPENDS file...])
#
# Cross-compiles a program for RV32IM bare metal into firmware/NAME.elf and NAME.bin, as the target NAME_rv32.
function(clfit_rv32_image name)
  cmake_parse_arguments(PARSE_ARGV 1 image "" "STACK_TOP;SOURCE" "DEPENDS")
  set(port ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/rv32)
  set(output ${PROJECT_BINARY_DIR}/firmware/${name})
  file(GLOB_RECURSE headers ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/*.hpp)
  string(REGEX REPLACE "g\\+\\+$" "objcopy" objcopy ${CLFIT_RISCV_CXX})
  set(warnings -Wall -Wextra -Wshadow -Wconversion -Wno-missing-field-initializers)
  if(CLFIT_WERROR)
    list(APPEND warnings -Werror)
  endif()
  # Version 2.2 of the ISA counts the CSR instructions as part of I. The scheduler marks all but the
  # loop that starts groups as cold, and cold code is compiled for size.
  add_custom_command(OUTPUT ${output}.elf ${output}.bin
    COMMAND ${CLFIT_RISCV_CXX} -march=rv32im -misa-spec=2.2 -mabi=ilp32 -std=c++20 -O2 ${warnings}
            -ffreestanding -fno-exceptions -fno-rtti -nostdlib -ffunction-sections -Wl,--gc-sections
            -I${PROJECT_SOURCE_DIR} -T ${port}/link.ld -Wl,--defsym=stack_top=${image_STACK_TOP}
            ${port}/start.S ${CMAKE_CURRENT_SOURCE_DIR}/${image_SOURCE} -lgcc -o ${output}.elf
    COMMAND ${objcopy} -O binary ${output}.elf ${output}.bin
    DEPENDS ${image_SOURCE} ${image_DEPENDS} ${headers} ${port}/start.S ${port}/link.ld
    COMMENT "Cross-compiling ${name} for RV32"
    VERBATIM)
  add_custom_target(${name}_rv32 ALL DEPENDS ${output}.bin)
endfunction()

# The stack ends where board_map.hpp puts the unit table.
clfit_rv32_image(scheduler STACK_TOP 0x8000E000 SOURCE rv32/main.cpp)
