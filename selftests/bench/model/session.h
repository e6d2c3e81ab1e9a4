/* SPDX-License-Identifier: GPL-2.0-only */
/* A setup's model on its device. The backend reads its settings once, so a process has one. */
#ifndef MODEL_SESSION_H
#define MODEL_SESSION_H

#include "cases.h"

/* The model is left for the end of the process to free. */
void session_open(const struct setup *setup);
/* Returns the task's nanoseconds. */
double session_time(struct task task);

#endif /* MODEL_SESSION_H */
