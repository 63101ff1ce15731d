// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* util/user/elf.h, on the ways in which loaders leave a dynamic section. */
#include "util/user/elf.h"
#include "tests/support/check.h"

static void tables_are_found_wherever_an_object_was_linked(void **state)
{
	/* A library, and gVisor's vDSO. */
	static const uintptr_t linked_at[] = { 0x400, 0xffffffffff700400 };
	static char table[8];
	static ElfW(Dyn) section[2] = { { .d_tag = DT_STRTAB } };

	for (size_t i = 0; i < COUNT_OF(linked_at); i++) {
		const struct link_map object = { .l_addr = (uintptr_t)table - linked_at[i],
						 .l_ld = section };

		section->d_un.d_ptr = linked_at[i];
		assert_ptr_equal(shca_dynamic_table(&object, DT_STRTAB), table);
		section->d_un.d_ptr = (uintptr_t)table;
		assert_ptr_equal(shca_dynamic_table(&object, DT_STRTAB), table);
		assert_null(shca_dynamic_table(&object, DT_VERDEF));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(tables_are_found_wherever_an_object_was_linked),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
