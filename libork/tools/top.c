// SPDX-License-Identifier: MIT
/* ork top: what each process does with the NPU. It never opens the device, which would wake it. */
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "cli.h"
#include "clients.h"
#include "neighbours.h"

/* Between two looks at the clients: one entry for each process, whose time is that of the span. */
struct span {
	struct clients processes;
	double ns, busy_ns;
};

static double now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void add(struct span *span, struct client client, const struct clients *before)
{
	struct client *sum = &span->processes.list[span->processes.count];

	for (size_t i = 0; i < before->count; i++)
		if (before->list[i].id == client.id)
			client.busy_ns -= MIN(client.busy_ns, before->list[i].busy_ns);
	span->busy_ns += (double)client.busy_ns;
	if (!span->processes.count || sum[-1].process.pid != client.process.pid) {
		*sum = client;
		span->processes.count++;
		return;
	}
	sum[-1].kib += client.kib;
	sum[-1].busy_ns += client.busy_ns;
	sum[-1].reruns += client.reruns;
	sum[-1].resets += client.resets;
}

static struct span watch_a_second(void)
{
	const struct clients before = clients_find();
	double start = now_ns();
	struct clients after;
	struct span span;

	sleep(1);
	after = clients_find();
	/* The sums take the place of the entries that they have used up. */
	span = (struct span){ .processes.list = after.list, .ns = now_ns() - start };
	for (size_t i = 0; i < after.count; i++)
		add(&span, after.list[i], &before);
	free(before.list);
	return span;
}

/* A job counts when it ends, so one that began before the span could take it over 100. */
static double percent(const struct span *span, double busy_ns)
{
	return 100 * busy_ns / MAX(span->ns, span->busy_ns);
}

static void print_text(const struct span *span)
{
	printf("load: %.1f%%%s\n", percent(span, span->busy_ns),
	       geteuid() ? ", by your own processes; root sees all" : "");
	if (neighbours_find().count)
		printf("shared with: %s\n", neighbours_describe());
	printf("\n%7s %-15s %9s %6s %7s %7s\n", "PID", "NAME", "MiB", "%NPU", "RERUNS", "RESETS");
	for (size_t i = 0; i < span->processes.count; i++) {
		const struct client *it = &span->processes.list[i];

		printf("%7ld %-15s %9.1f %6.1f %7" PRIu64 " %7" PRIu64 "\n", it->process.pid,
		       it->process.name, (double)it->kib / 1024, percent(span, (double)it->busy_ns),
		       it->reruns, it->resets);
	}
}

static void print_json(const struct span *span)
{
	printf("{\n  \"load_percent\": %.2f,\n", percent(span, span->busy_ns));
	neighbours_print_json();
	printf("  \"processes\": [");
	for (size_t i = 0; i < span->processes.count; i++) {
		const struct client *it = &span->processes.list[i];

		printf("%s\n    {\"pid\": %ld, \"name\": \"%s\", \"bytes\": %" PRIu64
		       ", \"percent\": %.2f, \"reruns\": %" PRIu64 ", \"resets\": %" PRIu64 "}",
		       i ? "," : "", it->process.pid, it->process.name, it->kib << 10,
		       percent(span, (double)it->busy_ns), it->reruns, it->resets);
	}
	printf("]\n}\n");
}

int top_main(int argc, char **argv)
{
	bool json = cli_wants_json(argc, argv, "Show each process's share of the NPU.");
	bool refreshes = !json && isatty(STDOUT_FILENO);

	if (access("/sys/module/" DRM_ORK_NAME, F_OK))
		return cli_fail("the " DRM_ORK_NAME
				" module is not loaded; run `sudo modprobe " DRM_ORK_NAME
				"`. ork-emulate has no counters to show");
	do {
		struct span span = watch_a_second();

		fputs(refreshes ? "\033[H\033[J" : "", stdout);
		(json ? print_json : print_text)(&span);
		free(span.processes.list);
	} while (!fflush(stdout) && refreshes);
	return EXIT_SUCCESS;
}
