// SPDX-License-Identifier: MIT
/* Whatever the .npy reader accepts must survive writing and reading again. */
#include "libork/tools/npy.h"
#include "lib/must.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void try_file(char *bytes, size_t size)
{
	FILE *file = fmemopen(bytes, size, "rb");
	struct npy array, again;
	struct ork_error err;

	if (npy_read(file, &array, &err)) {
		for (const char *c = err.message; *c; c++)
			MUST(*c >= ' ' && *c <= '~');
	} else {
		size_t length = npy_item_size(array.type) * array.shape[0] * array.shape[1];
		FILE *copy = fmemopen(NULL, length + 256, "w+b");

		MUST(length < size);
		npy_write(copy, &array);
		rewind(copy);
		MUST(!npy_read(copy, &again, &err));
		MUST(again.rank == array.rank && !memcmp(again.data, array.data, length));
		free(again.data);
		fclose(copy);
	}
	free(array.data);
	fclose(file);
}

/* The first byte picks how much of a valid file is put around the rest, so no corpus is needed. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const frames[][2] = {
		{ "", "" },
		{ "{'fortran_order': False, 'shape': (2, 3), 'descr': '", "'}" },
		{ "{'descr': '>f2', 'fortran_order': True, 'shape': (", ")}" },
		{ "{'descr': '|i1', 'shape': (12,), ", "}" },
	};
	size_t frame, length;
	char *bytes;
	FILE *file;

	if (size < 2)
		return 0;
	frame = *data++ % 5;
	size--;
	file = open_memstream(&bytes, &length);
	if (frame < 4) {
		size_t header = strlen(frames[frame][0]) + size + strlen(frames[frame][1]);

		fprintf(file, "\x93NUMPY%c%c%c%c%s", 1, 0, (int)(header & 0xff),
			(int)(header >> 8 & 0xff), frames[frame][0]);
	}
	fwrite(data, 1, size, file);
	if (frame < 4)
		fprintf(file, "%stwelve bytes", frames[frame][1]);
	fclose(file);
	try_file(bytes, length);
	free(bytes);
	return 0;
}
