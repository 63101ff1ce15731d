// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What becomes of packets that are built by hand, good and bad. */
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "tests/roce/stranger.h"

#define VALUE 0x5a
#define LENGTH 64
#define IMMEDIATE 0x01020304
#define RNR_TIMER 12

static struct endpoint *open_qp(enum ibv_qp_type type)
{
	return meet_stranger(ep_open(.type = type, .channel = true), IBV_QPS_RTS);
}

static struct packet data_to(const struct endpoint *ep, uint8_t opcode, uint32_t psn,
			     uint32_t length)
{
	struct packet packet = packet_to(ep, opcode, psn);

	add_payload(&packet, length, VALUE);
	return packet;
}

static struct packet write_to(struct span target, uint8_t opcode, uint32_t psn, uint32_t length)
{
	struct packet packet = packet_to(target.owner, opcode, psn);

	add_reth(&packet, target);
	add_payload(&packet, length, VALUE);
	return packet;
}

static struct packet good_write(struct endpoint *ep, uint32_t psn)
{
	return write_to(ep_span(ep, 0, LENGTH), WRITE_ONLY, psn, LENGTH);
}

static struct packet datagram_to(const struct endpoint *ep, uint32_t qkey, uint32_t length)
{
	struct packet packet = packet_to(ep, UD + SEND_ONLY, 0);

	add(&packet, qkey, 4);
	add(&packet, STRANGER_QPN, 4);
	add_payload(&packet, length, VALUE);
	return packet;
}

static struct packet answer_to(const struct endpoint *ep, uint8_t opcode, uint8_t syndrome,
			       uint32_t psn)
{
	struct packet packet = packet_to(ep, opcode, psn);

	add(&packet, (uint32_t)syndrome << 24, 4);
	return packet;
}

/* The buffer has these bytes of the stranger's, and after them none. */
static void expect_written(struct endpoint *ep, uint32_t start, uint32_t end)
{
	for (uint32_t i = start; i < end; i++)
		assert_int_equal(ep->buffer[i], VALUE);
	expect_pattern(ep_span(ep, end, ep->config.size - end), BLANK);
}

static void expect_counted(struct packet packet, const char *name)
{
	uint64_t before = counter(name);

	stranger_send(packet);
	wait_until(counter(name) != before);
	assert_int_equal(counter(name), before + 1);
}

/* No answer comes before that to a good request, which has the same PSN. */
static void expect_dropped(struct endpoint *ep, struct packet packet, const char *name)
{
	expect_counted(packet, name);
	expect_written(ep, 0, 0);
	stranger_send(good_write(ep, PSN));
	expect_answer(ACK, PSN);
	expect_written(ep, 0, LENGTH);
}

static void bad_icrc_is_dropped(void **state)
{
	struct endpoint *ep = open_qp(IBV_QPT_RC);
	struct packet packet = good_write(ep, PSN);

	packet.bad_icrc = true;
	expect_dropped(ep, packet, "rx_icrc_encapsulated");
}

static void bad_source_is_dropped(void **state)
{
	struct endpoint *ep = open_qp(IBV_QPT_RC);
	struct packet packet = good_write(ep, PSN);

	packet.bad_source = true;
	expect_dropped(ep, packet, "rx_bad_source");
}

static void bad_size_is_dropped(void **state)
{
	struct endpoint *ep = open_qp(IBV_QPT_RC);
	struct packet packet = good_write(ep, PSN);

	packet.size = TEST_PARAMETER(state);
	expect_dropped(ep, packet, "rx_bad_length");
}

static void bad_headers_are_dropped(void **state)
{
	static const struct {
		unsigned int offset;
		uint8_t value;
		const char *counter;
	} changes[] = {
		{ 0, UC + WRITE_ONLY, "rx_bad_opcode" },
		{ 0, 0x81, "rx_bad_opcode" }, /* a congestion notice */
		{ 0, 0xe0, "rx_bad_opcode" },
		{ 1, 1, "rx_bad_opcode" }, /* the version */
		{ 3, 0x01, "rx_bad_pkey" },
		{ 5, 0x77, "rx_bad_qp" },
	};

	for (EACH(change, changes)) {
		struct endpoint *ep = open_qp(IBV_QPT_RC);
		struct packet packet = good_write(ep, PSN);

		packet.bytes[change->offset] = change->value;
		expect_dropped(ep, packet, change->counter);
	}
}

static void padding_without_payload_is_dropped(void **state)
{
	struct endpoint *ep = open_qp(IBV_QPT_RC);
	struct packet packet = data_to(ep, SEND_ONLY, PSN, 0);

	packet.bytes[1] = 3 << 4;
	expect_dropped(ep, packet, "rx_bad_length");
}

static void limited_member_is_heard(void **state)
{
	struct endpoint *ep = open_qp(IBV_QPT_RC);
	struct packet packet = good_write(ep, PSN);

	packet.bytes[2] = 0x7f;
	stranger_send(packet);
	expect_answer(ACK, PSN);
}

static void qp_in_init_takes_nothing(void **state)
{
	struct endpoint *ep = meet_stranger(ep_open(), IBV_QPS_INIT);

	expect_counted(good_write(ep, 0), "rx_bad_qp");
	expect_written(ep, 0, 0);
}

static void early_psn_gets_one_nak(void **state)
{
	struct endpoint *ep = open_qp(IBV_QPT_RC);

	expect_counted(good_write(ep, PSN + 1), "out_of_sequence");
	expect_answer(NAK_SEQUENCE, PSN);
	expect_dropped(ep, good_write(ep, PSN + 2), "out_of_sequence");
}

static void old_psn_is_only_acknowledged(void **state)
{
	struct endpoint *ep = open_qp(IBV_QPT_RC);

	expect_counted(good_write(ep, PSN - 100), "duplicate_request");
	expect_answer(ACK, PSN - 1);
	expect_written(ep, 0, 0);
}

static void bad_key_or_range_is_refused(void **state)
{
	for (int i = 0; i < 4; i++) {
		struct endpoint *ep = open_qp(IBV_QPT_RC);
		struct span target = ep_span(ep, i % 2 ? ep->config.size - LENGTH + 1 : 0, LENGTH);
		bool reads = i / 2;

		target.rkey ^= !(i % 2);
		expect_counted(write_to(target, reads ? READ_REQUEST : WRITE_ONLY, PSN,
					reads ? 0 : LENGTH),
			       "resp_remote_access_errors");
		expect_answer(NAK_ACCESS, PSN);
		expect_event(ep, IBV_EVENT_QP_ACCESS_ERR);
		expect_written(ep, 0, 0);
	}
}

static void expect_invalid(struct endpoint *ep, struct packet packet, uint32_t written)
{
	expect_counted(packet, "resp_invalid_request");
	expect_answer(NAK_INVALID_REQUEST, field(&packet, 9, 3));
	expect_event(ep, IBV_EVENT_QP_REQ_ERR);
	expect_written(ep, 0, written);
}

struct flaw {
	uint8_t opcode;
	uint32_t length;
	uint32_t claimed; /* in a RETH, if it is not 0 */
};

static struct packet flawed(struct endpoint *ep, const struct flaw *flaw, uint32_t psn)
{
	if (!flaw->claimed)
		return data_to(ep, flaw->opcode, psn, flaw->length);
	return write_to(ep_span(ep, 0, flaw->claimed), flaw->opcode, psn, flaw->length);
}

static void bad_first_packets_are_invalid(void **state)
{
	static const struct flaw flaws[] = {
		{ RESERVED, 0, 0 },
		{ SEND_MIDDLE, PATH_MTU, 0 },
		{ WRITE_LAST, LENGTH, 0 },
		{ SEND_FIRST, PATH_MTU - 4, 0 },
		{ SEND_ONLY, PATH_MTU + 1, 0 },
		{ WRITE_ONLY, LENGTH, LENGTH - 1 },
		{ WRITE_ONLY, LENGTH, LENGTH + 1 },
		{ WRITE_FIRST, PATH_MTU, PATH_MTU },
		{ READ_REQUEST, 4, LENGTH },
		{ READ_REQUEST, 0, UINT32_MAX },
		{ FETCH_ADD, 16, LENGTH },
	};

	for (EACH(flaw, flaws)) {
		struct endpoint *ep = open_qp(IBV_QPT_RC);

		post_recv(ep, ep_span(ep, 0, 8 * KIB), 1);
		expect_invalid(ep, flawed(ep, flaw, PSN), 0);
	}
}

static void bad_second_packets_are_invalid(void **state)
{
	static const struct flaw flaws[] = {
		{ WRITE_LAST, LENGTH + 1, 0 }, { WRITE_LAST, LENGTH - 1, 0 },
		{ WRITE_LAST, 0, 0 },	       { WRITE_MIDDLE, PATH_MTU, 0 },
		{ SEND_LAST, LENGTH, 0 },      { WRITE_ONLY, LENGTH, LENGTH },
		{ READ_REQUEST, 0, LENGTH },
	};

	for (EACH(flaw, flaws)) {
		struct endpoint *ep = open_qp(IBV_QPT_RC);

		stranger_send(
			write_to(ep_span(ep, 0, PATH_MTU + LENGTH), WRITE_FIRST, PSN, PATH_MTU));
		expect_answer(ACK, PSN);
		expect_invalid(ep, flawed(ep, flaw, PSN + 1), PATH_MTU);
	}
}

static void send_is_as_long_as_its_packets(void **state)
{
	struct endpoint *ep = open_qp(IBV_QPT_RC);
	struct packet middle = data_to(ep, SEND_MIDDLE, PSN + 1, PATH_MTU);
	struct packet last = packet_to(ep, SEND_LAST_IMM, PSN + 2), ack;
	struct ibv_wc wc;

	post_recv(ep, ep_span(ep, 0, 2 * PATH_MTU + 1), 1);
	assert_ok(ibv_req_notify_cq(ep->cq, true));
	stranger_send(data_to(ep, SEND_FIRST, PSN, PATH_MTU));
	expect_answer(ACK, PSN);
	/* It asks for no acknowledgement, and the last asks for an event. */
	middle.bytes[8] = 0;
	stranger_send(middle);
	wait_until(ep_query(ep).rq_psn == ((PSN + 2) & PSN_MASK));
	add(&last, IMMEDIATE, 4);
	add_payload(&last, 1, VALUE);
	last.bytes[1] |= 0x80;
	stranger_send(last);

	ack = expect_packet(ACKNOWLEDGE, PSN + 2);
	assert_int_equal(field(&ack, 13, 3), 1);
	expect_cq_event(ep);
	wc = expect_success(ep, 1);
	assert_int_equal(wc.byte_len, 2 * PATH_MTU + 1);
	assert_int_equal(be32toh(wc.imm_data), IMMEDIATE);
	expect_written(ep, 0, wc.byte_len);
}

static void send_stops_at_the_end_of_its_receive(void **state)
{
	struct endpoint *ep = open_qp(IBV_QPT_RC);

	post_recv(ep, ep_span(ep, 0, PATH_MTU + LENGTH), 1);
	stranger_send(data_to(ep, SEND_FIRST, PSN, PATH_MTU));
	expect_answer(ACK, PSN);
	stranger_send(data_to(ep, SEND_LAST, PSN + 1, LENGTH + 1));
	expect_answer(NAK_INVALID_REQUEST, PSN + 1);
	expect_completion(ep, 1, IBV_WC_LOC_LEN_ERR);
	expect_written(ep, 0, PATH_MTU);
}

static void write_with_imm_resumes_after_rnr(void **state)
{
	struct endpoint *ep = open_qp(IBV_QPT_RC);
	struct packet first =
		write_to(ep_span(ep, 0, PATH_MTU + LENGTH), WRITE_FIRST, PSN, PATH_MTU);
	struct packet last = packet_to(ep, WRITE_LAST_IMM, PSN + 1);

	first.bytes[8] = 0;
	add(&last, IMMEDIATE, 4);
	add_payload(&last, LENGTH, VALUE);
	stranger_send(first);
	expect_counted(last, "out_of_buffer");
	expect_answer(NAK_RNR + RNR_TIMER, PSN + 1);
	post_recv(ep, ep_span(ep, 0, 0), 1);
	stranger_send(last);
	expect_answer(ACK, PSN + 1);
	assert_int_equal(expect_success(ep, 1).byte_len, PATH_MTU + LENGTH);
	expect_written(ep, 0, PATH_MTU + LENGTH);
}

static void duplicate_atomic_does_not_run_again(void **state)
{
	struct endpoint *ep = open_qp(IBV_QPT_RC);
	struct packet request = packet_to(ep, FETCH_ADD, PSN);

	add(&request, ep->info.addr, 8);
	add(&request, ep->info.rkey, 4);
	add(&request, 5, 8);
	add(&request, 0, 8);
	store_word(ep_span(ep, 0, 8), 100);
	for (int i = 0; i < 3; i++) {
		struct packet response;

		stranger_send(request);
		response = expect_packet(ATOMIC_ACKNOWLEDGE, PSN);
		assert_int_equal(field(&response, 16, 8), 100);
	}
	assert_int_equal(load_word(ep_span(ep, 0, 8)), 105);
}

static void duplicate_read_is_answered_while_its_key_lasts(void **state)
{
	struct endpoint *ep = open_qp(IBV_QPT_RC);
	struct packet request = write_to(ep_span(ep, 0, LENGTH), READ_REQUEST, PSN, 0);

	for (int i = 0; i < 2; i++) {
		struct packet response;

		fill(ep_span(ep, 0, LENGTH), fresh_seed());
		stranger_send(request);
		response = expect_packet(READ_RESPONSE_ONLY, PSN);
		assert_int_equal(response.size, 16 + LENGTH);
		assert_memory_equal(response.bytes + 16, ep->buffer, LENGTH);
	}
	ep_dereg_buffer(ep);
	expect_counted(request, "duplicate_request");
	stranger_send(write_to(ep_span(ep, 0, 0), WRITE_ONLY, PSN + 1, 0));
	expect_answer(ACK, PSN + 1);
}

/* Many times, so that the two often arrive in one batch. */
static void doubled_write_does_not_cancel_a_read(void **state)
{
	struct endpoint *ep = open_qp(IBV_QPT_RC);

	for (uint32_t psn = PSN; psn < PSN + 400; psn += 2) {
		const struct packet write = good_write(ep, psn);

		stranger_send(write);
		expect_answer(ACK, psn);
		stranger_send(write_to(ep_span(ep, 0, LENGTH), READ_REQUEST, psn + 1, 0));
		stranger_send(write);
		expect_packet(READ_RESPONSE_ONLY, psn + 1);
		expect_answer(ACK, psn + 1);
	}
}

static struct packet through_srq(const struct endpoint *target, const struct endpoint *member,
				 uint8_t opcode, uint32_t psn)
{
	struct packet packet = packet_to(target, XRC + opcode, psn);

	add(&packet, member->info.srqn, 4);
	return packet;
}

static void repeated_read_leaves_a_send_to_another_srq_alone(void **state)
{
	int file = memfd_create("domain", MFD_CLOEXEC);
	struct ep_config config = { .type = IBV_QPT_XRC_RECV, .srq_depth = 4, .xrc_file = file };
	struct endpoint *target = meet_stranger(ep_open_config(config), IBV_QPS_RTR);
	struct endpoint *member = ep_open_config(config);
	struct packet read = through_srq(target, target, READ_REQUEST, PSN);
	struct packet first = through_srq(target, member, SEND_FIRST, PSN + 1);
	struct packet last = through_srq(target, member, SEND_LAST, PSN + 2);

	add_reth(&read, ep_span(target, 0, LENGTH));
	add_payload(&first, PATH_MTU, VALUE);
	add_payload(&last, LENGTH, VALUE);
	post_recv(member, ep_span(member, 0, 8 * KIB), 1);
	stranger_send(read);
	expect_packet(XRC + READ_RESPONSE_ONLY, PSN);
	stranger_send(first);
	expect_packet(XRC + ACKNOWLEDGE, PSN + 1);
	stranger_send(read);
	expect_packet(XRC + READ_RESPONSE_ONLY, PSN);
	stranger_send(last);
	assert_int_equal(expect_success(member, 1).byte_len, PATH_MTU + LENGTH);
	expect_written(member, 0, PATH_MTU + LENGTH);
	close(file);
}

static void uc_drops_a_message_with_a_gap(void **state)
{
	struct endpoint *ep = open_qp(IBV_QPT_UC);

	post_recv(ep, ep_span(ep, 0, 8 * KIB), 1);
	stranger_send(data_to(ep, UC + SEND_FIRST, PSN, PATH_MTU));
	expect_counted(data_to(ep, UC + SEND_LAST, PSN + 2, LENGTH), "out_of_sequence");
	expect_counted(data_to(ep, UC + SEND_LAST, PSN + 1, LENGTH), "out_of_sequence");
	expect_counted(data_to(ep, UC + SEND_FIRST, PSN + 3, LENGTH), "rx_bad_length");
	expect_counted(write_to(ep_span(ep, 0, LENGTH), UC + READ_REQUEST, PSN, 0),
		       "rx_bad_opcode");
	stranger_send(data_to(ep, UC + SEND_ONLY, 77, LENGTH));
	assert_int_equal(expect_success(ep, 1).byte_len, LENGTH);
	expect_written(ep, 0, PATH_MTU);
	assert_false(stranger_has_packet(0));
}

static void expect_network_header(const struct endpoint *ep)
{
	const union ibv_gid source = stranger_gid();
	struct packet grh = { .size = GRH_SIZE };
	uint32_t sum = 0;

	memcpy(grh.bytes, ep->buffer, GRH_SIZE);
	if (!is_ipv4()) {
		assert_int_equal(field(&grh, 0, 4), 6 << 28 | STRANGER_TOS << 20 | STRANGER_FLOW);
		assert_int_equal(field(&grh, 4, 4), (32 + LENGTH) << 16 | 17 << 8 | STRANGER_TTL);
		assert_memory_equal(grh.bytes + 8, &source, sizeof(source));
		assert_memory_equal(grh.bytes + 24, &ep->info.gid, sizeof(source));
		return;
	}
	assert_int_equal(field(&grh, 20, 4), 0x45000000 | STRANGER_TOS << 16 | (52 + LENGTH));
	assert_int_equal(field(&grh, 24, 2), STRANGER_ID);
	assert_int_equal(field(&grh, 26, 4), 0x40000000 | STRANGER_TTL << 8 | 17);
	assert_memory_equal(grh.bytes + 32, source.raw + 12, 4);
	assert_memory_equal(grh.bytes + 36, ep->info.gid.raw + 12, 4);
	for (int i = 20; i < GRH_SIZE; i += 2)
		sum += field(&grh, i, 2);
	assert_int_equal(sum % 0xffff, 0);
}

static void datagram_comes_with_its_real_header(void **state)
{
	struct endpoint *ep = open_qp(IBV_QPT_UD);
	struct packet reply;
	struct ibv_wc wc;

	post_recv(ep, ep_span(ep, 0, 8 * KIB), 1);
	expect_counted(datagram_to(ep, QKEY + 1, LENGTH), "rx_bad_qkey");
	expect_counted(datagram_to(ep, QKEY, MTU + 1), "rx_bad_length");
	expect_written(ep, 0, 0);
	stranger_send(datagram_to(ep, QKEY, LENGTH));
	wc = expect_success(ep, 1);
	assert_int_equal(wc.src_qp, STRANGER_QPN);
	assert_int_equal(wc.wc_flags, IBV_WC_GRH);
	expect_written(ep, GRH_SIZE, GRH_SIZE + LENGTH);
	expect_network_header(ep);

	assert_ok(ibv_destroy_ah(ep->ah));
	ep->ah = created(ibv_create_ah_from_wc(ep->pd, &wc, (void *)ep->buffer, PORT));
	perform(ep, IBV_WR_SEND, ep_span(ep, GRH_SIZE, LENGTH));
	reply = expect_packet(UD + SEND_ONLY, PSN);
	assert_int_equal(field(&reply, 12, 8), (uint64_t)QKEY << 32 | ep->info.qpn);
}

static void bad_management_datagrams_are_dropped(void **state)
{
	const struct endpoint gsi = { .info.qpn = 1 };
	struct packet packet = datagram_to(&gsi, 0x80010000, 256);

	ep_open();
	expect_counted(datagram_to(&gsi, QKEY, 256), "rx_bad_qkey");
	expect_counted(datagram_to(&gsi, 0x80010000, 252), "rx_bad_length");
	expect_counted(data_to(&gsi, SEND_ONLY, 0, 256), "rx_bad_opcode");
	expect_counted(packet, "rx_bad_mad");
	packet.bytes[3] = 1;
	expect_counted(packet, "rx_bad_pkey");
}

static void only_the_right_acknowledgement_completes(void **state)
{
	struct endpoint *ep = open_qp(IBV_QPT_RC);

	post(ep, IBV_WR_SEND, ep_span(ep, 0, LENGTH), .id = 1);
	expect_packet(SEND_ONLY, PSN);
	expect_counted(answer_to(ep, ACKNOWLEDGE, ACK, PSN + 1), "req_stray_answer");
	expect_counted(answer_to(ep, ACKNOWLEDGE, NAK_ACCESS, PSN - 1), "req_stray_answer");
	expect_counted(answer_to(ep, ACKNOWLEDGE, 0x40, PSN), "rx_bad_opcode");
	expect_counted(answer_to(ep, ACKNOWLEDGE, 0x7f, PSN), "rx_bad_opcode");
	expect_counted(answer_to(ep, ACKNOWLEDGE, NAK_SEQUENCE, PSN), "packet_seq_err");
	expect_packet(SEND_ONLY, PSN);
	expect_no_completion(ep);
	/* With a count of credits. */
	stranger_send(answer_to(ep, ACKNOWLEDGE, 5, PSN));
	expect_success(ep, 1);
}

static void bad_response_fails_the_request(void **state)
{
	static const struct {
		enum ibv_wr_opcode request;
		uint8_t opcode;
		uint32_t length;
	} responses[] = {
		{ IBV_WR_RDMA_READ, READ_RESPONSE_ONLY, 9 },
		{ IBV_WR_RDMA_READ, READ_RESPONSE_ONLY, 7 },
		{ IBV_WR_RDMA_READ, READ_RESPONSE_ONLY, 0 },
		{ IBV_WR_RDMA_READ, READ_RESPONSE_FIRST, PATH_MTU },
		{ IBV_WR_RDMA_READ, ATOMIC_ACKNOWLEDGE, 8 },
		{ IBV_WR_ATOMIC_FETCH_AND_ADD, READ_RESPONSE_ONLY, 8 },
		{ IBV_WR_RDMA_WRITE, READ_RESPONSE_ONLY, 8 },
	};

	for (EACH(bad, responses)) {
		struct endpoint *ep = open_qp(IBV_QPT_RC);
		struct packet response = answer_to(ep, bad->opcode, ACK, PSN);

		add_payload(&response, bad->length, VALUE);
		post(ep, bad->request, ep_span(ep, 0, 8), ep_span(ep, 0, 8), .id = 1);
		stranger_receive();
		stranger_send(response);
		expect_completion(ep, 1, IBV_WC_BAD_RESP_ERR);
		expect_written(ep, 0, 0);
	}
}

static void response_to_a_deregistered_buffer_fails(void **state)
{
	const bool reads = TEST_PARAMETER(state) == IBV_WR_RDMA_READ;
	struct endpoint *ep = open_qp(IBV_QPT_RC);
	struct packet response =
		answer_to(ep, reads ? READ_RESPONSE_ONLY : ATOMIC_ACKNOWLEDGE, ACK, PSN);

	add_payload(&response, 8, VALUE);
	post(ep, TEST_PARAMETER(state), ep_span(ep, 0, 8), ep_span(ep, 0, 8), .id = 1);
	expect_packet(reads ? READ_REQUEST : FETCH_ADD, PSN);
	ep_dereg_buffer(ep);
	stranger_send(response);
	expect_completion(ep, 1, IBV_WC_LOC_PROT_ERR);
	expect_state(ep, IBV_QPS_ERR);
	expect_written(ep, 0, 0);
}

/* The request before it needs no key, so it is sent again and succeeds. */
static void deregistered_data_is_not_sent_again(void **state)
{
	struct endpoint *ep = open_qp(IBV_QPT_RC);

	post(ep, IBV_WR_SEND, ep_span(ep, 0, 0), .id = 1);
	post(ep, IBV_WR_SEND, ep_span(ep, 0, LENGTH), .id = 2);
	expect_packet(SEND_ONLY, PSN);
	expect_packet(SEND_ONLY, PSN + 1);
	ep_dereg_buffer(ep);
	stranger_send(answer_to(ep, ACKNOWLEDGE, NAK_SEQUENCE, PSN));
	expect_packet(SEND_ONLY, PSN);
	expect_no_completion(ep);
	stranger_send(answer_to(ep, ACKNOWLEDGE, ACK, PSN));
	expect_success(ep, 1);
	expect_completion(ep, 2, IBV_WC_LOC_PROT_ERR);
	assert_false(stranger_has_packet(0));
}

static void uc_takes_no_answer(void **state)
{
	struct endpoint *ep = open_qp(IBV_QPT_UC);

	expect_counted(answer_to(ep, UC + ACKNOWLEDGE, NAK_ACCESS, PSN), "rx_bad_opcode");
	assert_int_equal(ep_query(ep).qp_state, IBV_QPS_RTS);
}

/* Many times, so that the two often arrive in one batch. */
static void packet_for_another_qp_does_not_end_a_message(void **state)
{
	struct endpoint *ep = open_qp(IBV_QPT_UC),
			*other = meet_stranger(ep_sibling(ep), IBV_QPS_RTS);

	post_recv(ep, ep_span(ep, 0, 8 * KIB), 1);
	for (uint32_t psn = PSN; psn < PSN + 200; psn += 2) {
		const uint64_t before = counter("out_of_sequence");
		const struct packet last = data_to(other, UC + SEND_LAST, psn + 1, LENGTH);

		stranger_send(data_to(ep, UC + SEND_FIRST, psn, PATH_MTU));
		stranger_send(last);
		wait_until(counter("out_of_sequence") != before);
		expect_no_completion(ep);
	}
}

/*
 * After 250 ms without an answer, the window lets more out. A slow machine only makes the packets
 * before that fewer. The kernel takes a little over twice their size for each.
 */
static void many_qps_do_not_flood_a_default_buffer(void **state)
{
	struct endpoint *first = ep_open(.size = MIB), *qps[32];
	uint64_t bytes = 0, end;
	struct timespec now;

	for (EACH(qp, qps))
		*qp = meet_stranger(ep_sibling(first), IBV_QPS_RTS);
	clock_gettime(CLOCK_REALTIME, &now);
	end = (now.tv_sec * 1000 + 200) * NS_PER_MS + now.tv_nsec;
	for (EACH(qp, qps))
		post(*qp, TEST_PARAMETER(state), ep_span(first, 0, MIB), ep_span(first, 0, MIB));
	for (struct packet packet; (packet = stranger_receive()).time < end;)
		bytes += packet.bytes[0] == READ_REQUEST ? field(&packet, 24, 4) : PATH_MTU;
	assert_in_range(bytes, 0, DEFAULT_BUFFER_SIZE / 6);
}

int main(void)
{
	struct CMUnitTest tests[] = {
		/* First, since the window grows with use. */
		TEST_WITH(many_qps_do_not_flood_a_default_buffer, IBV_WR_RDMA_READ),
		TEST_WITH(many_qps_do_not_flood_a_default_buffer, IBV_WR_RDMA_WRITE),
		TEST(bad_icrc_is_dropped),
		TEST(bad_source_is_dropped),
		TEST_WITH(bad_size_is_dropped, 0),
		TEST_WITH(bad_size_is_dropped, 8),
		TEST_WITH(bad_size_is_dropped, 24),
		TEST_WITH(bad_size_is_dropped, 28 + LENGTH - 1),
		TEST_WITH(bad_size_is_dropped, 8000),
		TEST(bad_headers_are_dropped),
		TEST(padding_without_payload_is_dropped),
		TEST(limited_member_is_heard),
		TEST(qp_in_init_takes_nothing),
		TEST(early_psn_gets_one_nak),
		TEST(old_psn_is_only_acknowledged),
		TEST(bad_key_or_range_is_refused),
		TEST(bad_first_packets_are_invalid),
		TEST(bad_second_packets_are_invalid),
		TEST(send_is_as_long_as_its_packets),
		TEST(send_stops_at_the_end_of_its_receive),
		TEST(write_with_imm_resumes_after_rnr),
		TEST(duplicate_atomic_does_not_run_again),
		TEST(duplicate_read_is_answered_while_its_key_lasts),
		TEST(doubled_write_does_not_cancel_a_read),
		TEST(repeated_read_leaves_a_send_to_another_srq_alone),
		TEST(uc_drops_a_message_with_a_gap),
		TEST(datagram_comes_with_its_real_header),
		TEST(bad_management_datagrams_are_dropped),
		TEST(only_the_right_acknowledgement_completes),
		TEST(bad_response_fails_the_request),
		TEST_WITH(response_to_a_deregistered_buffer_fails, IBV_WR_RDMA_READ),
		TEST_WITH(response_to_a_deregistered_buffer_fails, IBV_WR_ATOMIC_FETCH_AND_ADD),
		TEST(deregistered_data_is_not_sent_again),
		TEST(uc_takes_no_answer),
		TEST(packet_for_another_qp_does_not_end_a_message),
	};

	for (EACH(test, tests)) {
		test->setup_func = stranger_open;
		test->teardown_func = stranger_close;
	}
	return RUN_TESTS(tests);
}
