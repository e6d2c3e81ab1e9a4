// SPDX-License-Identifier: GPL-2.0-only
/* Asks for the price of a node that has none, which must not return. */
#include "bench/model/estimate/price.h"

int main(void)
{
	struct ggml_context *context = ggml_init((struct ggml_init_params){ 4096, NULL, true });

	price_of(ggml_soft_max(context, ggml_new_tensor_1d(context, GGML_TYPE_F32, 64)), NULL);
	return 0;
}
