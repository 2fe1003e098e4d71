/* What both built-in firmwares do: check the tasks against the hardware, answer the host's mail,
 * and sleep in between. The file that includes this defines FIRMWARE_ABI, and the order of the
 * work. */
#pragma once

#include <stdbool.h>

#include "hardware.h"

struct Tile {
  struct AcimTask* tasks;
  uint32_t task_count;
  uint32_t timeout_cycles;
  uint32_t samples;    /* of the current launch */
  uint32_t unfinished; /* tasks with samples left; zero between launches */
};

static void launch(struct Tile* tile, uint32_t samples, uint32_t epochs);
static void on_completion(struct Tile* tile);
/* Returns false for mail that this firmware does not know. */
static bool take_other_mail(uint32_t subject);

static bool fits(uint32_t first, uint32_t size, uint32_t limit) {
  return size <= limit && first <= limit - size;
}

static enum AcimFault check_region(const struct AcimRegion* region) {
  if (!fits(region->row, region->rows, get(ACIM_REG_ARRAY_ROWS)) ||
      !fits(region->column, region->columns, get(ACIM_REG_ARRAY_COLUMNS))) {
    return ACIM_FAULT_REGION_BOUNDS;
  }
  set(ACIM_REG_ARRAY_SELECT, region->array);
  return get(ACIM_REG_WEIGHT_HANDLE) == region->weight_handle ? ACIM_FAULT_NONE
                                                              : ACIM_FAULT_WEIGHT_HANDLE;
}

static enum AcimFault check_task(const struct AcimTask* task) {
  const struct AcimBuffer* buffers = (const struct AcimBuffer*)task->buffers;
  for (uint32_t i = 0; i < task->buffer_count; ++i) {
    if (!fits(buffers[i].address, buffers[i].bytes, get(ACIM_REG_SRAM_BYTES))) {
      return ACIM_FAULT_BUFFER_BOUNDS;
    }
  }
  const struct AcimRegion* regions = (const struct AcimRegion*)task->regions;
  for (uint32_t i = 0; i < task->region_count; ++i) {
    const enum AcimFault fault = check_region(&regions[i]);
    if (fault != ACIM_FAULT_NONE) return fault;
  }
  return ACIM_FAULT_NONE;
}

/* Reports ready, or the first fault. */
static void check_table(const struct AcimTable* table) {
  if (table->abi_version != FIRMWARE_ABI || get(ACIM_REG_ABI_VERSION) != FIRMWARE_ABI) {
    report_fault(ACIM_FAULT_ABI, ACIM_NONE);
    return;
  }
  const struct AcimTask* tasks = (const struct AcimTask*)table->tasks;
  for (uint32_t number = 0; number < table->task_count; ++number) {
    const enum AcimFault fault = check_task(&tasks[number]);
    if (fault != ACIM_FAULT_NONE) {
      report_fault(fault, number);
      return;
    }
  }
  send_mail(ACIM_MAIL_READY);
}

static enum AcimFault check_epochs(uint32_t expected) {
  const uint32_t differing =
      expected ^ ACIM_EPOCHS(get(ACIM_REG_CALIBRATION_EPOCH), get(ACIM_REG_HEALTH_EPOCH));
  if ((differing & ~ACIM_EPOCHS(0, UINT16_MAX)) != 0) return ACIM_FAULT_CALIBRATION_EPOCH;
  return differing != 0 ? ACIM_FAULT_HEALTH_EPOCH : ACIM_FAULT_NONE;
}

static void queue_sample(struct AcimTask* task, uint32_t number) {
  queue_command(number, task->steps);
  ++task->issued;
}

/* After any progress: the time-out starts afresh, or the launch is over. */
static void note_progress(const struct Tile* tile) {
  if (tile->unfinished != 0) {
    set(ACIM_REG_TIMER, tile->timeout_cycles);
  } else {
    set(ACIM_REG_TIMER, ACIM_NONE);
    send_mail(ACIM_MAIL_DONE);
  }
}

static void cancel(struct Tile* tile) {
  set(ACIM_REG_TIMER, ACIM_NONE);
  set(ACIM_REG_CANCEL, 1);
  tile->unfinished = 0;
}

/* Blames the task that is furthest behind. */
static void on_timeout(struct Tile* tile) {
  uint32_t slowest = ACIM_NONE;
  uint32_t least = ACIM_NONE;
  for (uint32_t number = 0; number < tile->task_count; ++number) {
    const struct AcimTask* task = &tile->tasks[number];
    if (task->completed < task->issued && task->completed < least) {
      slowest = number;
      least = task->completed;
    }
  }
  cancel(tile);
  report_fault(ACIM_FAULT_TIMEOUT, slowest);
}

static void on_mail(struct Tile* tile) {
  const uint32_t subject = get(ACIM_REG_INBOX_SUBJECT);
  switch (subject) {
    case ACIM_MAIL_LAUNCH:
      launch(tile, get(ACIM_REG_INBOX_VALUE), get(ACIM_REG_INBOX_DETAIL));
      break;
    case ACIM_MAIL_CANCEL:
      cancel(tile);
      send_mail(ACIM_MAIL_CANCELLED);
      break;
    case ACIM_MAIL_RESET:
      set(ACIM_REG_RESET, get(ACIM_REG_INBOX_VALUE));
      send_mail(ACIM_MAIL_READY);
      break;
    default:
      if (!take_other_mail(subject)) report_fault(ACIM_FAULT_PROTOCOL, ACIM_NONE);
  }
}

static _Noreturn void serve(const struct AcimTable* table) {
  check_table(table);
  struct Tile tile = {.tasks = (struct AcimTask*)table->tasks,
                      .task_count = table->task_count,
                      .timeout_cycles = table->timeout_cycles};
  wake_on(ACIM_IRQ_COMPLETION | ACIM_IRQ_MAIL | ACIM_IRQ_TIMER);
  for (;;) {
    /* Completions come first, so that none is left over from before a reset. */
    const uint32_t pending = wait_for_interrupt();
    if (pending & ACIM_IRQ_COMPLETION) {
      on_completion(&tile);
    } else if (pending & ACIM_IRQ_MAIL) {
      on_mail(&tile);
    } else if (pending & ACIM_IRQ_TIMER) {
      on_timeout(&tile);
    }
  }
}
