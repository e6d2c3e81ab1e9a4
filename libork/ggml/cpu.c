// SPDX-License-Identifier: MIT
/*
 * The CPU's share of a graph. libork's loops go through the same backend as custom nodes, so there
 * is one pool of threads, of whichever kind the program's ggml was built with.
 */
#include <unistd.h>

#include "../threads/cores.h"
#include "../threads/loop.h"
#include "backend.h"

#define MAX_QUEUED 128
#define DEFAULT_THREADS 4

struct cpu {
	void *words[ABI_WORDS]; /* to ggml, this is one instance of our backend */
	ggml_backend_t backend;
	void *pool;
	pid_t pool_owner;
	int threads, pool_threads;
	ggml_abort_callback abort;
	void *abort_data;
	cpu_set_t cores; /* empty leaves the threads where the user put them */
	cpu_set_t callers; /* to give back */
	enum ggml_status status;
	struct loop loop;
	struct ggml_tensor loop_node, *nodes[MAX_QUEUED], changed[MAX_QUEUED];
	WHOLE(struct ggml_cgraph) queue;
};

void *cpu_function(const char *name)
{
	return ggml.cpu->reg->iface.get_proc_address(ggml.cpu->reg, name);
}

#define CALL(result, name, ...) ((result(*)(__VA_ARGS__))checked(cpu_function("ggml_" #name)))

static void run_loop(struct ggml_tensor *node, int thread, int threads, void *loop)
{
	take_turns(loop);
}

struct cpu *cpu_create(void)
{
	struct ggml_context *context = ggml.init((struct ggml_init_params){ .mem_size = 4096 });
	struct cpu *cpu = checked(calloc(1, sizeof(*cpu)));

	cpu->loop_node = *ggml.custom_4d(context, GGML_TYPE_F32, 1, 1, 1, 1, NULL, 0, run_loop, -1,
					 &cpu->loop);
	cpu->loop_node.flags |= FLAG_COMPUTE;
	ggml.free(context);
	cpu->queue.known.nodes = cpu->nodes;
	ork_find_big_cores(&cpu->cores);
	cpu_set_threads(cpu, DEFAULT_THREADS);
	return cpu;
}

/* The child of a fork() has none of the threads, and would wait for them for ever. */
static void free_pool(struct cpu *cpu)
{
	ggml.backend_free(cpu->backend);
	if (cpu->pool_owner == getpid())
		CALL(void, threadpool_free, void *)(cpu->pool);
}

void cpu_destroy(struct cpu *cpu)
{
	free_pool(cpu);
	free(cpu);
}

void cpu_set_threads(struct cpu *cpu, int count)
{
	cpu->threads = MAX(MIN(count, CPU_COUNT(&cpu->cores) ?: count), 1);
}

void cpu_set_abort(struct cpu *cpu, ggml_abort_callback callback, void *data)
{
	cpu->abort = callback;
	cpu->abort_data = data;
}

static void renew_pool(struct cpu *cpu)
{
	WHOLE(struct ggml_threadpool_params) params;

	free_pool(cpu);
	ggml.threadpool_params_init(&params.known, cpu->threads);
	for (size_t core = 0; core < ARRAY_SIZE(params.known.cpumask); core++)
		params.known.cpumask[core] = CPU_ISSET(core, &cpu->cores);
	cpu->pool = checked(CALL(void *, threadpool_new, void *)(&params));
	cpu->pool_threads = cpu->threads;
	cpu->pool_owner = getpid();
	cpu->backend = checked(ggml.backend_dev_init(ggml.cpu, NULL));
	CALL(void, backend_cpu_set_threadpool, ggml_backend_t, void *)(cpu->backend, cpu->pool);
}

void cpu_begin(struct cpu *cpu, const struct ggml_cgraph *graph)
{
	if (CPU_COUNT(&cpu->cores) && !sched_getaffinity(0, sizeof(cpu->callers), &cpu->callers))
		sched_setaffinity(0, sizeof(cpu->cores), &cpu->cores);
	if (cpu->threads > cpu->pool_threads || cpu->pool_owner != getpid())
		renew_pool(cpu);
	CALL(void, backend_set_n_threads, ggml_backend_t, int)(cpu->backend, cpu->threads);
	CALL(void, backend_set_abort_callback, ggml_backend_t, ggml_abort_callback, void *)
	(cpu->backend, cpu->abort, cpu->abort_data);
	/* By these the CPU sees which nodes it may fuse. */
	cpu->queue.known.use_counts = graph->use_counts;
	cpu->queue.known.visited_hash_set = graph->visited_hash_set;
	cpu->status = GGML_STATUS_SUCCESS;
}

bool cpu_flush(struct cpu *cpu)
{
	if (cpu->queue.known.n_nodes && !cpu->status)
		cpu->status = ggml.backend_graph_compute(cpu->backend, &cpu->queue.known);
	cpu->queue.known.n_nodes = 0;
	return !cpu->status;
}

void cpu_queue(struct cpu *cpu, struct ggml_tensor *node, struct ggml_tensor *weight)
{
	int at = cpu->queue.known.n_nodes++;

	cpu->nodes[at] = weight ? memcpy(&cpu->changed[at], node, sizeof(*node)) : node;
	if (weight)
		cpu->changed[at].src[0] = weight;
	if (at + 1 == MAX_QUEUED)
		cpu_flush(cpu);
}

enum ggml_status cpu_end(struct cpu *cpu)
{
	cpu_flush(cpu);
	if (CPU_COUNT(&cpu->cores))
		sched_setaffinity(0, sizeof(cpu->callers), &cpu->callers);
	return cpu->status;
}

void cpu_for(void *pool, size_t count, void (*work)(void *arg, size_t i), void *arg)
{
	struct cpu *cpu = pool;

	cpu->loop = (struct loop){ .work = work, .arg = arg, .count = count };
	cpu_queue(cpu, &cpu->loop_node, NULL);
	/* An aborted graph starts no more nodes, but libork counts on its loop. */
	if (!cpu_flush(cpu))
		take_turns(&cpu->loop);
}
