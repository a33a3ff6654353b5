#include "symmap/pages.h"

#include <unistd.h>
#include <zstd.h>

#include "base/buf.h"
#include "base/file.h"

// A spilled page comes back once the reads of its parts have cost about as much as that does.
enum { BYTES_FOR_A_READ = 2048, FEWEST_READS = 4 };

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
    table->pages[number].packed_size = end - start;
}

void cm_pages_deinit(cm_pages *pages) {
    for (size_t i = 0; i < pages->table_count; i++) {
        cm_page_table *table = pages->tables[i];
        for (size_t number = 0; number < table->count; number++)
            free(table->pages[number].inflated);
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

static void *inflate(cm_page_table *table, size_t number, size_t *size) {
    cm_pages *pages = table->owner;
    const cm_page_state *page = &table->pages[number];
    CM_SCOPED(cm_buf) copy = {0};
    const char *packed = pages->file.size ? pages->file.data + page->packed_at
                                          : cm_buf_room(&copy, page->packed_size);
    if (!pages->file.size && !read_spilled(pages, page->packed_at, page->packed_size, copy.data))
        return NULL;
    unsigned long long plain_size = ZSTD_getFrameContentSize(packed, page->packed_size);
    if (plain_size > pages->most_page_bytes)
        return NULL;
    CM_SCOPED(cm_buf) plain = {0};
    plain.size =
        ZSTD_decompress(cm_buf_room(&plain, plain_size), plain_size, packed, page->packed_size);
    return plain.size == plain_size ? table->decode(table, number, cm_buf_str(&plain), size) : NULL;
}

static void *read_whole(const cm_page_table *table, size_t number, size_t *size) {
    void *bytes = cm_realloc(NULL, *size = table->pages[number].size, 1);
    if (cm_page_table_read(table, number, 0, *size, bytes))
        return bytes;
    free(bytes);
    return NULL;
}

// Two threads may load one page at once. That is cheaper than a lock on every look-up.
const void *cm_page_table_load(cm_page_table *table, size_t number) {
    cm_page_state *page = &table->pages[number];
    size_t size = 0;
    void *made =
             page->spilled_at ? read_whole(table, number, &size) : inflate(table, number, &size),
         *winner = NULL;
    if (!made)
        return NULL;
    if (!atomic_compare_exchange_strong(&page->inflated, &winner, made)) {
        free(made);
        return winner;
    }
    page->size = (uint32_t)size;
    table->owner->inflated_bytes += size;
    return made;
}

bool cm_page_table_stays_spilled(cm_page_table *table, size_t number) {
    cm_page_state *page = &table->pages[number];
    return page->spilled_at && ++page->reads < FEWEST_READS + page->size / BYTES_FOR_A_READ;
}

bool cm_page_table_read(const cm_page_table *table, size_t number, size_t offset, size_t size,
                        void *out) {
    return read_spilled(table->owner, table->pages[number].spilled_at + offset, size, out);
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
            if (page->inflated && !page->spilled_at) {
                page->spilled_at = pages->spill_bytes;
                pages->spill_bytes += page->size;
                cm_buf_add_bytes(&fresh, page->inflated, page->size);
            }
            if (fresh.size >= AT_ONCE) {
                ok = ok && cm_file_write_all(pages->spill_fd, cm_buf_str(&fresh));
                fresh.size = 0;
            }
            free(page->inflated);
            atomic_init(&page->inflated, NULL);
            atomic_init(&page->reads, 0);
        }
    }
    pages->inflated_bytes = 0;
    return ok && cm_file_write_all(pages->spill_fd, cm_buf_str(&fresh));
}
