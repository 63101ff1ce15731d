// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/preload/copy/copy.h"

#include "drivers/hosted/ipc/sys.h"
#include "drivers/hosted/preload/core/descriptor.h"

#define CAPACITY 128
#define RECHECKS_PER_MISS 2

struct cache_entry {
	const struct shca_device *device;
	int code;
	u32 id;
	struct shca_peer_file file;
};

/* Read-locked while a descriptor is in use. Threads that keep copying must not starve a miss. */
static pthread_rwlock_t lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
/* A signal handler that finds this set has interrupted the lock's holder, and must not take it. */
static __thread __attribute__((tls_model("initial-exec"))) volatile bool in_use;
static struct cache_entry entries[CAPACITY];
static unsigned int count, next_victim, next_recheck;

static void drop(struct cache_entry *entry)
{
	shca_private_fd_close(&entry->file.fd);
	*entry = entries[--count];
}

static void in_child(void)
{
	if (!shca_descriptors.count)
		return;
	lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
	while (count)
		drop(&entries[0]);
}

__attribute__((constructor)) static void init(void)
{
	pthread_atfork(NULL, NULL, in_child);
}

static struct cache_entry *find(const struct cache_entry *key)
{
	for (struct cache_entry *entry = entries; entry < entries + count; entry++)
		if (entry->id == key->id && entry->code == key->code &&
		    entry->device == key->device)
			return entry;
	return NULL;
}

static int use_cached(const struct cache_entry *key, shca_peer_file_use *use, void *arg)
{
	struct cache_entry *entry;
	int result = -ENOENT;

	in_use = true;
	pthread_rwlock_rdlock(&lock);
	entry = find(key);
	if (entry)
		result = use(&entry->file, arg);
	pthread_rwlock_unlock(&lock);
	in_use = false;
	return result;
}

/* Replaces whatever has the entry's key. One without a descriptor only removes it. */
static void store(const struct cache_entry *entry)
{
	struct cache_entry *former;

	pthread_rwlock_wrlock(&lock);
	former = find(entry);
	if (former)
		drop(former);
	if (entry->file.fd.id.device) {
		if (count == CAPACITY)
			drop(&entries[next_victim++ % CAPACITY]);
		entries[count++] = *entry;
	}
	pthread_rwlock_unlock(&lock);
}

static void fetch(struct shca_device *device, struct cache_entry *entry)
{
	const struct shca_message request =
		shca_message_of(entry->code, &entry->id, sizeof(entry->id));
	struct shca_message reply = { .parts = { { &entry->file.process,
						   sizeof(struct shca_mm_cookie) } } };

	if (shca_device_call(device, &request, &reply) >= 0 && reply.fd >= 0)
		shca_private_fd_adopt(&entry->file.fd, reply.fd);
	store(entry);
}

/* Nothing tells us that a peer has gone, so each new entry pays for asking after older ones. */
static void recheck(struct shca_device *device)
{
	struct cache_entry entry = {};

	pthread_rwlock_wrlock(&lock);
	for (unsigned int i = 0; i < count && !entry.device; i++) {
		const struct cache_entry *old = &entries[next_recheck++ % count];

		if (old->device == device)
			entry = (struct cache_entry){ .device = device,
						      .code = old->code,
						      .id = old->id };
	}
	pthread_rwlock_unlock(&lock);
	if (entry.device)
		fetch(device, &entry);
}

int shca_peer_files_use(struct shca_device *device, int code, u32 id, shca_peer_file_use *use,
			void *arg)
{
	struct cache_entry entry = { .device = device, .code = code, .id = id };
	int result;

	if (in_use)
		return -ENOENT;
	result = use_cached(&entry, use, arg);
	if (likely(result != -ESRCH && result != -ENOENT))
		return result;

	shca_block_signals();
	if (result == -ESRCH) {
		store(&entry);
	} else {
		for (int i = 0; i < RECHECKS_PER_MISS; i++)
			recheck(device);
		fetch(device, &entry);
	}
	shca_unblock_signals();
	return result == -ESRCH ? result : use_cached(&entry, use, arg);
}

void shca_peer_files_await_users(void)
{
	/* A child that ran no fork handler may have the lock as another thread left it. */
	if (in_use || !shca_descriptors.count || !shca_descriptors_are_own())
		return;
	pthread_rwlock_wrlock(&lock);
	pthread_rwlock_unlock(&lock);
}

void shca_peer_files_forget(const struct shca_device *device)
{
	if (in_use)
		return;
	pthread_rwlock_wrlock(&lock);
	for (unsigned int i = count; i--;)
		if (entries[i].device == device)
			drop(&entries[i]);
	pthread_rwlock_unlock(&lock);
}
