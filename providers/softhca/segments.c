// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Maps the segments in which the driver keeps a context's queues, each once. */
#include <sys/mman.h>

#include "providers/softhca/provider.h"

struct shca_mapping {
	struct shca_mapping *next;
	u64 mmap_offset;
	void *base;
	size_t size;
};

/* The hosted driver's, whose descriptor the kernel cannot map. */
extern __typeof__(mmap) shca_hosted_mmap __attribute__((weak, visibility("default")));

void *shca_map_device(const struct shca_context *context, size_t length, int prot, int flags,
		      u64 offset)
{
	return (shca_hosted_mmap ?: mmap)(NULL, length, prot, MAP_SHARED | flags,
					  context->verbs.context.cmd_fd, (off_t)offset);
}

void *shca_map_place(struct shca_context *context, struct shca_mapping **segments,
		     struct shca_place place)
{
	struct shca_mapping *mapping;

	for (mapping = *segments; mapping; mapping = mapping->next)
		if (mapping->mmap_offset == place.mmap_offset)
			return mapping->base + place.offset;

	mapping = malloc(sizeof(*mapping));
	if (!mapping)
		return NULL;
	*mapping = (struct shca_mapping){
		.next = *segments,
		.mmap_offset = place.mmap_offset,
		.base = shca_map_device(context, place.segment_size, PROT_READ | PROT_WRITE, 0,
					place.mmap_offset),
		.size = place.segment_size,
	};
	if (mapping->base == MAP_FAILED)
		return shca_refuse(errno, mapping);
	*segments = mapping;
	return mapping->base + place.offset;
}

bool shca_map_cq(struct shca_context *context, struct shca_mapping **segments,
		 const struct shca_cq_layout *layout, struct shca_cq_ring *ring)
{
	void *memory = shca_map_place(context, segments, layout->place);
	void *header = shca_map_place(context, segments, layout->header);

	if (!memory || !header)
		return false;
	shca_cq_ring_init(ring, layout, memory, context);
	ring->header = header;
	return true;
}

void *shca_map_own(struct shca_context *context, struct shca_place place)
{
	void *memory;

	pthread_mutex_lock(&context->mappings_lock);
	memory = shca_map_place(context, &context->segments, place);
	pthread_mutex_unlock(&context->mappings_lock);
	return memory;
}

void shca_unmap_segments(struct shca_mapping *segments)
{
	while (segments) {
		struct shca_mapping *next = segments->next;

		munmap(segments->base, segments->size);
		free(segments);
		segments = next;
	}
}
