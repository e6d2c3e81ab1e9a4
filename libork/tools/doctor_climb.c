// SPDX-License-Identifier: MIT
/* ork doctor's matmuls. Each stage adds one thing, so the first failure points at its cause. */
#include "doctor.h"
#include "neighbours.h"
#include "trial.h"

enum {
	I8 = ORK_FORM_I8,
	F16 = ORK_FORM_F16,
	I4 = ORK_FORM_I4,
	BATCH = ORK_FORM_I4_BATCH,
	I8_NATIVE = ORK_FORM_I8_NATIVE,
	F16_NATIVE = ORK_FORM_F16_NATIVE,
	PANEL = ORK_FORM_I4_PANEL
};

struct step {
	uint32_t form, m, k, n;
};

/* The first three are programs that Rockchip's own runtime was seen to issue. */
static const struct step smallest[] = {
	{ I8, 4, 32, 32 },
	{ F16, 4, 32, 16 },
	{ I4, 1, 64, 64 },
	{ BATCH, 4, 512, 64 },
};

/* These fill the on-chip buffer's banks, but for batched int4, which has only one. */
static const struct step larger[] = {
	{ I8, 128, 1024, 256 }, { F16, 64, 512, 256 },	 { I4, 16, 480, 256 },
	{ I4, 128, 2048, 128 }, { BATCH, 16, 1024, 64 },
};

static const struct step tiled[] = {
	{ I8, 24, 512, 384 },
	{ F16, 24, 256, 384 },
	{ I4, 24, 480, 384 },
	{ BATCH, 24, 480, 384 },
};

/* The forms that libork prefers for many rows. */
static const struct step faster[] = {
	{ I8_NATIVE, 4, 32, 32 },     { I8_NATIVE, 128, 1024, 256 }, { F16_NATIVE, 4, 32, 16 },
	{ F16_NATIVE, 64, 512, 256 }, { PANEL, 192, 2048, 192 },
};

/* After batched int4, this goes from each form to each other one. */
static const uint8_t changes[] = { I8, F16, I4, I8, I4, F16, I8, BATCH, F16, BATCH, I4, BATCH };

struct climb {
	struct report *report;
	struct ork_context *context;
	struct ork_options options;
};

static bool report_run(struct climb *climb, struct trial *trial, const struct step *step)
{
	struct ork_options recovering = climb->options;
	struct ork_error err, again;
	unsigned long programs = 0;
	bool optional = step->form != ork_form_get(step->form)->base;
	struct ork_report run;
	int cores = 0;

	if (!trial_run(trial, step->m, &climb->options, &run, &err)) {
		if (run.form != step->form)
			return report_end(climb->report, FAILED, "it ran as %s",
					  ork_form_get(run.form)->name);
		for (; cores < ORK_MAX_CORES && run.programs[cores]; cores++)
			programs += run.landed[cores];
		return report_end(climb->report, FINE, "%lu program%s on %d core%s", programs,
				  programs == 1 ? "" : "s", cores, cores == 1 ? "" : "s");
	}
	/* Sound boards miss now and then, and some need int4's ladder, which forced tiles bar. */
	recovering.flags &= ~ORK_OPTION_NO_RECOVERY;
	if (step->form >= I4)
		recovering.tile_rows = recovering.tile_columns = 0;
	/* The check is what takes libork off a faster form that miscomputes. */
	if (optional && err.code == TRIAL_WRONG)
		recovering.check = ORK_CHECK_AUTO;
	else if (err.code != -EIO)
		return report_end(climb->report, FAILED, "%s", err.message);
	if (trial_run(trial, step->m, &recovering, &run, &again))
		return report_end(climb->report, FAILED, "%s", again.message);
	return report_end(climb->report, WARNING, "%s at first; right as %s after %u reruns",
			  err.code == -EIO ? "missed" : "wrong", ork_form_get(run.form)->name,
			  run.reruns);
}

static bool run_step(struct climb *climb, const struct step *step)
{
	static const uint32_t types[] = {
		[I8] = ORK_I8, [F16] = ORK_F16, [I4] = ORK_I4, [BATCH] = ORK_I4
	};
	uint32_t base = ork_form_get(step->form)->base;
	struct ork_shape shape = { .type = types[base], .m = step->m, .k = step->k, .n = step->n };
	struct ork_error err;
	struct trial *trial;
	bool passed;

	climb->options.flags = ORK_OPTION_NO_RECOVERY |
			       (step->form == BATCH ? ORK_OPTION_BATCH_FORM : 0) |
			       (step->form == base ? ORK_OPTION_BASIC_FORMS : 0);
	report_begin(climb->report, "%s %ux%ux%u", ork_form_get(step->form)->name, step->m, step->k,
		     step->n);
	if (ork_form_get(step->form)->needs_reset && neighbours_present(climb->context))
		return report_end(climb->report, SKIPPED,
				  "it would reset the NPU under another program");
	if (trial_create(climb->context, &shape, &trial, &err))
		return report_end(climb->report, FAILED, "%s", err.message);
	passed = report_run(climb, trial, step);
	trial_destroy(trial);
	return passed;
}

static bool run_stage(struct climb *climb, const char *title, const struct step *steps,
		      size_t count)
{
	report_text(climb->report, "\n%s\n", title);
	for (size_t i = 0; i < count; i++)
		if (!run_step(climb, &steps[i]))
			return false;
	return true;
}

static bool run_stages(struct climb *climb, uint32_t cores)
{
	static const char *const titles[ORK_MAX_CORES] = { "Chains", "Two cores", "Three cores" };
	struct step mixed[ARRAY_SIZE(changes)];

	for (size_t i = 0; i < ARRAY_SIZE(changes); i++)
		mixed[i] = smallest[changes[i]];
	if (!run_stage(climb, "Smallest programs", smallest, ARRAY_SIZE(smallest)) ||
	    !run_stage(climb, "Larger programs", larger, ARRAY_SIZE(larger)) ||
	    !run_stage(climb, "Changes of type", mixed, ARRAY_SIZE(mixed)))
		return false;

	/* A tile that every board has run, in every form. */
	climb->options.tile_rows = 4;
	climb->options.tile_columns = 64;
	for (uint32_t i = 0; i < cores && i < ORK_MAX_CORES; i++) {
		climb->options.cores = i + 1;
		if (!run_stage(climb, titles[i], tiled, ARRAY_SIZE(tiled)))
			return false;
	}
	climb->options.tile_rows = climb->options.tile_columns = 0;
	return run_stage(climb, "Faster forms", faster, ARRAY_SIZE(faster));
}

void doctor_climb(struct report *report, struct ork_context *context, uint32_t cores)
{
	/* libork's own check would hide a wrong result behind a rerun. */
	struct climb climb = { report, context, { .cores = 1, .check = ORK_CHECK_NEVER } };

	if (!run_stages(&climb, cores))
		report_text(report,
			    "\nStop other users of the NPU, power-cycle the board and try again. "
			    "If it still fails,\nplease attach this report and "
			    "`sudo dmesg | grep -iE 'ork_npu|rknpu'` to a bug.\n");
}
