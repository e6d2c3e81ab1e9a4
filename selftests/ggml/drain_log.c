// SPDX-License-Identifier: MIT
/* Preloaded by the tests. llama.cpp's programs print from a thread that they do not wait for. */

__attribute__((weak)) void *log_main(void) __asm__("_Z15common_log_mainv");
__attribute__((weak)) void log_pause(void *log) __asm__("_Z16common_log_pauseP10common_log");

__attribute__((destructor)) static void drain(void)
{
	if (log_main && log_pause)
		log_pause(log_main());
}
