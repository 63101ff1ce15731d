// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* softhca capture: turns the daemon's stream of packets into a pcap file. */
#include <inttypes.h>
#include <pcap/pcap.h>
#include <signal.h>
#include <sys/socket.h>

#include "drivers/hosted/ipc/protocol.h"
#include "drivers/hosted/ipc/sys.h"
#include "tools/command.h"
#include "tools/options.h"
#include "tools/quantity.h"

#define BUFFER_SIZE (256 * 1024)

#define ERF_TYPE_INFINIBAND 21
#define ERF_VARYING_LENGTH 0x04

/* Wireshark reads InfiniBand only inside these records. */
struct erf_header {
	u64 time; /* little-endian, in units of 2^-32 seconds */
	u8 type, flags;
	__be16 record_length, missed, packet_length;
};

struct capture_options {
	const char *fabric, *file;
	u64 count;
};

struct capture_reader {
	FILE *stream;
	const char *name; /* of the file, for messages */
	pcap_dumper_t *dumper;
	bool ethernet;
	u64 epoch; /* the time of day when the monotonic clock was zero */
	u64 written, missed;
};

static int stream_socket;

static error_t parse(int key, char *arg, struct argp_state *state)
{
	struct capture_options *options = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &options->fabric;
		return 0;
	case 'c':
		options->count = shca_parse_number("--count", arg, 1, INT64_MAX);
		return 0;
	case ARGP_KEY_ARG:
		if (options->file)
			return ARGP_ERR_UNKNOWN;
		options->file = arg;
		return 0;
	case ARGP_KEY_NO_ARGS:
		argp_error(state, "name a file, or - for the standard output");
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
	.options =
		(const struct argp_option[]){
			{ .name = "count", .key = 'c', .arg = "N", .doc = "Stop after N packets" },
			{},
		},
	.parser = parse,
	.args_doc = "FILE",
	.doc = "Write a fabric's packets to FILE, or to the standard output if that is -, "
	       "until interrupted.\v"
	       "Wireshark and tshark read the file.\n\n"
	       "Examples:\n"
	       "  softhca capture trace.pcap\n"
	       "  softhca capture --count 100 - | tshark -r -",
	.children = (const struct argp_child[]){ { .argp = &shca_fabric_argp }, {} },
};

/* The daemon then sends what it still has. */
static void ask_for_end(int signal)
{
	int saved = errno;

	shutdown(stream_socket, SHUT_WR);
	errno = saved;
}

/* A second signal ends the command at once, in case its output is stuck. */
static void end_on_signals(void)
{
	const struct sigaction action = { .sa_handler = ask_for_end,
					  .sa_flags = SA_RESTART | SA_RESETHAND };

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
}

static void flush(struct capture_reader *capture)
{
	if (pcap_dump_flush(capture->dumper) || ferror(pcap_dump_file(capture->dumper)))
		shca_die("cannot write to %s: %s", capture->name, strerror(errno));
}

/* Whoever reads the file sees each packet before we wait for the next. */
static ssize_t read_stream(void *capture, char *buffer, size_t size)
{
	flush(capture);
	return read(stream_socket, buffer, size);
}

static void subscribe(struct capture_reader *capture, const char *fabric, int connection)
{
	json_t *result;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) ||
	    !(capture->stream =
		      fopencookie(capture, "r", (cookie_io_functions_t){ .read = read_stream })))
		shca_die("cannot make a socket: %s", strerror(errno));
	result = connection < 0 ? NULL : shca_control_ask(connection, "capture", NULL, ends[1]);
	if (!result)
		shca_die("nothing is running on the fabric %s; "
			 "to capture from a program's start, run 'softhca daemon' first",
			 fabric);
	close(ends[1]);
	stream_socket = ends[0];
	capture->ethernet = json_is_true(json_object_get(result, "ethernet"));
	json_decref(result);
}

static void open_file(struct capture_reader *capture, const char *file)
{
	static char input[BUFFER_SIZE], output[BUFFER_SIZE];
	bool is_stdout = !strcmp(file, "-");
	FILE *out = is_stdout ? fdopen(dup(STDOUT_FILENO), "w") : fopen(file, "we");
	pcap_t *pcap = pcap_open_dead_with_tstamp_precision(
		capture->ethernet ? DLT_EN10MB : DLT_ERF,
		sizeof(struct erf_header) + SHCA_MAX_PACKET, PCAP_TSTAMP_PRECISION_NANO);

	capture->name = is_stdout ? "the standard output" : file;
	if (!out || !pcap)
		shca_die("cannot write to %s: %s", capture->name, strerror(errno));
	setvbuf(capture->stream, input, _IOFBF, sizeof(input));
	setvbuf(out, output, _IOFBF, sizeof(output));
	capture->dumper = pcap_dump_fopen(pcap, out);
	if (!capture->dumper)
		shca_die("cannot write to %s: %s", capture->name, pcap_geterr(pcap));
	pcap_close(pcap);
	flush(capture);
}

static u64 find_epoch(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return now.tv_sec * SHCA_SECOND + now.tv_nsec - shca_clock_ns();
}

struct captured_packet {
	struct erf_header erf;
	u8 bytes[SHCA_MAX_PACKET];
};

static void dump(struct capture_reader *capture, const struct shca_capture_record *record,
		 struct captured_packet *packet)
{
	u64 time = capture->epoch + record->time, seconds = time / SHCA_SECOND,
	    ns = time % SHCA_SECOND;
	u32 length = record->length + (capture->ethernet ? 0 : sizeof(packet->erf));
	const struct pcap_pkthdr header = { { (time_t)seconds, (suseconds_t)ns }, length, length };

	packet->erf = (struct erf_header){
		.time = htole64(seconds << 32 | (ns << 32) / SHCA_SECOND),
		.type = ERF_TYPE_INFINIBAND,
		.flags = ERF_VARYING_LENGTH,
		.record_length = cpu_to_be16(length),
		.missed = cpu_to_be16(min_t(u64, record->missed, UINT16_MAX)),
		.packet_length = cpu_to_be16(record->length),
	};
	pcap_dump((u_char *)capture->dumper, &header,
		  capture->ethernet ? packet->bytes : (const u_char *)packet);
	capture->written++;
}

/* Returns whether the stream came to its proper end. */
static bool copy_packets(struct capture_reader *capture, u64 count)
{
	struct shca_capture_record record;
	struct captured_packet packet;

	while (fread(&record, sizeof(record), 1, capture->stream)) {
		bool is_wanted = capture->written < count;

		capture->missed += is_wanted ? record.missed : 0;
		if (!record.length)
			return true;
		if (record.length > sizeof(packet.bytes) ||
		    !fread(packet.bytes, record.length, 1, capture->stream))
			break;
		if (is_wanted)
			dump(capture, &record, &packet);
		if (is_wanted && capture->written == count)
			ask_for_end(0);
	}
	return capture->written == count;
}

int main(int argc, char **argv)
{
	struct capture_options options = { .count = U64_MAX };
	struct capture_reader capture = { .epoch = find_epoch() };
	int connection;
	char *fabric;
	bool whole;

	argp_program_version = "softhca " SHCA_VERSION;
	argp_err_exit_status = SHCA_EXIT_FAILURE;
	shca_parse_arguments(&argp, argc, argv, 0, &options);
	if (!strcmp(options.file, "-") && isatty(STDOUT_FILENO))
		shca_die(
			"will not write packets to a terminal; name a file, or pipe them to tshark");
	fabric = shca_choose_fabric(options.fabric);
	connection = shca_control_connect(fabric);
	subscribe(&capture, fabric, connection);
	open_file(&capture, options.file);
	end_on_signals();
	fputs("softhca: capturing\n", stderr);

	whole = copy_packets(&capture, options.count);
	flush(&capture);
	pcap_dump_close(capture.dumper);
	fprintf(stderr, "softhca: packets captured: %ju\n", (uintmax_t)capture.written);
	if (capture.missed)
		shca_die("packets missed while nothing read the capture: %ju",
			 (uintmax_t)capture.missed);
	if (!whole)
		shca_die("the daemon has gone, so the last packets may be missing");
	fclose(capture.stream);
	close(stream_socket);
	close(connection);
	free(fabric);
	return 0;
}
