// SPDX-License-Identifier: MIT
#include "sample.h"

#include <math.h>

#include "lib/must.h"

/* Of the largest result: about twice what ref_wrong_f16() allows at these depths. */
#define FP16_TOLERANCE 1e-5F

static bool writing;

bool sample_start(int argc, char **argv)
{
	MUST(argc == 2);
	writing = !strcmp(argv[1], "write");
	MUST(writing || !strcmp(argv[1], "read"));
	return writing;
}

static size_t transfer(const char *name, void *bytes, size_t size)
{
	FILE *file = fopen(name, writing ? "wb" : "rb");

	puts(name);
	MUST(file);
	size = writing ? fwrite(bytes, 1, size, file) : fread(bytes, 1, size, file);
	MUST(size && !fclose(file));
	return size;
}

size_t sample_stored(const char *name, char bytes[SAMPLE_MAX_BYTES], size_t size)
{
	return transfer(name, bytes, writing ? size : SAMPLE_MAX_BYTES);
}

static bool near(const float *c, const float *then, size_t count)
{
	float largest = 0;
	bool holds = true;

	for (size_t i = 0; i < count; i++)
		largest = fmaxf(largest, fabsf(then[i]));
	for (size_t i = 0; i < count; i++)
		holds &= fabsf(c[i] - then[i]) <= FP16_TOLERANCE * largest;
	return holds;
}

void sample_results(const char *name, const void *c, size_t n, bool fp16)
{
	size_t count = SAMPLE_ROWS * n, size = count * sizeof(float);
	void *then = copy_of(c, size);
	char path[64];

	snprintf(path, sizeof(path), "%s.results", name);
	MUST(transfer(path, then, size) == size);
	MUST(fp16 ? near(c, then, count) : !memcmp(c, then, size));
	free(then);
}
