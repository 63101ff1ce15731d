// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tests/fuzz/edit.h"

#include <jansson.h>

#define MAX_MEMBERS 64

static void change_field(struct message *message, const struct edit *edit)
{
	const size_t width = 1U << edit->kind / 16 % 4;
	u64 value = 0;
	u8 *field;

	if (message->size < width)
		return;
	field = message->bytes + edit->place % (message->size / width) * width;
	memcpy(&value, field, width);
	if (edit->kind / 64 == 0)
		value += (int)(edit->value % 9) - 4;
	else if (edit->kind / 64 == 1)
		value = edit->value % 32;
	else
		value = edit->kind / 64 == 2 ? awkward_number(edit->value) : edit->value;
	memcpy(field, &value, width);
}

struct members {
	size_t count;
	struct member {
		json_t *object;
		const char *key;
	} at[MAX_MEMBERS];
};

static void list_members(json_t *json, struct members *members)
{
	const char *key;
	json_t *value;
	size_t index;

	json_object_foreach(json, key, value) {
		if (members->count < MAX_MEMBERS)
			members->at[members->count++] = (struct member){ json, key };
		list_members(value, members);
	}
	json_array_foreach(json, index, value)
		list_members(value, members);
}

static struct member choose_member(json_t *json, u32 choice)
{
	struct members members = {};

	list_members(json, &members);
	return members.at[members.count ? choice % members.count : 0];
}

static json_t *load(const struct message *message)
{
	return json_loadb((const char *)message->bytes, message->size, 0, NULL);
}

static json_t *make_value(const struct edit *edit, json_t *donated)
{
	char text[300] = {};

	switch (edit->kind / 16 % 8) {
	case 0:
		return json_integer(edit->value % 32);
	case 1:
	case 2:
		return json_integer((json_int_t)awkward_number(edit->value));
	case 3:
		memset(text, ' ' + edit->value % 95, edit->value / 95 % sizeof(text));
		return json_string(text);
	case 4:
		return json_pack((const char *[]){ "n", "[]", "{}", "[[n]]" }[edit->value % 4]);
	case 5:
		return edit->value % 2 ? json_boolean(edit->value & 2) :
					 json_real(edit->value / 1e3);
	default:
		return json_deep_copy(donated);
	}
}

/* Replaces or removes a member, or adds one of the donor's beside it. */
static void change_json(struct message *message, const struct edit *edit,
			const struct message *donor)
{
	json_t *json = load(message), *donor_json = load(donor);
	const struct member member = choose_member(json, edit->place);
	const struct member gift = choose_member(donor_json, edit->value >> 8);

	if (member.object) {
		json_t *value = make_value(edit, json_object_get(gift.object, gift.key));

		if (edit->kind >= 224)
			json_object_del(member.object, member.key);
		else
			json_object_set(member.object,
					edit->place >> 14 == 3 ? gift.key : member.key, value);
		json_decref(value);
		message->size = min_t(size_t, MAX_MESSAGE,
				      json_dumpb(json, (char *)message->bytes, MAX_MESSAGE, 0));
	}
	json_decref(donor_json);
	json_decref(json);
}

void edit_message(struct message *message, const struct edit *edit, const struct message *donor)
{
	switch (edit->kind % 16) {
	case 0:
		message->size = min_t(size_t, MAX_MESSAGE, edit->place % (message->size + 64));
		break;
	case 1:
		message->client = edit->value % CLIENTS;
		break;
	case 2:
		if (edit->place % 2)
			message->enclosure = edit->value % ENCLOSURES;
		else
			message->request = (int)(edit->value % (SHCA_REQUESTS + 3)) - 2;
		break;
	case 3:
		change_field(message, edit);
		break;
	default:
		if (message->request == SHCA_REQ_CONTROL)
			change_json(message, edit, donor);
		else
			change_field(message, edit);
	}
}
