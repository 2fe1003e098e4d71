/* One segment at ACIM_MEMORY_BASE. The loader puts the task table behind it. */
ENTRY(start)

SECTIONS {
  . = 0x80000000;
  .text : { *(.text .text.*) }
  .data : { *(.rodata .rodata.* .srodata .srodata.* .data .data.* .sdata .sdata.*) }
  .bss : { *(.sbss .sbss.* .bss .bss.* COMMON) }
  /DISCARD/ : { *(.comment .riscv.attributes .eh_frame) }
}
