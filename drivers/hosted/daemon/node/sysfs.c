// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/daemon/node/sysfs.h"

#include <dirent.h>
#include <endian.h>
#include <fcntl.h>
#include <linux/pci_regs.h>
#include <rdma/ib_user_mad.h>
#include <rdma/ib_user_verbs.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "drivers/hosted/ipc/fabric.h"
#include "drivers/hosted/ipc/protocol.h"
#include "drivers/hosted/ipc/sys.h"
#include "kernel-abi/commands.h"
#include "transport/packet/address.h"

#define MAX_PATH 224
#define MAX_TEXT 256
/* Where a file is written before it replaces another, so that no reader sees a part of it. */
#define DRAFT "draft"
/* Each counter starts as a link to this file. */
#define ZERO "zero"
#define PCI_BUS SHCA_PCI_DOMAIN ":%02x"
#define PCI_ADDRESS PCI_BUS ":00.0"
#define PCI_DEVICE SHCA_PCI_ROOT "/" PCI_ADDRESS
#define IB_DEVICE PCI_DEVICE "/infiniband/%s"
#define PCI_VENDOR 0x5348
#define PCI_CLASS_INFINIBAND 0x020700
#define PCI_CLASS_ETHERNET 0x020000
#define NUMA_NODE "/sys/devices/system/node/node0"
#define ID_FORMAT "%04x:%04x:%04x:%04x"
#define ID_GROUPS(id) group(id, 3), group(id, 2), group(id, 1), group(id, 0)

/* Writes into one directory at a time, and does nothing after its first failure. */
struct writer {
	int root;
	const char *node;
	char directory[MAX_PATH];
	/* Its files may exist, and have readers. */
	bool replaces;
	char last_path[2 * MAX_PATH], last_text[MAX_TEXT];
	int err;
};

static unsigned int group(__be64 id, int index)
{
	return (u16)(be64_to_cpu(id) >> (16 * index));
}

static void check(struct writer *writer, int result)
{
	if (result < 0 && !writer->err)
		writer->err = -errno;
}

static void make_directory(struct writer *writer, const char *path)
{
	if (mkdirat(writer->root, path, 0755) && errno != EEXIST)
		check(writer, -1);
}

/* Makes a directory of the node's, and its parents, and moves the writer there. */
static __attribute__((format(printf, 2, 3))) void enter(struct writer *writer, const char *format,
							...)
{
	char *path = writer->directory;
	int used = snprintf(path, MAX_PATH, SHCA_NODES_DIR "/%s/", writer->node);
	va_list args;

	va_start(args, format);
	vsnprintf(path + used, MAX_PATH - used, format, args);
	va_end(args);
	if (!mkdirat(writer->root, path, 0755) || errno == EEXIST)
		return;
	for (char *slash = path; (slash = strchr(slash, '/')); *slash++ = '/') {
		*slash = '\0';
		make_directory(writer, path);
	}
	make_directory(writer, path);
}

static const char *path_of(const struct writer *writer, const char *name, char path[2 * MAX_PATH])
{
	snprintf(path, (size_t)2 * MAX_PATH, "%s/%s", writer->directory, name);
	return path;
}

static void create_binary(struct writer *writer, const char *path, const void *data, size_t size)
{
	int fd = openat(writer->root, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444);

	check(writer, fd);
	if (fd < 0)
		return;
	check(writer, (int)write(fd, data, size));
	close(fd);
}

static void create_file(struct writer *writer, const char *path, const char *text)
{
	create_binary(writer, path, text, strlen(text));
}

static void replace_file(struct writer *writer, const char *path, const char *text)
{
	unlinkat(writer->root, DRAFT, 0);
	create_file(writer, DRAFT, text);
	if (!writer->err)
		check(writer, renameat(writer->root, DRAFT, writer->root, path));
}

/* A link costs far less than a file, and no file is ever changed in place. */
static void add_file(struct writer *writer, const char *path, const char *text)
{
	if (!strcmp(text, writer->last_text) &&
	    !linkat(writer->root, writer->last_path, writer->root, path, 0))
		return;
	create_file(writer, path, text);
	snprintf(writer->last_path, sizeof(writer->last_path), "%s", path);
	snprintf(writer->last_text, sizeof(writer->last_text), "%s", text);
}

static __attribute__((format(printf, 3, 4))) void put(struct writer *writer, const char *name,
						      const char *format, ...)
{
	char path[2 * MAX_PATH], text[MAX_TEXT];
	va_list args;

	if (writer->err)
		return;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	(writer->replaces ? replace_file : add_file)(writer, path_of(writer, name, path), text);
}

static __attribute__((format(printf, 3, 4))) void put_link(struct writer *writer, const char *name,
							   const char *format, ...)
{
	char path[2 * MAX_PATH], target[MAX_PATH];
	va_list args;

	va_start(args, format);
	vsnprintf(target, sizeof(target), format, args);
	va_end(args);
	check(writer, symlinkat(target, writer->root, path_of(writer, name, path)));
}

static void put_rate(struct writer *writer, const struct shca_port *port)
{
	/* By the position of the code's bit. Rates are in tenths of a Gb/s for each lane. */
	static const unsigned int widths[] = { 1, 4, 8, 12, 2 };
	static const struct {
		const char *name;
		unsigned int rate;
	} speeds[] = { { "SDR", 25 },  { "DDR", 50 },  { "QDR", 100 }, { "FDR10", 100 },
		       { "FDR", 140 }, { "EDR", 250 }, { "HDR", 500 }, { "NDR", 1000 } };
	unsigned int lanes = widths[ilog2(port->width) % ARRAY_SIZE(widths)];
	unsigned int speed = ilog2(port->speed);
	unsigned int rate = lanes * speeds[speed].rate;

	put(writer, "rate", "%u%s Gb/sec (%uX %s)\n", rate / 10, rate % 10 ? ".5" : "", lanes,
	    speeds[speed].name);
}

static void put_gid(struct writer *writer, const char *name, const struct shca_gid *gid)
{
	put(writer, name, ID_FORMAT ":" ID_FORMAT "\n", ID_GROUPS(gid->prefix),
	    ID_GROUPS(gid->guid));
}

/* An empty entry has a type too: libibverbs takes a missing one for an error. */
static void put_gid_types(struct writer *writer, const char *device, const struct shca_port *port)
{
	char name[16];

	enter(writer, "%s/ports/1/gid_attrs/types", device);
	for (unsigned int i = 0; i < port->gid_table_length; i++) {
		snprintf(name, sizeof(name), "%u", i);
		put(writer, name, "%s\n", shca_gid_index_is_roce_v2(i) ? "RoCE v2" : "IB/RoCE v1");
	}
}

static const char *const states[] = { "NOP", "DOWN", "INIT", "ARMED", "ACTIVE" };
static const char *const phys_states[] = {
	"<unknown>", "Sleep", "Polling", "Disabled", "PortConfigurationTraining", "LinkUp"
};

static void put_code(struct writer *writer, const char *name, u8 code, const char *const *meanings)
{
	put(writer, name, "%u: %s\n", code, meanings[code]);
}

/* "shown" is the port as its files have it, or NULL if it has none yet. */
#define DIFFERS(field) (memcmp(&shown->field, &port->field, sizeof(port->field)) != 0)
#define IS_STALE(field) (!shown || DIFFERS(field))

/* Most entries of a table are empty, and another name for a file costs less than a file. */
static void repeat_entry(struct writer *writer, unsigned int index, const char *name)
{
	char previous[16], from[2 * MAX_PATH], to[2 * MAX_PATH];

	snprintf(previous, sizeof(previous), "%u", index - 1);
	check(writer, linkat(writer->root, path_of(writer, previous, from), writer->root,
			     path_of(writer, name, to), 0));
}

static void put_tables(struct writer *writer, const char *device, const struct shca_port *port,
		       const struct shca_port *shown)
{
	char name[16];

	enter(writer, "%s/ports/1/gids", device);
	for (unsigned int i = 0; i < port->gid_table_length; i++) {
		snprintf(name, sizeof(name), "%u", i);
		if (!shown && i && shca_gid_equal(&port->gids[i], &port->gids[i - 1]))
			repeat_entry(writer, i, name);
		else if (!shown || (!port->ethernet && IS_STALE(gids[i])))
			put_gid(writer, name, &port->gids[i]);
	}
	enter(writer, "%s/ports/1/pkeys", device);
	for (unsigned int i = 0; i < port->pkey_table_length; i++) {
		snprintf(name, sizeof(name), "%u", i);
		if (!shown && i && port->pkeys[i] == port->pkeys[i - 1])
			repeat_entry(writer, i, name);
		else if (IS_STALE(pkeys[i]))
			put(writer, name, "0x%04x\n", port->pkeys[i]);
	}
}

/* The state comes last, so that whoever finds a port active finds the rest of it too. */
static void put_port(struct writer *writer, const char *device, const struct shca_port *port,
		     const struct shca_port *shown)
{
	put_tables(writer, device, port, shown);
	enter(writer, "%s/ports/1", device);
	if (!shown)
		put(writer, "link_layer", "%s\n", port->ethernet ? "Ethernet" : "InfiniBand");
	if (IS_STALE(lid))
		put(writer, "lid", "0x%x\n", port->lid);
	if (IS_STALE(lmc))
		put(writer, "lid_mask_count", "%u\n", port->lmc);
	if (IS_STALE(sm_lid))
		put(writer, "sm_lid", "0x%x\n", port->sm_lid);
	if (IS_STALE(sm_sl))
		put(writer, "sm_sl", "%u\n", port->sm_sl);
	if (IS_STALE(cap_mask))
		put(writer, "cap_mask", "0x%08x\n", port->cap_mask);
	if (IS_STALE(width) || DIFFERS(speed))
		put_rate(writer, port);
	if (IS_STALE(phys_state))
		put_code(writer, "phys_state", port->phys_state, phys_states);
	if (IS_STALE(state))
		put_code(writer, "state", port->state, states);
}

static void put_device(struct writer *writer, const struct shca_sysfs *sysfs,
		       const struct shca_adapter *adapter)
{
	/* libibverbs takes a device whose time has changed for another device. */
	static const struct timespec fixed_times[2] = { { .tv_sec = 1 }, { .tv_sec = 1 } };
	char device[MAX_PATH];

	snprintf(device, sizeof(device), "sys/" IB_DEVICE, sysfs->index, sysfs->name);
	enter(writer, "%s", device);
	put(writer, "node_type", "1: CA\n");
	put(writer, "node_guid", ID_FORMAT "\n", ID_GROUPS(adapter->guid));
	put(writer, "sys_image_guid", ID_FORMAT "\n", ID_GROUPS(adapter->guid));
	put(writer, "node_desc", "%.*s\n", SHCA_DESCRIPTION_SIZE, adapter->description);
	put(writer, "fw_ver", SHCA_VERSION "\n");
	put(writer, "hw_rev", "%x\n", SHCA_HARDWARE_VERSION);
	put(writer, "hca_type", "softhca\n");
	put(writer, "board_id", "softhca\n");
	put_link(writer, "device", "../../../" PCI_ADDRESS, sysfs->index);
	put_port(writer, device, &adapter->port, NULL);
	if (adapter->port.ethernet)
		put_gid_types(writer, device, &adapter->port);
	enter(writer, "%s", device);
	check(writer, utimensat(writer->root, writer->directory, fixed_times, 0));

	enter(writer, "sys/class/infiniband");
	put_link(writer, sysfs->name, "../../%s", device + strlen("sys/"));
}

static void put_node(struct writer *writer, const char *name)
{
	char path[2 * MAX_PATH];

	enter(writer, "dev/infiniband");
	check(writer, mknodat(writer->root, path_of(writer, name, path), S_IFREG | 0666, 0));
}

static void put_uverbs(struct writer *writer, const struct shca_sysfs *sysfs)
{
	unsigned int index = sysfs->index;
	char name[32];

	snprintf(name, sizeof(name), "uverbs%u", index);
	enter(writer, "sys/" PCI_DEVICE "/infiniband_verbs/%s", index, name);
	put(writer, "ibdev", "%s\n", sysfs->name);
	put(writer, "dev", "%u:%u\n", SHCA_UVERBS_MAJOR, SHCA_UVERBS_MINOR + index);
	put(writer, "abi_version", "%u\n", SHCA_ABI_VERSION);
	put_link(writer, "device", "../../../" PCI_ADDRESS, index);

	enter(writer, "sys/class/infiniband_verbs");
	if (!index)
		put(writer, "abi_version", "%u\n", IB_USER_VERBS_ABI_VERSION);

	put_node(writer, name);
	if (!index)
		put_node(writer, "rdma_cm");
}

static void put_umad(struct writer *writer, const struct shca_sysfs *sysfs, const char *kind,
		     unsigned int first_minor)
{
	char name[32];

	snprintf(name, sizeof(name), "%s%u", kind, sysfs->umad_index);
	enter(writer, "sys/class/infiniband_mad/%s", name);
	put(writer, "ibdev", "%s\n", sysfs->name);
	put(writer, "port", "1\n");
	put(writer, "dev", "%u:%u\n", SHCA_UVERBS_MAJOR, first_minor + sysfs->umad_index);
	put_node(writer, name);
}

static void put_management(struct writer *writer, const struct shca_sysfs *sysfs)
{
	enter(writer, "sys/class/infiniband_mad");
	if (!sysfs->umad_index)
		put(writer, "abi_version", "%u\n", IB_USER_MAD_ABI_VERSION);
	put_umad(writer, sysfs, "umad", SHCA_UMAD_MINOR);
	put_umad(writer, sysfs, "issm", SHCA_ISSM_MINOR);
}

/* The header of the configuration space, and the files in which Linux repeats it. */
static void put_config(struct writer *writer, u32 class)
{
	const u32 header[PCI_STD_HEADER_SIZEOF / sizeof(u32)] = {
		[PCI_VENDOR_ID / sizeof(u32)] = htole32(PCI_VENDOR),
		[PCI_COMMAND / sizeof(u32)] = htole32(PCI_COMMAND_MASTER),
		[PCI_CLASS_REVISION / sizeof(u32)] = htole32(class << 8),
		[PCI_SUBSYSTEM_VENDOR_ID / sizeof(u32)] = htole32(PCI_VENDOR),
	};
	char path[2 * MAX_PATH];

	create_binary(writer, path_of(writer, "config", path), header, sizeof(header));
	put(writer, "vendor", "0x%04x\n", PCI_VENDOR);
	put(writer, "subsystem_vendor", "0x%04x\n", PCI_VENDOR);
	put(writer, "device", "0x0000\n");
	put(writer, "subsystem_device", "0x0000\n");
	put(writer, "revision", "0x00\n");
	put(writer, "class", "0x%06x\n", class);
	put(writer, "resource", "0x%016x 0x%016x 0x%016x\n", 0, 0, 0);
	put(writer, "irq", "0\n");
}

static void put_place(struct writer *writer)
{
	/* Programs take Linux's -1, for "no node", as an index or as an error. */
	put(writer, "numa_node", "0\n");
	put_link(writer, "local_cpus", NUMA_NODE "/cpumap");
	put_link(writer, "local_cpulist", NUMA_NODE "/cpulist");
	/* Programs take the slot for a bound on the port's rate, so it is a fast one. */
	put(writer, "current_link_speed", "32.0 GT/s PCIe\n");
	put(writer, "max_link_speed", "32.0 GT/s PCIe\n");
	put(writer, "current_link_width", "16\n");
	put(writer, "max_link_width", "16\n");
}

static void put_bus(struct writer *writer, unsigned int index)
{
	char bus[16];

	snprintf(bus, sizeof(bus), PCI_BUS, index);
	enter(writer, "sys/" SHCA_PCI_ROOT "/pci_bus/%s", bus);
	enter(writer, "sys/class/pci_bus");
	put_link(writer, bus, "../../" SHCA_PCI_ROOT "/pci_bus/%s", bus);
}

static void put_parent(struct writer *writer, unsigned int index, bool ethernet)
{
	char address[32];

	snprintf(address, sizeof(address), PCI_ADDRESS, index);
	enter(writer, "sys/" PCI_DEVICE, index);
	/* It is what the provider knows its devices by, under either driver. */
	put(writer, "modalias", SHCA_MODALIAS "\n");
	put(writer, "uevent", "DRIVER=softhca\nPCI_SLOT_NAME=%s\n", address);
	put_config(writer, ethernet ? PCI_CLASS_ETHERNET : PCI_CLASS_INFINIBAND);
	put_place(writer);
	put_link(writer, "driver", "../../../" SHCA_PCI_DRIVER);
	put_link(writer, "subsystem", "../../../bus/pci");

	enter(writer, "sys/" SHCA_PCI_DRIVER);
	put_link(writer, address, "../../../../" PCI_DEVICE, index);
	enter(writer, "sys/bus/pci/devices");
	put_link(writer, address, "../../../" PCI_DEVICE, index);
	put_bus(writer, index);
}

static void put_interface(struct writer *writer, const struct shca_sysfs *sysfs)
{
	enter(writer, "sys/" PCI_DEVICE "/net/%s", sysfs->index, sysfs->interface);
	put(writer, "dev_id", "0x0\n");
	put(writer, "dev_port", "0\n");
}

static int read_indexes(const struct writer *writer, unsigned int count, unsigned int *indexes)
{
	int fd = openat(writer->root, writer->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *dir = fd < 0 ? NULL : fdopendir(fd);
	const struct dirent *entry;
	unsigned int found = 0;

	if (!dir) {
		int err = -errno;

		shca_sys_close(fd);
		return err;
	}
	while (found < count && (entry = readdir(dir)))
		if (!strncmp(entry->d_name, "uverbs", strlen("uverbs")))
			indexes[found++] = strtoul(entry->d_name + strlen("uverbs"), NULL, 10);
	closedir(dir);
	return found == count ? 0 : -ENOENT;
}

/*
 * libibverbs lists devices in the order of a directory, which the file system chooses, and programs
 * take the first. So the entries are made first, and the adapters then follow their order.
 */
int shca_sysfs_allot(int root, const char *node, unsigned int count, unsigned int *indexes)
{
	struct writer writer = { .root = root, .node = node };
	char name[32];

	enter(&writer, "sys/class/infiniband_verbs");
	for (unsigned int i = 0; i < count; i++) {
		snprintf(name, sizeof(name), "uverbs%u", i);
		put_link(&writer, name, "../../" PCI_DEVICE "/infiniband_verbs/%s", i, name);
	}
	return writer.err ? writer.err : read_indexes(&writer, count, indexes);
}

int shca_sysfs_publish(struct shca_sysfs *sysfs, const struct shca_adapter *adapter,
		       const char *interface)
{
	struct writer writer = { .root = sysfs->root, .node = sysfs->node };

	snprintf(sysfs->interface, sizeof(sysfs->interface), "%s", interface);
	put_parent(&writer, sysfs->index, adapter->port.ethernet);
	put_interface(&writer, sysfs);
	put_device(&writer, sysfs, adapter);
	put_uverbs(&writer, sysfs);
	if (!adapter->port.ethernet)
		put_management(&writer, sysfs);
	sysfs->port = adapter->port;
	return writer.err;
}

void shca_sysfs_set_interface(struct shca_sysfs *sysfs, const char *interface)
{
	struct writer writer = { .root = sysfs->root, .node = sysfs->node };
	char from[2 * MAX_PATH], to[2 * MAX_PATH];

	enter(&writer, "sys/" PCI_DEVICE "/net", sysfs->index);
	if (!renameat(sysfs->root, path_of(&writer, sysfs->interface, from), sysfs->root,
		      path_of(&writer, interface, to)))
		snprintf(sysfs->interface, sizeof(sysfs->interface), "%s", interface);
}

/* Gives a writer that replaces the files in a directory of the port's. */
static struct writer replacer(const struct shca_sysfs *sysfs, const char *table)
{
	struct writer writer = { .root = sysfs->root, .node = sysfs->node, .replaces = true };

	enter(&writer, "sys/" IB_DEVICE "/ports/1/%s", sysfs->index, sysfs->name, table);
	return writer;
}

/* A reader that sees a GID finds its interface too. */
int shca_sysfs_set_gid(const struct shca_sysfs *sysfs, unsigned int index,
		       const struct shca_gid *gid, const char *interface)
{
	struct writer gids = replacer(sysfs, "gids"),
		      interfaces = replacer(sysfs, "gid_attrs/ndevs");
	char name[16], path[2 * MAX_PATH];

	snprintf(name, sizeof(name), "%u", index);
	if (*interface)
		put(&interfaces, name, "%s\n", interface);
	if (interfaces.err)
		return interfaces.err;
	put_gid(&gids, name, gid);
	if (!*interface && !gids.err)
		unlinkat(sysfs->root, path_of(&interfaces, name, path), 0);
	return gids.err;
}

static bool add_zero(struct writer *writer, const char *name)
{
	char path[2 * MAX_PATH];

	if (!linkat(writer->root, ZERO, writer->root, path_of(writer, name, path), 0))
		return true;
	if (errno != ENOENT)
		return false;
	replace_file(writer, ZERO, "0\n");
	return !linkat(writer->root, ZERO, writer->root, path, 0);
}

int shca_sysfs_set_counter(const struct shca_sysfs *sysfs, const char *table, const char *name,
			   u64 value)
{
	struct writer writer = replacer(sysfs, table);

	if (value || !add_zero(&writer, name))
		put(&writer, name, "%llu\n", value);
	return writer.err;
}

int shca_sysfs_update_port(struct shca_sysfs *sysfs, const struct shca_port *port)
{
	struct writer writer = { .root = sysfs->root, .node = sysfs->node, .replaces = true };
	char device[MAX_PATH];

	snprintf(device, sizeof(device), "sys/" IB_DEVICE, sysfs->index, sysfs->name);
	put_port(&writer, device, port, &sysfs->port);
	if (!writer.err)
		sysfs->port = *port;
	return writer.err;
}
