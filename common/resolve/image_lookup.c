#include "resolve/image_lookup.h"

#include <endian.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/string_map.h"

enum { MOST_QUERIES = 256, WARN_EVERY_MS = 10000, REDIS_KIND = 'i' };
// Answers expire too, as files may be copied into a store without a word in its log.
enum { FOUND_FOR_MS = 600000, MISSING_FOR_MS = 60000, WITHOUT_LOG_MS = 5000 };
/** Raise it when `answer` changes. */
enum { ANSWER_FORMAT = 1 };

// Times are on the wall clock.
typedef struct {
    cm_hash blob, unwind;
    cm_basis basis;
    int64_t asked_at_ms, expires_at_ms;
    uint8_t state;
    bool needs_log; // It holds only while the log of changes says so.
    cm_debug_id debug_id;
} answer;

cm_memory_cache *cm_image_lookup_create_answers(size_t size) {
    return cm_memory_cache_create(size, sizeof(answer));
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

static bool still_holds(const cm_image_lookup *lookup, const answer *known) {
    int64_t now_ms = cm_clock_wall_us() / 1000;
    return known->asked_at_ms <= now_ms + WITHOUT_LOG_MS && now_ms < known->expires_at_ms &&
           (!known->needs_log || cm_store_answer_holds(lookup->store, &known->basis));
}

static void apply(const answer *known, cm_image_lookup_entry *entry) {
    *entry->symbols =
        (cm_symbols){.state = known->state, .blob = known->blob, .unwind = known->unwind};
}

static void recall(cm_image_lookup *lookup, cm_image_lookup_entry *entry, cm_arena *arena) {
    cm_str bytes;
    answer known = {0};
    lookup->knows_changes = cm_store_follow_changes(lookup->store);
    entry->was_known = cm_memory_cache_get(lookup->answers, entry->key, arena, &bytes, &(bool){0});
    if (entry->was_known)
        memcpy(&known, bytes.data, sizeof known);
    entry->is_stale = !still_holds(lookup, &known);
    apply(&known, entry);
}

static void remember(const cm_image_lookup *lookup, const cm_image_lookup_entry *entry,
                     const answer *known) {
    cm_memory_cache_put(lookup->answers, entry->key, CM_BYTES_OF(*known), false);
    if (known->debug_id.hex[0])
        cm_store_note_use(lookup->store, &known->debug_id);
}

// A folder answers as soon as Redis does.
static bool uses_redis(const cm_image_lookup *lookup) {
    return lookup->redis && cm_store_remote_name(lookup->store);
}

static cm_hash shared_key_of(const cm_image_lookup *lookup, const cm_image_lookup_entry *entry) {
    const cm_hash parts[] = {entry->key,
                             cm_hash_str(cm_str_of(cm_store_remote_name(lookup->store))),
                             {ANSWER_FORMAT, sizeof(answer)}};
    return cm_hash_bytes(parts, sizeof parts);
}

static void ask_redis(cm_image_lookup *lookup) {
    CM_SCOPED(cm_arena) arena = {0};
    CM_VEC(cm_cache_item *) asked = {0};
    cm_image_lookup_entry *entries = lookup->entries.items;
    cm_cache_item *items = cm_alloc(lookup->entries.count, sizeof *items);
    for (size_t i = 0; i < lookup->entries.count; i++) {
        if (!entries[i].is_stale)
            continue;
        items[i].key = shared_key_of(lookup, &entries[i]);
        CM_VEC_PUSH(&asked, &items[i]);
    }
    cm_redis_get(lookup->redis, REDIS_KIND, asked.items, asked.count, &arena);
    for (size_t i = 0; i < lookup->entries.count; i++) {
        answer known;
        if (!items[i].found || items[i].value.size != sizeof known)
            continue;
        memcpy(&known, items[i].value.data, sizeof known);
        known.debug_id.hex[sizeof known.debug_id.hex - 1] = '\0';
        if (known.state > CM_SYMBOLS_FOUND || !still_holds(lookup, &known))
            continue;
        entries[i].is_stale = false;
        apply(&known, &entries[i]);
        remember(lookup, &entries[i], &known);
    }
    free(items);
    free((void *)asked.items);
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
    answer known;
    memset(&known, 0, sizeof known); // Its padding goes to Redis too.
    known.blob = symbols->blob;
    known.unwind = symbols->unwind;
    known.state = (uint8_t)symbols->state;
    known.basis = query->basis;
    known.debug_id = query->entry.info.debug_id;
    known.needs_log = lookup->knows_changes && code != CM_UNAVAILABLE;
    known.asked_at_ms = cm_clock_wall_us() / 1000;
    known.expires_at_ms = known.asked_at_ms + (!known.needs_log ? WITHOUT_LOG_MS
                                               : code == CM_OK  ? FOUND_FOR_MS
                                                                : MISSING_FOR_MS);
    remember(lookup, entry, &known);
    if (known.needs_log && uses_redis(lookup))
        cm_redis_put(lookup->redis, REDIS_KIND, shared_key_of(lookup, entry), CM_BYTES_OF(known));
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
    if (uses_redis(lookup))
        ask_redis(lookup);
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
