// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A correct program does not write or free what the adapter or another thread is working on. */
#include "tests/programs/steps.h"

bool awaits_poll(const struct view *view)
{
	for (EACH(connection, world.connections))
		for (unsigned int i = 0; i < connection->message_count; i++)
			if (overlap(&connection->messages[i].view, view))
				return true;
	return false;
}

bool is_claimed(const struct side *side, const struct view *view)
{
	if (awaits_poll(view))
		return true;
	for (EACH(bystander, side->bystanders))
		if (bystander->task && overlap(&bystander->word, view))
			return true;
	return world.stream.connection && !world.stream.is_revoked &&
	       overlap(&world.stream.target, view);
}

bool has_bystander(const struct side *side, const struct block *block)
{
	for (EACH(bystander, side->bystanders))
		if (bystander->task && bystander->block == block)
			return true;
	return false;
}
