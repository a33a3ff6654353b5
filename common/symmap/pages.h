// The compressed pages of a mapping or an unwind file, and their inflated forms. A page is inflated
// on its first use. Spilling moves all of this from memory to a temporary file, from which a page
// or a part of one comes back far sooner than it can be inflated again.
//
// Any number of threads may call, except where it says otherwise.
#pragma once

#include <stdatomic.h>

#include "base/memory.h"
#include "base/str.h"

typedef struct {
    void *_Atomic inflated;
    uint64_t packed_at, packed_size;
    uint64_t spilled_at; // Or 0.
    _Atomic uint32_t size, reads;
} cm_page_state;

typedef struct cm_page_table cm_page_table;

/** Gives one block for `free` that holds no pointer, or NULL if the bytes are damaged. */
typedef void *cm_page_decoder(const cm_page_table *table, size_t number, cm_str bytes,
                              size_t *size);

enum { CM_MOST_PAGE_TABLES = 8 };

/** Set `file`, which it borrows until it is spilled, and `most_page_bytes`. */
typedef struct {
    cm_str file;
    size_t most_page_bytes;
    cm_page_table *tables[CM_MOST_PAGE_TABLES];
    size_t table_count, index_bytes;
    _Atomic size_t inflated_bytes;
    int spill_fd;
    uint64_t spill_bytes;   // 0 until it is spilled.
    _Atomic bool is_broken; // The temporary file could not be read.
} cm_pages;

/** All zero has no pages. */
struct cm_page_table {
    size_t count;
    uint64_t *keys; // Ascending.
    cm_page_state *pages;
    unsigned shift; // For the decoder.
    cm_page_decoder *decode;
    cm_pages *owner;
};

void cm_pages_deinit(cm_pages *pages);
/** The table must not move. Call cm_page_table_place for each of its pages. */
void cm_pages_add_table(cm_pages *pages, cm_page_table *table, size_t count,
                        cm_page_decoder *decode);
/** The page is the zstd frame from `start` to `end` of `packed`, which is a part of the file. */
void cm_page_table_place(cm_page_table *table, size_t number, uint64_t key, cm_str packed,
                         uint64_t start, uint64_t end);

/** What spilling would free. */
size_t cm_pages_memory(const cm_pages *pages);
/** No other thread may be calling. The first time, it takes `fd`, an empty file. What it gave out
 * is no longer valid, and after a failure it can only be ended. */
bool cm_pages_spill(cm_pages *pages, int fd);

/** The last page whose key is at most this one, or else the first. It halves without branching on
 *  the data, which a CPU cannot predict. */
static inline size_t cm_page_table_find(const cm_page_table *table, uint64_t key) {
    size_t found = 0;
    for (size_t left = table->count; left > 1; left -= left / 2)
        found += table->keys[found + left / 2] <= key ? left / 2 : 0;
    return found;
}

/** NULL unless the page is in memory. */
static inline const void *cm_page_table_peek(const cm_page_table *table, size_t number) {
    return atomic_load_explicit(&table->pages[number].inflated, memory_order_acquire);
}

const void *cm_page_table_load(cm_page_table *table, size_t number);

/** Brings the page into memory. NULL if it is damaged. */
static inline const void *cm_page_table_get(cm_page_table *table, size_t number) {
    const void *page = cm_page_table_peek(table, number);
    return page ? page : cm_page_table_load(table, number);
}

/** Whether a use of the page should go through cm_page_table_read. One that is used often is not.
 */
bool cm_page_table_stays_spilled(cm_page_table *table, size_t number);
/** Reads a part of a spilled page. */
bool cm_page_table_read(const cm_page_table *table, size_t number, size_t offset, size_t size,
                        void *out);
