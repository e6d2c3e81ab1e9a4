// SPDX-License-Identifier: MIT
#include "text.h"

#include <fcntl.h>
#include <unistd.h>

#include "must.h"

#define CHUNK 4096

char *text_read(const char *path, size_t *size)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	size_t length = 0;
	char *text = NULL;
	ssize_t got;

	if (fd < 0)
		return NULL;
	do {
		char *longer = realloc(text, length + CHUNK + 1);

		MUST(longer);
		text = longer;
		got = TEMP_FAILURE_RETRY(read(fd, text + length, CHUNK));
		MUST(got >= 0);
		length += got;
	} while (got);
	close(fd);
	text[length] = '\0';
	if (size)
		*size = length;
	return text;
}

bool text_write(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC);
	bool written;

	if (fd < 0)
		return false;
	written = TEMP_FAILURE_RETRY(write(fd, text, strlen(text))) == (ssize_t)strlen(text);
	close(fd);
	return written;
}

uint64_t text_number(const char *path, const char *name)
{
	char *text = text_read(path, NULL), *rest = text, *line;
	size_t length = strlen(name);

	while ((line = strsep(&rest, "\n"))) {
		if (strcspn(line, ": \t") == length && strncmp(line, name, length) == 0) {
			uint64_t value = strtoull(line + length + (line[length] == ':'), NULL, 10);

			free(text);
			return value;
		}
	}
	must_fail(path, 0, name);
}
