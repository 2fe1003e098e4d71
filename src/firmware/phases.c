/* The firmware for a program of several phases. It takes a batch of samples through the tasks of
 * one phase, and then through those of the next, which follow them in the table. */
#define FIRMWARE_ABI ACIM_PHASES_ABI_VERSION
#include "runtime.h"

static const uint32_t* phases; /* of each task */
static uint32_t batch = 1;
static uint32_t batch_first; /* the samples of the launch that take their turn */
static uint32_t batch_end;
static uint32_t next_task; /* the first of the next phase */
static uint32_t at_work;   /* tasks of this phase that have yet to complete the batch */

static void next_batch(const struct Tile* tile) {
  batch_first = batch_end;
  batch_end = tile->samples - batch_first < batch ? tile->samples : batch_first + batch;
  next_task = 0;
}

static void next_phase(struct Tile* tile) {
  if (next_task == tile->task_count) next_batch(tile);
  const uint32_t phase = phases[next_task];
  const uint32_t depth = get(ACIM_REG_QUEUE_DEPTH);
  set(ACIM_REG_PHASE_SAMPLES, batch_end - batch_first);
  set(ACIM_REG_PHASE, phase);
  for (; next_task < tile->task_count && phases[next_task] == phase; ++next_task) {
    struct AcimTask* task = &tile->tasks[next_task];
    task->issued = task->completed = batch_first;
    ++at_work;
    while (task->issued < batch_end && task->issued - batch_first < depth)
      queue_sample(task, next_task);
  }
}

static void launch(struct Tile* tile, uint32_t samples, uint32_t epochs) {
  const enum AcimFault fault = check_epochs(epochs);
  if (fault != ACIM_FAULT_NONE) {
    report_fault(fault, ACIM_NONE);
    return;
  }
  tile->samples = samples;
  if (samples != 0) {
    tile->unfinished = tile->task_count;
    at_work = batch_end = 0;
    next_batch(tile);
    next_phase(tile);
  }
  send_mail(ACIM_MAIL_STARTED);
  note_progress(tile);
}

static void go_on(struct Tile* tile, uint32_t number) {
  struct AcimTask* task = &tile->tasks[number];
  if (task->issued < batch_end) queue_sample(task, number);
  if (++task->completed < batch_end) return;
  if (batch_end == tile->samples) --tile->unfinished;
  if (--at_work == 0 && tile->unfinished != 0) next_phase(tile);
}

static void on_completion(struct Tile* tile) {
  const uint32_t number = get(ACIM_REG_COMPLETION);
  if (tile->unfinished == 0) return; /* it was on its way when the launch was cancelled */
  go_on(tile, number);
  note_progress(tile);
}

static bool take_other_mail(uint32_t subject) {
  if (subject != ACIM_MAIL_BATCH) return false;
  batch = get(ACIM_REG_INBOX_VALUE);
  return true;
}

_Noreturn void start(const struct AcimTable* table) {
  phases = (const uint32_t*)table->phases;
  serve(table);
}
