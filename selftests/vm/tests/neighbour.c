// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: neighbour [--crowd] COMMAND...
 *
 * Stands for an RKNN service. While COMMAND runs, it gives rknpu a small job every 30 ms, on core
 * masks 0, 1, 2 and 4 in turn. It fails if COMMAND does, or unless every result was right.
 *
 * A crowd is three of them. One is in address space 1 if rknpu can share spaces, and another is
 * killed and started again every 300 ms or so.
 */
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/must.h"
#include "rknn.h"

#define PERIOD_US 30000
#define LIFE_US 300000

static struct {
	_Atomic unsigned int right, wrong;
	_Atomic bool over;
} * tally;

static void serve(struct rknn *rknn)
{
	static const uint32_t masks[] = { 0, 1, 2, 4 };

	for (unsigned int job = 0; job < 4 || !tally->over; job++) {
		if (rknn_run(rknn, masks[(getpid() + job) % 4], 0))
			tally->right++;
		else
			tally->wrong++;
		usleep(PERIOD_US);
	}
}

static pid_t start(uint32_t space)
{
	pid_t child = fork();
	struct rknn rknn;

	MUST(child >= 0);
	if (child)
		return child;
	MUST(!prctl(PR_SET_PDEATHSIG, SIGKILL));
	rknn = rknn_open(space);
	serve(&rknn);
	_exit(0);
}

static int reap(pid_t child)
{
	int status;

	MUST(waitpid(child, &status, 0) == child);
	return status;
}

int main(int argc, char **argv)
{
	bool crowd = argc > 1 && !strcmp(argv[1], "--crowd");
	/* This stays open, so that rknpu counts as shared from COMMAND's start. */
	const struct rknn rknn = { .fd = npu_open_driver("rknpu") };
	bool spaces = rknn_action(&rknn, SIM_GET_DRIVER_VERSION, 0) >= 908;
	pid_t command, first, second = 0;
	struct rng rng = { 1 };
	unsigned int kills = 0;
	int status;

	tally = mmap(NULL, sizeof(*tally), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		     0);
	MUST(argc > 1 + crowd && tally != MAP_FAILED);
	first = start(0);
	if (crowd)
		second = start(spaces);
	MUST(!posix_spawnp(&command, argv[1 + crowd], NULL, NULL, argv + 1 + crowd, environ));
	while (!waitpid(command, &status, crowd ? WNOHANG : 0)) {
		pid_t victim = start(spaces ? kills % 2 : 0);

		usleep(rng_range(&rng, 0, 2 * LIFE_US));
		MUST(!kill(victim, SIGKILL) && WTERMSIG(reap(victim)) == SIGKILL);
		kills++;
	}
	tally->over = true;
	status |= reap(first) | (crowd ? reap(second) : 0);
	printf("# neighbours: %u of %u jobs right, and %u kills\n", tally->right,
	       tally->right + tally->wrong, kills);
	return status || tally->wrong;
}
