// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A preload library that stops a program before its second rdma_connect(). perftest's server says
 * that it is ready for that connection before it listens, so its client needs someone to wait.
 */
#include <dlfcn.h>
#include <rdma/rdma_cma.h>
#include <signal.h>

__attribute__((visibility("default"))) int rdma_connect(struct rdma_cm_id *id,
							struct rdma_conn_param *conn_param)
{
	__typeof__(&rdma_connect) next = dlsym(RTLD_NEXT, "rdma_connect");
	static int calls;

	if (++calls == 2)
		raise(SIGSTOP);
	return next(id, conn_param);
}
