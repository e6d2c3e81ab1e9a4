// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <strings.h>

#include "compat.h"

#define DOMAIN_IDS 64

struct soc {
	const char *name;
	uint32_t number;
	int cores;
	bool validated;
};

static const struct soc socs[] = {
	{ "rk3588", 3588, 3, true },
	{ "rk3583", 3583, 2, false },
	{ "unknown", 0, 0, false },
};

/* By name, or else by number. */
static const struct soc *find_soc(const char *name, uint32_t number)
{
	const struct soc *soc = socs;

	while (soc->number && (name ? strcasecmp(soc->name, name) != 0 : soc->number != number))
		soc++;
	return soc;
}

static int read_check(const char *call, ork_npu *ctx)
{
	static const char *const modes[] = {
		[ORK_CHECK_AUTO] = "auto",
		[ORK_CHECK_ALWAYS] = "always",
		[ORK_CHECK_NEVER] = "never",
	};
	const char *text = getenv("ORK_CHECK");

	if (!text || !*text)
		return 0;
	for (size_t i = 0; i < sizeof(modes) / sizeof(modes[0]); i++) {
		if (!strcasecmp(text, modes[i])) {
			ctx->check = i;
			return 0;
		}
	}
	return ork_compat_fail(call, RC_ARGUMENT, "ORK_CHECK is '%s'; use auto, always or never",
			       text);
}

static int read_cores(const char *call, ork_npu *ctx)
{
	const char *text = getenv("ORK_CORES");
	char *end;
	long cores;

	if (!text)
		return 0;
	cores = strtol(text, &end, 10);
	if (*end || cores < 0 || cores > ORK_MAX_CORES)
		return ork_compat_fail(call, RC_ARGUMENT,
				       "ORK_CORES is '%s'; use 1 to %d, or 0 for all", text,
				       ORK_MAX_CORES);
	ctx->core_limit = (int)cores;
	return 0;
}

static ork_npu *create(const char *call)
{
	ork_npu *ctx = ork_compat_alloc(call, 1, sizeof(*ctx));

	if (!ctx)
		return NULL;
	ctx->pack_domain = -1;
	pthread_mutex_init(&ctx->lock, NULL);
	if (read_check(call, ctx) || read_cores(call, ctx)) {
		ork_npu_free(ctx);
		return NULL;
	}
	return ctx;
}

static int query(const char *call, const ork_npu *ctx, struct drm_ork_query *answer)
{
	struct ork_error err;

	if (ork_device_query(ork_context_device(ctx->native), answer, sizeof(*answer), &err))
		return ork_compat_fail_native(call, &err);
	return 0;
}

static int open_device(const char *call, ork_npu *ctx)
{
	const struct ork_options options = { .cores = ctx->core_limit, .check = ctx->check };
	struct drm_ork_query answer;
	struct ork_error err;

	if (ork_context_create(&options, &ctx->native, &err))
		return ork_compat_fail_native(call, &err);
	if (query(call, ctx, &answer))
		return RC_FAILED;
	ctx->soc = find_soc(NULL, answer.soc);
	ctx->cores = (int)answer.core_count;
	return 0;
}

ork_npu *ork_npu_init(void)
{
	ork_npu *ctx = create(__func__);

	if (ctx && open_device(__func__, ctx)) {
		ork_npu_free(ctx);
		return NULL;
	}
	return ctx;
}

ork_npu *ork_npu_init_offline(const char *soc_id)
{
	const struct soc *soc = find_soc(soc_id, 0);
	ork_npu *ctx;

	if (!soc->number) {
		ork_compat_fail(__func__, RC_ARGUMENT, "the SoC is '%s'; use rk3588 or rk3583",
				soc_id ? soc_id : "");
		return NULL;
	}
	ctx = create(__func__);
	if (ctx) {
		ctx->soc = soc;
		ctx->cores = soc->cores;
	}
	return ctx;
}

void ork_npu_free(ork_npu *ctx)
{
	if (!ctx)
		return;
	ork_compat_abandon_runs(ctx);
	ork_compat_free_weights(ctx);
	ork_compat_free_buffers(ctx);
	ork_context_destroy(ctx->native);
	pthread_mutex_destroy(&ctx->lock);
	free(ctx);
}

const char *ork_npu_version(void)
{
	return ORK_NPU_VERSION "+libork." ORK_VERSION;
}

const char *ork_npu_soc(const ork_npu *ctx)
{
	return (ctx ? ctx->soc : find_soc(NULL, 0))->name;
}

int ork_npu_cores(const ork_npu *ctx)
{
	return ctx ? ctx->cores : 0;
}

int ork_npu_validated(const ork_npu *ctx)
{
	return ctx && ctx->soc->validated;
}

int ork_npu_busy(ork_npu *ctx)
{
	struct drm_ork_query answer;

	return ctx && ctx->native && !query(__func__, ctx, &answer) && answer.jobs_pending;
}

void ork_npu_set_core_budget(ork_npu *ctx, int n)
{
	struct ork_options options;
	struct ork_error err;

	if (!ctx)
		return;
	ctx->core_budget = n;
	/* Asynchronous runs take the context's options. */
	options = ork_compat_options(ctx, 0);
	if (ctx->native && ork_context_configure(ctx->native, &options, &err))
		ork_compat_fail_native(__func__, &err);
}

void ork_npu_set_pack_domain(ork_npu *ctx, int domain)
{
	if (ctx)
		ctx->pack_domain = domain < 0 ? -1 : domain;
}

int ork_npu_pack_domain(const ork_npu *ctx)
{
	return ctx ? ctx->pack_domain : -1;
}

/* It sizes ork-driver's tables, and there are none here. */
void ork_npu_set_ndomains(ork_npu *ctx, int n)
{
	(void)ctx;
	(void)n;
}

void ork_npu_activate_domain(ork_npu *ctx, int domain)
{
	if (ctx)
		ctx->active_domain = domain < 0 ? 0 : domain;
}

int ork_npu_active_domain(const ork_npu *ctx)
{
	return ctx ? ctx->active_domain : 0;
}

int ork_npu_domain_alloc(ork_npu *ctx)
{
	if (ork_compat_check_pointer(__func__, "the context", ctx))
		return RC_ARGUMENT;
	for (int id = 1; id < DOMAIN_IDS; id++) {
		if (!(ctx->domains >> id & 1)) {
			ctx->domains |= 1ULL << id;
			return id;
		}
	}
	return ork_compat_fail(__func__, RC_FAILED, "all %d domains are taken", DOMAIN_IDS - 1);
}

int ork_npu_domain_free(ork_npu *ctx, int domain)
{
	if (!ctx || domain < 1 || domain >= DOMAIN_IDS || !(ctx->domains >> domain & 1))
		return ork_compat_fail(__func__, RC_ARGUMENT, "domain %d is not allocated", domain);
	ctx->domains &= ~(1ULL << domain);
	return 0;
}
