// SPDX-License-Identifier: MIT
/*
 * What the manual's two fragments of C take for granted. test-upgrade puts each after the comment
 * that names its page.
 */
#include <ork/chain.h>
#include <ork/linear.h>
#include <xf86drm.h>

#include "lib/must.h"
#include "lib/random.h"
#include "lib/reference.h"

enum {
	M = 4,
	K = 32,
	N = 32
};

static struct rng rng = { 1 };

static void layer(void)
{
	static float a[M * K], b[K * N], c[M * N];

	rng_fill_normal(&rng, a, sizeof(a) / sizeof(*a), 1);
	rng_fill_normal(&rng, b, sizeof(b) / sizeof(*b), 1);
	/* docs/api.md */
	MUST(ref_relative_error(a, b, c, M, K, N) < 0.02);
}

/* With the inline generator, so that the module is given the words of the release. */
static uint32_t create_chain(int fd)
{
	__u64 words[ORK_PROGRAM_WORDS];
	struct drm_ork_task task = { (uintptr_t)words, ORK_PROGRAM_WORDS, { 0, 1, 2 } };
	struct drm_ork_chain_create create = { .tasks = (uintptr_t)&task,
					       .task_stride = sizeof(task),
					       .task_count = { 1 } };

	ork_form_emit(&(struct ork_program){ ORK_FORM_I8, M, K, N, { 0 } }, words);
	MUST(!drmIoctl(fd, DRM_IOCTL_ORK_CHAIN_CREATE, &create));
	return create.handle;
}

static void submit_job(int fd, uint32_t chain, uint32_t a, uint32_t b, uint32_t c)
{
	MUST(fd >= 0 && chain && a && b && c);
	/* docs/ioctls.md */
}

static void job(void)
{
	struct ork_buffer *a, *b, *c;
	struct ork_device *device;
	int8_t weights[K * N];

	MUST(!ork_device_open(&device, NULL) &&
	     !ork_buffer_create(device, sizeof(int8_t[M][K]), 0, 0, &a, NULL) &&
	     !ork_buffer_create(device, sizeof(weights), 0, 0, &b, NULL) &&
	     !ork_buffer_create(device, sizeof(int32_t[M][N]), 0, DRM_ORK_BUFFER_OUTPUT, &c, NULL));
	rng_fill_i8(&rng, ork_buffer_data(a), sizeof(int8_t[M][K]));
	rng_fill_i8(&rng, weights, sizeof(weights));
	for (int i = 0; i < K * N; i++)
		((int8_t *)ork_buffer_data(b))[i % N * K + i / N] = weights[i];
	MUST(!ork_buffer_sync(b, 0, sizeof(weights), NULL));
	submit_job(ork_device_fd(device), create_chain(ork_device_fd(device)), ork_buffer_handle(a),
		   ork_buffer_handle(b), ork_buffer_handle(c));
	MUST(!ref_wrong_int(ork_buffer_data(a), weights, ork_buffer_data(c), M, K, N));
}

int main(void)
{
	layer();
	job();
	puts("both are right");
	return 0;
}
