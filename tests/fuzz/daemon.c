// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tests/fuzz/daemon.h"

#include <dirent.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "drivers/hosted/daemon/cm/cm.h"
#include "drivers/hosted/daemon/cm/internal.h"
#include "drivers/hosted/daemon/core/daemon.h"
#include "drivers/hosted/daemon/server/server.h"
#include "drivers/hosted/ipc/message.h"
#include "drivers/hosted/ipc/sys.h"

#define NS_PER_S 1000000000
#define NS_PER_READING 1000
#define NEWCOMER CLIENTS

static struct shca_directory directory;
static struct shca_daemon softhcad;
static struct shca_clients clients;
static struct event_base *base;

static int connections[CLIENTS + 1], files[ENCLOSURES];
static int quiet_ends[2];
static unsigned int descriptors_at_start;
static u64 now;
static unsigned short random_state[3];

static struct shca_extent reply[SHCA_MAX_EXTENTS];
static int reply_file = -1;

__attribute__((visibility("default"))) int clock_gettime(clockid_t clock, struct timespec *time)
{
	if (clock != CLOCK_MONOTONIC && clock != CLOCK_MONOTONIC_COARSE)
		return (int)syscall(SYS_clock_gettime, clock, time);
	now += NS_PER_READING;
	*time = (struct timespec){ (time_t)(now / NS_PER_S), (long)(now % NS_PER_S) };
	return 0;
}

void evutil_secure_rng_get_bytes(void *buffer, size_t size)
{
	while (size--)
		((u8 *)buffer)[size] = nrand48(random_state);
}

/* Writing the sysfs trees would take most of each input's time. */
int write_no_sysfs(void);

int write_no_sysfs(void)
{
	return 0;
}

static void release_directory(void)
{
	shca_directory_release(&directory);
}

static void claim_directory(void)
{
	static char path[PATH_MAX];
	const char *why;

	snprintf(path, sizeof(path), "%s/softhca-fuzz-%d", getenv("TMPDIR") ?: "/tmp", getpid());
	insist(!shca_directory_claim(&directory, path, &why));
	atexit(release_directory);
	signal(SIGPIPE, SIG_IGN);
}

static unsigned int count_descriptors(void)
{
	DIR *list = opendir("/proc/self/fd");
	unsigned int count = 0;

	insist(list);
	while (readdir(list))
		count++;
	closedir(list);
	return count;
}

static int create_memory(void)
{
	int file = memfd_create("fuzz", MFD_ALLOW_SEALING);

	insist(!ftruncate(file, FILE_SIZE) &&
	       !fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL));
	return file;
}

static void stay(struct shca_clients *unused)
{
}

static void connect_client(unsigned int client)
{
	int ends[2];

	insist(!socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends));
	insist(!shca_client_create(&clients, ends[0], getpid()));
	connections[client] = ends[1];
}

void daemon_start(const char *link_layer)
{
	struct shca_identity identity = {};

	if (!directory.path)
		claim_directory();
	descriptors_at_start = count_descriptors();
	now = NS_PER_S;
	memset(random_state, 0, sizeof(random_state));
	files[NO_FILE] = files[NAMESPACE] = -1;
	files[PROCESS_MEMORY] = create_memory();
	files[PAGE_FILE] = create_memory();
	files[SINK] = memfd_create("sink", 0);
	insist(!socketpair(AF_UNIX, SOCK_STREAM, 0, quiet_ends));
	files[QUIET_SOCKET] = quiet_ends[0];

	base = event_base_new();
	insist(base && !shca_identity_set_link_layer(&identity, link_layer));
	insist(!shca_daemon_init(&softhcad, base, &identity, &directory));
	shca_clients_init(&clients, &softhcad, stay);
	for (unsigned int i = 0; i < CLIENTS; i++)
		connect_client(i);
}

static void let_daemon_run(void)
{
	insist(event_base_loop(base, EVLOOP_ONCE | EVLOOP_NONBLOCK) >= 0);
}

static int store(const struct message *message)
{
	struct stat file;
	u64 offset;

	memcpy(&offset, message->bytes, sizeof(offset));
	if (message->size < sizeof(offset) || fstat(reply_file, &file) ||
	    offset > (u64)file.st_size || message->size > file.st_size - offset)
		return -EINVAL;
	return pwrite(reply_file, message->bytes + sizeof(offset), message->size - sizeof(offset),
		      (off_t)offset) < 0 ?
		       -errno :
		       0;
}

static int take_datagram(const struct message *message)
{
	struct shca_mad_address from = { .av.global = true, .qpn = SHCA_QPT_GSI };
	struct shca_node *node;
	struct shca_gid local;

	memcpy(&local, message->bytes, sizeof(local));
	memcpy(&from.av.dgid, message->bytes + sizeof(local), sizeof(local));
	shca_for_each_node(node, &softhcad) {
		int index = node->members ?
				    shca_port_find_gid(&node->hcas[0].adapter->port, &local) :
				    -1;

		if (index < 0)
			continue;
		from.av.gid_index = index;
		if (!shca_cm_take_mad(node->hcas[0].adapter, &from,
				      message->bytes + 2 * sizeof(local)))
			return -EBADMSG;
		shca_cm_deliver(softhcad.cm);
		return 0;
	}
	return -EADDRNOTAVAIL;
}

static int exchange(const struct message *message)
{
	const int namespace_fd = message->enclosure == NAMESPACE ? shca_namespace_pack() : -1;
	const struct shca_message request = {
		.code = message->request,
		.parts = { { (void *)message->bytes, message->size } },
		.fd = namespace_fd < 0 ? files[message->enclosure] : namespace_fd,
	};
	struct shca_message answer = { .parts = { { reply, sizeof(reply) } } };
	const int connection = connections[message->client];
	ssize_t result = connection < 0 ? -EPIPE : shca_message_send(connection, &request);

	shca_sys_close(namespace_fd);
	if (result)
		return (int)result;
	let_daemon_run();
	result = shca_message_receive(connection, &answer);
	shca_sys_close(reply_file);
	reply_file = answer.fd;
	if (result == -EPIPE || (result == -EAGAIN && message->request == SHCA_REQ_NOTIFY))
		return result == -EPIPE ? -EPIPE : 0;
	insist(result >= 0 && answer.code <= 0);
	return answer.code;
}

int daemon_exchange(const struct message *message)
{
	if (message->request == DATAGRAM)
		return take_datagram(message);
	return message->request == STORE ? store(message) : exchange(message);
}

const void *daemon_reply(void)
{
	return reply;
}

int daemon_enclosure(enum enclosure enclosure)
{
	return files[enclosure];
}

int daemon_reply_file(void)
{
	return reply_file;
}

void daemon_hang_up(unsigned int client)
{
	shca_sys_close(connections[client]);
	connections[client] = -1;
	let_daemon_run();
}

void daemon_pass_time(u64 ns)
{
	now += ns;
	let_daemon_run();
}

static void expect_service(void)
{
	static const char status[] = "{\"name\": \"status\", \"arguments\": {}}";
	static const struct message greeting = { NEWCOMER, SHCA_REQ_HELLO, NO_FILE,
						 sizeof(struct shca_hello), SHCA_PROTOCOL };
	struct message question = { NEWCOMER, SHCA_REQ_CONTROL, .size = strlen(status) };

	memcpy(question.bytes, status, question.size);
	connect_client(NEWCOMER);
	insist(!daemon_exchange(&greeting) && !daemon_exchange(&question));
	shca_sys_close(reply_file);
	reply_file = -1;
}

void daemon_stop(void)
{
	expect_service();
	for (unsigned int i = 0; i <= NEWCOMER; i++)
		daemon_hang_up(i);
	shca_clients_uninit(&clients);
	shca_daemon_uninit(&softhcad);
	event_base_free(base);
	for (int i = 0; i < ENCLOSURES; i++)
		shca_sys_close(files[i]);
	close(quiet_ends[1]);
	insist(count_descriptors() == descriptors_at_start);
}
