// SPDX-License-Identifier: GPL-2.0-only
/* The benchmark of whole models. docs/performance.md has the method. */
#include <err.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/cases.h"
#include "bench/machine.h"
#include "lib/must.h"
#include "session.h"
#include "steps.h"

#define MAX_CASES 256

struct result {
	char name[64];
	const struct setup *setup;
	struct task task;
	bool chosen;
	double ns;
};

static const char *verb(struct task task)
{
	return task.decodes ? "decode" : "prompt";
}

static double tokens_per_s(const struct result *result)
{
	return 1e9 * (result->task.decodes ? 1 : result->task.tokens) / result->ns;
}

/* Returns their end. */
static struct result *list_cases(struct result *results)
{
	struct result *r = results;

	for (const struct setup *setup = setups; setup->name; setup++) {
		for (size_t i = 0; i < MAX_TASKS && setup->tasks[i].tokens; i++, r++) {
			MUST(r < results + MAX_CASES);
			*r = (struct result){ .setup = setup, .task = setup->tasks[i] };
			snprintf(r->name, sizeof(r->name), "model-%s-%s-%u", setup->name,
				 verb(r->task), r->task.tokens);
		}
	}
	return r;
}

/* Returns how many cases those @words start. */
static size_t choose(struct result *results, const struct result *end, const char *words)
{
	size_t count = 0;

	for (struct result *r = results; r < end; r++) {
		bool called = case_is_called(r->name, words) &&
			      (!r->setup->large || strlen(words) > strlen("model"));

		r->chosen |= called;
		count += called;
	}
	if (count)
		return count;
	warnx("no case is called \"%s\". Give the first words of:", words);
	for (const struct result *r = results; r < end; r++)
		fprintf(stderr, "  %s\n", r->name);
	exit(2);
}

/* Of the backend's notes, only one that it left weights to the CPU bears on the figures. */
static void log_line(enum ggml_log_level level, const char *text, void *unused)
{
	(void)unused;
	if (level >= GGML_LOG_LEVEL_WARN && !strstr(text, "ork: took "))
		fputs(text, stderr);
}

/* Runs the chosen cases from @first on that have its setup, in a process of their own. */
static void run_setup(struct result *first, const struct result *end, bool with_steps)
{
	pid_t child;
	int status;

	fflush(stdout);
	child = fork();
	MUST(child >= 0);
	if (child) {
		MUST(waitpid(child, &status, 0) == child);
		if (status)
			errx(EXIT_FAILURE, "%s failed", first->setup->name);
		return;
	}
	session_open(first->setup);
	for (struct result *r = first; r < end && r->setup == first->setup; r++) {
		if (!r->chosen)
			continue;
		r->ns = session_time(r->task);
		printf("%-44s %10.1f %9.1f\n", r->name, r->ns / 1e6, tokens_per_s(r));
		fflush(stdout);
	}
	if (with_steps)
		steps_print();
	exit(EXIT_SUCCESS);
}

int main(int argc, char **argv)
{
	struct result *results = mmap(NULL, MAX_CASES * sizeof(*results), PROT_READ | PROT_WRITE,
				      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	const struct result *end;
	size_t count = 0;

	MUST(results != MAP_FAILED);
	end = list_cases(results);
	for (int i = 1; i < argc || i == 1; i++)
		count += choose(results, end, argv[i] ?: "");
	ggml_log_set(log_line, NULL);
	machine_open();
	printf("Whole models in ggml %s%s\n", ggml_version(),
	       machine_is_estimate ? ", scaled up from a few layers and a slice of the output"
				   : "");
	printf("\n%-44s %10s %9s\n", "case", "ms", "tokens/s");
	for (struct result *r = results; r < end; r++) {
		if (r->chosen && r->ns == 0)
			run_setup(r, end, machine_is_estimate && count == 1);
	}
	putchar('\n');
	for (const struct result *r = results; r < end; r++) {
		if (r->chosen)
			printf("model\t%s\t%s\t%u\t%.1f\n", r->setup->name, verb(r->task),
			       r->task.tokens, tokens_per_s(r));
	}
	return EXIT_SUCCESS;
}
