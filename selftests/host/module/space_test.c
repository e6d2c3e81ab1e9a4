// SPDX-License-Identifier: GPL-2.0-only
/* However clients fill an address space, QUERY stays true and a probe job still fits. */
#include <setjmp.h>
#include <stdarg.h>

#include "sim/emulator/kernel.h"
#include "lib/random.h"
#include "ork_npu_drm.h"
#include "ork_space.h"

#include <cmocka.h>

static bool fits_buffer(const struct ork_space *space, u64 size)
{
	return ork_space_could_fit(space, size, false) && ork_space_fits(space, size);
}

static void fill(struct rng *rng, uint32_t mib, uint32_t programs_in_ten)
{
	struct ork_space space = { .size = (u64)mib << 20 };

	for (int i = 0; i < 2000; i++) {
		u64 size = PAGE_SIZE * rng_range(rng, 1, i < 1000 ? 4 * mib : 2);

		if (rng_range(rng, 0, 9) < programs_in_ten)
			space.programs += ork_space_fits(&space, size) ? size : 0;
		else
			space.buffers += fits_buffer(&space, size) ? size : 0;
		assert_true(space.buffers + space.programs + ORK_PROBE_ROOM <= space.size);
		assert_true(ork_space_used(&space) <= ork_space_budget(&space));
	}
}

static void clients_never_take_the_probes_room(void **state)
{
	struct rng rng = { 1 };

	(void)state;
	for (uint32_t mib = 1; mib <= 4096; mib *= 2)
		for (uint32_t programs = 0; programs <= 10; programs++)
			fill(&rng, mib, programs);
}

static void full_buffers_leave_room_for_programs(void **state)
{
	struct ork_space space = { .size = 4096ULL << 20, .buffers = 3840ULL << 20 };

	(void)state;
	assert_false(fits_buffer(&space, PAGE_SIZE));
	assert_true(ork_space_fits(&space, 255 << 20));
}

/* A probe job and its fence, each with its data and a page of programs. */
static void the_probes_room_is_whole_pages(void **state)
{
	(void)state;
	assert_true(ORK_PROBE_ROOM >= 2 * (PAGE_ALIGN(DRM_ORK_INPUT_GUARD + 1) + PAGE_SIZE));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(clients_never_take_the_probes_room),
		cmocka_unit_test(full_buffers_leave_room_for_programs),
		cmocka_unit_test(the_probes_room_is_whole_pages),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
