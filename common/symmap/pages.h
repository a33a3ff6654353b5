// The compressed pages of a mapping or an unwind file. On its first use, a page is inflated and cut
// into pieces of under a kilobyte or so, each of which can be read alone. Spilling moves the pieces
// and the file to a temporary file, and keeps only where each lies. One piece comes back from there
// in a hundredth of the time that its page takes to inflate.
//
// Any number of threads may call, except where it says otherwise.
#pragma once

#include <stdatomic.h>

#include "base/arena.h"
#include "base/buf.h"
#include "base/memory.h"

typedef struct {
    uint32_t key, place;
} cm_piece_entry;

/** A page as it is being made. */
typedef struct {
    cm_buf bytes;
    CM_VEC(cm_piece_entry) entries;
} cm_pieces;

/** What is appended next is the piece for the keys from this one on. It is aligned for a uint32_t.
 */
void cm_pieces_begin(cm_pieces *pieces, uint32_t key);

typedef struct {
    uint32_t count, size;
    cm_piece_entry entries[];
} cm_piece_list;

typedef struct {
    char *_Atomic bytes;           // NULL unless they are in memory.
    cm_piece_list *_Atomic pieces; // NULL until it has been inflated.
    uint64_t spilled_at;           // Or 0.
    uint64_t packed_at;
    uint32_t packed_size;
    _Atomic uint32_t reads; // Since it was spilled.
} cm_page_state;

typedef struct cm_page_table cm_page_table;

/** Makes at least one piece, the same each time. Fails if the bytes are damaged. */
typedef bool cm_page_decoder(const cm_page_table *table, size_t number, cm_str bytes,
                             cm_pieces *out);

enum { CM_MOST_PAGE_TABLES = 8 };

/** Set the first three. It borrows `file` until it is spilled. */
typedef struct {
    cm_str file;
    size_t most_page_bytes;
    void *context; // For the decoders.
    cm_page_table *tables[CM_MOST_PAGE_TABLES];
    size_t table_count;
    _Atomic size_t index_bytes, inflated_bytes;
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
/** No other thread may be calling. The first time, it takes `fd`, an empty file. The pieces that it
 *  gave out are no longer valid, and after a failure it can only be ended. */
bool cm_pages_spill(cm_pages *pages, int fd);

/** The last page whose key is at most this one, or else the first. Like the next, it halves without
 *  branching on the data, which a CPU cannot predict. */
static inline size_t cm_page_table_find(const cm_page_table *table, uint64_t key) {
    size_t found = 0;
    for (size_t left = table->count; left > 1; left -= left / 2)
        found += table->keys[found + left / 2] <= key ? left / 2 : 0;
    return found;
}

static inline const cm_piece_entry *cm_piece_list_find(const cm_piece_list *list, uint64_t key) {
    const cm_piece_entry *found = list->entries;
    for (size_t left = list->count; left > 1; left -= left / 2)
        found += found[left / 2].key <= key ? left / 2 : 0;
    return found;
}

/** The page's piece for this key, or NULL unless it is in memory. */
static inline const void *cm_page_table_peek(const cm_page_table *table, size_t number,
                                             uint64_t key) {
    const cm_page_state *page = &table->pages[number];
    const char *bytes = atomic_load_explicit(&page->bytes, memory_order_acquire);
    return bytes ? bytes + cm_piece_list_find(page->pieces, key)->place : NULL;
}

/** The page's piece for this key, or NULL if it is damaged. With an `arena`, a piece of a spilled
 * page is read into that, until the page has been used often enough to come back whole. */
const void *cm_page_table_get(cm_page_table *table, size_t number, uint64_t key, cm_arena *arena);
/** Replaces what `plain` holds with the page's bytes before they are decoded. */
bool cm_page_table_inflate(const cm_page_table *table, size_t number, cm_buf *plain);
