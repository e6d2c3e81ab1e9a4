// SPDX-License-Identifier: MIT
/* What ork top and ork info say of a client. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/layer.h"
#include "lib/must.h"
#include "lib/sim.h"

static struct layer layer = LAYER(ORK_PRECISION_INT8, 4, 256, 64);
static struct ork_context *contexts[2];
static atomic_bool working = true;
static int count, failed;

static void *work(__attribute__((unused)) void *unused)
{
	while (working)
		MUST(!layer_run(&layer, contexts[0]));
	return NULL;
}

/* Each @pattern is an extended regular expression that one line must match. $PPID is our pid. */
static void shows(const char *name, const char *command, const char *patterns)
{
	char script[1024];
	bool wrong;

	snprintf(script, sizeof(script),
		 "%s >/tmp/top && sed 's/^/# /' /tmp/top && for pattern in %s; do "
		 "[ $(grep -cE \"$pattern\" /tmp/top) = 1 ] || exit; done",
		 command, patterns);
	wrong = system(script);
	printf("%sok %d %s\n", wrong ? "not " : "", ++count, name);
	failed |= wrong;
}

int main(void)
{
	const struct ork_linear_source source = { .precision = ORK_PRECISION_INT8,
						  .k = 4096,
						  .n = 6144 };
	struct ork_linear *large;
	pthread_t worker;
	pid_t child;

	setbuf(stdout, NULL);
	shows("nobody", "ork top --json", "'load_percent.: 0.00' 'processes.: \\[\\]'");

	/* 48 MiB, in two open files, which a child has too. */
	MUST(!prctl(PR_SET_NAME, "a\"\\\033[2J\n"));
	for (size_t i = 0; i < COUNT(contexts); i++)
		MUST(!ork_context_create(NULL, &contexts[i], NULL) &&
		     !ork_linear_pack(contexts[i], &source, 1, NULL, &large, NULL));
	layer_pack(&layer, 1, contexts[0]);
	sim_command("fault drop times=2");
	MUST(!layer_run(&layer, contexts[0]));
	child = fork();
	MUST(child >= 0);
	if (!child)
		pause();
	shows("an idle client", "ork top",
	      "'^load: 0.0%$' '2J' \"^ *$PPID a[?]{3}.2J[?] +(4[89]|5.)[.]. +0.0 +2 +2$\"");
	shows("ork info", "ork info",
	      "\"^clients: .*pid $PPID., with [23].[.]\" \"^ .*pid $PPID., with [23].[.]\"");
	shows("another user", "su user -c 'ork top'", "'root sees all'");

	MUST(!pthread_create(&worker, NULL, work, NULL));
	shows("a busy client, beside a user of rknpu", "neighbour ork top --json",
	      "'load_percent.: ([1-9]|0.[1-9])' 'shared_with.*neighbour' "
	      "\"pid.: $PPID, .name.: .a[?]{3}.2J[?]., .bytes.: 5[0-9]{7}, .percent.: ([1-9]|0.[1-9])\"");
	working = false;
	MUST(!pthread_join(worker, NULL) && !kill(child, SIGKILL) && wait(NULL) == child);
	printf("1..%d\n", count);
	return failed;
}
