// SPDX-License-Identifier: MIT
#include "coredump.h"

#include <errno.h>
#include <ork/chain.h>
#include <stdlib.h>
#include <string.h>

#include "input.h"

/* A later module may add fields, which are skipped. */
#define MAX_RECORD_BYTES 4096
#define MAX_TASKS 65535
#define TASKS_A_LINE 64

struct core {
	const char *records;
	size_t record_bytes;
	uint32_t count;
};

static int check_header(const struct drm_ork_dump *header, struct ork_error *err)
{
	if (header->header_size < sizeof(*header) || header->header_size > MAX_RECORD_BYTES ||
	    header->task_size < sizeof(struct drm_ork_dump_task) ||
	    header->task_size > MAX_RECORD_BYTES)
		return input_reject(err, "damaged: a header of %u bytes, and tasks of %u",
				    header->header_size, header->task_size);
	for (int core = 0; core < DRM_ORK_MAX_CORES; core++)
		if (header->task_count[core] > MAX_TASKS)
			return input_reject(err, "damaged: %u tasks on core %d",
					    header->task_count[core], core);
	return 0;
}

static int read_header(FILE *file, struct drm_ork_dump *header, struct ork_error *err)
{
	size_t got = fread(header, 1, sizeof(*header), file);

	if (ferror(file))
		return input_reject(err, "%s", strerror(errno));
	if (got < sizeof(header->magic) || header->magic != DRM_ORK_DUMP_MAGIC)
		return input_reject(err, "not a dump of ork_npu");
	if (got < sizeof(*header))
		return input_reject(err, "truncated: the file has only %zu bytes", got);
	return check_header(header, err);
}

static void print_header(const struct drm_ork_dump *header, FILE *out)
{
	static const char *const misses[] = {
		[DRM_ORK_MISS_NONE] = "none",
		[DRM_ORK_MISS_OUTPUT] = "rknpu reported success, but output is missing",
		[DRM_ORK_MISS_TIMEOUT] = "no interrupt in time",
		[DRM_ORK_MISS_VENDOR] = "rknpu failed the job",
	};

	fprintf(out, "form:   %s\n",
		header->form < ORK_FORM_COUNT ? ork_form_get(header->form)->name : "unknown");
	fprintf(out, "reruns: %u\n", header->attempt);
	fprintf(out, "miss:   %s\n",
		header->miss <= DRM_ORK_MISS_VENDOR ? misses[header->miss] : "unknown");
	fprintf(out, "rknpu:  returned %d\n", header->vendor_error);
	fprintf(out, "map:    # landed, + partly landed, . missing\n");
}

static struct drm_ork_dump_task get_task(const struct core *core, uint32_t i)
{
	struct drm_ork_dump_task task;

	memcpy(&task, core->records + i * core->record_bytes, sizeof(task));
	return task;
}

static char mark(const struct core *core, uint32_t i)
{
	struct drm_ork_count count = get_task(core, i).count;

	if (!count.landed)
		return '.';
	return count.landed == count.total ? '#' : '+';
}

static void print_core(const struct core *core, int number, FILE *out)
{
	uint32_t landed = 0;

	for (uint32_t i = 0; i < core->count; i++)
		landed += mark(core, i) == '#';
	fprintf(out, "\ncore %d: %u of %u tasks landed", number, landed, core->count);
	for (uint32_t i = 0; i < core->count; i++) {
		if (i % TASKS_A_LINE == 0)
			fprintf(out, "\n%6u  ", i);
		fputc(mark(core, i), out);
	}
	fputc('\n', out);
	for (uint32_t i = 0; i < core->count; i++) {
		struct drm_ork_dump_task task = get_task(core, i);

		if (mark(core, i) != '#')
			fprintf(out, "  task %u (%ux%ux%u): %u of %u atoms\n", i, task.rows, task.k,
				task.n, task.count.landed, task.count.total);
	}
}

int coredump_print(FILE *file, FILE *out, struct ork_error *err)
{
	struct drm_ork_dump header;
	size_t skipped, size;
	struct core core;
	char *rest;

	if (read_header(file, &header, err))
		return err->code;
	size = skipped = header.header_size - sizeof(header);
	for (int i = 0; i < DRM_ORK_MAX_CORES; i++)
		size += (size_t)header.task_count[i] * header.task_size;
	rest = input_read(file, size, "the task list", err);
	if (!rest)
		return err->code;

	print_header(&header, out);
	core = (struct core){ .records = rest + skipped, .record_bytes = header.task_size };
	for (int i = 0; i < DRM_ORK_MAX_CORES; i++) {
		core.count = header.task_count[i];
		if (core.count)
			print_core(&core, i, out);
		core.records += core.count * core.record_bytes;
	}
	free(rest);
	return 0;
}
