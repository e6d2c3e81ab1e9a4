// SPDX-License-Identifier: MIT
#include "input.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define FIRST_CHUNK 65536

int input_reject(struct ork_error *err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(err->message, sizeof(err->message), format, args);
	va_end(args);
	err->code = -EBADMSG;
	return err->code;
}

void *input_read(FILE *file, size_t size, const char *what, struct ork_error *err)
{
	size_t have = 0, room = 0;
	char *data = NULL;

	do {
		size_t step = room ? room : FIRST_CHUNK;
		char *larger;

		room += step < size - room ? step : size - room;
		larger = realloc(data, room + 1);
		if (!larger) {
			input_reject(err, "out of memory for the %zu bytes of %s", size, what);
			free(data);
			return NULL;
		}
		data = larger;
		have += fread(data + have, 1, room - have, file);
	} while (have == room && have < size);

	if (have == size) {
		data[size] = '\0';
		return data;
	}
	if (ferror(file))
		input_reject(err, "%s", strerror(errno));
	else
		input_reject(err, "truncated: %s needs %zu bytes, but has %zu", what, size, have);
	free(data);
	return NULL;
}
