// SPDX-License-Identifier: GPL-2.0-only
#include "cases.h"

/* clang-format off */

static const struct architecture
	qwen3_1_7b = { qwen3_build, .layers = 28, .hidden = 2048, .ffn = 6144, .heads = 16,
		       .kv_heads = 8, .head = 128, .vocabulary = 151936, .batch = 512 },
	qwen3_4b = { qwen3_build, .layers = 36, .hidden = 2560, .ffn = 9728, .heads = 32,
		     .kv_heads = 8, .head = 128, .vocabulary = 151936, .batch = 512 },
	qwen3_8b = { qwen3_build, .layers = 36, .hidden = 4096, .ffn = 12288, .heads = 32,
		     .kv_heads = 8, .head = 128, .vocabulary = 151936, .batch = 512 },
	whisper_small = { whisper_build, .layers = 12, .hidden = 768, .ffn = 3072, .heads = 12,
			  .kv_heads = 12, .head = 64, .batch = 1500 },
	/* Small enough for the emulator to do all of its arithmetic. */
	tiny = { qwen3_build, .layers = 4, .hidden = 512, .ffn = 1024, .heads = 4,
		 .kv_heads = 2, .head = 128, .vocabulary = 16384, .batch = 64 };

static const struct file_type
	q8_0 = { GGML_TYPE_Q8_0, GGML_TYPE_Q8_0, GGML_TYPE_Q8_0, .mapped = true },
	q4_0 = { GGML_TYPE_Q4_0, GGML_TYPE_Q4_0, GGML_TYPE_Q6_K, .mapped = true },
	q4_k_m = { GGML_TYPE_Q4_K, GGML_TYPE_Q6_K, GGML_TYPE_Q6_K, .mapped = true },
	whisper_f16 = { GGML_TYPE_F16, GGML_TYPE_F16, GGML_TYPE_F16, .mapped = false };

#define PROMPT(tokens) { false, tokens }
#define DECODE(tokens) { true, tokens }
/* Token 64 is the mean of llama-bench's tg128. */
#define SHORT { PROMPT(512), DECODE(64) }
#define LONG { PROMPT(512), PROMPT(2048), PROMPT(4096), DECODE(64), DECODE(512) }
#define INT4 "ORK", { "GGML_ORK_PRECISION=int4" }, SHORT, .calibrated = true
#define EXPANDED "ORK", { 0 }, SHORT, .crowded = true

const struct setup setups[] = {
	{ "qwen3-1.7b", &qwen3_1_7b, &q8_0, "ORK", { 0 }, LONG },
	{ "qwen3-1.7b-q4_k_m", &qwen3_1_7b, &q4_k_m, "ORK", { 0 }, SHORT },
	{ "qwen3-1.7b-expanded-q4_k_m", &qwen3_1_7b, &q4_k_m, EXPANDED },
	{ "qwen3-1.7b-int4", &qwen3_1_7b, &q8_0, INT4 },
	{ "qwen3-1.7b-cpu-q8_0", &qwen3_1_7b, &q8_0, "CPU", { 0 }, SHORT },
	{ "qwen3-1.7b-cpu-q4_k_m", &qwen3_1_7b, &q4_k_m, "CPU", { 0 }, SHORT },
	{ "qwen3-1.7b-cpu-q4_0", &qwen3_1_7b, &q4_0, "CPU", { 0 }, SHORT },
	{ "qwen3-4b", &qwen3_4b, &q8_0, "ORK", { 0 }, LONG },
	{ "qwen3-4b-expanded-q4_k_m", &qwen3_4b, &q4_k_m, EXPANDED },
	{ "qwen3-4b-int4", &qwen3_4b, &q8_0, INT4 },
	{ "qwen3-8b", &qwen3_8b, &q8_0, "ORK", { 0 }, SHORT, .large = true },
	{ "qwen3-8b-expanded-q4_k_m", &qwen3_8b, &q4_k_m, EXPANDED, .large = true },
	{ "qwen3-8b-int4", &qwen3_8b, &q8_0, INT4, .large = true },
	{ "whisper-small", &whisper_small, &whisper_f16, "ORK", { 0 }, { PROMPT(1500) } },
	{ "whisper-small-fp16", &whisper_small, &whisper_f16, "ORK", { "GGML_ORK_PRECISION=fp16" },
	  { PROMPT(1500) } },
	{ "tiny", &tiny, &q8_0, "ORK", { "GGML_ORK_DECODE=npu" }, { PROMPT(128), DECODE(64) } },
	{ 0 }
};

/* clang-format on */
