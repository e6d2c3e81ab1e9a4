/* SPDX-License-Identifier: MIT */
/* What the backend tells the user, through ggml's log: it never leaves the NPU idle in silence. */
#ifndef ORK_GGML_TALLY_H
#define ORK_GGML_TALLY_H

#include <ggml-impl.h>
#include <ork/ork.h>

/* As warnings, since llama.cpp hides a library's plain information. */
#define say(format, ...) GGML_LOG_WARN("ork: " format "\n", ##__VA_ARGS__)
#define say_error(format, ...) GGML_LOG_ERROR("ork: " format "\n", ##__VA_ARGS__)

void tally_taken(uint64_t bytes, int64_t microseconds);
/* A weight stays on the CPU. The first reason stands for all. */
void tally_left(const struct ggml_tensor *tensor, const char *reason);
void tally_run(const struct ork_report *report);
/* The program only measures a model, with no weights loaded, so no job is to be expected. */
void tally_dry_run(void);

/* Says what was taken and left since the last call, if anything. */
void tally_say_weights(void);
/* For each ggml backend instance. The last one to close says what was run. */
void tally_open(void);
void tally_close(void);

#endif /* ORK_GGML_TALLY_H */
