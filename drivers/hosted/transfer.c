// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/transfer.h"

#include <sys/uio.h>

#include "drivers/hosted/sys.h"
#include "util/atomic.h"

/* The kernel finishes one part before the next, with no barrier between. Only x86 needs none. */
#ifdef __x86_64__
#define PARTS_LAND_IN_ORDER true
#else
#define PARTS_LAND_IN_ORDER false
#endif

static bool reads(const struct shca_copy_req *copy)
{
	return copy->flags & SHCA_COPY_FROM_PEER;
}

static bool has_tail(const struct shca_copy_req *copy)
{
	return (copy->flags & SHCA_COPY_LAST_BYTE_LAST) && copy->length;
}

static struct shca_copy_req part_of(struct shca_copy_req copy, u32 offset, u32 length)
{
	copy.peer_addr += offset;
	copy.local_addr += offset;
	copy.length = length;
	return copy;
}

/* Returns how many parts it added, which is at most two. */
static size_t add_local_parts(struct iovec *parts, const struct shca_copy_req *copy)
{
	char *data = (char *)(uintptr_t)copy->local_addr;
	bool split = has_tail(copy) && copy->length > 1;

	parts[0] = (struct iovec){ data, copy->length - split };
	if (split)
		parts[1] = (struct iovec){ data + copy->length - 1, 1 };
	return 1 + split;
}

static int through_file(int file, struct shca_copy_req copy)
{
	while (copy.length) {
		struct iovec parts[2];
		size_t count = add_local_parts(parts, &copy);
		long done = shca_sys_result(syscall(reads(&copy) ? SYS_preadv : SYS_pwritev, file,
						    parts, count, copy.peer_addr, 0L));

		if (done == -EINTR)
			continue;
		if (done <= 0)
			return done ? -EFAULT : -ESRCH;
		copy = part_of(copy, done, copy.length - done);
	}
	return 0;
}

int shca_transfer_by_file(int file, const struct shca_copy_req *copy)
{
	int err;

	if (PARTS_LAND_IN_ORDER || !has_tail(copy))
		return through_file(file, *copy);
	err = through_file(file, part_of(*copy, 0, copy->length - 1));
	shca_full_barrier();
	return err ?: through_file(file, part_of(*copy, copy->length - 1, 1));
}

/* The kernel pins pages for each remote part, so neighbours share one. */
static size_t add_remote_part(struct iovec *parts, const struct shca_copy_req *copy)
{
	struct iovec *previous = parts - 1;

	if ((uintptr_t)previous->iov_base + previous->iov_len == copy->peer_addr) {
		previous->iov_len += copy->length;
		return 0;
	}
	*parts = (struct iovec){ (void *)(uintptr_t)copy->peer_addr, copy->length };
	return 1;
}

/* Returns the bytes of the copies that were moved, or a negative errno. */
static long past_landmark(const struct shca_landmark *landmark, bool from_peer,
			  const struct shca_copy_req *copies, size_t count)
{
	struct shca_landmark_page *theirs = (void *)(uintptr_t)landmark->addr, ours = {};
	struct iovec local[1 + 2 * SHCA_MAX_COPIES], remote[1 + SHCA_MAX_COPIES];
	const long guard = from_peer ? sizeof(ours.token) : sizeof(ours.scratch);
	size_t locals = 1, remotes = 1;
	long done;

	local[0] = (struct iovec){ from_peer ? (void *)&ours.token : &ours.scratch, guard };
	remote[0] = (struct iovec){ from_peer ? (void *)&theirs->token : &theirs->scratch, guard };
	for (size_t i = 0; i < count; i++) {
		locals += add_local_parts(local + locals, &copies[i]);
		remotes += add_remote_part(remote + remotes, &copies[i]);
	}
	done = shca_sys_result(syscall(from_peer ? SYS_process_vm_readv : SYS_process_vm_writev,
				       landmark->pid, local, locals, remote, remotes, 0L));
	if (done < 0)
		return done;
	return done < guard || (from_peer && ours.token != landmark->token) ? -ESRCH : done - guard;
}

/* Any error means that the landmark is out of reach, since it comes first. */
static size_t in_one_call(struct shca_process *process, const struct shca_copy_req *copies,
			  size_t count)
{
	long bytes = past_landmark(&process->landmark, reads(copies), copies, count);
	size_t made = 0;

	if (bytes < 0)
		shca_store(&process->state, SHCA_PID_REFUSED);
	while (made < count && bytes >= copies[made].length)
		bytes -= copies[made++].length;
	return made;
}

static bool with_barrier(struct shca_process *process, const struct shca_copy_req *copy)
{
	const struct shca_copy_req body = part_of(*copy, 0, copy->length - has_tail(copy));
	const struct shca_copy_req tail = part_of(*copy, body.length, has_tail(copy));

	if (!in_one_call(process, &body, 1))
		return false;
	shca_full_barrier();
	return !tail.length || in_one_call(process, &tail, 1);
}

/* Only a read is tried on an id that may be a stranger's from the start. */
static bool pid_works(struct shca_process *process)
{
	const struct shca_landmark *landmark = &process->landmark;

	if (unlikely(shca_load(&process->state) == SHCA_PID_UNTRIED))
		shca_store(&process->state,
			   landmark->addr && !past_landmark(landmark, true, NULL, 0) ?
				   SHCA_PID_WORKS :
				   SHCA_PID_REFUSED);
	return shca_load(&process->state) == SHCA_PID_WORKS;
}

size_t shca_transfer_by_pid(struct shca_process *process, const struct shca_copy_req *copies,
			    size_t count)
{
	size_t made = 0;

	if (!pid_works(process))
		return 0;
	if (PARTS_LAND_IN_ORDER)
		return in_one_call(process, copies, count);
	while (made < count && with_barrier(process, &copies[made]))
		made++;
	return made;
}
