/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The one memfd that holds a process's moved pages. Needs the lock. */
#ifndef SHCA_MEMORY_PAGE_FILE_H
#define SHCA_MEMORY_PAGE_FILE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define SHCA_PAGE_FILE_NAME "softhca-pages"
#define SHCA_PAGE_FILE_SIZE ((uint64_t)1 << 62)

/* Creates the file if need be, and says whether pages can be put into it now. */
bool shca_page_file_prepare(void);

/* The descriptor, or -1 if there is none or the program has closed it. */
int shca_page_file(void);

bool shca_page_file_is(dev_t device, ino_t inode);

void shca_page_file_punch(uint64_t offset, uint64_t length);

/* In a new child, which must never touch its parent's file. */
void shca_page_file_forget(void);

#endif
