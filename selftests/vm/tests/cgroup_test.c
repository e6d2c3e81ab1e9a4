// SPDX-License-Identifier: MIT
/* Under a cgroup's memory limit, every way to make a weight is refused instead of killed. */
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/layer.h"
#include "lib/must.h"
#include "lib/text.h"

/* As under systemd, the limit is an ancestor's. */
#define LIMITED "/sys/fs/cgroup/ork_npu_limited"
#define LIMIT (24 << 20)
#define K 1024
#define MOST 4096

static struct ork_context *context;
static void *zeros;

static int pack_layer(uint32_t n, struct ork_error *err)
{
	const struct ork_linear_source source = { .precision = ORK_PRECISION_INT8, .k = K, .n = n };
	struct ork_linear *layer;

	return ork_linear_pack(context, &source, 1, NULL, &layer, err);
}

static int pack_weight(uint32_t n, struct ork_error *err)
{
	const struct ork_weight_source source = { .type = ORK_I8, .k = K, .n = n, .data = zeros };
	struct ork_weight *weight;

	return ork_weight_pack(context, &source, &weight, err);
}

static void fill_memory(int (*pack)(uint32_t n, struct ork_error *err), uint32_t n)
{
	struct layer l = LAYER(ORK_PRECISION_INT8, 2, 256, 64);
	struct ork_error err;
	size_t made = 0;

	MUST(text_write(LIMITED "/service/cgroup.procs", "0"));
	MUST(!ork_context_create(NULL, &context, NULL));
	zeros = must_alloc(K, n);
	layer_pack(&l, 1, context);
	MUST(ork_memory_room() < LIMIT);
	while (made < MOST && !pack(n, &err))
		made++;
	printf("# %zu weights of %u KiB\n", made, n);
	MUST(made < MOST && err.code == -ENOMEM && strstr(err.message, "cgroup"));
	MUST((size_t)K * n > LIMIT ? !made : made * K * n > LIMIT / 4);
	MUST(!layer_run(&l, context) && layer_error(&l) < layer_tolerance[l.precision]);
	ork_context_destroy(context);
}

int main(void)
{
	static const uint32_t widths[] = { 64, 2048, 32768 };
	int status, failed = 0;

	setbuf(stdout, NULL);
	MUST(text_write("/sys/fs/cgroup/cgroup.subtree_control", "+memory"));
	MUST(!mkdir(LIMITED, 0755) && !mkdir(LIMITED "/service", 0755));
	MUST(text_write(LIMITED "/memory.max", "24M"));
	printf("1..%zu\n", 2 * COUNT(widths));
	for (size_t i = 0; i < 2 * COUNT(widths); i++) {
		if (!fork()) {
			fill_memory(i % 2 ? pack_weight : pack_layer, widths[i / 2]);
			return 0;
		}
		MUST(wait(&status) > 0);
		printf("%sok %zu %s, N = %u\n", status ? "not " : "", i + 1,
		       i % 2 ? "weights" : "layers", widths[i / 2]);
		failed |= status;
	}
	MUST(!rmdir(LIMITED "/service") && !rmdir(LIMITED));
	return !!failed;
}
