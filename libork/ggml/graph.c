// SPDX-License-Identifier: MIT
/* Takes a whole graph, node by node. The CPU gets every operation that is not in the table. */
#include "backend.h"

static const struct operation {
	const char *name;
	void (*run)(struct pass *pass, int at);
} operations[] = {
	{ "FLASH_ATTN_EXT", attention_run }, { "MUL_MAT", fusion_run },
	{ "MUL_MAT_ID", matmul_run },	     { "NORM", fusion_run },
	{ "RMS_NORM", fusion_run },
};

static void dispatch(struct pass *pass, int at)
{
	struct ggml_tensor *node = pass->graph->nodes[at];

	for (size_t i = 0; i < ARRAY_SIZE(operations); i++) {
		if (is_op(node, operations[i].name)) {
			operations[i].run(pass, at);
			return;
		}
	}
	cpu_queue(pass->cpu, node, NULL);
}

static void survey(struct pass *pass)
{
	homes_look_at_files();
	pass->narrow = cost_is_narrow(pass->graph);
	/* A model may come in several graphs, so some of it may be int4 already. */
	if (!imatrix_judge(pass))
		weights_drop_refused();
}

enum ggml_status graph_compute(struct cpu *cpu, struct ggml_cgraph *graph)
{
	struct pass pass = { cpu, graph, checked(calloc(graph->n_nodes + 1, sizeof(void *))),
			     .narrow = false };

	LOCKED(survey(&pass));
	cpu_begin(cpu, graph);
	for (int i = 0; i < graph->n_nodes; i++) {
		const struct ggml_tensor *node = graph->nodes[i];

		if (!pass.results[i] && is_wanted(node) && !is_view(node))
			dispatch(&pass, i);
		if (pass.results[i] && pass.results[i] != node->data) {
			cpu_flush(cpu);
			memcpy(node->data, pass.results[i], ggml.nbytes(node));
			free(pass.results[i]);
		}
	}
	free(pass.results);
	rope_forget(&pass);
	LOCKED(report_graph());
	return cpu_end(cpu);
}
