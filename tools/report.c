// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/report.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "tools/command.h"
#include "tools/quantity.h"

/* Of one process. The JSON has them all. */
#define MAX_REGIONS_SHOWN 16

#define for_each_member(element, object, key)                                             \
	for (size_t element##_index = 0;                                                  \
	     ((element) = json_array_get(json_object_get(object, key), element##_index)); \
	     element##_index++)

static void print_text(FILE *out, const char *before, const json_t *object, const char *key)
{
	char *text = shca_printable(shca_member_text(object, key));

	fprintf(out, "%s%s", before, text);
	free(text);
}

/* "unit" is what the traffic counts beside its bytes. */
static void print_traffic(FILE *out, const char *label, const json_t *traffic, const char *unit)
{
	const json_t *rates = json_object_get(traffic, "per_second");

	fprintf(out, "%s: %lld %s, %lld bytes", label, shca_member_number(traffic, unit), unit,
		shca_member_number(traffic, "bytes"));
	if (rates) {
		char *rate = shca_quantity_text(SHCA_RATE, 8 * shca_member_number(rates, "bytes"));

		fprintf(out, " (%lld %s/s, %s)", shca_member_number(rates, unit), unit, rate);
		free(rate);
	}
	fputc('\n', out);
}

static void print_roce_if(FILE *out, const json_t *roce_if)
{
	const json_t *address, *count;
	const char *name;

	print_text(out, "    RoCEv2 on ", roce_if, "interface");
	fprintf(out, ", MTU %lld\n", shca_member_number(roce_if, "mtu"));
	for_each_member(address, roce_if, "addresses") {
		const char *error = json_string_value(json_object_get(address, "error"));

		fprintf(out, "      GID %lld, %s: %s\n", shca_member_number(address, "gid_index"),
			shca_member_text(address, "address"), error ? error : "listening");
	}
	json_object_foreach(json_object_get(roce_if, "cm"), name, count)
		if (json_integer_value(count))
			fprintf(out, "      rdma_cm %s: %lld\n", name, json_integer_value(count));
}

static void print_adapter(FILE *out, const json_t *adapter)
{
	const json_t *count;
	const char *name;

	print_text(out, "  ", adapter, "name");
	fprintf(out, ": %s, %s, GUID %s, LID %lld\n", shca_member_text(adapter, "state"),
		shca_member_text(adapter, "link_layer"), shca_member_text(adapter, "guid"),
		shca_member_number(adapter, "lid"));
	if (json_is_null(json_object_get(adapter, "switch_port")) &&
	    !strcmp(shca_member_text(adapter, "link_layer"), "infiniband"))
		fputs("    the switch has no port for it, so it is down while a subnet manager runs\n",
		      out);
	if (json_object_get(adapter, "roce"))
		print_roce_if(out, json_object_get(adapter, "roce"));
	print_traffic(out, "    sent", json_object_get(adapter, "sent"), "packets");
	print_traffic(out, "    received", json_object_get(adapter, "received"), "packets");
	json_object_foreach(json_object_get(adapter, "errors"), name, count)
		if (json_integer_value(count))
			fprintf(out, "    %s: %lld\n", name, json_integer_value(count));
}

void shca_report_nodes(FILE *out, const json_t *status)
{
	const json_t *node, *adapter;

	for_each_member(node, status, "nodes") {
		print_text(out, "node ", node, "name");
		fputc('\n', out);
		for_each_member(adapter, node, "adapters")
			print_adapter(out, adapter);
	}
}

void shca_report_subnet(FILE *out, const json_t *status)
{
	const json_t *manager, *subnet = json_object_get(status, "subnet");
	long long dropped = shca_member_number(subnet, "dropped_mads");

	for_each_member(manager, subnet, "managers") {
		long long ports = shca_member_number(manager, "ports");

		fprintf(out, "subnet manager: pid %lld", shca_member_number(manager, "pid"));
		print_text(out, " (", manager, "name");
		print_text(out, ") on ", manager, "node");
		print_text(out, "/", manager, "adapter");
		fprintf(out, ", LID %lld, in charge of %lld port%s\n",
			shca_member_number(manager, "lid"), ports, ports == 1 ? "" : "s");
	}
	if (dropped)
		fprintf(out, "dropped MADs: %lld\n", dropped);
}

void shca_report_receive_contexts(FILE *out, const json_t *status)
{
	const json_t *count, *contexts = json_object_get(status, "receive_contexts");
	const char *reason = shca_member_text(contexts, "plain_because");
	long long first = 1;

	fprintf(out, "receive contexts: %lld, ", shca_member_number(contexts, "count"));
	if (*reason) {
		fprintf(out, "by QP number alone, since %s\n", reason);
		return;
	}
	fprintf(out, "by a map of %lld entries for %lld bits of QP number and %lld of VL\n",
		shca_member_number(contexts, "map_entries"),
		shca_member_number(contexts, "qp_bits"), shca_member_number(contexts, "lane_bits"));
	for_each_member(count, contexts, "per_lane") {
		long long last = first + json_integer_value(count) - 1;

		fprintf(out, "%s VL%zu %lld", count_index ? "," : " ", count_index, first);
		if (last > first)
			fprintf(out, "-%lld", last);
		first = last + 1;
	}
	fputc('\n', out);
}

static void print_depth(FILE *out, const char *label, const json_t *queue)
{
	fprintf(out, "%s %lld/%lld", label, shca_member_number(queue, "depth"),
		shca_member_number(queue, "capacity"));
}

static void print_wait(FILE *out, const json_t *qp)
{
	static const char *const words[][2] = {
		{ "connection", "its program to bring it to RTR" },
		{ "message", "a message" },
		{ "ack", "an acknowledgement" },
		{ "receive", "its peer to post a receive" },
		{ "busy", "another process to leave a queue, a region or a window" },
		{ "drained", "its program to move it out of SQD" },
		{ "link", "its turn on a shaped link" },
		{ "capture", "the capture's reader" },
		{ "chaos", "chaos to let it go on" },
		{ "check", "--check to let it go on" },
	};
	long long retries = shca_member_number(qp, "retries");

	for (size_t i = 0; i < sizeof(words) / sizeof(*words); i++) {
		if (strcmp(shca_member_text(qp, "waits_for"), words[i][0]) != 0)
			continue;
		fprintf(out, "    waits for %s", words[i][1]);
		if (retries)
			fprintf(out, ", at retry %lld", retries);
		fputc('\n', out);
	}
}

static void print_peer(FILE *out, const json_t *peer)
{
	fprintf(out, ", to QP %#llx", shca_member_number(peer, "qpn"));
	if (!json_object_get(peer, "node")) {
		fputs(", which does not exist", out);
		return;
	}
	fprintf(out, " (%s) of pid %lld", shca_member_text(peer, "state"),
		shca_member_number(peer, "pid"));
	print_text(out, " on ", peer, "node");
}

static void print_qp(FILE *out, const json_t *qp)
{
	const json_t *peer = json_object_get(qp, "peer");
	const json_t *receives = json_object_get(qp, "receive_queue");

	fprintf(out, "  QP %#llx: %s, %s", shca_member_number(qp, "qpn"),
		shca_member_text(qp, "type"), shca_member_text(qp, "state"));
	if (json_is_object(peer))
		print_peer(out, peer);
	print_depth(out, "; sends", json_object_get(qp, "send_queue"));
	print_depth(out,
		    json_is_true(json_object_get(receives, "shared")) ? ", shared receives" :
									", receives",
		    receives);
	fputc('\n', out);
	print_wait(out, qp);
}

void shca_report_queues(FILE *out, const json_t *context)
{
	const json_t *queue;

	fprintf(out, "pid %lld", shca_member_number(context, "pid"));
	print_text(out, " (", context, "name");
	print_text(out, ") on ", context, "node");
	print_text(out, "/", context, "adapter");
	fputc('\n', out);
	for_each_member(queue, context, "queue_pairs")
		print_qp(out, queue);
	for_each_member(queue, context, "completion_queues") {
		fprintf(out, "  CQ %lld", shca_member_number(queue, "id"));
		print_depth(out, ": unpolled", queue);
		fprintf(out, "%s%s\n",
			json_is_true(json_object_get(queue, "armed")) ? ", armed" : "",
			json_is_true(json_object_get(queue, "overrun")) ? ", overrun" : "");
	}
}

static void print_regions(FILE *out, const json_t *regions)
{
	size_t count = json_array_size(regions);

	for (size_t i = 0; i < count && i < MAX_REGIONS_SHOWN; i++) {
		const json_t *region = json_array_get(regions, i);
		const char *reason = shca_member_text(region, "copy_reason");

		fprintf(out, "  region %#llx at %#llx: %lld bytes mapped, %lld copied",
			shca_member_number(region, "key"), shca_member_number(region, "address"),
			shca_member_number(region, "mapped_bytes"),
			shca_member_number(region, "copied_bytes"));
		fprintf(out, *reason ? " (%s)\n" : "%s\n", reason);
	}
	if (count > MAX_REGIONS_SHOWN)
		fprintf(out, "  and %zu more regions\n", count - MAX_REGIONS_SHOWN);
}

static void print_paths(FILE *out, const json_t *sender)
{
	print_traffic(out, "  sent, direct path", json_object_get(sender, "direct"), "messages");
	print_traffic(out, "  sent, driver path", json_object_get(sender, "driver"), "messages");
}

void shca_report_context(FILE *out, const json_t *context)
{
	shca_report_queues(out, context);
	print_regions(out, json_object_get(context, "regions"));
	print_paths(out, context);
	print_traffic(out, "  served", json_object_get(context, "served"), "messages");
}

static void print_cm_end(FILE *out, const char *before, const json_t *end, const json_t *qpn)
{
	const char *address = shca_member_text(end, "address");

	if (json_is_object(end))
		fprintf(out, strchr(address, ':') ? "%s[%s]:%lld" : "%s%s:%lld", before, address,
			shca_member_number(end, "port"));
	if (json_is_integer(qpn))
		fprintf(out, " (QP %#llx)", json_integer_value(qpn));
}

void shca_report_cm_ids(FILE *out, const json_t *status)
{
	const json_t *id;

	if (json_array_size(json_object_get(status, "rdma_cm_ids")))
		fputs("rdma_cm ids\n", out);
	for_each_member(id, status, "rdma_cm_ids") {
		fprintf(out, "  pid %lld", shca_member_number(id, "pid"));
		print_text(out, " (", id, "name");
		print_text(out, ") on ", id, "node");
		if (*shca_member_text(id, "adapter"))
			print_text(out, "/", id, "adapter");
		fprintf(out, ": %s, %s", shca_member_text(id, "port_space"),
			shca_member_text(id, "state"));
		print_cm_end(out, ", ", json_object_get(id, "source"), json_object_get(id, "qpn"));
		print_cm_end(out, " to ", json_object_get(id, "destination"),
			     json_object_get(id, "peer_qpn"));
		fputc('\n', out);
	}
}

void shca_report_closed(FILE *out, const json_t *status)
{
	fputs("closed contexts\n", out);
	print_paths(out, json_object_get(status, "closed"));
}

void shca_report_errors(FILE *out, const json_t *status)
{
	const json_t *error;

	if (json_array_size(json_object_get(status, "recent_errors")))
		fputs("recent errors\n", out);
	for_each_member(error, status, "recent_errors") {
		fprintf(out, "  pid %lld", shca_member_number(error, "pid"));
		print_text(out, ": ", error, "text");
		fputc('\n', out);
	}
}
