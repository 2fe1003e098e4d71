/* Firmware that does what a controller should not: it makes every step of a task, and so every
 * firing of an array, a command of its own, and waits for it before it issues that task's next.
 * The array then idles for the whole round trip through the pipeline and the core.
 *
 *   src/firmware/build.sh examples/firmware/every_firing.c examples/firmware/every_firing.elf
 *   acimsim run MODEL.onnx --set controller.firmware=examples/firmware/every_firing.elf
 *
 * It checks nothing and sets no time-out of its own. */
#include "hardware.h"

static struct AcimTask* tasks;
static uint32_t task_count;
static uint32_t samples;
static uint32_t unfinished; /* tasks; zero between launches */

static void launch(void) {
  samples = get(ACIM_REG_INBOX_VALUE);
  for (uint32_t number = 0; number < task_count; ++number) {
    if (tasks[number].steps == 0 || samples == 0) continue;
    tasks[number].issued = 0;    /* steps of the current sample */
    tasks[number].completed = 0; /* samples */
    ++unfinished;
    queue_command(number, 1);
  }
  send_mail(ACIM_MAIL_STARTED);
  if (unfinished == 0) send_mail(ACIM_MAIL_DONE);
}

static void on_completion(uint32_t number) {
  struct AcimTask* task = &tasks[number];
  if (unfinished == 0) return;
  if (++task->issued == task->steps) {
    task->issued = 0;
    ++task->completed;
  }
  if (task->completed < samples) {
    queue_command(number, 1);
  } else if (--unfinished == 0) {
    send_mail(ACIM_MAIL_DONE);
  }
}

static void on_mail(uint32_t subject) {
  if (subject == ACIM_MAIL_LAUNCH) {
    launch();
  } else if (subject == ACIM_MAIL_CANCEL) {
    unfinished = 0;
    set(ACIM_REG_CANCEL, 1);
    send_mail(ACIM_MAIL_CANCELLED);
  } else {
    set(ACIM_REG_RESET, get(ACIM_REG_INBOX_VALUE));
    send_mail(ACIM_MAIL_READY);
  }
}

_Noreturn void start(const struct AcimTable* table) {
  tasks = (struct AcimTask*)table->tasks;
  task_count = table->task_count;
  send_mail(ACIM_MAIL_READY);
  wake_on(ACIM_IRQ_COMPLETION | ACIM_IRQ_MAIL);
  for (;;) {
    if (wait_for_interrupt() & ACIM_IRQ_COMPLETION) {
      on_completion(get(ACIM_REG_COMPLETION));
    } else {
      on_mail(get(ACIM_REG_INBOX_SUBJECT));
    }
  }
}
