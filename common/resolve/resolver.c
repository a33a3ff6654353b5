#include "resolve/resolver.h"

#include <endian.h>

#include "base/cursor.h"
#include "base/intmap.h"
#include "base/put.h"
#include "resolve/tail_calls.h"

/** Raise it when the same mapping gives another cached value. */
enum { FRAME_FORMAT = 3 };
enum { PREFETCH_STEP = 2 };
// A mapping that is held cannot be spilled, so a batch must not hold all of its own.
enum { MOST_HELD = 48, LOOKUPS_AT_ONCE = 256 };

// An address that memory did not know.
typedef struct lookup {
    cm_cache_item item;
    cm_symbols *symbols;
    cm_symmap_query query;
    cm_inline_chain *chain;       // Where the answer goes.
    const struct lookup *same_as; // An earlier one with the same key.
} lookup;

typedef struct {
    const cm_crash *crash;
    cm_thread *thread;
} job;

struct cm_resolver {
    cm_mappings *mappings;
    cm_patience *patience;
    cm_cache_level cache;
    cm_counter *lookups;
    CM_VEC(job) jobs;
    CM_VEC(lookup *) missed, looked_up;
    cm_intmap by_key;
    CM_VEC(cm_symbols *) in_use, held;
};

cm_resolver *cm_resolver_create(cm_mappings *mappings, cm_patience *patience,
                                cm_cache_tiers frames) {
    cm_resolver *resolver = cm_alloc(1, sizeof *resolver);
    resolver->mappings = mappings;
    resolver->patience = patience;
    resolver->lookups = cm_metrics_counter("Addresses looked up in mapping files.",
                                           "crashmill_mapping_lookups_total");
    cm_cache_level_init(&resolver->cache, "frame", frames);
    return resolver;
}

void cm_resolver_destroy(cm_resolver *resolver) {
    if (!resolver)
        return;
    cm_cache_level_deinit(&resolver->cache);
    free(resolver->jobs.items);
    free((void *)resolver->looked_up.items);
    free((void *)resolver->missed.items);
    free((void *)resolver->in_use.items);
    free((void *)resolver->held.items);
    cm_intmap_deinit(&resolver->by_key);
    free(resolver);
}

static char *move_text(char *out, cm_str *text) {
    out = cm_put_varint(out, text->size);
    if (text->size)
        text->data = memcpy(out, text->data, text->size);
    return out + text->size;
}

// Points the locations at their texts in the value, which outlast the mapping.
static cm_str encode_chain(const cm_inline_chain *chain, cm_location *locations, cm_arena *arena) {
    enum { VARINT_ROOM = 5 }; // Each number here has at most 32 bits.
    cm_tail_records *records = (cm_tail_records *)chain->tail_records;
    size_t room =
        (size_t)4 * VARINT_ROOM + (records ? records->of_call.size + records->of_function.size : 0);
    for (uint32_t i = 0; i < chain->depth; i++)
        room += locations[i].function.size + locations[i].file.size + (size_t)4 * VARINT_ROOM;
    char *start = cm_arena_take(arena, room);
    char *at = cm_put_varint(start, (uint64_t)chain->handler_entry << 2 | (records != NULL) << 1 |
                                        chain->ambiguous);
    at = cm_put_varint(at, chain->depth);
    for (uint32_t i = 0; i < chain->depth; i++) {
        at = move_text(move_text(at, &locations[i].function), &locations[i].file);
        at = cm_put_varint(at, locations[i].line);
        at = cm_put_varint(at, (uint64_t)locations[i].function_line << 1 |
                                   locations[i].has_no_parameters);
    }
    if (records)
        at = move_text(move_text(at, &records->of_call), &records->of_function);
    return (cm_str){start, (size_t)(at - start)};
}

static bool decode_chain(cm_str bytes, cm_arena *arena, cm_inline_chain *chain) {
    cm_cursor in = cm_cursor_over(bytes);
    uint64_t flags = cm_cursor_varint(&in), depth = cm_cursor_varint(&in);
    if (depth > CM_MAX_INLINE_DEPTH)
        return false;
    cm_location *locations = cm_arena_take(arena, depth * sizeof *locations);
    for (uint64_t i = 0; i < depth; i++) {
        locations[i].function = cm_cursor_sized(&in);
        locations[i].file = cm_cursor_sized(&in);
        locations[i].line = (uint32_t)cm_cursor_varint(&in);
        uint64_t declared = cm_cursor_varint(&in);
        locations[i].function_line = (uint32_t)(declared >> 1);
        locations[i].has_no_parameters = declared & 1;
    }
    cm_tail_records *records = flags & 2 ? cm_arena_take(arena, sizeof *records) : NULL;
    if (records) {
        records->of_call = cm_cursor_sized(&in);
        records->of_function = cm_cursor_sized(&in);
    }
    if (!in.failed)
        *chain = (cm_inline_chain){locations, (uint32_t)depth, flags & 1,
                                   .handler_entry = (uint8_t)(flags >> 2), .tail_records = records};
    return !in.failed;
}

static bool was_open(cm_resolver *resolver, cm_symbols *symbols) {
    if (!symbols->is_in_use) {
        symbols->is_in_use = true;
        symbols->was_open = cm_mappings_has_open(resolver->mappings, symbols->blob);
        CM_VEC_PUSH(&resolver->in_use, symbols);
    }
    return symbols->was_open;
}

// NULL where there is no mapping to ask.
static cm_symbols *symbols_of(const cm_crash *crash, const cm_frame *frame) {
    const cm_image *image = cm_frame_image(crash, frame);
    return image && frame->has_address && image->symbols->state == CM_SYMBOLS_FOUND ? image->symbols
                                                                                    : NULL;
}

bool cm_resolver_has_all_open(cm_resolver *resolver, const cm_crash *crash) {
    for (size_t i = 0; i < crash->image_count; i++) {
        cm_symbols *symbols = crash->images[i].symbols;
        if (symbols && symbols->state == CM_SYMBOLS_FOUND && !was_open(resolver, symbols))
            return false;
    }
    return true;
}

static cm_hash key_of(const cm_symbols *symbols, uint64_t offset, bool exact) {
    const uint64_t words[] = {htole64(symbols->blob.low), htole64(symbols->blob.high),
                              htole64(offset), htole64(FRAME_FORMAT << 1 | exact)};
    return cm_hash_bytes(words, sizeof words);
}

static void ask(cm_resolver *resolver, const job *each, size_t index, bool exact,
                const cm_hash *key, cm_arena *arena) {
    cm_cache_item item = {.key = *key};
    cm_inline_chain *chain = &each->thread->chains[index];
    if (cm_cache_level_get_local(&resolver->cache, &item, arena) &&
        decode_chain(item.value, arena, chain))
        return;
    const cm_frame *frame = &each->thread->frames[index];
    lookup *asked = cm_arena_take(arena, sizeof *asked);
    *asked = (lookup){.item.key = *key,
                      .symbols = symbols_of(each->crash, frame),
                      .query = {frame->address, .exact = exact},
                      .chain = chain};
    *chain = (cm_inline_chain){0};
    CM_VEC_PUSH(&resolver->missed, asked);
    uint32_t *number = cm_intmap_at(&resolver->by_key, asked->item.key.low);
    const lookup *earlier = *number ? resolver->missed.items[*number - 1] : NULL;
    if (earlier && earlier->symbols == asked->symbols &&
        cm_hash_equal(earlier->item.key, asked->item.key)) {
        asked->same_as = earlier;
        cm_cache_level_count_repeat(&resolver->cache);
        return;
    }
    *number = (uint32_t)resolver->missed.count;
}

static bool hold_mapping(cm_resolver *resolver, cm_symbols *symbols) {
    if (symbols->state != CM_SYMBOLS_FOUND || symbols->map)
        return symbols->state == CM_SYMBOLS_FOUND;
    if (!cm_mappings_await(resolver->mappings, symbols->blob, resolver->patience)) {
        symbols->state = CM_SYMBOLS_UNAVAILABLE;
        symbols->is_late = true;
        return false;
    }
    cm_error err;
    symbols->map = cm_mappings_acquire(resolver->mappings, symbols->blob, &err);
    if (symbols->map)
        CM_VEC_PUSH(&resolver->held, symbols);
    else
        symbols->state = err.code == CM_UNAVAILABLE ? CM_SYMBOLS_UNAVAILABLE : CM_SYMBOLS_BAD;
    return symbols->map != NULL;
}

// The chain's texts are the mapping's, until it is kept.
static bool look_up(cm_resolver *resolver, const lookup *asked, cm_arena *arena) {
    cm_symbols *symbols = asked->symbols;
    if (!hold_mapping(resolver, symbols))
        return false;
    cm_location locations[CM_MAX_INLINE_DEPTH];
    cm_inline_chain chain;
    cm_tail_records records;
    if (!cm_symmap_answer(symbols->map, &asked->query, arena, locations, &chain, &records)) {
        symbols->state = CM_SYMBOLS_BAD;
        return false;
    }
    cm_location *copies = cm_arena_take(arena, chain.depth * sizeof *copies);
    for (uint32_t i = 0; i < chain.depth; i++) {
        copies[i] = locations[i];
        __builtin_prefetch(copies[i].function.data);
        cm_prefetch((uintptr_t)copies[i].function.data + copies[i].function.size);
        __builtin_prefetch(copies[i].file.data);
    }
    chain.locations = copies;
    if (records.of_call.size || records.of_function.size)
        chain.tail_records = cm_arena_duplicate(arena, &records, sizeof records);
    *asked->chain = chain;
    return true;
}

static void keep(cm_resolver *resolver, const lookup *asked, cm_arena *arena) {
    cm_cache_level_put(&resolver->cache, asked->item.key,
                       encode_chain(asked->chain, (cm_location *)asked->chain->locations, arena));
}

// A look-up is a chain of reads that each miss the CPU's cache, so the next ones are begun early.
static void prefetch_lookups(lookup *const *all, size_t count, size_t newest) {
    for (size_t reads = 1; reads <= CM_SYMMAP_PREFETCH_READS; reads++, newest -= PREFETCH_STEP) {
        lookup *asked = newest < count ? all[newest] : NULL;
        if (asked && asked->symbols->map)
            cm_symmap_prefetch(asked->symbols->map, &asked->query, reads);
    }
}

static void look_up_all(cm_resolver *resolver, lookup *const *all, size_t count, cm_arena *arena) {
    const size_t ahead = (size_t)CM_SYMMAP_PREFETCH_READS * PREFETCH_STEP;
    for (size_t i = 0; i < count + ahead; i++) {
        if (i < count && !all[i]->same_as && !all[i]->item.found)
            hold_mapping(resolver, all[i]->symbols);
        prefetch_lookups(all, count, i);
        lookup *asked = i < ahead ? NULL : all[i - ahead];
        if (asked && !asked->same_as &&
            !(asked->item.found && decode_chain(asked->item.value, arena, asked->chain)) &&
            look_up(resolver, asked, arena))
            CM_VEC_PUSH(&resolver->looked_up, asked);
    }
    for (size_t i = 0; i < resolver->looked_up.count; i++)
        keep(resolver, resolver->looked_up.items[i], arena);
    *resolver->lookups += resolver->looked_up.count;
    resolver->looked_up.count = 0;
}

static void release_mappings(cm_resolver *resolver) {
    for (size_t i = 0; i < resolver->held.count; i++) {
        cm_mappings_release(resolver->mappings, resolver->held.items[i]->blob);
        resolver->held.items[i]->map = NULL;
    }
    resolver->held.count = 0;
}

// A page that has been inflated answers sooner than Redis does.
static void ask_redis(cm_resolver *resolver) {
    for (size_t i = 0; i < resolver->missed.count; i++) {
        lookup *asked = resolver->missed.items[i];
        if (resolver->held.count > MOST_HELD)
            release_mappings(resolver);
        if (!asked->same_as && (!was_open(resolver, asked->symbols) ||
                                (hold_mapping(resolver, asked->symbols) &&
                                 cm_symmap_must_inflate(asked->symbols->map, asked->query.offset))))
            cm_cache_level_ask(&resolver->cache, &asked->item);
    }
}

static void request_mappings(cm_resolver *resolver) {
    for (size_t i = 0; i < resolver->missed.count; i++) {
        const lookup *asked = resolver->missed.items[i];
        if (!asked->same_as && !asked->item.found && !was_open(resolver, asked->symbols))
            cm_mappings_request(resolver->mappings, asked->symbols->blob);
    }
}

static void run_lookups(cm_resolver *resolver, cm_arena *arena) {
    if (resolver->cache.redis)
        ask_redis(resolver);
    cm_cache_level_fetch(&resolver->cache, arena);
    request_mappings(resolver);
    for (size_t first = 0; first < resolver->missed.count; first += LOOKUPS_AT_ONCE) {
        if (resolver->held.count > MOST_HELD)
            release_mappings(resolver);
        look_up_all(resolver, resolver->missed.items + first,
                    CM_MIN(resolver->missed.count - first, LOOKUPS_AT_ONCE), arena);
    }
    for (size_t i = 0; i < resolver->missed.count; i++)
        if (resolver->missed.items[i]->same_as)
            *resolver->missed.items[i]->chain = *resolver->missed.items[i]->same_as->chain;
    resolver->missed.count = 0;
    cm_intmap_clear(&resolver->by_key);
}

// The report's own name serves where no mapping does.
CM_INLINE cm_inline_chain chain_of(const job *each, size_t index) {
    const cm_frame *frame = &each->thread->frames[index];
    cm_inline_chain chain =
        symbols_of(each->crash, frame) ? each->thread->chains[index] : (cm_inline_chain){0};
    if (chain.depth || !frame->reported)
        return chain;
    uint32_t inlines = frame->reported_inlines;
    uint8_t entry = (uint8_t)cm_handler_entry_by_name(frame->reported[inlines].function);
    return (cm_inline_chain){.locations = frame->reported,
                             .depth = inlines + 1,
                             .handler_entry = chain.handler_entry ? chain.handler_entry : entry,
                             .is_reported = true};
}

void cm_resolver_add(cm_resolver *resolver, const cm_crash *crash, cm_thread *thread,
                     cm_arena *arena) {
    enum { AT_ONCE = 32 };
    const job added = {crash, thread};
    thread->chains = CM_ARENA_NEW(arena, cm_inline_chain, thread->frame_count);
    for (size_t first = 0; first < thread->frame_count; first += AT_ONCE) {
        cm_hash keys[AT_ONCE];
        size_t indexes[AT_ONCE], count = 0;
        for (size_t i = first; i < CM_MIN(first + AT_ONCE, thread->frame_count); i++) {
            const cm_frame *frame = &thread->frames[i];
            const cm_symbols *symbols = symbols_of(crash, frame);
            if (!symbols)
                continue;
            keys[count] = key_of(symbols, frame->address, frame->exact);
            cm_cache_level_prefetch(&resolver->cache, keys[count]);
            indexes[count++] = i;
        }
        for (size_t i = 0; i < count; i++)
            cm_cache_level_prefetch_value(&resolver->cache, keys[i]);
        for (size_t i = 0; i < count; i++)
            ask(resolver, &added, indexes[i], thread->frames[indexes[i]].exact, &keys[i], arena);
    }
    CM_VEC_PUSH(&resolver->jobs, added);
}

// The frame under a signal trampoline was interrupted, not called from, so its address is exact.
static void ask_again_after_handlers(cm_resolver *resolver, const job *each, cm_arena *arena) {
    // From the outside in, as asking again takes a frame's chain away for now.
    for (size_t i = each->thread->frame_count; i-- > 1;) {
        const cm_frame *frame = &each->thread->frames[i];
        bool may_follow_handler = each->thread->chains[i - 1].handler_entry || frame[-1].reported;
        if (!may_follow_handler || !chain_of(each, i - 1).handler_entry || frame->exact ||
            !symbols_of(each->crash, frame))
            continue;
        cm_hash key = key_of(symbols_of(each->crash, frame), frame->address, true);
        ask(resolver, each, i, true, &key, arena);
    }
}

static void ask_for_tail_calls(cm_resolver *resolver, const job *each, cm_arena *arena) {
    for (size_t i = 0; i < each->thread->frame_count; i++) {
        const cm_frame *frame = &each->thread->frames[i];
        if (!frame->is_tail_call || !symbols_of(each->crash, frame))
            continue;
        cm_hash key = key_of(symbols_of(each->crash, frame), frame->address, frame->exact);
        ask(resolver, each, i, frame->exact, &key, arena);
    }
}

static void choose_chains(const job *each) {
    for (size_t i = 0; i < each->thread->frame_count; i++)
        each->thread->chains[i] = chain_of(each, i);
}

void cm_resolver_run(cm_resolver *resolver, cm_arena *arena) {
    if (!resolver->jobs.count)
        return;
    run_lookups(resolver, arena);
    for (size_t i = 0; i < resolver->jobs.count; i++)
        ask_again_after_handlers(resolver, &resolver->jobs.items[i], arena);
    run_lookups(resolver, arena);
    bool has_tail_calls = false;
    for (size_t i = 0; i < resolver->jobs.count; i++) {
        const job *each = &resolver->jobs.items[i];
        choose_chains(each);
        if (cm_tail_calls_recover(each->crash, each->thread, arena)) {
            ask_for_tail_calls(resolver, each, arena);
            has_tail_calls = true;
        }
    }
    if (has_tail_calls)
        run_lookups(resolver, arena);
    for (size_t i = 0; i < resolver->jobs.count && has_tail_calls; i++)
        choose_chains(&resolver->jobs.items[i]); // A mapping may have failed only now.
    resolver->jobs.count = 0;
}

void cm_resolver_release(cm_resolver *resolver) {
    release_mappings(resolver);
    for (size_t i = 0; i < resolver->in_use.count; i++)
        resolver->in_use.items[i]->is_in_use = false;
    resolver->in_use.count = 0;
}
