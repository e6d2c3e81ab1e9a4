// SPDX-License-Identifier: GPL-2.0-only
/* ork-emulate: runs a command with the emulated device preloaded, and judges the run. */
#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <libgen.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sim/sim.h"
#include "launch.h"

#define LIBRARY "libork-emulate.so"
/* As env(1) and timeout(1) have them. */
#define EXIT_EMULATOR 125
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

static const char usage[] =
	"Usage: ork-emulate [OPTION]... COMMAND [ARGUMENT]...\n"
	"Runs COMMAND on a simulated RK3588 NPU, through ork_npu's own code.\n"
	"\n"
	"  --fault SPEC   inject 'KIND [core=C] [task=T] [times=N|always]', where KIND is\n"
	"                 drop, hole, late, stall, noirq, corrupt, reset, poweroff or stuck; or\n"
	"                 'random seed=S rate=PERCENT [kinds=KIND,...]'. May be repeated.\n"
	"  --board NAME   ideal (the default), lpddr4x, lpddr5 or harsh\n"
	"  --space-mib N  the size of each address space (4096)\n"
	"  --stats        at exit, print the simulator's counters to standard error\n"
	"  --rknpu N      the vendor driver's version: 906, 907 or 908 (the default)\n"
	"  --users N      as if so many other programs had the vendor driver open (0)\n"
	"  --help, --version\n"
	"\n"
	"Exits as COMMAND does, or with 125 if the run would have harmed a board or a\n"
	"fault never fired.\n";

static pid_t child;

void sim_host_log(const char *line)
{
	warnx("%s", line);
}

__attribute__((format(printf, 2, 3))) static void set_variable(const char *name, const char *format,
							       ...)
{
	va_list args;
	char *value;

	va_start(args, format);
	if (vasprintf(&value, format, args) < 0 || setenv(name, value, true))
		err(EXIT_EMULATOR, "cannot set %s", name);
	va_end(args);
	free(value);
}

static const char *variable(const char *name)
{
	return getenv(name) ?: "";
}

/* Tries the option on a simulator of our own, so that a mistake shows before COMMAND starts. */
static void add_command(struct sim *sim, const char *list, const char *option, const char *value)
{
	char *command;

	if (asprintf(&command, "%s %s", option, value) < 0 || sim_command(sim, command))
		errx(2, "--%s does not take '%s'; see --help", option, value);
	set_variable(list, "%s%s\n", variable(list), command);
	free(command);
}

static void parse_options(int argc, char **argv, struct sim *sim, struct launch_report *report)
{
	static const struct option options[] = {
		{ "fault", required_argument, NULL, 'f' },
		{ "board", required_argument, NULL, 'b' },
		{ "space-mib", required_argument, NULL, 's' },
		{ "stats", no_argument, NULL, 'S' },
		{ "rknpu", required_argument, NULL, 'r' },
		{ "users", required_argument, NULL, 'u' },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'V' },
		{ 0 },
	};
	int option, index;

	set_variable(LAUNCH_SETUP, "%s", "");
	set_variable(LAUNCH_FAULTS, "%s", "");
	set_variable(LAUNCH_SPACE_MIB, "4096");
	while ((option = getopt_long(argc, argv, "+h", options, &index)) != -1) {
		if (option == '?')
			errx(2, "see --help");
		if (option == 'h' || option == 'V') {
			fputs(option == 'h' ? usage : "ork-emulate " ORK_VERSION "\n", stdout);
			exit(0);
		}
		if (option == 'S') {
			report->wants_counters = true;
			continue;
		}
		add_command(sim, option == 'f' ? LAUNCH_FAULTS : LAUNCH_SETUP, options[index].name,
			    optarg);
		if (option == 's')
			set_variable(LAUNCH_SPACE_MIB, "%s", optarg);
	}
	if (optind == argc)
		errx(2, "no command given; see --help");
}

/* The library lies beside this program in a build, and in ../lib/ork once installed. */
static void preload_library(void)
{
	char *self = realpath("/proc/self/exe", NULL), *beside;
	const char *directory = self ? dirname(self) : NULL, *below;

	if (!self || asprintf(&beside, "%s/" LIBRARY, directory) < 0)
		err(EXIT_EMULATOR, "cannot find " LIBRARY);
	below = access(beside, F_OK) ? "/../lib/ork" : "";
	set_variable("LD_LIBRARY_PATH", "%s%s%s%s", variable("LD_LIBRARY_PATH"),
		     *variable("LD_LIBRARY_PATH") ? ":" : "", directory, below);
	/* A script may replace LD_LIBRARY_PATH, but LD_PRELOAD cannot hold a path with a space. */
	if (strchr(directory, ' '))
		set_variable("LD_PRELOAD", "%s " LIBRARY, variable("LD_PRELOAD"));
	else
		set_variable("LD_PRELOAD", "%s %s%s/" LIBRARY, variable("LD_PRELOAD"), directory,
			     below);
	/* AddressSanitizer would insist on being loaded first. */
	set_variable("ASAN_OPTIONS", "verify_asan_link_order=0:%s", variable("ASAN_OPTIONS"));
	free(beside);
	free(self);
}

static struct launch_report *share_report(void)
{
	int fd = memfd_create("ork-emulate", MFD_CLOEXEC);
	struct launch_report *report = MAP_FAILED;

	if (fd >= 0 && !ftruncate(fd, sizeof(*report)))
		report = mmap(NULL, sizeof(*report), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (report == MAP_FAILED)
		err(EXIT_EMULATOR, "cannot share memory with the command");
	set_variable(LAUNCH_REPORT, "/proc/%d/fd/%d", getpid(), fd);
	return report;
}

static void pass_on(int number)
{
	kill(child, number);
}

static int run(char **command)
{
	int status;

	child = fork();
	if (child < 0)
		err(EXIT_EMULATOR, "cannot run %s", command[0]);
	if (!child) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		execvp(command[0], command);
		err(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, "%s", command[0]);
	}
	/* The terminal sends these to the command too, which may want to handle them. */
	signal(SIGINT, SIG_IGN);
	signal(SIGQUIT, SIG_IGN);
	signal(SIGTERM, pass_on);
	if (waitpid(child, &status, 0) < 0)
		err(EXIT_EMULATOR, "cannot wait for %s", command[0]);
	if (WIFEXITED(status))
		return WEXITSTATUS(status);
	warnx("%s: %s", command[0], strsignal(WTERMSIG(status)));
	return 128 + WTERMSIG(status);
}

/* @sim only lends its names. */
static void print_counters(struct sim *sim, const struct launch_report *report)
{
	char text[SIM_STATS_BYTES], *rest = text;

	sim_stats(sim, text);
	for (int i = 0; i < LAUNCH_COUNTERS && *rest; i++) {
		fprintf(stderr, "ork-emulate: %s %llu\n", strsep(&rest, " "), report->counters[i]);
		strsep(&rest, "\n");
	}
}

int main(int argc, char **argv)
{
	struct launch_report *report = share_report();
	struct sim *sim = sim_create(NULL);
	int status;

	if (!sim)
		err(EXIT_EMULATOR, "cannot start the simulator");
	parse_options(argc, argv, sim, report);
	preload_library();
	status = run(argv + optind);
	if (report->wants_counters)
		print_counters(sim, report);
	sim_destroy(sim);

	if (report->violations)
		errx(EXIT_EMULATOR,
		     "%u violations: a board would have hung, crashed or miscomputed",
		     report->violations);
	if ((*variable(LAUNCH_FAULTS) && !report->all_fired) || report->waiting > 0)
		errx(EXIT_EMULATOR, "a fault never fired");
	return status;
}
