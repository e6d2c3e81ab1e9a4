// SPDX-License-Identifier: MIT
/* Writes a result beside its destination and renames it, so that a failure loses nothing. */
#include "output.h"

#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int write_and_close(FILE *file, const struct npy *array, bool durable)
{
	int ret = 0;

	if (!file)
		return -errno;
	npy_write(file, array);
	if (fflush(file) || ferror(file) || (durable && fsync(fileno(file))))
		ret = -errno;
	if (fclose(file) && !ret)
		ret = -errno;
	return ret;
}

static int replace(const char *path, mode_t mode, const struct npy *array)
{
	const char *slash = strrchr(path, '/');
	char temporary[PATH_MAX + 16];
	int fd, ret;

	snprintf(temporary, sizeof(temporary), "%.*s.ork-XXXXXX",
		 slash ? (int)(slash + 1 - path) : 0, path);
	fd = mkstemp(temporary);
	if (fd < 0)
		return -errno;
	/* Some filesystems have no modes, which is no reason to lose the result. */
	fchmod(fd, mode);
	ret = write_and_close(fdopen(fd, "wb"), array, true);
	if (!ret && rename(temporary, path))
		ret = -errno;
	if (ret)
		unlink(temporary);
	return ret;
}

int output_save(const char *path, const struct npy *array)
{
	char target[PATH_MAX];
	struct stat old;

	if (!strcmp(path, STANDARD_OUTPUT))
		return write_and_close(fdopen(dup(STDOUT_FILENO), "wb"), array, false);
	if (stat(path, &old)) {
		int code = -errno;
		mode_t mask = umask(0);

		umask(mask);
		return code == -ENOENT ? replace(path, DEFFILEMODE & ~mask, array) : code;
	}
	if (!S_ISREG(old.st_mode))
		return write_and_close(fopen(path, "wb"), array, false);
	if (access(path, W_OK) || !realpath(path, target))
		return -errno;
	return replace(target, old.st_mode & ACCESSPERMS, array);
}
