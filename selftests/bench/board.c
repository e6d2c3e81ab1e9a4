// SPDX-License-Identifier: GPL-2.0-only
/* An RK3588, and the wall clock. */
#include "machine.h"

#include <err.h>
#include <fcntl.h>
#include <glob.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>
#include <xf86drm.h>

#include "lib/must.h"
#include "lib/sim.h"
#include "lib/text.h"
#include "lines.h"

#define FIRST_BIG_CORE 4
#define CALL(name, args) drmCommandWriteRead(node, SIM_IOCTL_##name, args, sizeof(*(args)))

const bool machine_is_estimate = false;

static int node = -1;
static struct {
	sem_t started, done;
	void (*work)(void *arg);
	void *arg;
} helper;

static void parallel_for(void *pool, size_t count, void (*work)(void *arg, size_t i), void *arg)
{
	(void)pool;
#pragma omp parallel for schedule(dynamic) num_threads(THREADS)
	for (size_t i = 0; i < count; i++)
		work(arg, i);
}

const struct ork_threads machine_threads = { .parallel_for = parallel_for };

static void await(sem_t *semaphore)
{
	while (sem_wait(semaphore))
		MUST(errno == EINTR);
}

static void *help(void *unused)
{
	for (;;) {
		await(&helper.started);
		helper.work(helper.arg);
		sem_post(&helper.done);
	}
	return unused;
}

void machine_start(void (*work)(void *arg), void *arg)
{
	helper.work = work;
	helper.arg = arg;
	sem_post(&helper.started);
}

void machine_join(void)
{
	await(&helper.done);
}

static void print_files(const char *pattern)
{
	glob_t files = { 0 };

	glob(pattern, GLOB_BRACE, NULL, &files);
	for (size_t i = 0; i < files.gl_pathc; i++) {
		char *text = text_read(files.gl_pathv[i], NULL);

		if (text)
			printf("%s: %.*s\n", files.gl_pathv[i], (int)strcspn(text, "\n"), text);
		free(text);
	}
	globfree(&files);
}

void machine_open(void)
{
	pthread_t thread;
	cpu_set_t big;

	CPU_ZERO(&big);
	for (int cpu = FIRST_BIG_CORE; cpu < FIRST_BIG_CORE + THREADS; cpu++)
		CPU_SET(cpu, &big);
	printf("Wall time of libork %s, with %d threads on %s\n", ork_version(), THREADS,
	       sched_setaffinity(0, sizeof(big), &big) ? "any CPU" : "the Cortex-A76s");
	if (sim_present())
		puts("The NPU is SIMULATED, so these times say nothing about a board");
	print_files("/proc/device-tree/model");
	print_files("/sys/devices/system/cpu/cpufreq/policy*/scaling_{governor,cur_freq}");
	/* The DRAM's clock is the dmc's. */
	print_files("/sys/class/devfreq/*{dmc,npu}/{governor,cur_freq}");
	MUST(!sem_init(&helper.started, 0, 0) && !sem_init(&helper.done, 0, 0));
	MUST(!pthread_create(&thread, NULL, help, NULL));
}

struct counts machine_counts(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (struct counts){ .ns = now.tv_sec * 1000000000ULL + now.tv_nsec };
}

void machine_set_timed(bool timed)
{
	(void)timed;
}

uint64_t machine_take_longest_turn(void)
{
	return 0;
}

void machine_report_plans(void)
{
}

void machine_seed(void *start, size_t size, uint64_t seed)
{
	ork_lines_seed(start, size, seed);
}

size_t machine_landed(const void *start, size_t size, uint64_t seed)
{
	return ork_lines_landed(start, size, seed);
}

void machine_halve_sums(const void *start, size_t size)
{
	(void)start;
	(void)size;
}

void rknpu_open(void)
{
	glob_t nodes = { 0 };

	glob(DRM_DIR_NAME "/" DRM_RENDER_MINOR_NAME "*", 0, NULL, &nodes);
	for (size_t i = 0; i < nodes.gl_pathc && node < 0; i++) {
		int fd = open(nodes.gl_pathv[i], O_RDWR | O_CLOEXEC);
		drmVersionPtr version = fd < 0 ? NULL : drmGetVersion(fd);

		if (version && !strcmp(version->name, "rknpu"))
			node = fd;
		else if (fd >= 0)
			close(fd);
		drmFreeVersion(version);
	}
	globfree(&nodes);
	if (node < 0)
		errx(EXIT_FAILURE, "cannot open rknpu's render node, which the baselines use");
}

void rknpu_close(void)
{
	close(node);
	node = -1;
}

void *rknpu_create(struct sim_mem_create *args)
{
	struct sim_mem_map map = { 0 };
	void *data;

	if (CALL(MEM_CREATE, args))
		return NULL;
	map.handle = args->handle;
	MUST(!CALL(MEM_MAP, &map));
	data = mmap(NULL, args->size, PROT_READ | PROT_WRITE, MAP_SHARED, node, (off_t)map.offset);
	MUST(data != MAP_FAILED);
	return data;
}

void rknpu_destroy(const struct sim_mem_create *created, void *data)
{
	struct sim_mem_destroy args = { .handle = created->handle, .obj_addr = created->obj_addr };

	MUST(!munmap(data, created->size) && !CALL(MEM_DESTROY, &args));
}

bool rknpu_sync(const struct sim_mem_sync *args, const void *data)
{
	struct sim_mem_sync copy = *args;

	(void)data;
	return !CALL(MEM_SYNC, &copy);
}

bool rknpu_reset(void)
{
	struct sim_action args = { .flags = SIM_RESET };

	return !CALL(ACTION, &args);
}

bool rknpu_submit(struct sim_submit *args)
{
	return !CALL(SUBMIT, args);
}
