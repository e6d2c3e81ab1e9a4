/* SPDX-License-Identifier: MIT */
/*
 * The CPU multiplies some types much faster from a layout of its own, such as CPU_REPACK. A weight
 * that we hand back gets that layout, as it would have without us.
 */
#ifndef ORK_GGML_REPACK_H
#define ORK_GGML_REPACK_H

#include <ggml-backend-impl.h>

/* Moves @tensor, without its bytes, into a new buffer of such a type. NULL if none suits it. */
ggml_backend_buffer_t repack_move(struct ggml_tensor *tensor);

#endif /* ORK_GGML_REPACK_H */
