// SPDX-License-Identifier: MIT
#include "sim.h"

#include <fcntl.h>
#include <stdarg.h>
#include <unistd.h>

#include "must.h"
#include "text.h"

#define CONTROL "/dev/ork_sim"

/* The emulator serves open(), but not stat() or access(). */
bool sim_present(void)
{
	int fd = open(CONTROL, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return false;
	close(fd);
	return true;
}

bool sim_emulated(void)
{
	return sim_present() && access("/sys/module/ork_sim", F_OK);
}

void sim_command(const char *format, ...)
{
	char *command;
	va_list args;

	va_start(args, format);
	MUST(vasprintf(&command, format, args) > 0);
	va_end(args);
	if (!text_write(CONTROL, command))
		must_fail(__FILE__, __LINE__, command);
	free(command);
}

uint64_t sim_stat(const char *name)
{
	return text_number(CONTROL, name);
}
