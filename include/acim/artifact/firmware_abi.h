/* The contract between a tile controller's firmware and the chip, for both C and C++.
 *
 * Firmware is an RV32IM ELF file linked at ACIM_MEMORY_BASE. It starts at its entry point with a0
 * pointing at its AcimTable and sp at the top of memory, so it needs no start-up code. */
#pragma once

#include <stdint.h> /* NOLINT(modernize-deprecated-headers): C includes this file too */

#define ACIM_ABI_VERSION 1U
/* What a program of several phases needs: all that is marked "phases" below. */
#define ACIM_PHASES_ABI_VERSION 2U
#define ACIM_MEMORY_BASE 0x80000000U
#define ACIM_REGISTER_BASE 0x40000000U
/* Read from an empty queue; as a time-out, never; as a weight handle, no weights. */
#define ACIM_NONE 0xffffffffU

/* Byte offsets of the 32-bit registers. A write that sends something stalls until there is room. */
enum AcimRegister {
  ACIM_REG_ABI_VERSION = 0x00,       /* read: the version that the loaded program needs */
  ACIM_REG_SRAM_BYTES = 0x04,        /* read */
  ACIM_REG_ARRAY_ROWS = 0x08,        /* read */
  ACIM_REG_ARRAY_COLUMNS = 0x0c,     /* read */
  ACIM_REG_ARRAY_SELECT = 0x10,      /* write: one of the tile's arrays */
  ACIM_REG_WEIGHT_HANDLE = 0x14,     /* read: what the selected array holds */
  ACIM_REG_CALIBRATION_EPOCH = 0x18, /* read */
  ACIM_REG_HEALTH_EPOCH = 0x1c,      /* read */
  ACIM_REG_QUEUE_DEPTH = 0x20,       /* read: commands that each task's queue holds */
  ACIM_REG_COMMAND_STEPS = 0x24,     /* write: steps of the next command, all in one sample */
  ACIM_REG_COMMAND_TASK = 0x28,      /* write: queues that task's next steps */
  ACIM_REG_COMPLETION = 0x2c,        /* read: takes a completion and gives its task */
  ACIM_REG_CANCEL = 0x30,            /* write: the tile begins no more steps, and drops commands */
  ACIM_REG_RESET = 0x34,             /* write: empties the buffers; this sample comes next */
  ACIM_REG_INBOX_SUBJECT = 0x38,     /* read: takes a mail from the host and gives its subject */
  ACIM_REG_INBOX_VALUE = 0x3c,       /* read: of the mail last taken */
  ACIM_REG_INBOX_DETAIL = 0x40,      /* read: of the mail last taken */
  ACIM_REG_OUTBOX_VALUE = 0x44,      /* write */
  ACIM_REG_OUTBOX_DETAIL = 0x48,     /* write */
  ACIM_REG_OUTBOX_SUBJECT = 0x4c,    /* write: sends the mail to the host */
  ACIM_REG_TIMER = 0x50,             /* write: interrupt after so many cycles, or ACIM_NONE */
  ACIM_REG_PHASE_SAMPLES = 0x54,     /* phases; write: samples of the next turn */
  ACIM_REG_PHASE = 0x58 /* phases; write: opens that phase's buffers and tasks for them */
};

/* Bits of mie and mip. Each stays pending until its cause is taken or rewritten. */
enum AcimInterrupt {
  ACIM_IRQ_MAIL = 1 << 3,       /* machine software */
  ACIM_IRQ_TIMER = 1 << 7,      /* machine timer */
  ACIM_IRQ_COMPLETION = 1 << 11 /* machine external */
};

/* Subjects of mail. */
enum AcimMail {
  /* From the host. */
  ACIM_MAIL_LAUNCH = 1, /* value: samples to run; detail: ACIM_EPOCHS that the driver expects */
  ACIM_MAIL_CANCEL = 2,
  ACIM_MAIL_RESET = 3, /* value: the sample that comes next */
  ACIM_MAIL_BATCH = 9, /* phases; value: the most samples in a turn of the next launch */
  /* To the host. */
  ACIM_MAIL_READY = 4,     /* after start-up, and the answer to a reset */
  ACIM_MAIL_STARTED = 5,   /* the answer to a launch */
  ACIM_MAIL_CANCELLED = 6, /* the answer to a cancel */
  ACIM_MAIL_DONE = 7,      /* every command of the launch has completed */
  ACIM_MAIL_FAULT = 8      /* value: an AcimFault; detail: the task at fault, or ACIM_NONE */
};

#define ACIM_EPOCHS(calibration, health) ((uint32_t)(calibration) << 16 | (uint32_t)(health))

enum AcimFault {
  ACIM_FAULT_NONE = 0,
  ACIM_FAULT_ABI = 1,
  ACIM_FAULT_BUFFER_BOUNDS = 2,
  ACIM_FAULT_REGION_BOUNDS = 3,
  ACIM_FAULT_WEIGHT_HANDLE = 4,
  ACIM_FAULT_CALIBRATION_EPOCH = 5,
  ACIM_FAULT_HEALTH_EPOCH = 6,
  ACIM_FAULT_TIMEOUT = 7, /* the only one from which the host recovers */
  ACIM_FAULT_PROTOCOL = 8 /* mail that its receiver did not expect */
};

/* A part of the tile's SRAM that a task uses. */
struct AcimBuffer {
  uint32_t address;
  uint32_t bytes;
};

/* A rectangle of an array that a task fires, and the weights that it expects there. */
struct AcimRegion {
  uint32_t array;
  uint32_t weight_handle;
  uint32_t row;
  uint32_t rows;
  uint32_t column;
  uint32_t columns;
};

struct AcimTask {
  uint32_t steps; /* in one sample */
  uint32_t buffer_count;
  uint32_t buffers; /* the address of its AcimBuffers */
  uint32_t region_count;
  uint32_t regions; /* the address of its AcimRegions */
  /* The firmware's own, zero at the start. */
  uint32_t issued;
  uint32_t completed;
  uint32_t spare;
};

struct AcimTable {
  uint32_t abi_version;
  uint32_t timeout_cycles;
  uint32_t task_count;
  uint32_t tasks;  /* the address of the AcimTasks, in program order */
  uint32_t phases; /* phases: the address of a uint32_t for each task, which is its phase */
};
