// SPDX-License-Identifier: MIT
/* ork info: the device, its limits and the memo. */
#include <inttypes.h>
#include <stdbool.h>
#include <stdlib.h>

#include "cli.h"
#include "clients.h"
#include "neighbours.h"
#include "ork_npu_host.h"

#define MIB(bytes) ((double)(bytes) / (1 << 20))

struct info {
	struct drm_ork_query2 query;
	struct ork_memo_entry *memo;
	size_t memo_count;
	struct clients clients;
};

static const char *core_limit(const struct drm_ork_query2 *query)
{
	if (query->base.core_limit == DRM_ORK_CORES_ALL)
		return "all";
	return query->base.core_limit == DRM_ORK_CORES_ABSENT ? "absent" : "faulty";
}

/* The form that has failed. */
static const struct ork_form_desc *avoided(const struct ork_memo_entry *entry)
{
	for (uint32_t form = 0; form < ORK_FORM_COUNT; form++)
		if (entry->flags & ORK_MEMO_AVOIDS(form))
			return ork_form_get(form);
	return ork_form_get(ORK_FORM_I4_BATCH);
}

static void print_memo(const struct info *info)
{
	if (!info->memo_count)
		puts("memo:     empty");
	for (const struct ork_memo_entry *e = info->memo; e < info->memo + info->memo_count; e++) {
		printf("%-10s%s ", e == info->memo ? "memo:" : "", avoided(e)->name);
		if (!e->k)
			puts("is avoided on this board");
		else if (e->max_rows == UINT32_MAX)
			printf("takes smaller tiles at %ux%u, from %u rows up\n", e->k, e->n,
			       e->min_rows);
		else
			printf("takes smaller tiles at %ux%u, for %u to %u rows\n", e->k, e->n,
			       e->min_rows, e->max_rows);
	}
}

static void print_text(const struct info *info)
{
	const struct drm_ork_query2 *query = &info->query;

	printf("libork:   %s\n", ork_version());
	printf("ork_npu:  interface version %u\n", query->base.abi_version);
	printf("rknpu:    " ORK_RKNPU_FORMAT "\n", ORK_RKNPU_PARTS(query->base.vendor_version));
	printf("SoC:      RK%u\n", query->base.soc);
	printf("cores:    %u", query->base.core_count);
	if (query->base.core_limit != DRM_ORK_CORES_ALL)
		printf(" (core %u is %s)", query->base.core_count, core_limit(query));
	if (query->cores_out)
		printf(" (%u in use: core %u keeps missing, and will be tried again)",
		       cli_cores_in_use(query), cli_cores_in_use(query));
	printf("\nhealth:   %s\n", query->base.health == DRM_ORK_HEALTHY ? "healthy" : "dead");
	printf("shared:   %s\n",
	       query->flags & DRM_ORK_QUERY_SHARED ? neighbours_describe() : "no");
	if (!info->clients.count)
		puts("clients:  no other that this user can see");
	for (size_t i = 0; i < info->clients.count; i++) {
		const struct client *client = &info->clients.list[i];

		printf("%-10s%s (pid %ld), with %.1f MiB\n",
		       i ? "" : "clients:", client->process.name, client->process.pid,
		       MIB(client->kib << 10));
	}
	printf("jobs:     %u pending\n", query->base.jobs_pending);
	printf("limits:   %u tasks a core, %u slots a chain, %u reruns a job\n",
	       query->base.max_tasks, query->base.max_slots, query->base.max_reruns);
	printf("          %u chains and %u uncollected jobs a client, %.0f MiB a buffer\n",
	       query->base.max_chains, query->base.max_jobs, MIB(query->base.max_buffer_size));
	printf("spaces:   %u of %.1f MiB\n", query->base.space_count, MIB(query->base.space_size));
	for (uint32_t i = 0; i < query->base.space_count; i++)
		if (query->base.space_used[i])
			printf("          space %u has %.1f MiB in use\n", i,
			       MIB(query->base.space_used[i]));
	print_memo(info);
}

static void print_json(const struct info *info)
{
	const struct drm_ork_query2 *query = &info->query;

	printf("{\n  \"version\": \"%s\",\n", ork_version());
	printf("  \"abi_version\": %u,\n", query->base.abi_version);
	printf("  \"vendor_version\": \"" ORK_RKNPU_FORMAT "\",\n",
	       ORK_RKNPU_PARTS(query->base.vendor_version));
	printf("  \"soc\": \"RK%u\",\n", query->base.soc);
	printf("  \"cores\": %u,\n", query->base.core_count);
	printf("  \"core_limit\": \"%s\",\n", core_limit(query));
	printf("  \"healthy\": %s,\n", query->base.health == DRM_ORK_HEALTHY ? "true" : "false");
	printf("  \"cores_in_use\": %u,\n", cli_cores_in_use(query));
	printf("  \"shared\": %s,\n", query->flags & DRM_ORK_QUERY_SHARED ? "true" : "false");
	neighbours_print_json();
	printf("  \"clients\": [");
	for (size_t i = 0; i < info->clients.count; i++) {
		const struct client *client = &info->clients.list[i];

		printf("%s{\"pid\": %ld, \"name\": \"%s\", \"bytes\": %" PRIu64 "}", i ? ", " : "",
		       client->process.pid, client->process.name, client->kib << 10);
	}
	printf("],\n");
	printf("  \"jobs_pending\": %u,\n", query->base.jobs_pending);
	printf("  \"limits\": {\"tasks\": %u, \"slots\": %u, \"reruns\": %u, \"chains\": %u, "
	       "\"jobs\": %u, \"buffer_bytes\": %llu},\n",
	       query->base.max_tasks, query->base.max_slots, query->base.max_reruns,
	       query->base.max_chains, query->base.max_jobs, query->base.max_buffer_size);
	printf("  \"space_bytes\": %llu,\n  \"space_used\": [", query->base.space_size);
	for (uint32_t i = 0; i < query->base.space_count; i++)
		printf("%s%llu", i ? ", " : "", query->base.space_used[i]);
	printf("],\n  \"memo\": [");
	for (size_t i = 0; i < info->memo_count; i++) {
		const struct ork_memo_entry *e = &info->memo[i];

		printf("%s\n    {\"k\": %u, \"n\": %u, \"min_rows\": %u, \"max_rows\": %u, "
		       "\"rung\": %u, \"form\": \"%s\", \"avoids\": \"%s\"}",
		       i ? "," : "", e->k, e->n, e->min_rows, e->max_rows, e->rung,
		       ork_form_get(e->rung ? ORK_FORM_I4_BATCH : avoided(e)->base)->name,
		       e->k ? "" : avoided(e)->name);
	}
	printf("]\n}\n");
}

static int show(struct ork_context *context, bool json)
{
	struct info info = { .memo_count = ork_context_memo(context, NULL, 0) };
	struct ork_error err;

	if (ork_device_query(ork_context_device(context), &info.query.base, sizeof(info.query),
			     &err))
		return cli_fail("%s", err.message);
	info.memo = calloc(info.memo_count + 1, sizeof(*info.memo));
	if (!info.memo)
		return cli_fail("out of memory");
	ork_context_memo(context, info.memo, info.memo_count);
	info.clients = clients_find();
	(json ? print_json : print_text)(&info);
	free(info.clients.list);
	free(info.memo);
	return EXIT_SUCCESS;
}

int info_main(int argc, char **argv)
{
	const char *doc =
		"Show the device, its clients and limits, and where libork has fallen back.";
	struct ork_context *context;
	struct ork_error err;
	bool json = cli_wants_json(argc, argv, doc);
	int status;

	if (ork_context_create(NULL, &context, &err))
		return cli_fail("%s", err.message);
	status = show(context, json);
	ork_context_destroy(context);
	return status;
}
