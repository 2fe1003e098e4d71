/* The firmware for a program of one phase. It keeps each task's queue filled with one command for
 * each sample. */
#define FIRMWARE_ABI ACIM_ABI_VERSION
#include "runtime.h"

/* A task never has more commands under way than its queue holds, so no write waits for an engine
 * and no task is held up behind another. */
static void launch(struct Tile* tile, uint32_t samples, uint32_t epochs) {
  const enum AcimFault fault = check_epochs(epochs);
  if (fault != ACIM_FAULT_NONE) {
    report_fault(fault, ACIM_NONE);
    return;
  }
  const uint32_t depth = get(ACIM_REG_QUEUE_DEPTH);
  tile->samples = samples;
  for (uint32_t number = 0; number < tile->task_count; ++number) {
    struct AcimTask* task = &tile->tasks[number];
    task->issued = task->completed = 0;
    if (task->steps == 0 || samples == 0) continue;
    ++tile->unfinished;
    while (task->issued < samples && task->issued < depth) queue_sample(task, number);
  }
  send_mail(ACIM_MAIL_STARTED);
  note_progress(tile);
}

static void on_completion(struct Tile* tile) {
  const uint32_t number = get(ACIM_REG_COMPLETION);
  if (tile->unfinished == 0) return; /* it was on its way when the launch was cancelled */
  struct AcimTask* task = &tile->tasks[number];
  if (task->issued < tile->samples) queue_sample(task, number);
  if (++task->completed == tile->samples) --tile->unfinished;
  note_progress(tile);
}

static bool take_other_mail(uint32_t subject) {
  (void)subject;
  return false;
}

_Noreturn void start(const struct AcimTable* table) { serve(table); }
