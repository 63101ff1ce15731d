// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * LIDs come in blocks, one for each node, and the first is the default node's. There are too few
 * for every name to have its own, so a node may find its block taken. It then gets the next free
 * one, and a file in the fabric keeps both nodes where they are. docs/reference/fabric.md has its
 * format.
 */
#include "drivers/hosted/daemon/node/node.h"

#include <ctype.h>
#include <jansson.h>

#include "drivers/hosted/ipc/sys.h"
#include "transport/explain/checks.h"
#include "util/random.h"

#define RECORD ".softhca-lids"
#define RECORD_DRAFT "lids"
#define RECORD_VERSION 1

#define BLOCKS ((SHCA_FIRST_MULTICAST_LID - 1) / SHCA_MAX_ADAPTERS)
#define GUID_NODE_BITS 36
#define GUID_ADAPTER_BITS 4

/* FNV-1a, with its upper half folded in. Every stored GUID and LID depends on it. */
static u64 hash(const char *text, size_t length)
{
	u64 sum = shca_fnv1a(SHCA_FNV_BASIS, text, length);

	return sum ^ sum >> 32;
}

static bool is_default(const char *name)
{
	return !strcmp(name, SHCA_DEFAULT_NODE);
}

__be64 shca_guid_for(const char *node, unsigned int adapter)
{
	u64 id = is_default(node) ? 0 :
				    hash(node, strlen(node)) % ((1ULL << GUID_NODE_BITS) - 1) + 1;

	return cpu_to_be64(((u64)SHCA_VENDOR_ID << GUID_NODE_BITS | id) << GUID_ADAPTER_BITS |
			   (adapter + 1));
}

static int first_lid(u64 block)
{
	return (int)(1 + block % (BLOCKS - 1)) * SHCA_MAX_ADAPTERS + 1;
}

/* Names that differ only in a final number, as rank0 and rank1 do, get neighbouring blocks. */
static u64 home_block(const char *name)
{
	size_t stem = strlen(name);
	u64 number = 0;

	while (stem && isdigit(name[stem - 1]))
		stem--;
	for (const char *digit = name + stem; *digit; digit++)
		number = (10 * number + *digit - '0') % (BLOCKS - 1);
	return hash(name, stem) % (BLOCKS - 1) + number;
}

static bool is_first_lid(json_int_t lid)
{
	return lid >= first_lid(0) && lid <= first_lid(BLOCKS - 2) && lid % SHCA_MAX_ADAPTERS == 1;
}

static bool are_first_lids(json_t *lids)
{
	const char *name;
	json_t *lid;

	json_object_foreach(lids, name, lid)
		if (!is_first_lid(json_integer_value(lid)))
			return false;
	return json_is_object(lids);
}

/* Gives an object of LIDs by name, or NULL and the reason. */
static json_t *load_record(const struct shca_directory *directory, char why[SHCA_WHY_SIZE])
{
	int file = shca_sys_open(directory->fabric, RECORD, O_RDONLY | O_NONBLOCK);
	json_t *record, *lids = NULL;
	int version = RECORD_VERSION;

	if (file == -ENOENT)
		return json_object();
	record = file < 0 ? NULL : json_loadfd(file, JSON_REJECT_DUPLICATES, NULL);
	shca_sys_close(file);
	json_unpack(record, "{si sO}", "version", &version, "lids", &lids);
	json_decref(record);
	if (version == RECORD_VERSION && are_first_lids(lids))
		return lids;
	json_decref(lids);
	if (file < 0)
		shca_give_reason(why, "cannot read its file " RECORD ": %s", strerror(-file));
	else if (version != RECORD_VERSION)
		shca_give_reason(why, "its file " RECORD " has version %d, not %d", version,
				 RECORD_VERSION);
	else
		shca_give_reason(why, "its file " RECORD " is damaged; remove it");
	return NULL;
}

static int save_record(const struct shca_directory *directory, json_t *lids)
{
	int file = openat(directory->state, RECORD_DRAFT, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC,
			  S_IRUSR | S_IWUSR);
	json_t *record;
	int err = 0;

	if (file < 0)
		return -errno;
	record = json_pack("{si sO}", "version", RECORD_VERSION, "lids", lids);
	errno = ENOSPC;
	if (json_dumpfd(record, file, JSON_INDENT(2)) || fsync(file) ||
	    renameat(directory->state, RECORD_DRAFT, directory->fabric, RECORD))
		err = -errno;
	json_decref(record);
	close(file);
	return err;
}

static const struct shca_node *node_at(struct shca_daemon *daemon, int lid)
{
	const struct shca_node *node;

	shca_for_each_node(node, daemon)
		if (node->number == (u32)lid)
			return node;
	return NULL;
}

static int first_free_lid(struct shca_daemon *daemon, json_t *lids, u64 home)
{
	bool taken[BLOCKS] = {};
	const struct shca_node *node;
	const char *name;
	json_t *lid;

	shca_for_each_node(node, daemon)
		taken[node->number / SHCA_MAX_ADAPTERS] = true;
	json_object_foreach(lids, name, lid)
		taken[json_integer_value(lid) / SHCA_MAX_ADAPTERS] = true;
	for (u64 block = home; block < home + BLOCKS; block++)
		if (!taken[first_lid(block) / SHCA_MAX_ADAPTERS])
			return first_lid(block);
	return 0;
}

static int place(struct shca_daemon *daemon, json_t *lids, const char *name,
		 char why[SHCA_WHY_SIZE])
{
	u64 home = home_block(name);
	const struct shca_node *rival = node_at(daemon, first_lid(home));
	int lid = first_free_lid(daemon, lids, home);
	int err;

	if (!lid)
		return shca_refuse(why, -EMEDIUMTYPE,
				   "its file " RECORD " leaves no LID for the node %s; remove it",
				   name);
	if (lid == first_lid(home))
		return lid;
	if (rival)
		json_object_set_new(lids, rival->name, json_integer(rival->number));
	json_object_set_new(lids, name, json_integer(lid));
	err = save_record(daemon->directory, lids);
	return err ? shca_refuse(why, err, "cannot write its file " RECORD ": %s", strerror(-err)) :
		     lid;
}

static int check_guid(struct shca_daemon *daemon, const char *name, char why[SHCA_WHY_SIZE])
{
	const struct shca_node *node;

	shca_for_each_node(node, daemon)
		if (shca_guid_for(node->name, 0) == shca_guid_for(name, 0))
			return shca_refuse(why, -EMEDIUMTYPE,
					   "the names %s and %s give the same GUID; change one",
					   node->name, name);
	return 0;
}

int shca_number_node(struct shca_daemon *daemon, const char *name, char why[SHCA_WHY_SIZE])
{
	json_t *lids;
	int lid;

	if (is_default(name))
		return 1;
	if (check_guid(daemon, name, why))
		return -EMEDIUMTYPE;
	lids = load_record(daemon->directory, why);
	if (!lids)
		return -EMEDIUMTYPE;
	lid = (int)json_integer_value(json_object_get(lids, name));
	if (!lid)
		lid = place(daemon, lids, name, why);
	else if (node_at(daemon, lid))
		lid = shca_refuse(why, -EMEDIUMTYPE,
				  "its file " RECORD " gives the node %s the LID of the node %s",
				  name, node_at(daemon, lid)->name);
	json_decref(lids);
	return lid;
}
