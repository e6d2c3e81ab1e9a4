// SPDX-License-Identifier: GPL-2.0-only
/* /dev/ork_sim: each write is a command, and reading gives the statistics. */
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/seq_file.h>
#include <linux/slab.h>

#include "standin.h"

static int control_show(struct seq_file *seq, void *unused)
{
	char *text;

	/* A seq_file's buffer is a page at least. */
	if (seq_get_buf(seq, &text) < SIM_STATS_BYTES)
		return -ENOMEM;
	seq_commit(seq, sim_stats(standin_lock(), text));
	seq_printf(seq, "model_ns %llu\n", standin_clock_missed_ns());
	standin_unlock();
	return 0;
}

static int control_open(struct inode *inode, struct file *file)
{
	file->private_data = NULL;
	return single_open(file, control_show, NULL);
}

static ssize_t control_write(struct file *file, const char __user *from, size_t size, loff_t *pos)
{
	char *command;
	int err;

	if (size > PAGE_SIZE)
		return -EINVAL;
	command = memdup_user_nul(from, size);
	if (IS_ERR(command))
		return PTR_ERR(command);
	err = sim_command(standin_lock(), command);
	standin_unlock();
	kfree(command);
	return err ?: size;
}

static const struct file_operations control_fops = {
	.owner = THIS_MODULE,
	.open = control_open,
	.read = seq_read,
	.write = control_write,
	.llseek = seq_lseek,
	.release = single_release,
};

struct miscdevice standin_control = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "ork_sim",
	.fops = &control_fops,
	.mode = 0666,
};
