// SPDX-License-Identifier: MIT
/*
 * Drives models through llama.h.
 *
 *   model next PROMPT MODEL...   loads each in turn, and prints its next token
 *   model compare TOKENS MODEL   prints the logits' relative RMS distance from the CPU's, after a
 *                                prompt of that length and some single tokens
 *   model adapt TOKENS MODEL [LORA]  the same with that adapter, or else with a control vector;
 *                                and then the distance from the CPU's without it
 *   model save OUTPUT MODEL      saves the model after a prompt
 *   model memory TOKENS MODEL    prints the KiB outside files that a prompt leaves in use
 */
#include <err.h>
#include <llama.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "lib/must.h"
#include "lib/random.h"
#include "lib/text.h"

#define MAX_TOKENS 512
#define STEPS 4

static struct llama_model *model;
static struct llama_context *context;

static void load(const char *path, bool on_cpu)
{
	struct llama_model_params params = llama_model_default_params();
	struct llama_context_params settings = llama_context_default_params();
	static ggml_backend_dev_t none[1];

	params.devices = on_cpu ? none : NULL;
	settings.n_threads = 1;
	settings.n_threads_batch = 1;
	model = llama_model_load_from_file(path, params);
	context = model ? llama_init_from_model(model, settings) : NULL;
	if (!context)
		errx(1, "cannot load %s", path);
}

static void unload(void)
{
	llama_free(context);
	llama_model_free(model);
}

static void adapt(const char *path)
{
	struct llama_adapter_lora *lora = path ? llama_adapter_lora_init(model, path) : NULL;
	int width = llama_model_n_embd(model), layers = llama_model_n_layer(model);
	size_t count = (size_t)width * layers;
	float *directions = must_alloc(count, sizeof(*directions)), scale = 1;

	rng_fill_normal(&(struct rng){ 1 }, directions, count, 1);
	MUST(path ? lora && !llama_set_adapters_lora(context, &lora, 1, &scale)
		  : !llama_set_adapter_cvec(context, directions, count, width, 1, layers));
	free(directions);
}

static void predict(const char *prompt)
{
	const struct llama_vocab *vocab = llama_model_get_vocab(model);
	struct llama_sampler *sampler = llama_sampler_init_greedy();
	llama_token tokens[MAX_TOKENS];
	int count =
		llama_tokenize(vocab, prompt, (int)strlen(prompt), tokens, MAX_TOKENS, true, false);
	char piece[64];

	MUST(count > 0 && !llama_decode(context, llama_batch_get_one(tokens, count)));
	count = llama_token_to_piece(vocab, llama_sampler_sample(sampler, context, -1), piece,
				     sizeof(piece), 0, false);
	printf("%.*s\n", count, piece);
	llama_sampler_free(sampler);
}

/* Returns the logits of each step. */
static float *evaluate(int count, size_t *size)
{
	size_t each = llama_vocab_n_tokens(llama_model_get_vocab(model));
	float *logits = must_alloc(STEPS * each, sizeof(*logits));
	llama_token tokens[MAX_TOKENS + STEPS];

	for (int i = 0; i < count + STEPS; i++)
		tokens[i] = 3 + i * 37 % 256;
	if (llama_model_has_encoder(model))
		MUST(!llama_encode(context, llama_batch_get_one(tokens, count)));
	for (int i = 0; i < STEPS; i++) {
		MUST(!llama_decode(context, llama_batch_get_one(i ? tokens + count + i : tokens,
								i ? 1 : count)));
		memcpy(logits + i * each, llama_get_logits_ith(context, -1),
		       each * sizeof(*logits));
	}
	*size = STEPS * each;
	return logits;
}

static void compare(const float *ours, int count)
{
	double error = 0, total = 0;
	size_t size;
	float *cpus = evaluate(count, &size);

	for (size_t i = 0; i < size; i++) {
		error += pow(ours[i] - cpus[i], 2);
		total += pow(cpus[i], 2);
	}
	MUST(isfinite(error / total));
	printf("%.9f\n", sqrt(error / total));
	free(cpus);
}

int main(int argc, char **argv)
{
	int count = argc > 3 ? (int)strtol(argv[2], NULL, 10) ?: 64 : 0;
	float *logits;
	size_t size;

	MUST(count > 0 && count <= MAX_TOKENS);
	llama_backend_init();
	if (!strcmp(argv[1], "next")) {
		for (int i = 3; i < argc; i++) {
			load(argv[i], false);
			predict(argv[2]);
			unload();
		}
		return 0;
	}
	load(argv[3], false);
	if (!strcmp(argv[1], "adapt"))
		adapt(argv[4]);
	logits = evaluate(count, &size);
	if (!strcmp(argv[1], "save")) {
		llama_model_save_to_file(model, argv[2]);
	} else if (!strcmp(argv[1], "memory")) {
		printf("%zu\n", (size_t)text_number("/proc/self/status", "RssAnon"));
	} else {
		if (!strcmp(argv[1], "adapt")) {
			unload();
			load(argv[3], true);
			adapt(argv[4]);
			compare(logits, count);
		}
		unload();
		load(argv[3], true);
		compare(logits, count);
	}
	unload();
	free(logits);
	return 0;
}
