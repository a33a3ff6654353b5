#include "symmap/pages.h"

#include <unistd.h>
#include <zstd.h>

#include "base/file.h"

// A spilled page comes back once the reads of its pieces have cost more than that does.
enum { BYTES_FOR_A_READ = 512, FEWEST_READS = 4 };

void cm_pieces_begin(cm_pieces *pieces, uint32_t key) {
    while (pieces->bytes.size % sizeof(uint32_t))
        cm_buf_add_char(&pieces->bytes, 0);
    CM_VEC_PUSH(&pieces->entries, (cm_piece_entry){key, (uint32_t)pieces->bytes.size});
}

static void cm_pieces_deinit(cm_pieces *pieces) {
    cm_buf_deinit(&pieces->bytes);
    free(pieces->entries.items);
}

void cm_pages_add_table(cm_pages *pages, cm_page_table *table, size_t count,
                        cm_page_decoder *decode) {
    *table =
        (cm_page_table){count, cm_alloc(count, sizeof(uint64_t)),
                        cm_alloc(count, sizeof(cm_page_state)), .decode = decode, .owner = pages};
    pages->tables[pages->table_count++] = table;
    pages->index_bytes += count * (sizeof(uint64_t) + sizeof(cm_page_state));
}

void cm_page_table_place(cm_page_table *table, size_t number, uint64_t key, cm_str packed,
                         uint64_t start, uint64_t end) {
    table->keys[number] = key;
    if (start >= end || end > packed.size)
        return;
    table->pages[number].packed_at = (uint64_t)(packed.data - table->owner->file.data) + start;
    table->pages[number].packed_size = (uint32_t)(end - start);
}

void cm_pages_deinit(cm_pages *pages) {
    for (size_t i = 0; i < pages->table_count; i++) {
        cm_page_table *table = pages->tables[i];
        for (size_t number = 0; number < table->count; number++) {
            free(table->pages[number].bytes);
            free(table->pages[number].pieces);
        }
        free(table->pages);
        free(table->keys);
    }
    if (pages->spill_bytes)
        close(pages->spill_fd);
}

size_t cm_pages_memory(const cm_pages *pages) { return pages->file.size + pages->inflated_bytes; }

static bool read_spilled(cm_pages *pages, uint64_t at, size_t size, void *out) {
    if (pread(pages->spill_fd, out, size, (off_t)at) == (ssize_t)size)
        return true;
    pages->is_broken = true;
    return false;
}

bool cm_page_table_inflate(const cm_page_table *table, size_t number, cm_buf *plain) {
    cm_pages *pages = table->owner;
    const cm_page_state *page = &table->pages[number];
    CM_SCOPED(cm_buf) copy = {0};
    const char *packed = pages->file.size ? pages->file.data + page->packed_at
                                          : cm_buf_room(&copy, page->packed_size);
    if (!pages->file.size && !read_spilled(pages, page->packed_at, page->packed_size, copy.data))
        return false;
    unsigned long long size = ZSTD_getFrameContentSize(packed, page->packed_size);
    plain->size = 0;
    if (size > pages->most_page_bytes ||
        ZSTD_decompress(cm_buf_room(plain, size), size, packed, page->packed_size) != size)
        return false;
    plain->size = size;
    return true;
}

// Two threads may make one page at once. That is cheaper than a lock on every look-up.
static char *decode(cm_page_table *table, size_t number) {
    CM_SCOPED(cm_buf) plain = {0};
    CM_SCOPED(cm_pieces) made = {0};
    if (!cm_page_table_inflate(table, number, &plain) ||
        !table->decode(table, number, cm_buf_str(&plain), &made))
        return NULL;
    size_t size = made.entries.count * sizeof(cm_piece_entry);
    cm_piece_list *list = cm_alloc(1, sizeof *list + size);
    *list = (cm_piece_list){(uint32_t)made.entries.count, (uint32_t)made.bytes.size};
    memcpy(list->entries, made.entries.items, size);
    if (atomic_compare_exchange_strong(&table->pages[number].pieces, &(cm_piece_list *){NULL},
                                       list))
        table->owner->index_bytes += sizeof *list + size;
    else
        free(list);
    return memcpy(cm_realloc(NULL, made.bytes.size, 1), made.bytes.data, made.bytes.size);
}

static char *read_whole(cm_pages *pages, const cm_page_state *page) {
    char *bytes = cm_realloc(NULL, page->pieces->size, 1);
    if (read_spilled(pages, page->spilled_at, page->pieces->size, bytes))
        return bytes;
    free(bytes);
    return NULL;
}

static const void *read_piece(cm_pages *pages, const cm_page_state *page, uint64_t key,
                              cm_arena *arena) {
    const cm_piece_list *list = page->pieces;
    const cm_piece_entry *piece = cm_piece_list_find(list, key);
    size_t size =
        (piece + 1 < list->entries + list->count ? piece[1].place : list->size) - piece->place;
    void *copy = cm_arena_take(arena, size);
    return read_spilled(pages, page->spilled_at + piece->place, size, copy) ? copy : NULL;
}

const void *cm_page_table_get(cm_page_table *table, size_t number, uint64_t key, cm_arena *arena) {
    const void *piece = cm_page_table_peek(table, number, key);
    cm_page_state *page = &table->pages[number];
    if (piece)
        return piece;
    if (arena && page->spilled_at &&
        ++page->reads < FEWEST_READS + page->pieces->size / BYTES_FOR_A_READ)
        return read_piece(table->owner, page, key, arena);
    char *bytes = page->spilled_at ? read_whole(table->owner, page) : decode(table, number);
    if (bytes && atomic_compare_exchange_strong(&page->bytes, &(char *){NULL}, bytes))
        table->owner->inflated_bytes += page->pieces->size;
    else
        free(bytes);
    return cm_page_table_peek(table, number, key);
}

bool cm_pages_spill(cm_pages *pages, int fd) {
    enum { AT_ONCE = 256 << 10 };
    bool ok = true;
    if (!pages->spill_bytes) {
        pages->spill_fd = fd;
        pages->spill_bytes = pages->file.size;
        ok = cm_file_write_all(fd, pages->file);
        pages->file = (cm_str){0};
    }
    CM_SCOPED(cm_buf) fresh = {0};
    for (size_t i = 0; i < pages->table_count; i++) {
        const cm_page_table *table = pages->tables[i];
        for (cm_page_state *page = table->pages; page < table->pages + table->count; page++) {
            if (page->bytes && !page->spilled_at) {
                page->spilled_at = pages->spill_bytes;
                pages->spill_bytes += page->pieces->size;
                cm_buf_add_bytes(&fresh, page->bytes, page->pieces->size);
            }
            if (fresh.size >= AT_ONCE) {
                ok = ok && cm_file_write_all(pages->spill_fd, cm_buf_str(&fresh));
                fresh.size = 0;
            }
            free(page->bytes);
            atomic_init(&page->bytes, NULL);
            atomic_init(&page->reads, 0);
        }
    }
    pages->inflated_bytes = 0;
    return ok && cm_file_write_all(pages->spill_fd, cm_buf_str(&fresh));
}
