/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * One face for every release of libibverbs. A process may hold several copies, of different
 * releases, so each context leads to its own: shca_verbs(pd->context)->ibv_cmd_dealloc_pd(pd).
 */
#ifndef SHCA_RDMA_CORE_LIBRARY_H
#define SHCA_RDMA_CORE_LIBRARY_H

#include "providers/softhca/rdma-core/driver.h"
#include "util/base.h"

struct shca_abi_layout {
	unsigned int private_abi, public_abi;
	unsigned int context_front;
	unsigned int column; /* of SHCA_OPERATIONS */
};

/* A loaded libibverbs. It lasts as long as the process. */
struct shca_library {
	struct verbs_device_ops device_ops;
	const struct shca_abi_layout *layout;
	unsigned int later_builders; /* the members of its ibv_qp_ex after wr_abort */
	bool trusts_copy_on_fork; /* ibv_fork_init() does nothing if the kernel reports that */

	union verbs_get_context_fn get_context;
#define SHCA_MEMBER(name) typeof (&(name))(name);
	VERBS_FUNCTIONS(SHCA_MEMBER)
#undef SHCA_MEMBER
};

/*
 * The first member of the provider's context. verbs_context grows at its front, so we align its
 * end: the ibv_context is then at one offset in all releases, and the data path needs no look-up.
 */
struct shca_verbs_context {
	void *front[SHCA_MAX_CONTEXT_FRONT];
	size_t sz;
	struct ibv_context context;
	const struct shca_library *library;
};

/* The provider's only export. The loader's constructor calls it, with an address in the loader. */
__attribute__((visibility("default"))) void shca_register_provider(const void *in_loader);

/* Gives each libibverbs that has none a copy of "ops", with a match_device of ours. */
void shca_register_driver(const struct verbs_device_ops *ops, const void *in_loader);

static inline const struct shca_library *shca_verbs(struct ibv_context *context)
{
	return container_of(context, struct shca_verbs_context, context)->library;
}

/*
 * Allocates a context of "size" bytes, and creates it in the driver, whose answer goes to "resp".
 * On failure it closes "fd", and returns NULL with errno set.
 */
void *shca_open_context(struct ibv_device *device, int fd, size_t size, void *resp,
			size_t resp_size);

/* Returns what alloc_context owes libibverbs. */
struct verbs_context *shca_set_ops(struct shca_verbs_context *context,
				   const struct verbs_context_ops *ops);

/* Frees it too. */
void shca_close_context(struct shca_verbs_context *context);

static inline bool shca_has_wr_atomic_write(struct ibv_context *context)
{
	return shca_verbs(context)->later_builders > 0;
}

typedef void shca_wr_atomic_write_fn(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t remote_addr,
				     const void *value);

/*
 * Makes ibv_qp_to_qp_ex() accept a QP that the driver has created, and sets those builders after
 * wr_abort that this release has. "unsupported" stands for all that follow wr_atomic_write.
 */
void shca_extend_qp(union verbs_qp *qp, shca_wr_atomic_write_fn *atomic_write,
		    void (*unsupported)(struct ibv_qp_ex *qp));

#endif
