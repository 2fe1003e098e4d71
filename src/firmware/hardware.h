/* The controller's registers and instructions, for any firmware. */
#pragma once

#include "acim/artifact/firmware_abi.h"

static inline uint32_t get(enum AcimRegister offset) {
  return *(volatile uint32_t*)(ACIM_REGISTER_BASE + offset);
}

static inline void set(enum AcimRegister offset, uint32_t value) {
  *(volatile uint32_t*)(ACIM_REGISTER_BASE + offset) = value;
}

/* Chooses the interrupts that end `wait_for_interrupt`. With mstatus.MIE clear, none traps. */
static inline void wake_on(uint32_t interrupts) {
  __asm__ volatile("csrw mie, %0" : : "r"(interrupts));
}

/* Sleeps, and returns the interrupts that are pending. */
static inline uint32_t wait_for_interrupt(void) {
  uint32_t pending;
  __asm__ volatile("wfi\n\tcsrr %0, mip" : "=r"(pending));
  return pending;
}

static inline void send_mail(enum AcimMail subject) { set(ACIM_REG_OUTBOX_SUBJECT, subject); }

static inline void report_fault(enum AcimFault cause, uint32_t task) {
  set(ACIM_REG_OUTBOX_VALUE, cause);
  set(ACIM_REG_OUTBOX_DETAIL, task);
  send_mail(ACIM_MAIL_FAULT);
}

static inline void queue_command(uint32_t task, uint32_t steps) {
  set(ACIM_REG_COMMAND_STEPS, steps);
  set(ACIM_REG_COMMAND_TASK, task);
}
