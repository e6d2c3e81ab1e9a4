/* SPDX-License-Identifier: MIT */
/* Which of ggml's operations the NPU takes. */
#ifndef ORK_GGML_CLAIM_H
#define ORK_GGML_CLAIM_H

#include <ggml-backend-impl.h>

bool claim_op(ggml_backend_dev_t device, const struct ggml_tensor *op);
bool claim_buffer_type(ggml_backend_dev_t device, ggml_backend_buffer_type_t type);
/* Has the accelerators that ggml asks before @device decline what it takes. */
void claim_precedence(ggml_backend_dev_t device);

#endif /* ORK_GGML_CLAIM_H */
