// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Agents, single MADs and the descriptors of umadN and issmN, as Linux has them. */
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>

#include "tests/subnet/umad_fixture.h"

#define ISSM "/dev/infiniband/issm0"
#define IS_SM 2
#define AGENTS 32
#define MAX_UNANSWERED 4096

static void files_are_character_devices(void **state)
{
	struct stat by_path, by_descriptor;

	assert_ok(fstat(open_umad(SERVER), &by_descriptor));
	assert_ok(stat("/dev/infiniband/umad1", &by_path));
	assert_true(S_ISCHR(by_path.st_mode) && S_ISCHR(by_descriptor.st_mode));
	assert_int_equal(by_path.st_rdev, by_descriptor.st_rdev);
	assert_int_equal(count_lines("/sys/class/infiniband_mad/umad1/dev", "231:1"), 1);
	assert_int_equal(by_path.st_rdev, makedev(231, 1));
	assert_int_equal(count_lines("/sys/class/infiniband_mad/issm1/ibdev", "softhca1"), 1);
	assert_fails(open("/dev/infiniband/umad2", O_RDWR), ENOENT);
}

static void unsound_registrations_are_refused(void **state)
{
	static const struct ib_user_mad_reg_req2 unsound[] = {
		{ .qpn = 2 },
		{ .qpn = 1, .rmpp_version = 2 },
		{ .qpn = 1, .flags = IB_USER_MAD_USER_RMPP },
		{ .qpn = 0, .mgmt_class = PLAIN_CLASS },
		{ .qpn = 1, .mgmt_class = SHCA_CLASS_DIRECTED },
		{ .qpn = 1, .mgmt_class = 0x50 },
		{ .qpn = 1, .mgmt_class = PLAIN_CLASS, .mgmt_class_version = 0x83 },
		{ .qpn = 1, .mgmt_class = PLAIN_CLASS, .rmpp_version = 1 },
		{ .qpn = 1, .mgmt_class = VENDOR_CLASS },
		{ .qpn = 1, .mgmt_class = VENDOR_CLASS, .oui = 1 << 24 | OUI },
	};
	struct ib_user_mad_reg_req2 flagged = { .flags = 6 };
	int fd = open_umad(CLIENT);

	for (EACH(req, unsound))
		assert_fails(try_register_with(fd, *req), EINVAL);
	assert_fails(ioctl(fd, IB_USER_MAD_REGISTER_AGENT2, &flagged), EINVAL);
	assert_int_equal(flagged.flags, IB_USER_MAD_REG_FLAGS_CAP);
	assert_fails(ioctl(fd, _IO(RDMA_IOCTL_MAGIC, 9)), ENOTTY);

	for (int id = 0; id < AGENTS; id++)
		assert_int_equal(try_register(fd, .qpn = 1), id);
	assert_fails(try_register(fd, .qpn = 1), ENOMEM);
	assert_ok(ioctl(fd, IB_USER_MAD_UNREGISTER_AGENT, &(uint32_t){ 7 }));
	assert_fails(ioctl(fd, IB_USER_MAD_UNREGISTER_AGENT, &(uint32_t){ 7 }), EINVAL);
	assert_fails(ioctl(fd, IB_USER_MAD_UNREGISTER_AGENT, &(uint32_t){ AGENTS }), EINVAL);
	assert_int_equal(try_register(fd, .qpn = 1), 7);
}

static void each_request_has_one_taker(void **state)
{
	const struct ib_user_mad_reg_req2 first = { .qpn = 1,
						    .mgmt_class = VENDOR_CLASS,
						    .mgmt_class_version = 1,
						    .method_mask = { 1 << SHCA_MAD_GET },
						    .oui = OUI };
	struct ib_user_mad_reg_req2 others[] = { first, first, first, first };
	int client = open_client(PLAIN_CLASS, 0), server = open_umad(SERVER);
	struct packet packets[1 + COUNT_OF(others)];

	for (EACH(packet, packets))
		*packet = request(VENDOR_CLASS, 1, 0);
	others[0].mgmt_class = ++packets[1].mad.class;
	others[1].mgmt_class_version = ++packets[2].mad.class_version;
	others[2].method_mask[0] = 1 << ++packets[3].mad.method;
	others[3].oui += 1;
	packets[4].oui[2]++;

	assert_ok(try_register_with(server, first));
	assert_fails(try_register_with(open_umad(SERVER), first), EINVAL);
	for (EACH(other, others))
		assert_true(try_register_with(server, *other) > 0);
	for (EACH(packet, packets)) {
		put(client, *packet);
		assert_int_equal(take(server).head.id, packet - packets);
	}
}

static void response_finds_its_agent(void **state)
{
	int clients[] = { open_client(PLAIN_CLASS, 0), open_client(PLAIN_CLASS, 0) };
	struct packet question = request(PLAIN_CLASS, 77, PATIENCE_MS), asked[2], answer;
	int server = open_server(PLAIN_CLASS, 0);

	question.head.sl = 5;
	for (int i = 0; i < 2; i++) {
		question.data[0] = i;
		put(clients[i], question);
		asked[i] = take(server);
		assert_int_equal((uint32_t)be64toh(asked[i].mad.tid), 77);
	}
	assert_int_not_equal(asked[0].mad.tid, asked[1].mad.tid);
	assert_int_equal(be16toh(asked[0].head.lid), port_attribute(CLIENT, "lid"));
	assert_int_equal(be32toh(asked[0].head.qpn), 1);
	assert_int_equal(asked[0].head.sl, 5);
	assert_fails(write(clients[0], &question, PACKET_SIZE), EINVAL);

	for (int i = 1; i >= 0; i--) {
		put(server, response_to(asked[i]));
		put(server, response_to(asked[i]));
		answer = take(clients[i]);
		assert_int_equal(answer.data[0], i);
		assert_int_equal(answer.mad.tid, asked[i].mad.tid);
		assert_int_equal(answer.head.lid, question.head.lid);
	}
	assert_false(is_readable(clients[1], 0));
}

static void silence_is_retried_and_reported(void **state)
{
	int client = open_client(PLAIN_CLASS, 0), server = open_server(PLAIN_CLASS, 0);
	struct packet question = request(PLAIN_CLASS, 5, 1), notice, asked;

	question.head.retries = 2;
	put(client, question);
	notice = take(client);
	assert_int_equal(notice.head.status, ETIMEDOUT);
	assert_int_equal(notice.head.length, sizeof(notice.head) + sizeof(notice.mad));
	assert_int_equal(notice.head.lid, question.head.lid);
	for (int i = 0; i < 3; i++) {
		asked = take(server);
		assert_memory_equal(&asked.mad, &notice.mad, sizeof(notice.mad));
	}
	put(server, response_to(asked));
	put(client, request(PLAIN_CLASS, 6, 0));
	assert_int_equal((uint32_t)be64toh(take(server).mad.tid), 6);
	assert_false(is_readable(client, 0));
}

static void request_without_taker_is_refused(void **state)
{
	int client = open_client(PLAIN_CLASS, 0), server = open_server(PLAIN_CLASS, 0);
	struct packet answer;

	assert_ok(ioctl(server, IB_USER_MAD_UNREGISTER_AGENT, &(uint32_t){ 0 }));
	put(client, request(PLAIN_CLASS, 1, PATIENCE_MS));
	answer = take(client);
	assert_int_equal(answer.mad.method, SHCA_MAD_GET_RESPONSE);
	assert_int_equal(be16toh(answer.mad.status), SHCA_MAD_BAD_ATTRIBUTE);
}

static void old_header_is_the_default(void **state)
{
	struct ib_user_mad_reg_req req = { .qpn = 1 };
	struct packet question = request(PLAIN_CLASS, 9, PATIENCE_MS);
	struct {
		struct ib_user_mad_hdr_old head;
		union shca_mad mad;
	} old = { .mad.header = question.mad };
	int fd = open_umad(CLIENT), modern = open_umad(CLIENT);

	memcpy(&old.head, &question.head, sizeof(old.head));
	assert_ok(ioctl(fd, IB_USER_MAD_REGISTER_AGENT, &req));
	assert_fails(ioctl(fd, IB_USER_MAD_ENABLE_PKEY), EINVAL);
	assert_int_equal(write(fd, &old, sizeof(old)), sizeof(old));
	assert_int_equal(read(fd, &old, sizeof(old)), sizeof(old));
	assert_int_equal(old.mad.header.method, SHCA_MAD_GET_RESPONSE);

	assert_ok(ioctl(modern, IB_USER_MAD_ENABLE_PKEY));
	assert_ok(ioctl(modern, IB_USER_MAD_REGISTER_AGENT, &req));
	put(modern, question);
	assert_int_equal(take(modern).head.length, PACKET_SIZE);
}

static void sizes_are_checked(void **state)
{
	int client = open_client(PLAIN_CLASS, 0), server = open_server(PLAIN_CLASS, 0);
	const size_t least = offsetof(struct packet, reserved);
	struct packet packets[2] = { request(PLAIN_CLASS, 1, 0) };
	void *missing = mmap(NULL, PACKET_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	assert_fails(write(client, packets, least - 1), EINVAL);
	assert_fails(write(client, packets, PACKET_SIZE + 1), EINVAL);
	assert_fails(write(client, missing, PACKET_SIZE), EFAULT);
	assert_ok(munmap(missing, PACKET_SIZE));
	assert_int_equal(write(client, packets, least), least);
	assert_fails(read(server, &packets[1], PACKET_SIZE - 1), EINVAL);
	assert_int_equal(read(server, &packets[1], PACKET_SIZE), PACKET_SIZE);
	assert_int_equal(packets[1].oui[2], 0);

	packets[0].head.id = 1;
	assert_fails(write(client, packets, PACKET_SIZE), EIO);
	packets[0].head.id = AGENTS;
	assert_fails(write(client, packets, PACKET_SIZE), EINVAL);
}

static void unanswered_requests_are_bounded(void **state)
{
	struct packet question = request(PLAIN_CLASS, 0, PATIENCE_MS);
	int client = open_client(PLAIN_CLASS, 0);

	question.head.lid = htobe16(0xbfff);
	for (int i = 1; i <= MAX_UNANSWERED; i++) {
		put(client, question);
		question.mad.tid = htobe64(i);
	}
	assert_fails(write(client, &question, PACKET_SIZE), ENOMEM);
}

static _Atomic pid_t waiter;

static void *read_one(void *fd)
{
	struct packet packet;

	waiter = gettid();
	return (void *)read(*(int *)fd, &packet, PACKET_SIZE);
}

static pthread_t start_waiter(void *(*function)(void *), void *argument)
{
	pthread_t thread;

	waiter = 0;
	assert_ok(pthread_create(&thread, NULL, function, argument));
	wait_until(waiter && is_blocked_in(waiter, SYS_recvfrom));
	return thread;
}

static intptr_t result_of(pthread_t thread)
{
	void *result;

	assert_ok(pthread_join(thread, &result));
	return (intptr_t)result;
}

static void read_waits_as_a_system_call_does(void **state)
{
	int client = open_client(PLAIN_CLASS, 0), server = open_server(PLAIN_CLASS, 0);
	pthread_t thread = start_waiter(read_one, &server);
	struct packet packet;

	assert_ok(pthread_cancel(thread));
	assert_int_equal(result_of(thread), (intptr_t)PTHREAD_CANCELED);
	thread = start_waiter(read_one, &server);
	put(client, request(PLAIN_CLASS, 1, 0));
	assert_int_equal(result_of(thread), PACKET_SIZE);

	set_interruptions(true);
	assert_fails(read(server, &packet, PACKET_SIZE), EINTR);
	set_interruptions(false);
	set_nonblocking(server);
	assert_fails(read(server, &packet, PACKET_SIZE), EAGAIN);
}

static void agents_last_until_the_last_close(void **state)
{
	int client = open_client(PLAIN_CLASS, 0), server = open_server(PLAIN_CLASS, 0);
	struct packet question = request(PLAIN_CLASS, 1, PATIENCE_MS);
	int copy = dup(server), status;
	pid_t child = fork();

	if (!child)
		_exit(write(client, &question, PACKET_SIZE) != -1 || errno != EACCES ||
		      close(server) || close(copy));
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_ok(status);

	assert_int_equal(dup2(client, server), server);
	put(server, question);
	assert_int_equal(take(copy).mad.method, SHCA_MAD_GET);
	assert_ok(close(copy));
	put(client, request(PLAIN_CLASS, 2, PATIENCE_MS));
	assert_int_equal(be16toh(take(client).mad.status), SHCA_MAD_BAD_ATTRIBUTE);
}

static bool is_sm(void)
{
	return port_attribute(CLIENT, "cap_mask") & IS_SM;
}

static void *open_issm(void *unused)
{
	waiter = gettid();
	return (void *)(intptr_t)open(ISSM, O_RDWR);
}

static void issm_is_taken_in_turn(void **state)
{
	int fd = open(ISSM, O_RDWR);
	pthread_t cancelled = start_waiter(open_issm, NULL), next = start_waiter(open_issm, NULL);
	char byte;

	assert_true(is_sm());
	assert_fails(read(fd, &byte, 1), EINVAL);
	assert_fails(open(ISSM, O_NONBLOCK), EAGAIN);
	assert_ok(pthread_cancel(cancelled));
	assert_int_equal(result_of(cancelled), (intptr_t)PTHREAD_CANCELED);
	assert_ok(close(fd));
	fd = (int)result_of(next);
	assert_true(is_sm());

	set_interruptions(true);
	assert_fails(open(ISSM, O_RDWR), EINTR);
	set_interruptions(false);
	assert_ok(close(fd));
	assert_false(is_sm());
}

static void hold_issm(struct endpoint *ep, void *unused)
{
	assert_true(open(ISSM, O_NONBLOCK) >= 0);
}

static void issm_is_freed_by_death(void **state)
{
	struct endpoint *manager = ep_spawn();

	ep_call(manager, hold_issm, NULL, 0);
	assert_true(is_sm());
	peer_kill(manager);
	wait_until(!is_sm());
	assert_ok(close(open(ISSM, O_NONBLOCK)));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		UMAD_TEST(files_are_character_devices),
		UMAD_TEST(unsound_registrations_are_refused),
		UMAD_TEST(each_request_has_one_taker),
		UMAD_TEST(response_finds_its_agent),
		UMAD_TEST(silence_is_retried_and_reported),
		UMAD_TEST(request_without_taker_is_refused),
		UMAD_TEST(old_header_is_the_default),
		UMAD_TEST(sizes_are_checked),
		UMAD_TEST(unanswered_requests_are_bounded),
		UMAD_TEST(read_waits_as_a_system_call_does),
		UMAD_TEST(agents_last_until_the_last_close),
		UMAD_TEST(issm_is_taken_in_turn),
		UMAD_TEST(issm_is_freed_by_death),
	};

	return RUN_TESTS(tests);
}
