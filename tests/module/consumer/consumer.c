// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* It trusts its caller with the kernel's memory, and so belongs only in the virtual machine. */
#include <linux/kfifo.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <rdma/ib_verbs.h>
#include <rdma/mr_pool.h>

#include "tests/module/consumer/commands.h"

#define PORT 1
#define MAX_OUTSTANDING 256
#define MAX_PIECES 30
#define MAX_CHAIN 4
#define REMOTE_ACCESS (IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_ATOMIC)

static_assert(CONSUMER_WR_REG_MR == IB_WR_REG_MR &&
	      CONSUMER_WC_WITH_INVALIDATE == IB_WC_WITH_INVALIDATE);

struct ticket {
	struct ib_cqe cqe;
	u64 id;
};

struct send {
	union {
		struct ib_send_wr wr;
		struct ib_rdma_wr rdma;
		struct ib_reg_wr reg;
		struct ib_atomic_wr atomic;
	};
	struct ib_sge pieces[MAX_PIECES];
};

struct consumer {
	void *buffer;
	struct ib_device *device;
	struct ib_pd *pd, *foreign_pd;
	struct ib_cq *cq;
	struct ib_srq *srq;
	struct ib_qp *qp;
	struct ib_mr *regions[CONSUMER_REGIONS], *events_region;
	unsigned long events;
	u8 max_reads;

	struct ticket tickets[MAX_OUTSTANDING];
	unsigned int next_ticket;
	DECLARE_KFIFO(completions, struct consumer_completion, MAX_OUTSTANDING);

	struct scatterlist list[CONSUMER_REGION_PAGES + 1];
	struct send chain[MAX_CHAIN];
	unsigned int chain_length;
	union {
		struct consumer_setup setup;
		struct consumer_limits limits;
		struct consumer_link link;
		struct consumer_mapping mapping;
		struct consumer_request request;
		struct consumer_completion completion;
		struct consumer_events events;
	} command;
	int result; /* of a command that ran in an interrupt */
};

static struct ib_device *adapters[2];
static unsigned int adapter_count;

/* Stores the object unless it is an error, and yields the errno. */
#define keep(place, call)                    \
	({                                   \
		typeof(place) made = (call); \
                                             \
		if (!IS_ERR(made))           \
			(place) = made;      \
		PTR_ERR_OR_ZERO(made);       \
	})

static void on_completion(struct ib_cq *cq, struct ib_wc *wc)
{
	struct consumer *consumer = cq->cq_context;
	const struct consumer_completion completion = {
		.id = container_of(wc->wr_cqe, struct ticket, cqe)->id,
		.status = wc->status,
		.opcode = wc->opcode == IB_WC_REG_MR ? CONSUMER_WC_REG_MR : wc->opcode,
		.byte_len = wc->byte_len,
		.flags = wc->wc_flags,
		.imm = wc->ex.invalidate_rkey,
		.qpn = wc->qp->qp_num,
		.cpu = smp_processor_id(),
	};

	WARN_ON(!kfifo_put(&consumer->completions, completion));
}

/* The driver calls this under its one lock, so a mapping that took that lock would hang. */
static void on_event(struct ib_event *event, void *argument)
{
	struct consumer *consumer = argument;
	struct scatterlist page;

	sg_init_one(&page, consumer->buffer, PAGE_SIZE);
	ib_dma_map_sg(consumer->device, &page, 1, DMA_BIDIRECTIONAL);
	WARN_ON(ib_map_mr_sg(consumer->events_region, &page, 1, NULL, PAGE_SIZE) != 1);
	set_bit(event->event, &consumer->events);
}

static int create_queues(struct consumer *consumer, const struct consumer_setup *setup)
{
	struct ib_srq_init_attr srq = { .attr = { .max_wr = setup->depth, .max_sge = 1 } };
	struct ib_qp_init_attr qp = {
		.event_handler = on_event,
		.qp_context = consumer,
		.qp_type = setup->type,
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.cap = { setup->depth, setup->depth, setup->max_sge, setup->max_sge },
	};
	int err = keep(consumer->cq, ib_alloc_cq(consumer->device, consumer, 2 * setup->depth,
						 setup->vector, IB_POLL_SOFTIRQ));

	if (!err && setup->with_srq)
		err = keep(consumer->srq, ib_create_srq(consumer->pd, &srq));
	qp.send_cq = qp.recv_cq = consumer->cq;
	qp.srq = consumer->srq;
	return err ?: keep(consumer->qp, ib_create_qp(consumer->pd, &qp));
}

static int set_up(struct consumer *consumer, struct consumer_setup *setup)
{
	struct ib_port_attr port;
	int err;

	if (consumer->device || setup->adapter >= adapter_count)
		return -EINVAL;
	consumer->device = adapters[setup->adapter];
	err = ib_query_port(consumer->device, PORT, &port)			   ?:
		      keep(consumer->pd, ib_alloc_pd(consumer->device, 0))	   ?:
		      keep(consumer->foreign_pd, ib_alloc_pd(consumer->device, 0)) ?:
		      create_queues(consumer, setup);
	if (!err)
		err = keep(consumer->events_region,
			   ib_alloc_mr(consumer->pd, IB_MR_TYPE_MEM_REG, 1));
	for (int i = 0; i < CONSUMER_REGIONS && !err; i++) {
		struct ib_pd *pd =
			i == CONSUMER_FOREIGN_REGION ? consumer->foreign_pd : consumer->pd;

		err = keep(consumer->regions[i],
			   ib_alloc_mr(pd, IB_MR_TYPE_MEM_REG, CONSUMER_REGION_PAGES));
	}
	if (err)
		return err;

	consumer->max_reads = setup->without_reads ? 0 : 16;
	setup->qpn = consumer->qp->qp_num;
	setup->lid = port.lid;
	setup->dma_key = consumer->pd->local_dma_lkey;
	setup->foreign_dma_key = consumer->foreign_pd->local_dma_lkey;
	setup->dma_addr = ib_dma_map_single(consumer->device, consumer->buffer,
					    CONSUMER_BUFFER_SIZE, DMA_BIDIRECTIONAL);
	return 0;
}

static int try_region(struct ib_mr *mr)
{
	return IS_ERR(mr) ? PTR_ERR(mr) : ib_dereg_mr(mr);
}

static int try_pool(struct ib_qp *qp)
{
	LIST_HEAD(pool);
	int err = ib_mr_pool_init(qp, &pool, CONSUMER_POOL_REGIONS, IB_MR_TYPE_MEM_REG,
				  CONSUMER_REGION_PAGES, 0);

	ib_mr_pool_destroy(qp, &pool);
	return err;
}

static int try_remote_dma_key(struct ib_pd *pd)
{
	struct ib_mr *mr = pd->device->ops.get_dma_mr(pd, IB_ACCESS_REMOTE_READ);

	return PTR_ERR_OR_ZERO(mr);
}

static int try_vector(struct ib_device *device, int vector)
{
	struct ib_cq *cq = ib_alloc_cq(device, NULL, 1, vector, IB_POLL_DIRECT);

	if (!IS_ERR(cq))
		ib_free_cq(cq);
	return PTR_ERR_OR_ZERO(cq);
}

static int find_limits(struct consumer *consumer, struct consumer_limits *limits)
{
	const struct ib_device_attr *attr = &consumer->device->attrs;
	u32 pages = attr->max_fast_reg_page_list_len;
	struct ib_pd *pd = consumer->pd;

	*limits = (struct consumer_limits){
		.device_cap_flags = attr->device_cap_flags,
		.page_size_cap = attr->page_size_cap,
		.max_qp_wr = attr->max_qp_wr,
		.max_cqe = attr->max_cqe,
		.max_send_sge = attr->max_send_sge,
		.max_srq_sge = attr->max_srq_sge,
		.max_mr = attr->max_mr,
		.max_region_pages = pages,
		.vectors = consumer->device->num_comp_vectors,
		.largest_region = try_region(ib_alloc_mr(pd, IB_MR_TYPE_MEM_REG, pages)),
		.larger_region = try_region(ib_alloc_mr(pd, IB_MR_TYPE_MEM_REG, pages + 1)),
		.region_with_gaps = try_region(ib_alloc_mr(pd, IB_MR_TYPE_SG_GAPS, 1)),
		.pool = try_pool(consumer->qp),
		.remote_dma_key = try_remote_dma_key(pd),
		.vector_beyond = try_vector(pd->device, pd->device->num_comp_vectors),
	};
	return 0;
}

static int move(struct ib_qp *qp, struct ib_qp_attr *attr, enum ib_qp_state state, int mask,
		int rc_mask)
{
	attr->qp_state = state;
	return ib_modify_qp(qp, attr,
			    IB_QP_STATE | mask | (qp->qp_type == IB_QPT_RC ? rc_mask : 0));
}

static int connect(struct ib_qp *qp, const struct consumer_link *link, u8 max_reads)
{
	struct ib_qp_attr attr = {
		.port_num = PORT,
		.qp_access_flags = REMOTE_ACCESS,
		.path_mtu = IB_MTU_4096,
		.ah_attr = { .type = RDMA_AH_ATTR_TYPE_IB,
			     .port_num = PORT,
			     .ib.dlid = link->dlid },
		.dest_qp_num = link->dest_qpn,
		.sq_psn = link->sq_psn,
		.rq_psn = link->rq_psn,
		.max_rd_atomic = max_reads,
		.max_dest_rd_atomic = max_reads,
		.min_rnr_timer = 12,
		.timeout = 18,
		.retry_cnt = 7,
		.rnr_retry = 7,
	};
	int err = move(qp, &attr, IB_QPS_RESET, 0, 0);

	if (!err)
		err = move(qp, &attr, IB_QPS_INIT,
			   IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_ACCESS_FLAGS, 0);
	if (!err)
		err = move(qp, &attr, IB_QPS_RTR,
			   IB_QP_AV | IB_QP_PATH_MTU | IB_QP_DEST_QPN | IB_QP_RQ_PSN,
			   IB_QP_MAX_DEST_RD_ATOMIC | IB_QP_MIN_RNR_TIMER);
	if (!err)
		err = move(qp, &attr, IB_QPS_RTS, IB_QP_SQ_PSN,
			   IB_QP_TIMEOUT | IB_QP_RETRY_CNT | IB_QP_RNR_RETRY |
				   IB_QP_MAX_QP_RD_ATOMIC);
	return err;
}

static void map(void *argument)
{
	struct consumer *consumer = argument;
	struct consumer_mapping *mapping = &consumer->command.mapping;
	struct ib_mr *mr = consumer->regions[mapping->region];

	sg_init_table(consumer->list, mapping->count);
	for (u32 i = 0; i < mapping->count; i++)
		sg_set_buf(&consumer->list[i], consumer->buffer + mapping->fragments[i].offset,
			   mapping->fragments[i].length);
	ib_dma_map_sg(consumer->device, consumer->list, mapping->count, DMA_BIDIRECTIONAL);

	ib_update_fast_reg_key(mr, ib_inc_rkey(mr->rkey));
	mapping->mapped = ib_map_mr_sg(mr, consumer->list, mapping->count, &mapping->skip,
				       mapping->page_size);
	mr->iova ^= mapping->iova_flip;
	mapping->key = mr->rkey;
	mapping->iova = mr->iova;
	mapping->length = mr->length;
	consumer->result = 0;
}

static void cut_into_pieces(struct ib_sge *sge, const struct consumer_request *request)
{
	for (u32 i = 0, done = 0; i < request->pieces; done += sge[i++].length)
		sge[i] = (struct ib_sge){ request->addr + done,
					  (request->length - done) / (request->pieces - i),
					  request->lkey };
}

static int post_receive(struct consumer *consumer, struct ib_cqe *cqe,
			const struct consumer_request *request)
{
	struct ib_sge pieces[MAX_PIECES];
	struct ib_recv_wr wr = { .wr_cqe = cqe, .sg_list = pieces, .num_sge = request->pieces };

	cut_into_pieces(pieces, request);
	return consumer->srq ? ib_post_srq_recv(consumer->srq, &wr, NULL) :
			       ib_post_recv(consumer->qp, &wr, NULL);
}

static void build_send(struct consumer *consumer, struct send *send, struct ib_cqe *cqe,
		       const struct consumer_request *request)
{
	const struct ib_send_wr wr = {
		.wr_cqe = cqe,
		.sg_list = send->pieces,
		.num_sge = request->pieces,
		.opcode = request->opcode,
		.send_flags = request->flags,
		.ex.invalidate_rkey = request->imm ?: request->rkey,
	};

	cut_into_pieces(send->pieces, request);
	if (wr.opcode == IB_WR_ATOMIC_CMP_AND_SWP || wr.opcode == IB_WR_ATOMIC_FETCH_AND_ADD)
		send->atomic = (struct ib_atomic_wr){ .wr = wr,
						      .remote_addr = request->remote_addr,
						      .compare_add = request->compare_add,
						      .swap = request->swap,
						      .rkey = request->rkey };
	else if (wr.opcode == IB_WR_REG_MR)
		send->reg = (struct ib_reg_wr){ wr, consumer->regions[request->region],
						request->rkey, request->access };
	else
		send->rdma = (struct ib_rdma_wr){ wr, request->remote_addr, request->rkey };
}

static int post_send(struct consumer *consumer, struct ib_cqe *cqe,
		     const struct consumer_request *request)
{
	struct send *send = &consumer->chain[consumer->chain_length];

	if (consumer->chain_length == MAX_CHAIN)
		return -E2BIG;
	build_send(consumer, send, cqe, request);
	if (consumer->chain_length++)
		send[-1].wr.next = &send->wr;
	if (request->chained)
		return 0;
	consumer->chain_length = 0;
	return ib_post_send(consumer->qp, &consumer->chain->wr, NULL);
}

static void post(void *argument)
{
	struct consumer *consumer = argument;
	const struct consumer_request *request = &consumer->command.request;
	struct ticket *ticket = &consumer->tickets[consumer->next_ticket++ % MAX_OUTSTANDING];

	*ticket = (struct ticket){ { on_completion }, request->id };
	consumer->result = request->opcode == CONSUMER_WR_RECV ?
				   post_receive(consumer, &ticket->cqe, request) :
				   post_send(consumer, &ticket->cqe, request);
}

static int in_an_interrupt(struct consumer *consumer, smp_call_func_t function)
{
	return smp_call_function_single(cpumask_last(cpu_online_mask), function, consumer, true) ?:
		       consumer->result;
}

static int dispatch(struct consumer *consumer, unsigned int command)
{
	if (command == CONSUMER_SET_UP)
		return set_up(consumer, &consumer->command.setup);
	if (!consumer->regions[CONSUMER_REGIONS - 1])
		return -EINVAL;

	switch (command) {
	case CONSUMER_LIMITS:
		return find_limits(consumer, &consumer->command.limits);
	case CONSUMER_CONNECT:
		return connect(consumer->qp, &consumer->command.link, consumer->max_reads);
	case CONSUMER_MAP:
		return in_an_interrupt(consumer, map);
	case CONSUMER_POST:
		return in_an_interrupt(consumer, post);
	case CONSUMER_POLL:
		return kfifo_get(&consumer->completions, &consumer->command.completion) ? 0 :
											  -EAGAIN;
	case CONSUMER_DRAIN:
		ib_drain_qp(consumer->qp);
		return 0;
	case CONSUMER_EVENTS:
		consumer->command.events.types = READ_ONCE(consumer->events);
		return 0;
	default:
		return -ENOTTY;
	}
}

static long consumer_ioctl(struct file *file, unsigned int command, unsigned long argument)
{
	struct consumer *consumer = file->private_data;
	void __user *data = (void __user *)argument;
	size_t size = _IOC_SIZE(command);
	int err;

	if (size > sizeof(consumer->command) || copy_from_user(&consumer->command, data, size))
		return -EFAULT;
	err = dispatch(consumer, command);
	return !err && copy_to_user(data, &consumer->command, size) ? -EFAULT : err;
}

static int consumer_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct consumer *consumer = file->private_data;

	return vm_iomap_memory(vma, virt_to_phys(consumer->buffer), CONSUMER_BUFFER_SIZE);
}

static int consumer_open(struct inode *inode, struct file *file)
{
	struct consumer *consumer = kvzalloc(sizeof(*consumer), GFP_KERNEL);

	if (!consumer)
		return -ENOMEM;
	consumer->buffer = alloc_pages_exact(CONSUMER_BUFFER_SIZE, GFP_KERNEL);
	if (!consumer->buffer) {
		kvfree(consumer);
		return -ENOMEM;
	}
	INIT_KFIFO(consumer->completions);
	file->private_data = consumer;
	return 0;
}

static int consumer_release(struct inode *inode, struct file *file)
{
	struct consumer *consumer = file->private_data;

	if (consumer->qp)
		ib_destroy_qp(consumer->qp);
	if (consumer->cq)
		ib_free_cq(consumer->cq);
	if (consumer->srq)
		ib_destroy_srq(consumer->srq);
	for (int i = 0; i < CONSUMER_REGIONS && consumer->regions[i]; i++)
		ib_dereg_mr(consumer->regions[i]);
	if (consumer->events_region)
		ib_dereg_mr(consumer->events_region);
	if (consumer->foreign_pd)
		ib_dealloc_pd(consumer->foreign_pd);
	if (consumer->pd)
		ib_dealloc_pd(consumer->pd);
	free_pages_exact(consumer->buffer, CONSUMER_BUFFER_SIZE);
	kvfree(consumer);
	return 0;
}

static const struct file_operations operations = {
	.owner = THIS_MODULE,
	.open = consumer_open,
	.release = consumer_release,
	.unlocked_ioctl = consumer_ioctl,
	.mmap = consumer_mmap,
};

static struct miscdevice node = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = CONSUMER_DEVICE,
	.fops = &operations,
};

/* The adapters must stay for as long as this module is loaded. */
static int add_adapter(struct ib_device *device)
{
	if (adapter_count == ARRAY_SIZE(adapters))
		return -EOPNOTSUPP;
	adapters[adapter_count++] = device;
	return 0;
}

static struct ib_client client = { .name = CONSUMER_DEVICE, .add = add_adapter };

static int __init start(void)
{
	int err = ib_register_client(&client);

	if (err)
		return err;
	err = misc_register(&node);
	if (err)
		ib_unregister_client(&client);
	return err;
}

static void __exit stop(void)
{
	misc_deregister(&node);
	ib_unregister_client(&client);
}

module_init(start);
module_exit(stop);

MODULE_DESCRIPTION("A kernel consumer that softhca's tests steer");
MODULE_LICENSE("Dual BSD/GPL");
