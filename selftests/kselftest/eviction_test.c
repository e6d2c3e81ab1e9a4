// SPDX-License-Identifier: MIT
/* In a full address space, idle programs of any client make way for those that have to run. */
#include "fixture.h"

/* The programs of two such chains fit in the room, but not those of three. */
#define TASKS 200
#define ROOM (512 << 10)
#define CLIENTS 5

static const struct ork_program tiny = { .form = ORK_FORM_I8, .rows = 1, .k = 32, .n = 32 };

static struct rig *rigs[CLIENTS];

static void load_clients(void)
{
	for (int i = 0; i < CLIENTS; i++)
		rigs[i] = rig_build(rig_plan(npu_open(), tiny, 1, TASKS));
}

static void expect_all_run(struct __test_metadata *_metadata)
{
	for (int i = 0; i < 2 * CLIENTS; i++)
		EXPECT_RUNS(rigs[i % CLIENTS]);

	/* A queued job may lose its programs to the next submit. */
	for (int i = 0; i < CLIENTS; i++) {
		rig_refresh(rigs[i], DRM_ORK_ACTIVATION);
		ASSERT_EQ(0, rig_submit(rigs[i], 0, 0));
	}
	for (int i = 0; i < CLIENTS; i++)
		EXPECT_ENDS_WELL(rigs[i]);
}

static void unload_clients(void)
{
	for (int i = 0; i < CLIENTS; i++) {
		int fd = rigs[i]->fd;

		rig_free(rigs[i]);
		MUST(!close(fd));
	}
}

static struct npu_buffer take(uint64_t bytes)
{
	return npu_buffer_create(dut.fd, bytes, 0, DRM_ORK_BUFFER_OUTPUT);
}

/* As if rknpu's other users had taken the rest, which the module learns only by failing. */
TEST_F(npu, a_space_that_rknpu_finds_full)
{
	struct npu_buffer filler, more;
	uint64_t mib;

	REQUIRE_SIMULATOR();
	REQUIRE(dut.limits.vendor_version > 906, "this rknpu pads every buffer");
	load_clients();
	mib = (sim_stat("mapped_bytes") + ROOM) / (1 << 20) + 1;
	sim_command("space-mib %ju", (uintmax_t)mib);
	filler = take((mib << 20) - sim_stat("mapped_bytes") - ROOM);
	expect_all_run(_metadata);

	/* Programs make way for a buffer too. Only then is there no room to run. */
	more = take(ROOM - 8192);
	EXPECT_EQ(-ENOSPC, rig_run(rigs[0], 0));
	npu_buffer_free(dut.fd, &more);
	EXPECT_RUNS(rigs[0]);

	npu_buffer_free(dut.fd, &filler);
	unload_clients();
	sim_command("space-mib 4096");
}

TEST_F(npu, a_space_whose_buffers_have_taken_their_whole_budget)
{
	struct npu_buffer filler;

	REQUIRE(dut.limits.space_size <= 16 * ROOM, "needs space_mib=8");
	load_clients();
	filler = take(dut.limits.space_size - npu_query(dut.fd).space_used[0]);
	expect_all_run(_metadata);
	npu_buffer_free(dut.fd, &filler);
	unload_clients();
}

TEST_HARNESS_MAIN
