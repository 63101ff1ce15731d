// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Maps the segments in which the driver keeps a context's queues, each once. */
#include <sys/mman.h>

#include "providers/softhca/core/context.h"

struct shca_mapped_segment {
	struct shca_mapped_segment *next;
	u64 mmap_offset;
	void *base;
	size_t size;
};

/* The hosted driver's, whose descriptor the kernel cannot map. */
extern __typeof__(mmap) shca_hosted_mmap __attribute__((weak, visibility("default")));

void *shca_map_device(const struct softhca_context *context, size_t length, int prot, int flags,
		      u64 offset)
{
	return (shca_hosted_mmap ?: mmap)(NULL, length, prot, MAP_SHARED | flags,
					  context->verbs.context.cmd_fd, (off_t)offset);
}

void *shca_map_place(struct softhca_context *context, struct shca_mapped_segment **segments,
		     struct shca_place place)
{
	struct shca_mapped_segment *segment;

	for (segment = *segments; segment; segment = segment->next)
		if (segment->mmap_offset == place.mmap_offset)
			return segment->base + place.offset;

	segment = malloc(sizeof(*segment));
	if (!segment)
		return NULL;
	*segment = (struct shca_mapped_segment){
		.next = *segments,
		.mmap_offset = place.mmap_offset,
		.base = shca_map_device(context, place.segment_size, PROT_READ | PROT_WRITE, 0,
					place.mmap_offset),
		.size = place.segment_size,
	};
	if (segment->base == MAP_FAILED)
		return shca_refuse(errno, segment);
	*segments = segment;
	return segment->base + place.offset;
}

bool shca_map_cq(struct softhca_context *context, struct shca_mapped_segment **segments,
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

void *shca_map_own(struct softhca_context *context, struct shca_place place)
{
	void *memory;

	pthread_mutex_lock(&context->mappings_lock);
	memory = shca_map_place(context, &context->segments, place);
	pthread_mutex_unlock(&context->mappings_lock);
	return memory;
}

void shca_unmap_segments(struct shca_mapped_segment *segments)
{
	while (segments) {
		struct shca_mapped_segment *next = segments->next;

		munmap(segments->base, segments->size);
		free(segments);
		segments = next;
	}
}
