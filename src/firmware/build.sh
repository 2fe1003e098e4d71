#!/bin/sh
# Builds controller firmware with Debian's gcc-riscv64-unknown-elf.
set -eu

if [ $# -ne 2 ]; then
  echo "usage: $0 SOURCE.c OUTPUT.elf" >&2
  exit 2
fi

here=$(dirname "$0")
riscv64-unknown-elf-gcc -march=rv32im_zicsr -mabi=ilp32 -std=c11 -O2 -Wall -Wextra \
  -ffreestanding -nostdlib -s -Wl,--nmagic,--no-warn-rwx-segments -T "$here/link.ld" \
  -I "$here" -I "$here/../../include" "$1" -o "$2"
chmod a-x "$2"
