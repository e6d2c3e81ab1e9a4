/* SPDX-License-Identifier: MIT */
/*
 * The buffer type that llama.cpp loads weights into. It is not host memory, so each weight is
 * handed over whole, before the CPU has rearranged it, and need not be kept once it is packed.
 */
#ifndef ORK_GGML_BUFFER_H
#define ORK_GGML_BUFFER_H

#include <ggml-backend-impl.h>

extern const struct ggml_backend_buffer_type_i buffer_type_interface;

#endif /* ORK_GGML_BUFFER_H */
