// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Shares XRC domains between processes by a file's identity, and targets by their number. */
#include "drivers/hosted/daemon/uverbs/uverbs.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "drivers/hosted/ipc/sys.h"

static struct list_head shared_domains = { &shared_domains, &shared_domains };

static struct shca_xrc_domain *find_shared(const struct shca_adapter *adapter,
					   const struct stat *file)
{
	struct shca_xrc_domain *domain;

	list_for_each_entry(domain, &shared_domains, in_shared)
		if (domain->device == file->st_dev && domain->inode == file->st_ino &&
		    domain->xrcd->context->adapter == adapter)
			return domain;
	return NULL;
}

static struct shca_xrc_domain *create_domain(struct shca_adapter *adapter, int fd,
					     const struct stat *file)
{
	struct shca_xrc_domain *domain = shca_zalloc(sizeof(*domain));

	if (!domain)
		return NULL;
	domain->file = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if ((fd >= 0 && domain->file < 0) || shca_xrcd_create(adapter, &domain->xrcd)) {
		shca_sys_close(domain->file);
		shca_free(domain);
		return NULL;
	}
	domain->device = file->st_dev;
	domain->inode = file->st_ino;
	INIT_LIST_HEAD(&domain->in_shared);
	if (fd >= 0)
		list_add_tail(&domain->in_shared, &shared_domains);
	return domain;
}

/* The errors are the kernel's. */
int shca_uverbs_open_xrcd(struct shca_command *command)
{
	const struct ib_uverbs_open_xrcd *req = command->request;
	struct ib_uverbs_open_xrcd_resp *resp = command->response;
	struct shca_adapter *adapter = command->ufile->context->adapter;
	int fd = (int)req->fd == -1 ? -1 : command->call->request_fd;
	struct shca_xrc_domain *domain = NULL;
	struct stat file = {};

	if ((int)req->fd != -1) {
		if (fd < 0 || fstat(fd, &file))
			return -EBADF;
		domain = find_shared(adapter, &file);
		if (!domain && !(req->oflags & O_CREAT))
			return -EAGAIN;
		if (domain && (req->oflags & O_EXCL))
			return -EINVAL;
	}
	if (!domain)
		domain = create_domain(adapter, fd, &file);
	if (!domain)
		return -ENOMEM;
	domain->handles++;
	command->object->domain = domain;
	resp->xrcd_handle = SHCA_HANDLE_OF(command->object->id);
	return 0;
}

static void open_target(struct shca_command *command, struct shca_uobject *xrcd, struct shca_qp *qp)
{
	struct ib_uverbs_create_qp_resp *resp = command->response;
	struct shca_uobject *object = command->object;
	struct shca_xrc_target *target = qp->backend_data;

	object->qp = qp;
	object->ufile = command->ufile;
	list_add_tail(&object->in_target, &target->handles);
	object->xrcd = xrcd;
	xrcd->xrc_users++;
	resp->qp_handle = SHCA_HANDLE_OF(object->id);
	resp->qpn = qp->qpn;
}

int shca_xrc_create_target(struct shca_command *command, u32 xrcd_handle)
{
	struct shca_uobject *xrcd = shca_uobject_find(command->ufile, SHCA_KIND_XRCD, xrcd_handle);
	struct shca_xrc_target *target;
	struct shca_qp *qp;
	int err;

	if (!xrcd)
		return -EINVAL;
	target = shca_zalloc(sizeof(*target));
	err = target ? shca_xrcd_create_target(xrcd->domain->xrcd, target, &qp) : -ENOMEM;
	if (err) {
		shca_free(target);
		return err;
	}
	INIT_LIST_HEAD(&target->handles);
	open_target(command, xrcd, qp);
	return 0;
}

int shca_uverbs_open_qp(struct shca_command *command)
{
	const struct ib_uverbs_open_qp *req = command->request;
	struct shca_uobject *xrcd =
		shca_uobject_find(command->ufile, SHCA_KIND_XRCD, req->pd_handle);
	struct shca_qp *qp =
		shca_table_find(&command->ufile->context->adapter->fabric->qps, req->qpn);

	if (!xrcd || !qp || qp->xrcd != xrcd->domain->xrcd || req->qp_type != SHCA_QPT_XRC_TARGET)
		return -EINVAL;
	open_target(command, xrcd, qp);
	return 0;
}
