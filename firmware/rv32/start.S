# Starts firmware_main on a bare RV32 processor, and has the two functions that GCC calls even there.

  .section .text.start
  .globl _start
_start:
  la sp, stack_top
  la a0, bss_start
  li a1, 0
  la a2, bss_end
  sub a2, a2, a0
  call memset
  li t0, 0x800           # The external interrupt ends a wfi. mstatus.MIE stays clear, so it never traps.
  csrs mie, t0
  call firmware_main
1:
  j 1b

  .section .text.memset
  .globl memset
memset:
  mv t0, a0
  or t1, a0, a2
  andi t1, t1, 3
  or t1, t1, a1
  add a2, a2, a0
  beqz t1, 4f            # Whole words of zeros take a quarter of the time.
  j 2f
1:
  sb a1, 0(t0)
  addi t0, t0, 1
2:
  bne t0, a2, 1b
  ret
3:
  sw zero, 0(t0)
  addi t0, t0, 4
4:
  bne t0, a2, 3b
  ret

  .section .text.memcpy
  .globl memcpy
memcpy:
  mv t0, a0
  add a2, a2, a0
  j 2f
1:
  lbu t1, 0(a1)
  sb t1, 0(t0)
  addi a1, a1, 1
  addi t0, t0, 1
2:
  bne t0, a2, 1b
  ret
