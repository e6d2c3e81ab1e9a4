/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef EMULATOR_NODE_H
#define EMULATOR_NODE_H

/* The render node: what the DRM core does around the module. Errors are negative errnos. */
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct node;

/* Returns a descriptor. */
int node_open(int flags);
/* NULL if @fd is not the node's. */
struct node *node_find(int fd);
void node_close(struct node *node);
/* For a child of fork(): what it has inherited can be closed and unmapped, and no more. */
void node_forget(void);
int node_ioctl(struct node *node, unsigned int request, void *user_args);

int node_mmap(struct node *node, size_t size, int protection, int flags, off_t offset,
	      void **address);
/* Both take any address. */
void node_unmapped(const void *address, size_t size);
bool node_is_read_only(const void *address, size_t size);

/* For a caller that has looked and found nothing: lets a growing time pass. */
void node_idle(void);
/* Makes each descriptor readable if a verdict waits on it, and otherwise not. */
void node_update_readiness(void);

#endif /* EMULATOR_NODE_H */
