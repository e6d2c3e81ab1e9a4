// SPDX-License-Identifier: GPL-2.0-only
#include "cache.h"

#include <stdbool.h>

#include "lib/must.h"

#define LINE 64
#define L2_LINES ((512 << 10) / LINE)
#define L3_LINES ((3 << 20) / LINE)
#define REGION_LINES (1 << 20)
#define REGIONS ((1ULL << 48) / LINE / REGION_LINES)
#define MAX_ALIASES 1024

/* The two counters below, as they stood at its last touch. */
struct line {
	uint64_t touched;
	uint64_t fetched : 63;
	bool dirty : 1;
};

static struct line *regions[REGIONS];
static uint64_t touched = L2_LINES, fetched = L3_LINES;
static struct traffic traffic;

static struct alias {
	uintptr_t view, original, size;
} aliases[MAX_ALIASES];
static size_t alias_count;
static uintptr_t halved, halved_size;

void cache_halve(const void *start, size_t size)
{
	halved = (uintptr_t)start;
	halved_size = size;
}

void cache_alias(const void *view, const void *original, size_t size)
{
	MUST(alias_count < MAX_ALIASES);
	aliases[alias_count++] = (struct alias){ (uintptr_t)view, (uintptr_t)original, size };
}

void cache_unalias(const void *view)
{
	for (size_t i = 0; i < alias_count; i++) {
		if (aliases[i].view == (uintptr_t)view)
			aliases[i] = aliases[--alias_count];
	}
}

static inline void visit(const void *start, size_t size, void (*action)(struct line *line))
{
	uintptr_t at = (uintptr_t)start;

	for (const struct alias *alias = aliases; alias < aliases + alias_count; alias++) {
		if (at - alias->view < alias->size) {
			at += alias->original - alias->view;
			break;
		}
	}
	for (uintptr_t i = at / LINE; i * LINE < at + size; i++) {
		struct line **region = &regions[i / REGION_LINES];

		if (!*region)
			*region = must_alloc(REGION_LINES, sizeof(**region));
		action(&(*region)[i % REGION_LINES]);
	}
}

static void read_line(struct line *line)
{
	if (fetched - line->fetched >= L3_LINES) {
		traffic.dram += LINE;
		line->dirty = false;
		fetched++;
		touched++;
	} else if (touched - line->touched >= L2_LINES) {
		traffic.l3 += LINE;
		touched++;
	}
	line->touched = touched;
	line->fetched = fetched;
}

static void write_line(struct line *line)
{
	read_line(line);
	traffic.dram += line->dirty ? 0 : LINE;
	line->dirty = true;
}

static void overwrite_line(struct line *line)
{
	struct traffic before = traffic;

	read_line(line);
	traffic = before;
	write_line(line);
}

static void clean_line(struct line *line)
{
	line->dirty = false;
}

static void drop_line(struct line *line)
{
	*line = (struct line){ 0 };
}

void cache_read(const void *start, size_t size)
{
	uintptr_t offset = (uintptr_t)start - halved;

	if (offset < halved_size)
		visit((const char *)start - offset / 2, size / 2, read_line);
	else
		visit(start, size, read_line);
}

void cache_write(const void *start, size_t size)
{
	visit(start, size, write_line);
}

void cache_overwrite(const void *start, size_t size)
{
	visit(start, size, overwrite_line);
}

void cache_clean(const void *start, size_t size)
{
	visit(start, size, clean_line);
}

void cache_drop(const void *start, size_t size)
{
	visit(start, size, drop_line);
}

void cache_change_core(void)
{
	touched += L2_LINES;
}

void cache_empty(void)
{
	fetched += L3_LINES;
	cache_take_traffic();
}

struct traffic cache_take_traffic(void)
{
	struct traffic taken = traffic;

	traffic = (struct traffic){ 0 };
	return taken;
}
