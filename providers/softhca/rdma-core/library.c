// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The calls into libibverbs that depend on its release. */
#include "providers/softhca/rdma-core/library.h"

#include <rdma/ib_user_ioctl_verbs.h>
#include <stdio.h>
#include <stdlib.h>

/* Where a verbs_context that is larger than we expect does no harm, until we have noticed. */
#define CONTEXT_SLACK 1024

static size_t front_offset(const struct shca_abi_layout *layout)
{
	return (SHCA_MAX_CONTEXT_FRONT - layout->context_front) * sizeof(void *);
}

static struct verbs_context *front_of(struct shca_verbs_context *context,
				      const struct shca_library *library)
{
	return (void *)context + front_offset(library->layout);
}

static int get_context(struct shca_verbs_context *context, void *resp, size_t resp_size)
{
	const struct shca_library *library = context->library;
	struct verbs_context *front = front_of(context, library);
	VERBS_COMMAND(get_context) cmd = {};

	if (library->layout->private_abi < SHCA_ABI_WITH_FD_ARRAY)
		return library->get_context.plain(front, &cmd, sizeof(cmd), resp, resp_size);
	return library->get_context.with_fd_array(front, &cmd, sizeof(cmd), NULL, resp, resp_size);
}

/* A vendor's build can change the layout and keep the symbol versions. */
static int check_size(const struct shca_verbs_context *context,
		      const struct shca_abi_layout *layout)
{
	if (context->sz == offsetof(struct shca_verbs_context, library) - front_offset(layout))
		return 0;
	fprintf(stderr,
		"softhca: this libibverbs has private ABI %u but not its layout; rdma-core v%d to v%d are supported\n",
		layout->private_abi, SHCA_FIRST_RELEASE, SHCA_LAST_RELEASE);
	return EPROTO;
}

void *shca_open_context(struct ibv_device *device, int fd, size_t size, void *resp,
			size_t resp_size)
{
	const struct verbs_device_ops *ops = container_of(device, struct verbs_device, device)->ops;
	const struct shca_library *library = container_of(ops, struct shca_library, device_ops);
	struct shca_verbs_context *context;
	int err;

	context = library->_verbs_init_and_alloc_context(device, fd, size + CONTEXT_SLACK,
							 (void *)front_offset(library->layout),
							 RDMA_DRIVER_UNKNOWN);
	if (!context)
		return NULL;
	err = check_size(context, library->layout);
	if (!err) {
		context->library = library;
		err = get_context(context, resp, resp_size);
	}
	if (!err)
		return context;

	library->verbs_uninit_context(front_of(context, library));
	free(context);
	errno = err;
	return NULL;
}

struct verbs_context *shca_set_ops(struct shca_verbs_context *context,
				   const struct verbs_context_ops *ops)
{
#define PLACES(name, ...) { offsetof(struct verbs_context_ops, name), { __VA_ARGS__ } },
	static const struct {
		u16 ours;
		u8 theirs[SHCA_LAYOUT_COUNT];
	} places[] = { SHCA_OPERATIONS(PLACES) };
	const struct shca_library *library = context->library;
	struct verbs_context *front = front_of(context, library);
	void *table[SHCA_MAX_OPERATIONS] = {};

	_Static_assert(ARRAY_SIZE(places) * sizeof(void *) == sizeof(*ops),
		       "each operation needs a row in SHCA_OPERATIONS");
	for (size_t i = 0; i < ARRAY_SIZE(places); i++)
		memcpy(&table[places[i].theirs[library->layout->column]],
		       (const char *)ops + places[i].ours, sizeof(*table));
	library->verbs_set_ops(front, table);
	return front;
}

void shca_close_context(struct shca_verbs_context *context)
{
	context->library->verbs_uninit_context(front_of(context, context->library));
	free(context);
}

void shca_extend_qp(union verbs_qp *qp, shca_wr_atomic_write_fn *atomic_write,
		    void (*unsupported)(struct ibv_qp_ex *qp))
{
	unsigned int count = shca_verbs(qp->qp.context)->later_builders;

	for (unsigned int i = 0; i < count; i++)
		qp->tail[i].builder =
			i ? (void (*)(void))unsupported : (void (*)(void))atomic_write;
	qp->tail[count].comp_mask |= VERBS_QP_EX;
}
