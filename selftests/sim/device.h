/* SPDX-License-Identifier: GPL-2.0-only */
/* The simulator's state, and what its parts ask of each other. */
#ifndef SIM_DEVICE_H
#define SIM_DEVICE_H

#include "model.h"
#include "sim.h"

#define SIM_CORES 3
#define SIM_DOMAINS 16
#define SIM_LINE 64
#define SIM_KICK_TASKS 4095
#define SIM_MAX_FAULTS 64
#define SIM_ANY_ATOM (~0U)
#define SIM_WAKE_NS (20 * SIM_US)
#define SIM_POLL_NS SIM_MS
/* The field has four bits. */
#define SIM_MAX_WEIGHT_WINDOW (15 * SIM_BANK_BYTES)

struct sim_object {
	struct sim_object *next; /* downwards in its domain */
	u32 domain, flags;
	u64 address, size, span;
	u8 *cpu;
	u8 *dram; /* the same as cpu, if it is not cacheable */
	u64 *lines; /* see memory.c */
	/* While job is the current one, it touches nothing outside these offsets. */
	u64 job, job_from, job_to;
};

enum sim_fault_kind {
	SIM_FAULT_DROP,
	SIM_FAULT_HOLE,
	SIM_FAULT_LATE,
	SIM_FAULT_STALL,
	SIM_FAULT_NOIRQ,
	SIM_FAULT_CORRUPT,
	SIM_FAULT_RESET,
	SIM_FAULT_POWEROFF,
	SIM_FAULT_STUCK,
	SIM_FAULT_KINDS
};

#define SIM_FAULT(kind) (1U << SIM_FAULT_##kind)

enum sim_how {
	SIM_HOW_VALUE,
	SIM_HOW_TOPBIT,
	SIM_HOW_SWAP,
	SIM_HOW_HALVE,
	SIM_HOW_ZERO,
	SIM_HOW_STALE,
	SIM_HOWS
};

struct sim_corruption {
	enum sim_how how;
	u32 columns[2]; /* random, if they are equal */
};

struct sim_fault {
	u32 kinds; /* several only if it is random */
	u32 core, task, atom;
	struct sim_corruption corruption;
	u64 times, fired;
	bool random;
	u32 rate;
	u64 chance;
};

struct sim_range {
	struct sim_object *object;
	u64 offset, bytes;
};

/* A task's ranges are its operands, and then its own words. */
#define SIM_WORDS SIM_OPERANDS

struct sim_task {
	struct sim_program program;
	struct sim_range range[SIM_WORDS + 1];
	u32 faults; /* SIM_FAULT() bits, from the board as well as injected */
	u32 atom; /* of a hole */
	struct sim_corruption corruption;
	bool wrong;
	u64 end;
};

struct sim_core {
	struct sim_task *tasks;
	u32 count;
	u32 runnable; /* those before a hang */
	u32 done;
	u64 interrupt; /* when it comes, or SIM_NEVER */
	bool keeps_weights; /* some task reuses them */
	u8 *weights; /* on chip */
	u8 *stale; /* the last sound output of a job's first task */
	u64 stale_bytes, stale_room;
};

/* What the vendor driver writes to one core's registers. */
struct sim_kick {
	u32 address, words, count;
};

struct sim_board;
struct sim_flight;
struct sim_result;

struct sim {
	struct sim_config config;
	const struct sim_board *board;
	u64 now, chance;
	void *scratch;

	u64 window;
	u32 domain;
	struct sim_object *objects[SIM_DOMAINS];

	struct sim_fault faults[SIM_MAX_FAULTS];
	u32 fault_count;

	/* The NPU. */
	struct sim_core cores[SIM_CORES];
	u64 job_end; /* when its last task ends */
	struct sim_flight *flights; /* writes on their way */
	struct {
		bool missed, batched, wide_int4, wide_fp16;
	} residue; /* what only a reset clears */
	u32 missed_fp16; /* an output address of the last job, if that was a multi-core miss */
	u32 overfull_jobs; /* batched ones in a row */

	struct {
		u64 limit, used; /* bytes */
		struct sim_result *lists[1024];
	} recall;

	/* The vendor driver. */
	u32 running_cores;
	u64 reapable_at;
	u32 calls, domain_holds;
	u32 queued_tasks[SIM_CORES]; /* by which it chooses a core */
	u32 users; /* other programs with its node open */
	u32 held_cores; /* by another client's long job, */
	u64 held_until; /* which ends then */
	bool holds_unseen;
	u64 lag_ns; /* how much longer a neighbour's next job takes */
	u32 tables_granted, tables_denied; /* to so many more buffers, in that order */
	bool power_stuck_on;
	int power_holds;
	u64 power_deadline;
	u64 reset_end; /* or SIM_NEVER */
	u64 foreign_reset; /* when another client starts one, or SIM_NEVER */
	u64 ready_at; /* when the last reset has worn off */
	bool waiter_misses_reset;
	bool slot_stuck; /* the job waits behind one that never ends */
	bool power_falls_due;

	struct {
		u64 kicks, tasks, resets, faults_fired, violations, objects, mapped_bytes;
		u64 device_busy_ns, cache_bytes, domain_switches, idle_hold_ns;
	} stats;
};

/* vendor.c */
void sim_catch_up(struct sim *sim);
void sim_vendor_sleep(struct sim *sim, u64 when);
/* Around each ioctl. */
void sim_vendor_enter(struct sim *sim);
int sim_vendor_leave(struct sim *sim, int result);
int sim_vendor_select(struct sim *sim, u32 domain);
bool sim_vendor_start_reset(struct sim *sim, u64 when);
void sim_vendor_reset(struct sim *sim);
/* The driver trusts @obj_addr, so NULL comes with a violation. */
struct sim_object *sim_vendor_object(struct sim *sim, u64 obj_addr);
/* Starts another client's long job. Fails with -EBUSY unless the NPU is idle. */
int sim_vendor_hold(struct sim *sim, u32 domain, u64 ns);

/* memory.c */
int sim_memory_map(struct sim *sim, struct sim_mem_create *args, void *memory,
		   struct sim_object **object);
void sim_memory_unmap(struct sim *sim, struct sim_object *object);
struct sim_object *sim_memory_by_cookie(const struct sim *sim, u64 obj_addr);
/* False unless the bytes lie in one object of the live domain. */
bool sim_memory_find(const struct sim *sim, u64 address, u64 bytes, struct sim_range *range);
/* The device's view. */
u8 *sim_memory_dram(const struct sim_range *range);
/* Writes back every line that the CPU has left dirty. */
void sim_memory_evict(const struct sim_range *range);
/* Likewise for the one line at @offset. Returns the bytes that this changed. */
struct sim_range sim_memory_evict_line(struct sim_object *object, u64 offset);
/* Gives the CPU the device's view of every line that the range touches. */
void sim_memory_refill(const struct sim_range *range);

/* npu.c */
/* Injected faults pass over a job that is @spared. */
void sim_npu_kick(struct sim *sim, const struct sim_kick kicks[SIM_CORES], bool spared);
/* When the last core interrupts, or SIM_NEVER. */
u64 sim_npu_interrupt(const struct sim *sim);
void sim_npu_advance(struct sim *sim, u64 until);
/* Whether the job, or a write that trails it, still needs these bytes. */
bool sim_npu_uses(const struct sim *sim, const struct sim_range *range);
bool sim_npu_busy(const struct sim *sim);
/* Abandons the job and every write on its way. */
void sim_npu_halt(struct sim *sim);
void sim_npu_reset(struct sim *sim);

/* task.c */
void sim_task_run(struct sim *sim, struct sim_core *core, const struct sim_task *task);
void sim_flights_land(struct sim *sim, u64 until);
bool sim_flights_use(const struct sim *sim, const struct sim_range *range);
void sim_flights_drop(struct sim *sim);

static inline bool sim_ranges_overlap(const struct sim_range *a, const struct sim_range *b)
{
	return a->object == b->object && a->offset < b->offset + b->bytes &&
	       b->offset < a->offset + a->bytes;
}

/* corrupt.c */
void sim_corrupt(struct sim *sim, const struct sim_core *core, const struct sim_task *task,
		 u8 *output);
void sim_keep_stale(struct sim_core *core, const u8 *output, u64 bytes);

/* recall.c */
void sim_recall_or_compute(struct sim *sim, const struct sim_program *p, const u8 *activation,
			   const u8 *weight, u8 *output);
/* Forgets every result, and keeps up to @limit bytes of them from now on. */
void sim_recall_restart(struct sim *sim, u64 limit);

/* board.c */
const struct sim_board *sim_board_find(const char *name);
bool sim_board_trails(const struct sim *sim);
/* Marks what the silicon does wrong with @task. Returns why it would hang, or NULL. */
const char *sim_board_judge(struct sim *sim, struct sim_task *task);
/* How many declared rows fit the data banks. */
u32 sim_rows_that_fit(const struct sim_program *p);

/* fault.c */
int sim_fault_arm(struct sim *sim, char *spec);
/* Marks the tasks of the job that has just been fetched. */
void sim_faults_fire(struct sim *sim);
/* A decimal number up to @most, with nothing after it. */
bool sim_parse_number(const char *text, u64 most, u64 *value);

#endif /* SIM_DEVICE_H */
