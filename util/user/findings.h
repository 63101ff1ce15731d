/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The kinds of mistake that --check finds, and how the provider passes one on. For each finding
 * that is not a repeat, it runs a program that lies beside it:
 *
 *	softhca-finding KIND TEXT [--stack TITLE [FILE OFFSET]...]...
 *
 * A frame is an ELF file and, in hexadecimal, a return address less that file's load bias. The
 * innermost comes first. The program writes the report's lines to its standard output, or nothing
 * if the finding is suppressed.
 */
#ifndef SHCA_UTIL_USER_FINDINGS_H
#define SHCA_UTIL_USER_FINDINGS_H

#define SHCA_ENV_CHECK "SOFTHCA_CHECK"
#define SHCA_ENV_SUPPRESSIONS "SOFTHCA_SUPPRESSIONS"
/* The files, between colons, in which each softhca run above collects findings for its status. */
#define SHCA_ENV_FINDINGS "SOFTHCA_FINDINGS"

#define SHCA_FINDING_PROGRAM "softhca-finding"
#define SHCA_EXIT_FINDINGS 122

enum shca_check_mode {
	SHCA_CHECK_OFF,
	SHCA_CHECK_ERRORS,
	SHCA_CHECK_STRICT, /* warnings fail the run too */
};

/* Reads SOFTHCA_CHECK's value: "strict", or any switch. Returns a mode, or -EINVAL. */
int shca_parse_check_mode(const char *value);

/* The identifier, the stable name, whether it is an error, what hardware does, and the remedy. */
#define SHCA_FINDING_KINDS(KIND)                                                                                                        \
	KIND(SEND_BUFFER_CHANGED, "send-buffer-changed", true,                                                                          \
	     "An adapter reads the buffer at any time until the request completes, and again if it retransmits.",                       \
	     "Leave the buffer alone until a completion has been polled for this request or a later one on its QP, or send it inline.") \
	KIND(READ_BUFFER_WRITTEN, "read-buffer-written", true,                                                                          \
	     "The response overwrites the buffer at any time until the request completes.",                                             \
	     "Leave the buffer alone until the request's completion has been polled.")                                                  \
	KIND(MISSING_FENCE, "missing-fence", true,                                                                                      \
	     "An adapter starts the later request without waiting for the earlier one's response.",                                     \
	     "Give the later request IBV_SEND_FENCE if both are on one QP, or else poll the earlier one's completion first.")           \
	KIND(REGION_DEREGISTERED, "region-deregistered", true,                                                                          \
	     "The request fails with a local protection error unless the adapter has got to it first.",                                 \
	     "Poll the request's completion, or destroy its QP, before you deregister the region.")                                     \
	KIND(BUFFER_FREED, "buffer-freed", true,                                                                                        \
	     "The adapter goes on using the pages, which the program no longer sees.",                                                  \
	     "Poll the request's completion before you free or unmap its buffer.")                                                      \
	KIND(STALE_KEY, "stale-key", true,                                                                                              \
	     "The adapter uses the pages that were registered, not those that are now at the address.",                                 \
	     "Deregister memory before you free it, or have your registration cache drop the entry when it is unmapped.")               \
	KIND(TOO_MANY_READS, "too-many-reads", true,                                                                                    \
	     "The peer's adapter answers with an invalid-request error, and both QPs fail.",                                            \
	     "Set max_rd_atomic no higher than the peer's max_dest_rd_atomic.")                                                         \
	KIND(EVENT_ACKNOWLEDGEMENT, "event-acknowledgement", true,                                                                      \
	     "libibverbs waits for ever to destroy the object.",                                                                        \
	     "Acknowledge each event exactly once, before you destroy its object.")                                                     \
	KIND(THREAD_DOMAIN_SHARED, "thread-domain-shared", true,                                                                        \
	     "Providers take no locks in a thread domain, so the queues are corrupted.",                                                \
	     "Give each thread its own thread domain, or use none.")                                                                    \
	KIND(BUFFERS_OVERLAP, "buffers-overlap", false,                                                                                 \
	     "The second message or response may overwrite the first before the program has read it.",                                  \
	     "Give each outstanding receive or READ its own bytes.")                                                                    \
	KIND(OBJECT_LEAKED, "object-leaked", false,                                                                                     \
	     "The kernel frees the objects with the context, but libibverbs leaks its part of them.",                                   \
	     "Destroy every object before ibv_close_device().")                                                                         \
	KIND(DESTROY_FAILED, "destroy-failed", false,                                                                                   \
	     "The object lives on, and keeps the adapter's resources.",                                                                 \
	     "Destroy its users first, and check the result.")                                                                          \
	KIND(RECEIVER_NOT_READY, "receiver-not-ready", false,                                                                           \
	     "The QP stalls for min_rnr_timer each time, and fails when rnr_retry runs out.",                                           \
	     "Post receives before the peer may send, or count credits.")                                                               \
	KIND(CQ_TOO_SMALL, "cq-too-small", false,                                                                                       \
	     "If they all complete before a poll, the CQ overruns and its QPs fail.",                                                   \
	     "Give the CQ an entry for each receive and signalled request that can be outstanding.")                                    \
	KIND(LOCKED_MEMORY, "locked-memory", false,                                                                                     \
	     "The registration fails with ENOMEM where ulimit -l has its default.",                                                     \
	     "Register less, or tell your users to raise the limit. --memlock tries a limit.")                                          \
	KIND(NOT_PORTABLE, "not-portable", false, "Linux or mlx5 refuses this.",                                                        \
	     "Avoid it, or be ready for the call to fail.")

enum shca_finding_kind {
#define SHCA_FINDING_ID(id, ...) SHCA_FINDING_##id,
	SHCA_FINDING_KINDS(SHCA_FINDING_ID)
#undef SHCA_FINDING_ID
};

#endif
