/* SPDX-License-Identifier: MIT */
/* What the subcommands share. */
#ifndef ORK_TOOLS_CLI_H
#define ORK_TOOLS_CLI_H

#include <argp.h>
#include <ork/chain.h>
#include <ork/ork.h>
#include <stdbool.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define EXIT_USAGE 2
/* argp keys from here on have no short option. */
#define LONG_ONLY 0x100

/* Each returns the exit status. */
int doctor_main(int argc, char **argv);
int dump_main(int argc, char **argv);
int info_main(int argc, char **argv);
int matmul_main(int argc, char **argv);
int plan_main(int argc, char **argv);
int run_main(int argc, char **argv);
int sweep_main(int argc, char **argv);
int top_main(int argc, char **argv);

/* Parses the line of a command whose one option is --json. */
bool cli_wants_json(int argc, char **argv, const char *doc);

/* --cores, --form and --basic. Their input is a struct ork_options. */
extern const struct argp_child cli_run_options[];

/* These three exit with a usage error if they are not content. */
uint32_t cli_number(struct argp_state *state, const char *name, const char *text, uint32_t max);
uint32_t cli_choice(struct argp_state *state, const char *name, const char *text,
		    const char *const *choices);
void cli_check_form(struct argp_state *state, const struct ork_options *options, uint32_t type);

/* By enum ork_type, and ended by NULL. */
extern const char *const cli_types[];

/* Cores that are left out are always the highest. */
static inline uint32_t cli_cores_in_use(const struct drm_ork_query2 *query)
{
	return query->base.core_count - __builtin_popcount(query->cores_out);
}

/* Prints an error, and returns EXIT_FAILURE. */
__attribute__((format(printf, 1, 2))) int cli_fail(const char *format, ...);

/* The arguments for ORK_RKNPU_FORMAT. */
#define ORK_RKNPU_PARTS(version) \
	ORK_RKNPU_PART(version, 10000), ORK_RKNPU_PART(version, 100), ORK_RKNPU_PART(version, 1)

#endif /* ORK_TOOLS_CLI_H */
