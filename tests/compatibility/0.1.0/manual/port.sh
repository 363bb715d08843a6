riscv64-unknown-elf-g++ -march=rv32im -misa-spec=2.2 -mabi=ilp32 -std=c++20 -O2 -ffreestanding -fno-exceptions \
    -nostdlib -Ifirmware -T firmware/rv32/link.ld -Wl,--defsym=stack_top=0x80008000 firmware/rv32/start.S port.cpp
