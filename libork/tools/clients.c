// SPDX-License-Identifier: MIT
#include "clients.h"

#include <err.h>
#include <ork/chain.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The number on the line that starts with @key, or 0. */
static uint64_t value_of(const char *text, const char *key)
{
	const char *line = strstr(text, key);

	return line ? strtoull(line + strlen(key), NULL, 10) : 0;
}

static void add_if_ours(void *arg, const struct process *process, const char *descriptor,
			__attribute__((unused)) const char *node)
{
	struct client client = { .process = *process };
	struct clients *clients = arg;
	char path[64], text[1024];
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%ld/fdinfo/%s", process->pid, descriptor);
	file = process->pid == getpid() ? NULL : fopen(path, "r");
	if (!file)
		return;
	text[fread(text, 1, sizeof(text) - 1, file)] = '\0';
	fclose(file);
	if (!strstr(text, "\ndrm-driver:\t" DRM_ORK_NAME "\n"))
		return;
	client.id = value_of(text, "\ndrm-client-id:");
	client.kib = value_of(text, "\ndrm-memory-system:");
	client.busy_ns = value_of(text, "\ndrm-engine-npu:");
	client.reruns = value_of(text, "\nork-reruns:");
	client.resets = value_of(text, "\nork-resets:");
	for (size_t i = 0; i < clients->count; i++)
		if (clients->list[i].id == client.id)
			return;
	clients->list = reallocarray(clients->list, clients->count + 1, sizeof(client));
	if (!clients->list)
		errx(EXIT_FAILURE, "out of memory");
	clients->list[clients->count++] = client;
}

struct clients clients_find(void)
{
	struct clients clients = { 0 };

	processes_with_nodes(add_if_ours, &clients);
	return clients;
}
