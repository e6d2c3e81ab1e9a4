/* SPDX-License-Identifier: GPL-2.0-only */
/* Where a task's time goes. Whatever the clock counts belongs to the step last entered. */
#ifndef MODEL_STEPS_H
#define MODEL_STEPS_H

#include <stdbool.h>

/* What follows counts that many times in the @whole task, and in the mean @layer of a batch. */
void steps_begin(double whole, double layer);
void steps_end(void);
bool steps_are_counted(void);
/* Both return the step before. Steps of one name are one step. */
int steps_enter(const char *format, ...) __attribute__((format(printf, 1, 2)));
int steps_return(int step);
void steps_print(void);

#endif /* MODEL_STEPS_H */
