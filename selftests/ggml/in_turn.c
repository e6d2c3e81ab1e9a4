// SPDX-License-Identifier: MIT
/* Usage: in_turn PROMPT MODEL...  Loads each model in turn, and prints its next token. */
#include <err.h>
#include <llama.h>
#include <stdio.h>
#include <string.h>

#define MAX_TOKENS 256

static void predict(const char *prompt, const char *path)
{
	struct llama_model *model = llama_model_load_from_file(path, llama_model_default_params());
	struct llama_sampler *sampler = llama_sampler_init_greedy();
	const struct llama_vocab *vocab;
	struct llama_context *context;
	llama_token tokens[MAX_TOKENS];
	char piece[64];
	int count;

	if (!model)
		errx(1, "cannot load %s", path);
	vocab = llama_model_get_vocab(model);
	context = llama_init_from_model(model, llama_context_default_params());
	count = llama_tokenize(vocab, prompt, (int)strlen(prompt), tokens, MAX_TOKENS, true, false);
	if (!context || count <= 0 || llama_decode(context, llama_batch_get_one(tokens, count)))
		errx(1, "cannot run %s", path);
	count = llama_token_to_piece(vocab, llama_sampler_sample(sampler, context, -1), piece,
				     sizeof(piece), 0, false);
	printf("%.*s\n", count, piece);
	llama_sampler_free(sampler);
	llama_free(context);
	llama_model_free(model);
}

int main(int argc, char **argv)
{
	llama_backend_init();
	for (int i = 2; i < argc; i++)
		predict(argv[1], argv[i]);
	llama_backend_free();
	return 0;
}
