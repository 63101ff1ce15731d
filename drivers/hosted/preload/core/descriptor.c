// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/preload/core/descriptor.h"

#include <pthread.h>

#include "drivers/hosted/ipc/sys.h"

/* It is never freed, so its copies of the file's fields can be read without a reference. */
struct slot {
	struct shca_file *file; /* first, as most users know only of this */
	const struct shca_file_ops *ops;
	struct shca_file_id id;
};

struct shca_table shca_descriptors;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic pid_t owner;

void shca_descriptors_lock(void)
{
	pthread_mutex_lock(&lock);
}

void shca_descriptors_unlock(void)
{
	pthread_mutex_unlock(&lock);
}

bool shca_descriptors_are_own(void)
{
	return !owner || owner == getpid();
}

static void in_child(void)
{
	struct shca_file **slot;
	u32 fd;

	if (!owner)
		return;
	pthread_mutex_init(&lock, NULL);
	owner = getpid();
	shca_table_for_each(&shca_descriptors, fd, slot)
		if (*slot && !shca_file_id_matches(&(*slot)->id, (int)fd))
			*slot = NULL;
	shca_table_for_each(&shca_descriptors, fd, slot)
		if (*slot && (*slot)->ops->forked)
			(*slot)->ops->forked(*slot, (int)fd);
}

__attribute__((constructor)) static void init(void)
{
	pthread_atfork(NULL, NULL, in_child);
}

void shca_file_init(struct shca_file *file, const struct shca_file_ops *ops, int fd)
{
	*file = (struct shca_file){
		.ops = ops, .id = shca_file_id_of(fd), .fd = fd, .references = 1
	};
}

struct shca_file *shca_file_get(struct shca_file *file)
{
	if (file)
		__atomic_add_fetch(&file->references, 1, __ATOMIC_RELAXED);
	return file;
}

void shca_file_put(struct shca_file *file)
{
	if (file && !__atomic_sub_fetch(&file->references, 1, __ATOMIC_ACQ_REL))
		file->ops->free(file);
}

static void choose_other_fd(struct shca_file *file)
{
	struct shca_file **slot;
	u32 fd;

	shca_table_for_each(&shca_descriptors, fd, slot)
		if (*slot == file)
			shca_store(&file->fd, (int)fd);
}

/*
 * Closing waits for the daemon. Another thread's call meanwhile must still find the file, and not
 * the bare socket, so that it sleeps as on Linux. rping's event thread often comes just then.
 */
static void close_in_place(struct shca_file **slot, struct shca_file *file)
{
	bool is_last;

	shca_descriptors_lock();
	is_last = *slot == file && file->ops->closes_in_place && file->descriptors == 1 &&
		  !file->closed;
	if (is_last)
		shca_file_get(file)->closed = true;
	shca_descriptors_unlock();
	if (!is_last)
		return;
	file->ops->close(file);
	shca_file_put(file);
}

/* Does nothing if the descriptor no longer stands for the file. */
static void remove_one(int fd, struct shca_file *file)
{
	struct shca_file **slot = shca_table_find(&shca_descriptors, fd);
	bool removed, was_last = false;

	if (!file || !shca_descriptors_are_own())
		return;
	close_in_place(slot, file);
	shca_descriptors_lock();
	removed = *slot == file;
	if (removed) {
		shca_store(slot, NULL);
		was_last = !--file->descriptors && !file->closed;
		if (file->descriptors && file->fd == fd)
			choose_other_fd(file);
	}
	shca_descriptors_unlock();

	if (was_last && file->ops->close)
		file->ops->close(file);
	if (removed)
		shca_file_put(file);
}

void shca_descriptor_remove(unsigned int first, unsigned int last)
{
	struct shca_file **slot;

	for (u32 fd = first; fd <= last && fd < SHCA_TABLE_END; fd++) {
		slot = shca_table_next(&shca_descriptors, &fd);
		if (!slot || fd > last)
			return;
		remove_one((int)fd, shca_load(slot));
	}
}

static struct slot *slot_for(int fd)
{
	struct slot *slot = shca_table_find(&shca_descriptors, fd);

	if (slot)
		return slot;
	slot = shca_zalloc(sizeof(*slot));
	if (slot && !shca_table_insert(&shca_descriptors, fd, slot))
		return slot;
	shca_free(slot);
	return NULL;
}

int shca_descriptor_install(int fd, struct shca_file *file)
{
	struct slot *slot;

	if (shca_descriptor_peek(fd) == file || !shca_descriptors_are_own())
		return 0;
	remove_one(fd, shca_descriptor_peek(fd));

	shca_descriptors_lock();
	owner = getpid();
	slot = slot_for(fd);
	if (slot) {
		file->descriptors++;
		shca_store(&slot->ops, file->ops);
		shca_store(&slot->id.device, file->id.device);
		shca_store(&slot->id.inode, file->id.inode);
		shca_store_release(&slot->file, shca_file_get(file));
	}
	shca_descriptors_unlock();
	return slot ? 0 : -ENOMEM;
}

const struct shca_file_ops *shca_descriptor_record_ops(int fd)
{
	struct slot *slot = shca_table_find(&shca_descriptors, fd);
	const struct shca_file_ops *ops;
	struct shca_file_id id;

	if (!slot || !shca_load_acquire(&slot->file))
		return NULL;
	ops = shca_load(&slot->ops);
	id = (struct shca_file_id){ shca_load(&slot->id.device), shca_load(&slot->id.inode) };
	return ops->translate && shca_file_id_matches(&id, fd) ? ops : NULL;
}

struct shca_file *shca_descriptor_get_unchecked(int fd)
{
	struct shca_file *file;

	shca_descriptors_lock();
	file = shca_file_get(shca_descriptor_peek(fd));
	shca_descriptors_unlock();
	return file;
}

struct shca_file *shca_descriptor_get(int fd)
{
	struct shca_file *file = shca_descriptor_get_unchecked(fd);

	if (!file || shca_file_id_matches(&file->id, fd))
		return file;
	remove_one(fd, file);
	shca_file_put(file);
	return NULL;
}

struct shca_file *shca_descriptor_next(int *fd)
{
	for (u32 number = *fd; shca_table_next(&shca_descriptors, &number); number++) {
		struct shca_file *file = shca_descriptor_get_unchecked((int)number);

		if (file) {
			*fd = (int)number;
			return file;
		}
	}
	return NULL;
}
