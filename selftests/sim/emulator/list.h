/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef EMULATOR_LIST_H
#define EMULATOR_LIST_H

/* The kernel's doubly linked lists. */
#include <stdbool.h>
#include <stddef.h>

struct list_head {
	struct list_head *next, *prev;
};

#define container_of(p, type, member) ((type *)((char *)(p)-offsetof(type, member)))
#define list_first_entry(head, type, member) container_of((head)->next, type, member)
#define list_first_entry_or_null(head, type, member) \
	(list_empty(head) ? NULL : list_first_entry(head, type, member))

/* The head never becomes an entry pointer, which sanitizers would object to. */
#define list_entry_after(link, head, p, member) \
	((link)->next == (head) ? NULL : container_of((link)->next, typeof(*(p)), member))
#define list_for_each_entry(p, head, member)                     \
	for ((p) = list_entry_after(head, head, p, member); (p); \
	     (p) = list_entry_after(&(p)->member, head, p, member))
#define list_for_each_entry_safe(p, after, head, member)                               \
	for ((p) = list_entry_after(head, head, p, member);                            \
	     (p) && ((after) = list_entry_after(&(p)->member, head, p, member), true); \
	     (p) = (after))

static inline void INIT_LIST_HEAD(struct list_head *head)
{
	head->next = head;
	head->prev = head;
}

static inline bool list_empty(const struct list_head *head)
{
	return head->next == head;
}

static inline void list_add(struct list_head *link, struct list_head *after)
{
	link->next = after->next;
	link->prev = after;
	after->next->prev = link;
	after->next = link;
}

static inline void list_add_tail(struct list_head *link, struct list_head *head)
{
	list_add(link, head->prev);
}

static inline void list_del(struct list_head *link)
{
	link->prev->next = link->next;
	link->next->prev = link->prev;
}

static inline void list_del_init(struct list_head *link)
{
	list_del(link);
	INIT_LIST_HEAD(link);
}

static inline void list_move_tail(struct list_head *link, struct list_head *head)
{
	list_del(link);
	list_add_tail(link, head);
}

#endif /* EMULATOR_LIST_H */
