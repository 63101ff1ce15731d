// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The posting thread's copies to and from a peer's memory. */
#include "drivers/hosted/preload/copy/copy.h"

struct list {
	const struct shca_copy_req *copies;
	size_t count, done;
};

/* The file has the last word: it reaches pages that are protected, and knows who has gone. */
static int copy_through(struct shca_peer_file *file, void *arg)
{
	struct list *list = arg;
	int memory;

	if (shca_sandbox_spares_pid_copies())
		list->done += shca_transfer_by_pid(&file->process, list->copies + list->done,
						   list->count - list->done);
	if (list->done == list->count)
		return 0;
	memory = shca_private_fd_get(&file->fd);
	if (memory < 0)
		return -ENOENT;
	for (; list->done < list->count; list->done++) {
		int err = shca_transfer_by_file(memory, &list->copies[list->done]);

		if (err)
			return err;
	}
	return 0;
}

int shca_copy_with_peer(struct shca_device *device, const struct shca_copy_req *copies,
			size_t count, size_t *done)
{
	struct list list = { copies, count, 0 };
	int err =
		shca_peer_files_use(device, SHCA_REQ_GET_MEMORY, copies->peer, copy_through, &list);

	*done = list.done;
	return err;
}
