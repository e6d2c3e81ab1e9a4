/* SPDX-License-Identifier: MIT */
#ifndef ORK_DEVICE_DEVICE_H
#define ORK_DEVICE_DEVICE_H

#include <ork/chain.h>
#include <pthread.h>
#include <stdbool.h>

/* The child of a fork() finds this zeroed: it is not the owner, and nobody holds the lock. */
struct ork_process {
	bool owner;
	/* For the lists of the device's context. It is never held across an ioctl. */
	pthread_mutex_t lock;
	pthread_cond_t changed;
};

struct ork_device {
	int fd;
	uint32_t max_tasks;
	struct ork_process *process;
};

/* Restarts after a signal. Returns 0 or a negative errno. */
int ork_device_ioctl(const struct ork_device *device, unsigned long request, void *args);

static inline bool ork_device_inherited(const struct ork_device *device)
{
	return !device->process->owner;
}

/* Fails with -ECHILD for an inherited device. @action is what the caller wanted to do. */
int ork_device_check_owner(const struct ork_device *device, const char *action,
			   struct ork_error *err);

static inline void ork_lock(const struct ork_device *device)
{
	pthread_mutex_lock(&device->process->lock);
}

static inline void ork_unlock(const struct ork_device *device)
{
	pthread_mutex_unlock(&device->process->lock);
}

/* refusal.c */

/* Like ork_fail(), these return @code. @action completes "cannot ...". */

int ork_fail_errno(struct ork_error *err, int code, const char *action);
int ork_fail_refusal(struct ork_error *err, int code, const struct drm_ork_refusal *why,
		     const char *action);
/* For a drain that returned @code, of a chain with @task_count tasks on each core. */
int ork_fail_verdict(struct ork_error *err, int code, const struct ork_job *job,
		     const uint32_t *task_count);

#endif /* ORK_DEVICE_DEVICE_H */
