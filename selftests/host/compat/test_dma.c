// SPDX-License-Identifier: MIT
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/dma-buf.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "harness.h"

#define BYTES 8192
#define C_OFFSET 4096

/*
 * A dma-buf that is not coherent: the CPU maps a memfd, devices see @device,
 * and only the sync ioctl carries changes between the two.
 */
static struct {
	int fd;
	char *cpu;
	char fetched[BYTES];
	char device[BYTES];
} exporter = { .fd = -1 };

static void exporter_sync(uint64_t flags)
{
	if (flags & DMA_BUF_SYNC_END) {
		for (int i = 0; i < BYTES; i++)
			if (exporter.cpu[i] != exporter.fetched[i])
				exporter.device[i] = exporter.cpu[i];
	} else {
		memcpy(exporter.cpu, exporter.device, BYTES);
	}
	memcpy(exporter.fetched, exporter.cpu, BYTES);
}

int ioctl(int fd, unsigned long request, ...)
{
	int (*next)(int, unsigned long, void *) = dlsym(RTLD_NEXT, "ioctl");
	void *argument;
	va_list args;

	va_start(args, request);
	argument = va_arg(args, void *);
	va_end(args);
	if (fd != exporter.fd || request != DMA_BUF_IOCTL_SYNC)
		return next(fd, request, argument);
	exporter_sync(((struct dma_buf_sync *)argument)->flags);
	return 0;
}

static int shared_memory(void)
{
	int fd = memfd_create("dma-buf", MFD_CLOEXEC);

	MUST(fd >= 0 && !ftruncate(fd, BYTES));
	return fd;
}

static bool mapped(void *address)
{
	return !msync(address, 1, MS_ASYNC);
}

static void buffers_serve_as_a_and_c(void **state)
{
	for (enum type type = 0; type < TYPES; type++) {
		struct problem p = packed(type, 8, 128, 64);
		void *a = ork_dma_alloc(ctx, 8 * 128 * 2), *c = ork_dma_import(ctx, 8 * 64 * 4);

		p.a = memcpy(a, p.a, 8 * 128 * input_bytes(type));
		p.c = c;
		run_and_grade(ctx, &p);
		assert_true(mapped(a) && mapped(c));
		ork_dma_free(ctx, a);
		ork_dma_import_free(ctx, c);
		assert_false(mapped(a) || mapped(c));
	}
}

static void an_import_stays_coherent_with_its_other_users(void **state)
{
	struct problem theirs = packed(I8, 8, 128, 64), ours = theirs;
	char *memory;

	exporter.fd = shared_memory();
	exporter.cpu = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, exporter.fd, 0);
	MUST(exporter.cpu != MAP_FAILED);
	memory = ork_dma_import_fd(ctx, exporter.fd, BYTES);
	assert_non_null(memory);
	ours.a = memory;
	ours.c = memory + C_OFFSET;
	theirs.a = exporter.device;
	theirs.c = exporter.device + C_OFFSET;

	/* Another device writes A, and reads C. */
	fill_random(I8, theirs.a, 8 * 128);
	assert_int_equal(run(ctx, &ours), 0);
	grade(&theirs);
	fill_random(I8, theirs.a, 8 * 128);
	assert_int_equal(ork_i8_bmm(ctx, 1, 8, 128, 64, ours.a, ours.b, ours.c), 0);
	assert_int_equal(wrong_cells(&theirs), 0);

	/* The CPU writes A, and does not sync. */
	theirs.a = scratch(8, 128);
	fill_random(I8, theirs.a, 8 * 128);
	memcpy(ours.a, theirs.a, 8 * 128);
	assert_int_equal(run(ctx, &ours), 0);
	grade(&theirs);

	memory[BYTES - 1] = 1;
	ork_dma_import_sync(ctx, memory, 0);
	assert_int_equal(exporter.device[BYTES - 1], 1);
	memory[BYTES - 1] = 2;
	ork_dma_free(ctx, memory);
	assert_int_equal(exporter.device[BYTES - 1], 2);
	assert_true(fcntl(exporter.fd, F_GETFD) < 0 && errno == EBADF);
	MUST(!munmap(exporter.cpu, BYTES));
	exporter.fd = -1;
}

static void the_context_frees_its_buffers(void **state)
{
	int fd = shared_memory();
	void *memory = ork_dma_import_fd(ctx, fd, BYTES);

	assert_true(memory && mapped(memory));
	ork_npu_free(ctx);
	ctx = NULL;
	assert_false(mapped(memory));
	assert_true(fcntl(fd, F_GETFD) < 0);
}

static void bad_buffers_are_refused(void **state)
{
	int fd = shared_memory();

	refuses(ork_dma_import_fd(ctx, fd, BYTES + 1), 0, "has 8192 bytes, not 8193");
	assert_int_equal(close(fd), 0);
	refuses(ork_dma_import_fd(ctx, -1, BYTES), 0, "descriptor -1");
	refuses(ork_dma_alloc(ctx, 0), 0, "cannot map 0 bytes");
	refuses(ork_dma_alloc(ctx, SIZE_MAX), 0, "cannot map");
	ork_dma_free(ctx, &fd);
	said("is not a buffer of this context");
	ork_dma_free(ctx, NULL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(buffers_serve_as_a_and_c),
		TEST(an_import_stays_coherent_with_its_other_users),
		TEST(the_context_frees_its_buffers),
		TEST(bad_buffers_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
