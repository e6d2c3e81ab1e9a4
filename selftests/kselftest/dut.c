// SPDX-License-Identifier: MIT
#include "dut.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

struct dut dut;

const struct ork_program small[ORK_FORM_COUNT] = {
	{ .form = ORK_FORM_I8, .rows = 5, .k = 96, .n = 64 },
	{ .form = ORK_FORM_F16, .rows = 3, .k = 64, .n = 48 },
	{ .form = ORK_FORM_I4, .rows = 6, .k = 96, .n = 128 },
	{ .form = ORK_FORM_I4_BATCH, .rows = 3, .k = 128, .n = 64 },
	{ .form = ORK_FORM_I8_NATIVE, .rows = 5, .k = 96, .n = 64 },
	{ .form = ORK_FORM_F16_NATIVE, .rows = 12, .k = 64, .n = 48 },
	{ .form = ORK_FORM_I4_PANEL, .rows = 16, .k = 96, .n = 128 },
};

static struct rig *rigs[128];
static size_t rig_count;
static uint64_t violations_before, objects_before, mapped_before;
static _Atomic unsigned int ticks;
static struct {
	pthread_t thread;
	const pthread_t *targets;
	unsigned int count, period_ms;
	_Atomic bool running;
} ticker;

uint64_t dut_stat(const char *name)
{
	return dut.scripted ? sim_stat(name) : 0;
}

void dut_share(bool shared)
{
	static int vendor_fd;

	if (dut.emulated) {
		sim_command("users %d", shared);
	} else if (shared) {
		vendor_fd = npu_open_driver("rknpu");
		MUST(vendor_fd >= 0);
	} else {
		MUST(!close(vendor_fd));
	}
}

static void adopt(int fd)
{
	if (fd < 0)
		must_fail(__FILE__, __LINE__, "open ork_npu's render node; try `ork doctor`");
	dut.fd = fd;
	dut.limits = npu_query(fd);
	dut.cores = dut.limits.core_count;
}

void dut_open(void)
{
	const char *risky = getenv("ORK_SELFTEST_RISKY");

	/* A test ends in _exit(), which flushes nothing. */
	MUST(!setvbuf(stdout, NULL, _IONBF, 0));
	dut.simulated = sim_present();
	dut.emulated = sim_emulated();
	if (dut.simulated) {
		violations_before = sim_stat("violations");
		objects_before = sim_stat("objects");
		mapped_before = sim_stat("mapped_bytes");
	}

	adopt(npu_open());
	dut.shared = npu_shared(dut.fd);
	dut.scripted = dut.simulated && !dut.shared;
	dut.risky = dut.simulated || (risky && strcmp(risky, "1") == 0);
}

void dut_reopen(void)
{
	int fd;

	dut_hang_up();
	MUST(EVENTUALLY((fd = npu_open()) >= 0));
	adopt(fd);
}

void dut_hang_up(void)
{
	while (rig_count) {
		rigs[--rig_count]->fd = -1;
		rig_free(rigs[rig_count]);
	}
	if (dut.fd >= 0)
		MUST(!close(dut.fd));
	dut.fd = -1;
}

static bool holds(bool condition, const char *complaint)
{
	if (!condition)
		printf("# %s\n", complaint);
	return condition;
}

bool dut_close(void)
{
	bool clean;

	dut_hang_up();
	if (!dut.simulated)
		return true;
	clean = holds(EVENTUALLY(sim_stat("objects") <= objects_before &&
				 sim_stat("mapped_bytes") <= mapped_before),
		      "device memory is left behind");
	clean &=
		holds(sim_stat("violations") == violations_before, "the simulator saw a violation");
	clean &= holds(!sim_stat("faults_armed"), "a fault never fired");
	sim_command("clear");
	return clean;
}

struct rig *dut_keep(struct rig *rig)
{
	MUST(rig_count < sizeof(rigs) / sizeof(void *));
	rigs[rig_count++] = rig;
	return rig;
}

struct rig *dut_plan(struct ork_program shape, uint32_t cores, uint32_t tasks)
{
	return dut_keep(rig_plan(dut.fd, shape, cores, tasks));
}

struct rig *dut_rig(struct ork_program shape, uint32_t cores, uint32_t tasks)
{
	return rig_build(dut_plan(shape, cores, tasks));
}

void dut_submit_stuck(struct rig *rig, uint32_t reruns)
{
	uint64_t fired = sim_stat("faults_fired");

	sim_command("fault stall");
	MUST(!rig_submit(rig, 0, reruns));
	/* The emulator starts a job only when it is drained. */
	if (!dut.emulated)
		MUST(EVENTUALLY(sim_stat("faults_fired") > fired));
}

pid_t dut_spawn(bool (*body)(unsigned int argument), unsigned int argument)
{
	pid_t child = fork();

	MUST(child >= 0);
	if (child)
		return child;
	MUST(!prctl(PR_SET_PDEATHSIG, SIGKILL));
	dut_reopen();
	_exit(!body(argument));
}

int dut_reap(pid_t child)
{
	int status;

	MUST(TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child);
	return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

int64_t now_ns(void)
{
	struct timespec now;

	MUST(!clock_gettime(CLOCK_MONOTONIC, &now));
	return now.tv_sec * 1000 * MS + now.tv_nsec;
}

void sleep_ms(unsigned int ms)
{
	struct timespec left = { ms / 1000, ms % 1000 * MS };

	MUST(!TEMP_FAILURE_RETRY(nanosleep(&left, &left)));
}

static void tick(int number)
{
	ticks += number == SIGUSR1;
}

static void *send_ticks(void *unused)
{
	for (unsigned int i = 0; ticker.running; i++) {
		sleep_ms(ticker.period_ms);
		pthread_kill(ticker.targets[i % ticker.count], SIGUSR1);
	}
	return unused;
}

/* From a thread, since an interval timer leaves a slow VM no time between two signals. */
void start_ticking(const pthread_t *threads, unsigned int count, unsigned int period_ms,
		   int sigaction_flags)
{
	struct sigaction action = { .sa_handler = tick, .sa_flags = sigaction_flags };

	MUST(!sigaction(SIGUSR1, &action, NULL));
	ticker.targets = threads;
	ticker.count = count;
	ticker.period_ms = period_ms;
	ticker.running = true;
	MUST(!pthread_create(&ticker.thread, NULL, send_ticks, NULL));
}

unsigned int stop_ticking(void)
{
	ticker.running = false;
	MUST(!pthread_join(ticker.thread, NULL));
	return atomic_exchange(&ticks, 0);
}
