// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/ipc/transfer.h"

#include <sys/uio.h>

#include "drivers/hosted/ipc/sys.h"
#include "transport/exec/words.h"
#include "transport/queue/reader.h"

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

static struct shca_copy_req part_of(struct shca_copy_req copy, u32 offset, u32 length)
{
	copy.peer_addr += offset;
	copy.local_addr += offset;
	copy.length = length;
	return copy;
}

/* The kernel copies each part with a single instruction, where the processor has a fast one. */
static u32 next_piece(const struct shca_copy_req *copy, u32 done)
{
	if (!(copy->flags & SHCA_COPY_LAST_BYTE_LAST))
		return copy->length - done;
	return shca_next_piece((reads(copy) ? copy->local_addr : copy->peer_addr) + done,
			       copy->length - done);
}

static struct shca_copy_req whole_piece(const struct shca_copy_req *copy, u32 offset, u32 length)
{
	struct shca_copy_req piece = part_of(*copy, offset, length);

	piece.flags &= ~SHCA_COPY_LAST_BYTE_LAST;
	return piece;
}

/* Returns how many parts it added. */
static size_t add_local_parts(struct iovec *parts, const struct shca_copy_req *copy)
{
	size_t count = 0;

	for (u32 done = 0; done < copy->length; done += parts[count++].iov_len)
		parts[count] = (struct iovec){ (char *)(uintptr_t)copy->local_addr + done,
					       next_piece(copy, done) };
	return count;
}

/* Returns the vector to give the kernel, or NULL if the reader has been evicted. */
static const void *pass_gate(const struct shca_copy_req *copy, const struct iovec *parts,
			     size_t count)
{
	struct shca_context_page *page = (void *)(uintptr_t)copy->page_addr;

	_Static_assert(sizeof(*parts) == sizeof(*page->vectors->parts) &&
			       SHCA_VECTOR_PARTS > SHCA_MAX_COPIES,
		       "a reader's vector");
	if (!page)
		return parts;
	memcpy(page->vectors[copy->reader].parts, parts, count * sizeof(*parts));
	/* Pairs with shca_evict(). */
	shca_full_barrier();
	return shca_is_evicted(&page->readers[copy->reader]) ? NULL :
							       page->vectors[copy->reader].parts;
}

static int through_file(int file, struct shca_copy_req copy)
{
	while (copy.length) {
		struct iovec parts[SHCA_MAX_PIECES_OF_MESSAGE];
		size_t count = add_local_parts(parts, &copy);
		const void *vector = pass_gate(&copy, parts, count);
		long done =
			!vector ? -EINVAL :
				  shca_sys_result(syscall(reads(&copy) ? SYS_preadv : SYS_pwritev,
							  file, vector, count, copy.peer_addr, 0L));

		if (done == -ESPIPE)
			done = shca_copier_transfer(file, reads(&copy), parts->iov_base,
						    parts->iov_len, copy.peer_addr);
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
	int err = 0;

	if (PARTS_LAND_IN_ORDER)
		return through_file(file, *copy);
	for (u32 done = 0, piece; !err && done < copy->length; done += piece) {
		piece = next_piece(copy, done);
		err = through_file(file, whole_piece(copy, done, piece));
		shca_full_barrier();
	}
	return err;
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
static long copy_after_cookie(const struct shca_mm_cookie *cookie, bool from_peer,
			      const struct shca_copy_req *copies, size_t count)
{
	struct shca_mm_cookie_page *theirs = (void *)(uintptr_t)cookie->addr, ours = {};
	struct iovec local[1 + SHCA_MAX_PIECES_OF_MESSAGE * SHCA_MAX_COPIES],
		remote[1 + SHCA_MAX_COPIES];
	const long guard = from_peer ? sizeof(ours.token) : sizeof(ours.scratch);
	size_t locals = 1, remotes = 1;
	const void *vector;
	long done;

	local[0] = (struct iovec){ from_peer ? (void *)&ours.token : &ours.scratch, guard };
	remote[0] = (struct iovec){ from_peer ? (void *)&theirs->token : &theirs->scratch, guard };
	for (size_t i = 0; i < count; i++) {
		locals += add_local_parts(local + locals, &copies[i]);
		remotes += add_remote_part(remote + remotes, &copies[i]);
	}
	vector = count ? pass_gate(copies, remote, remotes) : remote;
	if (!vector)
		return -EINVAL;
	done = shca_sys_result(syscall(from_peer ? SYS_process_vm_readv : SYS_process_vm_writev,
				       cookie->pid, local, locals, vector, remotes, 0L));
	if (done < 0)
		return done;
	return done < guard || (from_peer && ours.token != cookie->token) ? -ESRCH : done - guard;
}

/* Any error but an eviction means that the cookie is out of reach, since it comes first. */
static size_t in_one_call(struct shca_process *process, const struct shca_copy_req *copies,
			  size_t count)
{
	long bytes = copy_after_cookie(&process->cookie, reads(copies), copies, count);
	size_t made = 0;

	if (bytes < 0 && bytes != -EINVAL)
		shca_store(&process->state, SHCA_PID_REFUSED);
	while (made < count && bytes >= copies[made].length)
		bytes -= copies[made++].length;
	return made;
}

static bool with_barriers(struct shca_process *process, const struct shca_copy_req *copy)
{
	for (u32 done = 0; done < copy->length;) {
		const struct shca_copy_req piece = whole_piece(copy, done, next_piece(copy, done));

		if (!in_one_call(process, &piece, 1))
			return false;
		shca_full_barrier();
		done += piece.length;
	}
	return true;
}

/* Only a read is tried on an id that may be another process's from the start. */
static bool pid_works(struct shca_process *process)
{
	const struct shca_mm_cookie *cookie = &process->cookie;

	if (unlikely(shca_load(&process->state) == SHCA_PID_UNTRIED))
		shca_store(&process->state,
			   cookie->addr && !copy_after_cookie(cookie, true, NULL, 0) ?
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
	while (made < count && with_barriers(process, &copies[made]))
		made++;
	return made;
}
