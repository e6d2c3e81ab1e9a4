/* SPDX-License-Identifier: MIT */
/* The process's one libork context, the two settings, and the threads that libork borrows. */
#ifndef ORK_GGML_NPU_H
#define ORK_GGML_NPU_H

#include <ork/linear.h>
#include <stdbool.h>

/* Set by npu_open(), and constant from then on. */
extern struct npu {
	struct ork_context *context;
	enum ork_precision precision;
	bool cpu_decodes;
} npu;

/* Does nothing the second time. */
int npu_open(struct ork_error *err);
/* @count must outlive the result. */
struct ork_threads npu_threads(int *count);
/* Fills in @err as libork would, and returns @code. */
__attribute__((format(printf, 3, 4))) int npu_fail(struct ork_error *err, int code,
						   const char *format, ...);

#endif /* ORK_GGML_NPU_H */
