// SPDX-License-Identifier: MIT
/* The dump reader either prints or explains, whatever it is given. */
#include <stdint.h>

#include "libork/tools/coredump.h"
#include "lib/must.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct ork_error err = { 0 };
	size_t length;
	FILE *in, *out;
	char *text;
	int ret;

	if (!size)
		return 0;
	in = fmemopen((void *)data, size, "rb");
	out = open_memstream(&text, &length);
	ret = coredump_print(in, out, &err);
	fclose(in);
	fclose(out);
	MUST(ret ? !length && *err.message : length > 0);
	free(text);
	return 0;
}
