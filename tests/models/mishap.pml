/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A mishap is a bit named after what must never happen, so that spin's report names it. */
inline forbid(mishap, condition)
{
	mishap = (condition);
	assert(!mishap)
}
