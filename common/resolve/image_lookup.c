#include "resolve/image_lookup.h"

#include <endian.h>

#include "base/clock.h"
#include "base/log.h"

enum { FRESH_FOR_MS = 5000, ANSWERS_SIZE = 4 << 20, MOST_QUERIES = 256, WARN_EVERY_MS = 10000 };

typedef struct {
    cm_hash blob, unwind;
    int64_t fresh_until;
    int64_t state;
} answer;

cm_memory_cache *cm_image_lookup_create_answers(void) {
    return cm_memory_cache_create(ANSWERS_SIZE, sizeof(answer));
}

void cm_image_lookup_deinit(cm_image_lookup *lookup) {
    cm_intmap_deinit(&lookup->by_key);
    cm_buf_deinit(&lookup->fields);
    free(lookup->entries.items);
}

// The name counts because it decides between Windows images with one code id.
static cm_hash key_of(cm_image_lookup *lookup, const cm_image *image) {
    const size_t sizes[] = {image->id.size, image->code_id.size};
    cm_buf *fields = &lookup->fields;
    fields->size = 0;
    cm_buf_add_bytes(fields, sizes, sizeof sizes);
    cm_buf_add_str(fields, image->id);
    cm_buf_add_str(fields, image->code_id);
    cm_buf_add_str(fields, lookup->fill_store ? image->path : image->name);
    return cm_hash_str(cm_buf_str(fields));
}

static void recall(const cm_image_lookup *lookup, cm_image_lookup_entry *entry, cm_arena *arena) {
    cm_str bytes;
    answer known = {0};
    entry->was_known = cm_memory_cache_get(lookup->answers, entry->key, arena, &bytes, &(bool){0});
    if (entry->was_known)
        memcpy(&known, bytes.data, sizeof known);
    entry->is_stale = known.fresh_until <= cm_clock_ms();
    *entry->symbols = (cm_symbols){
        .state = (cm_symbols_state)known.state, .blob = known.blob, .unwind = known.unwind};
}

void cm_image_lookup_add(cm_image_lookup *lookup, cm_image *image, cm_arena *arena) {
    cm_image_lookup_entry entry = {.image = image, .key = key_of(lookup, image)};
    uint32_t *number = cm_intmap_at(&lookup->by_key, entry.key.low);
    if (!*number || !cm_hash_equal(lookup->entries.items[*number - 1].key, entry.key)) {
        entry.symbols = CM_ARENA_NEW(arena, cm_symbols, 1);
        if (image->id.size)
            recall(lookup, &entry, arena);
        CM_VEC_PUSH(&lookup->entries, entry);
        *number = (uint32_t)lookup->entries.count;
    }
    image->symbols = lookup->entries.items[*number - 1].symbols;
}

static void take_answer(cm_image_lookup *lookup, const cm_image_lookup_entry *entry,
                        const cm_store_query *query) {
    cm_code code = query->error.code;
    int64_t now = cm_clock_ms();
    if (code != CM_OK && code != CM_NOT_FOUND && now >= lookup->next_warning_at) {
        cm_log(CM_LOG_WARNING, "the store: %s", query->error.text);
        lookup->next_warning_at = now + WARN_EVERY_MS;
    }
    cm_symbols *symbols = entry->symbols;
    if (code == CM_MALFORMED || (code == CM_UNAVAILABLE && !entry->was_known)) {
        *symbols =
            (cm_symbols){.state = code == CM_MALFORMED ? CM_SYMBOLS_BAD : CM_SYMBOLS_UNAVAILABLE};
        return;
    }
    if (code != CM_UNAVAILABLE) // If the store is unreachable, its last answer stands.
        *symbols = (cm_symbols){.state = code == CM_OK ? CM_SYMBOLS_FOUND : CM_SYMBOLS_MISSING,
                                .blob = query->entry.blob,
                                .unwind = query->entry.unwind.blob};
    answer known = {symbols->blob, symbols->unwind, now + FRESH_FOR_MS, symbols->state};
    cm_memory_cache_put(lookup->answers, entry->key, (cm_str){(const char *)&known, sizeof known},
                        false);
}

static void ask_store(cm_image_lookup *lookup, const cm_image_lookup_entry *entries, size_t count) {
    cm_store_query *queries = cm_alloc(count, sizeof *queries);
    for (size_t i = 0; i < count; i++) {
        queries[i].id = entries[i].image->id;
        queries[i].code_id = entries[i].image->code_id;
        queries[i].name = entries[i].image->name;
    }
    cm_store_find(lookup->store, queries, count);
    for (size_t i = 0; i < count; i++)
        take_answer(lookup, &entries[i], &queries[i]);
    free(queries);
}

// Moves the stale entries to the front, and asks the store about them.
static void refresh(cm_image_lookup *lookup) {
    cm_image_lookup_entry *entries = lookup->entries.items;
    size_t stale = 0;
    for (size_t i = 0; i < lookup->entries.count; i++) {
        cm_image_lookup_entry entry = entries[i];
        if (entry.is_stale) {
            entry.is_stale = false;
            entries[i] = entries[stale];
            entries[stale++] = entry;
        }
    }
    for (size_t first = 0; first < stale; first += MOST_QUERIES)
        ask_store(lookup, entries + first, CM_MIN(stale - first, MOST_QUERIES));
}

static cm_hash stamp_of(const cm_image_lookup_entry *entry) {
    const cm_symbols *symbols = entry->symbols;
    cm_hash name = cm_hash_str(entry->image->name);
    const uint64_t words[] = {htole64(name.low), htole64(name.high), htole64(symbols->blob.low),
                              htole64(symbols->blob.high),
                              htole64(symbols->state << 1 | !entry->image->id.size)};
    return cm_hash_bytes(words, sizeof words);
}

static void fill_store(cm_image_lookup *lookup) {
    cm_image_lookup_entry *entries = lookup->entries.items;
    size_t count = lookup->entries.count;
    cm_image *images = cm_alloc(count, sizeof *images);
    for (size_t i = 0; i < count; i++)
        images[i] = *entries[i].image;
    if (lookup->fill_store(images, count, lookup->fill_context))
        for (size_t i = 0; i < count; i++)
            entries[i].is_stale = entries[i].image->id.size > 0;
    free(images);
}

void cm_image_lookup_settle(cm_image_lookup *lookup) {
    if (lookup->fill_store)
        fill_store(lookup);
    refresh(lookup);
    for (size_t i = 0; i < lookup->entries.count && lookup->ask_sources; i++) {
        cm_image_lookup_entry *entry = &lookup->entries.items[i];
        bool lacks_rules = entry->image->wants_unwind &&
                           entry->symbols->state == CM_SYMBOLS_FOUND &&
                           !cm_hash_is_set(entry->symbols->unwind);
        if (!entry->image->id.size || (entry->symbols->state != CM_SYMBOLS_MISSING && !lacks_rules))
            continue;
        cm_symbols_state state = lookup->ask_sources(entry->image, lookup->sources_context);
        entry->is_stale = state == CM_SYMBOLS_FOUND;
        if (!lacks_rules || state == CM_SYMBOLS_AWAITED)
            entry->symbols->state = entry->is_stale ? CM_SYMBOLS_MISSING : state;
    }
    refresh(lookup);
    for (size_t i = 0; i < lookup->entries.count; i++)
        lookup->entries.items[i].symbols->stamp = stamp_of(&lookup->entries.items[i]);
    lookup->entries.count = 0;
    cm_intmap_clear(&lookup->by_key);
}
