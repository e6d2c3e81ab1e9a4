/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A simulated RK3588 NPU behind the behaviour of Rockchip's rknpu driver.
 * docs/simulator.md says what it models. It builds in the kernel and in user
 * space, and needs only the sim_host_*() functions from whoever links it.
 *
 * It has no thread and no lock: the host makes one call at a time, and each
 * call first catches up with the host's clock. Errors are negative errnos.
 */
#ifndef SIM_H
#define SIM_H

#include "rknpu.h"

#define SIM_ATTRIBUTE(...) __attribute__((__VA_ARGS__))
#define SIM_PRINTF(text, values) SIM_ATTRIBUTE(format(printf, text, values))

struct sim;
struct sim_object;

/* Zeroed memory, or NULL. Untouched pages need not be backed. */
void *sim_host_alloc(__u64 bytes);
/* Takes NULL too. */
void sim_host_free(void *memory);
/* Nanoseconds. The clock should stand still while the simulator computes. */
__u64 sim_host_now(void);
/* Returns once the clock has reached @ns. The host may make other calls meanwhile. */
void sim_host_sleep_until(__u64 ns);
/* Called now and then in a long computation. The host must not call back. */
void sim_host_relax(void);
/* One line, without its newline. That of a violation starts with "VIOLATION: ". */
void sim_host_log(const char *line);

struct sim_config {
	__u32 cores; /* 3, or 2 for an RK3583 */
	__u32 dead_cores; /* a mask of cores that never start */
	__u32 version; /* of the vendor driver: 906, 907 or 908 */
	__u32 iommu;
};

/* An ideal board with 4096 MiB a domain. A NULL @config gives a healthy RK3588. */
struct sim *sim_create(const struct sim_config *config);
/* Frees any objects that are left, too. */
void sim_destroy(struct sim *sim);

/* One command of /dev/ork_sim, which may end in a newline. Fails with -EINVAL or -ENOSPC. */
int sim_command(struct sim *sim, const char *command);

#define SIM_STATS_BYTES 1024
/* Writes the text of /dev/ork_sim and returns its length. */
int sim_stats(struct sim *sim, char text[SIM_STATS_BYTES]);
/* As the "users" command has set it, for a host that has no node of the vendor's to open. */
__u32 sim_users(const struct sim *sim);
/* For that host too: whether a "hold" has come since it last asked, and if "no-tables" lasts. */
_Bool sim_take_holds(struct sim *sim);
_Bool sim_lacks_tables(const struct sim *sim);
const char *sim_board_name(const struct sim *sim);
__u64 sim_violations(struct sim *sim);
/* The faults that are armed and have never fired. */
__u32 sim_faults_armed(const struct sim *sim);
/* Counts and logs a violation. */
SIM_PRINTF(2, 3) void sim_violation(struct sim *sim, const char *format, ...);

/*
 * MEM_CREATE over @memory, which is the CPU's view: zeroed, and @args->size
 * bytes rounded up to 64. The device may touch only @args->size bytes. Reads
 * size, flags and iommu_domain_id; writes dma_addr and obj_addr.
 */
int sim_object_create(struct sim *sim, struct sim_mem_create *args, void *memory,
		      struct sim_object **object);
/* The same for a dma-buf, which is given no domain. */
int sim_object_import(struct sim *sim, struct sim_mem_create *args, void *memory,
		      struct sim_object **object);
void sim_object_destroy(struct sim *sim, struct sim_object *object);

/* The vendor's other ioctls. Each may sleep. */
int sim_action(struct sim *sim, struct sim_action *args);
int sim_submit(struct sim *sim, struct sim_submit *args);
/* Another program's job. It need not block, and injected faults spare it. */
int sim_submit_neighbour(struct sim *sim, struct sim_submit *args);
int sim_mem_sync(struct sim *sim, const struct sim_mem_sync *args);

/* Takes (1) or drops (-1) a runtime-PM reference on the vendor's device. */
void sim_power_hold(struct sim *sim, int change);
/* System suspend, or unbinding: the power goes whatever holds it. */
void sim_power_cut(struct sim *sim);

/* arm64's cache maintenance, on every 64-byte line that the range touches. Neither sleeps. */
void sim_cache_clean(struct sim *sim, struct sim_object *object, __u64 offset, __u64 bytes);
void sim_cache_invalidate(struct sim *sim, struct sim_object *object, __u64 offset, __u64 bytes);
/* All that has been cleaned or invalidated. The host charges the time for it. */
__u64 sim_cache_bytes(const struct sim *sim);

#endif /* SIM_H */
