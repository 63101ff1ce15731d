/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What processes say to the daemon over SOCK_SEQPACKET connections. Each request gets one reply,
 * except SHCA_REQ_NOTIFY. A connection holds at most one verbs context, which ends when it does.
 */
#ifndef SHCA_IPC_PROTOCOL_H
#define SHCA_IPC_PROTOCOL_H

#include <stdbool.h>
#include <stdint.h>

/* Of one region, in one message. */
#define SHCA_MAX_EXTENTS 2048

/*
 * Whole pages that were registered at "addr". They are at "offset" in their owner's page file or,
 * with this flag, at that address of its memory.
 */
#define SHCA_EXTENT_COPIED (1ULL << 63)
/* Beside that flag: they are a copy, and no longer the pages of any file that they were. */
#define SHCA_EXTENT_UNSHARED (1ULL << 61)

struct shca_extent {
	uint64_t addr;
	uint64_t length;
	uint64_t offset;
};

static inline bool shca_extent_is_copied(const struct shca_extent *extent)
{
	return extent->offset & SHCA_EXTENT_COPIED;
}

enum shca_copy_reason {
	SHCA_COPY_NONE,
	SHCA_COPY_REQUESTED,
	SHCA_COPY_THREADS,
	SHCA_COPY_PINNED,
	SHCA_COPY_STACK,
	SHCA_COPY_MAPPING_KIND,
	SHCA_COPY_OVERLAP,
	SHCA_COPY_SHORT_LIVED,
	SHCA_COPY_RESOURCES,
	SHCA_COPY_VALGRIND,
	SHCA_COPY_PART_OF_PAGE,
	SHCA_COPY_DETACHED,
	SHCA_COPY_REASONS
};

/*
 * The address-space cookie. A process id may pass to another process, and exec() gives it other
 * memory. So whoever copies by id touches the owner's cookie first, in the same call: a page at a
 * random address that only that memory has. Anywhere else the call fails there, before it reaches
 * the data.
 */
struct shca_mm_cookie_page {
	uint64_t token;
	uint8_t scratch;
};

struct shca_mm_cookie {
	uint64_t addr; /* 0 if the process has none */
	uint64_t token;
	/*
	 * As the process itself knows it. In another namespace it names nobody, or another process.
	 */
	int64_t pid;
};

/* Both ends must have the same. Raise the number with any change to this file or to kernel-abi/. */
#define SHCA_PROTOCOL SHCA_VERSION " (protocol 25)"

enum shca_request {
	/*
	 * shca_hello -> shca_hello. Comes first, and keeps this form in every version. The
	 * shca_identity of the node to join may follow. -ENONET asks for the same again, with the
	 * namespace fd of message.h. If the node cannot be had like that, the reply is
	 * -EMEDIUMTYPE or, from a daemon that nobody uses and that now leaves, -EPIPE.
	 */
	SHCA_REQ_HELLO,
	/*
	 * JSON with "name" and "arguments", and perhaps a descriptor -> a file of JSON with
	 * "result", and a reason in "error" or in "waiting". After the latter, ask again with that
	 * "result".
	 */
	SHCA_REQ_CONTROL,
	/*
	 * shca_open and the process's memory, as a file or a copier's socket -> perhaps the file of
	 * its queues, to be made as long as the process may
	 */
	SHCA_REQ_OPEN,
	/* Ends the context. -EAGAIN while a peer may still be using its memory. */
	SHCA_REQ_CLOSE,
	/*
	 * A command of the uverbs write() ABI -> the id of the object that it made, or 0, and its
	 * response. A completion channel is named by its handle, and descriptors travel beside the
	 * response. REG_MR is followed by shca_pinning, and comes with the page file if it needs
	 * it. GET_CONTEXT may be followed by a 64-bit limit on locked memory.
	 */
	SHCA_REQ_COMMAND,
	/* A 64-bit enum shca_method and its request -> its response */
	SHCA_REQ_METHOD,
	/* The same, with no reply. */
	SHCA_REQ_NOTIFY,
	/* shca_mmap -> shca_mmap_resp and, unless that names a SysV segment, a file */
	SHCA_REQ_MMAP,
	/* A channel's 32-bit handle -> */
	SHCA_REQ_CLOSE_CHANNEL,
	/* A CQ's 32-bit id -> the directory of its channel's FIFO, and shca_waker */
	SHCA_REQ_GET_WAKER,
	/* A peer's 32-bit id -> its memory, as a file, and its shca_mm_cookie */
	SHCA_REQ_GET_MEMORY,
	/* A region's 64-bit id -> . Makes everyone leave it alone. -EAGAIN until they have. */
	SHCA_REQ_SUSPEND,
	/* While it is suspended: shca_moved, and the page file if that has the pages -> */
	SHCA_REQ_MOVED,
	/* shca_resume -> */
	SHCA_REQ_RESUME,
	/* shca_cm_open -> an rdma_cm channel's 32-bit handle, and its descriptor */
	SHCA_REQ_CM_OPEN,
	/* shca_cm_caller -> */
	SHCA_REQ_CM_CLOSE,
	/*
	 * shca_cm_caller and a command of the rdma_cm ABI -> its response. It never waits for an
	 * event. A channel is named by its handle, and an option's value follows the command.
	 */
	SHCA_REQ_CM_COMMAND,
	/*
	 * 32 bits that say whether it is a log, and a file -> . The daemon writes there the
	 * explanations that the process does not print itself and, to a log, its own messages.
	 */
	SHCA_REQ_LOG_FD,
	/* Brings the counters in the sysfs of the caller's node up to date. */
	SHCA_REQ_COUNTERS,
	/* shca_scenario and the value of SHCA_ENV_FAULTS -> . Comes before any device is opened. */
	SHCA_REQ_SCENARIO,
	/* shca_umad_open -> a 32-bit handle, and a descriptor */
	SHCA_REQ_UMAD_OPEN,
	/* shca_umad_call -> */
	SHCA_REQ_UMAD_CLOSE,
	/* shca_umad_call and the argument -> shca_umad_result and, if it changed, the argument */
	SHCA_REQ_UMAD_IOCTL,
	/* shca_umad_call and the next piece -> . The last one sends the message. */
	SHCA_REQ_UMAD_WRITE,
	/* shca_umad_call -> shca_umad_result and a piece. The last one takes the message. */
	SHCA_REQ_UMAD_READ,
	/*
	 * After REG_MR, for each shared mapping in ascending order: shca_share, and an O_PATH
	 * descriptor of the file if the process has found one ->
	 */
	SHCA_REQ_SHARE,
	SHCA_REQUESTS
};

/* The sender's SHCA_PROTOCOL or, in a reply that is an error, the reason. */
struct shca_hello {
	char text[256];
};

struct shca_open {
	/* The same for all of one process's contexts. */
	uint64_t space;
	uint32_t device;
	/* The value of SHCA_ENV_JOB, or 0. */
	uint32_t job;
	struct shca_mm_cookie cookie;
};

#define SHCA_NO_MEMLOCK UINT64_MAX

struct shca_scenario {
	uint64_t space;
	uint64_t chaos_seed;
	uint64_t has_chaos;
};

struct shca_pinning {
	/* Why the pages could not be held. It is reported unless the command is wrong anyway. */
	int32_t err;
	uint16_t copy_reason;
	uint16_t is_private; /* as in struct shca_mr */
	/* The mapped extents follow. */
};

struct shca_moved {
	uint64_t id;
	struct shca_extent extent;
};

/* A file or, with a namespace, the SysV segment whose id is "inode". */
struct shca_shared_id {
	uint64_t device, inode;
	uint64_t ipc_namespace;
};

struct shca_share {
	uint64_t id;
	struct shca_extent extent; /* whose offset is in that file */
	struct shca_shared_id file;
	uint64_t may_map;
};

struct shca_resume {
	uint64_t id;
	uint32_t copy_reason;
	uint32_t detached;
};

#define SHCA_WAKER_NAME_SIZE 16

/*
 * To wake a channel, write the record to its FIFO, and close that at once. The daemon must be the
 * only lasting writer, since it is the FIFO's hang-up that tells a sleeper of the daemon's death.
 */
struct shca_waker {
	uint64_t record;
	char name[SHCA_WAKER_NAME_SIZE];
};

struct shca_mmap {
	uint64_t offset;
	uint64_t length;
};

/* Where the start of that range is. The rest has the same page size, and "may_fault". */
struct shca_mmap_resp {
	uint64_t offset, length;
	/* The others are 0 for the files of softhca's own. */
	uint64_t size, page_size;
	uint64_t may_fault; /* an access can raise SIGBUS */
	struct shca_shared_id segment;
};

/* The values of librdmacm, whose header cannot be included beside the kernel's. */
enum shca_cm_event_type {
	SHCA_CM_EVENT_ADDR_RESOLVED,
	SHCA_CM_EVENT_ADDR_ERROR,
	SHCA_CM_EVENT_ROUTE_RESOLVED,
	SHCA_CM_EVENT_ROUTE_ERROR,
	SHCA_CM_EVENT_CONNECT_REQUEST,
	SHCA_CM_EVENT_CONNECT_RESPONSE,
	SHCA_CM_EVENT_CONNECT_ERROR,
	SHCA_CM_EVENT_UNREACHABLE,
	SHCA_CM_EVENT_REJECTED,
	SHCA_CM_EVENT_ESTABLISHED,
	SHCA_CM_EVENT_DISCONNECTED,
	SHCA_CM_EVENT_DEVICE_REMOVAL,
	SHCA_CM_EVENT_MULTICAST_JOIN,
	SHCA_CM_EVENT_MULTICAST_ERROR,
	SHCA_CM_EVENT_TIMEWAIT_EXIT = 15,
};

struct shca_cm_open {
	/* How long the process's ids wait before they repeat a message. */
	uint32_t response_timeout_ms;
};

struct shca_cm_caller {
	uint32_t channel;
	uint32_t may_bind_low_ports;
};

#define SHCA_MAX_COMMAND 256
#define SHCA_MAX_RESPONSE 256
#define SHCA_MAX_REQUEST                                  \
	(SHCA_MAX_COMMAND + sizeof(struct shca_pinning) + \
	 SHCA_MAX_EXTENTS * sizeof(struct shca_extent))

/*
 * Event pipes carry the records of the uverbs ABI, with an object's id in place of its user handle.
 * A port's event has the port's number there.
 * An id is a serial number above the handle, so a late record never names a newer object.
 */
#define SHCA_HANDLE_BITS 27
#define SHCA_HANDLE_OF(id) ((uint32_t)(id) & ((1U << SHCA_HANDLE_BITS) - 1))

/* Linux's character device numbers, under the same major number as those of uverbs. */
#define SHCA_UMAD_MINOR 0
#define SHCA_ISSM_MINOR 64

/* The most that one write() or read() moves, and that one request or reply carries of it. */
#define SHCA_UMAD_MAX_SIZE (64U << 20)
#define SHCA_UMAD_MAX_PIECE (32U << 10)

struct shca_umad_open {
	/* The N of umadN or issmN. */
	uint32_t device;
	uint16_t is_issm;
	/* For issm, in place of -EAGAIN. Its descriptor is readable once its turn has come. */
	uint16_t waits;
};

struct shca_umad_call {
	uint32_t handle;
	/* The size that read() or write() was given, or the number of an ioctl. */
	uint32_t argument;
	/* Of this piece, in the program's buffer. */
	uint32_t offset;
	uint32_t reserved;
};

/* Some failures of read() and ioctl() fill in the program's buffer too. */
struct shca_umad_result {
	int32_t result;
	/* How much goes there, in all pieces together. */
	uint32_t size;
};

/*
 * A capture is a stream of records from the daemon, on a socket that comes with the control
 * request. The reader ends it by shutting down its own direction, and the last record has no
 * packet.
 */
struct shca_capture_record {
	uint64_t time; /* CLOCK_MONOTONIC, in nanoseconds */
	uint64_t missed; /* packets that were left out since the record before */
	uint32_t length; /* of the packet that follows */
	uint32_t reserved;
};

/* The largest MTU, with room for any headers. */
#define SHCA_MAX_PACKET (4096 + 128)

#endif
