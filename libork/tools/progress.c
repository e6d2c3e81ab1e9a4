// SPDX-License-Identifier: MIT
/* A thread does the showing, so that time ticks on while one long call blocks. */
#include "progress.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

/* A terminal has its line rewritten each second. A log gets a new one, less often. */
#define LOG_SECONDS 5
#define CLEAR_LINE "\r\033[K"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t ended = PTHREAD_COND_INITIALIZER;
static pthread_t ticker;
static bool running;
static char status[68];

static void *tick(void *unused)
{
	bool terminal = isatty(STDERR_FILENO);
	unsigned int seconds = 0;
	struct timespec next;

	clock_gettime(CLOCK_MONOTONIC, &next);
	next.tv_sec++;
	pthread_mutex_lock(&lock);
	while (running) {
		if (!pthread_cond_clockwait(&ended, &lock, CLOCK_MONOTONIC, &next))
			continue;
		next.tv_sec++;
		seconds++;
		if (terminal)
			fprintf(stderr, CLEAR_LINE "[%u s] %s", seconds, status);
		else if (seconds % LOG_SECONDS == 1)
			fprintf(stderr, "[%u s] %s\n", seconds, status);
	}
	pthread_mutex_unlock(&lock);
	if (terminal && seconds)
		fputs(CLEAR_LINE, stderr);
	return unused;
}

void progress(const char *format, ...)
{
	va_list args;

	pthread_mutex_lock(&lock);
	va_start(args, format);
	vsnprintf(status, sizeof(status), format, args);
	va_end(args);
	if (!running)
		running = !pthread_create(&ticker, NULL, tick, NULL);
	pthread_mutex_unlock(&lock);
}

void progress_end(void)
{
	if (!running)
		return;
	pthread_mutex_lock(&lock);
	running = false;
	pthread_cond_signal(&ended);
	pthread_mutex_unlock(&lock);
	pthread_join(ticker, NULL);
}
