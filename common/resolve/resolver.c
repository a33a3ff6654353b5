#include "resolve/resolver.h"

#include <endian.h>

#include "base/cursor.h"
#include "base/intmap.h"

/** Raise it when the same mapping gives another cached value. */
enum { FRAME_FORMAT = 1 };

// One address in one mapping, however many frames have it.
typedef struct {
    cm_cache_item item;
    cm_symbols *symbols;
    uint64_t offset;
    bool exact;
    cm_chain chain;
} question;

typedef struct {
    const cm_crash *crash;
    cm_thread *thread;
    question **questions; // For each frame. NULL where there is no mapping to ask.
} job;

struct cm_resolver {
    cm_mappings *mappings;
    cm_cache_level cache;
    cm_counter *lookups;
    CM_VEC(job) jobs;
    CM_VEC(question *) questions, missed;
    cm_intmap by_key;
    CM_VEC(cm_symbols *) in_use;
    cm_buf encoded;
};

cm_resolver *cm_resolver_create(cm_mappings *mappings, cm_memory_cache *frames, cm_redis *redis) {
    cm_resolver *resolver = cm_alloc(1, sizeof *resolver);
    resolver->mappings = mappings;
    resolver->lookups = cm_metrics_counter("Addresses looked up in mapping files.",
                                           "crashmill_mapping_lookups_total");
    cm_cache_level_init(&resolver->cache, "frame", frames, redis);
    return resolver;
}

void cm_resolver_destroy(cm_resolver *resolver) {
    if (!resolver)
        return;
    cm_cache_level_deinit(&resolver->cache);
    free(resolver->jobs.items);
    free((void *)resolver->questions.items);
    free((void *)resolver->missed.items);
    free((void *)resolver->in_use.items);
    cm_intmap_deinit(&resolver->by_key);
    cm_buf_deinit(&resolver->encoded);
    free(resolver);
}

static void encode_chain(const cm_chain *chain, cm_buf *out) {
    out->size = 0;
    cm_buf_add_varint(out, (uint64_t)chain->handler_entry << 1 | chain->ambiguous);
    cm_buf_add_varint(out, chain->depth);
    for (uint32_t i = 0; i < chain->depth; i++) {
        cm_buf_add_sized(out, chain->locations[i].function);
        cm_buf_add_sized(out, chain->locations[i].file);
        cm_buf_add_varint(out, chain->locations[i].line);
    }
}

static bool decode_chain(cm_str bytes, cm_arena *arena, cm_chain *chain) {
    cm_cursor in = cm_cursor_over(bytes);
    uint64_t flags = cm_cursor_varint(&in), depth = cm_cursor_varint(&in);
    if (depth > CM_MAX_INLINE_DEPTH)
        return false;
    cm_location *locations = cm_arena_take(arena, depth * sizeof *locations);
    for (uint64_t i = 0; i < depth; i++) {
        locations[i].function = cm_cursor_sized(&in);
        locations[i].file = cm_cursor_sized(&in);
        locations[i].line = (uint32_t)cm_cursor_varint(&in);
    }
    *chain = (cm_chain){locations, (uint32_t)depth, flags & 1, (uint8_t)(flags >> 1)};
    return !in.failed;
}

static void note_use(cm_resolver *resolver, cm_symbols *symbols) {
    if (symbols->is_in_use)
        return;
    symbols->is_in_use = true;
    symbols->was_open = cm_mappings_has_open(resolver->mappings, symbols->blob);
    CM_VEC_PUSH(&resolver->in_use, symbols);
}

// NULL where there is no mapping to ask.
static cm_symbols *symbols_of(const cm_crash *crash, const cm_frame *frame) {
    const cm_image *image = cm_frame_image(crash, frame);
    return image && frame->has_address && image->symbols->state == CM_SYMBOLS_FOUND ? image->symbols
                                                                                    : NULL;
}

static cm_hash key_of(const cm_symbols *symbols, uint64_t offset, bool exact) {
    const uint64_t words[] = {htole64(symbols->blob.low), htole64(symbols->blob.high),
                              htole64(offset), htole64(FRAME_FORMAT << 1 | exact)};
    return cm_hash_bytes(words, sizeof words);
}

static question *ask(cm_resolver *resolver, const cm_crash *crash, const cm_frame *frame,
                     bool exact, cm_arena *arena) {
    cm_symbols *symbols = symbols_of(crash, frame);
    if (!symbols)
        return NULL;
    cm_hash key = key_of(symbols, frame->address, exact);
    uint32_t *number = cm_intmap_at(&resolver->by_key, key.low);
    question *earlier = *number ? resolver->questions.items[*number - 1] : NULL;
    if (earlier && earlier->symbols == symbols && cm_hash_equal(earlier->item.key, key)) {
        cm_cache_level_count_repeat(&resolver->cache);
        return earlier;
    }
    question *asked = cm_arena_take(arena, sizeof *asked);
    *asked =
        (question){.item.key = key, .symbols = symbols, .offset = frame->address, .exact = exact};
    CM_VEC_PUSH(&resolver->questions, asked);
    *number = (uint32_t)resolver->questions.count;
    if (cm_cache_level_get_local(&resolver->cache, &asked->item, arena) &&
        decode_chain(asked->item.value, arena, &asked->chain))
        return asked;
    CM_VEC_PUSH(&resolver->missed, asked);
    note_use(resolver, symbols);
    if (!symbols->was_open) // An open mapping answers sooner than Redis does.
        cm_cache_level_ask(&resolver->cache, &asked->item);
    return asked;
}

static bool look_up(cm_resolver *resolver, question *asked, cm_arena *arena) {
    cm_symbols *symbols = asked->symbols;
    cm_error err;
    if (symbols->state != CM_SYMBOLS_FOUND)
        return false;
    if (!symbols->map &&
        !(symbols->map = cm_mappings_acquire(resolver->mappings, symbols->blob, &err))) {
        symbols->state = err.code == CM_UNAVAILABLE ? CM_SYMBOLS_UNAVAILABLE : CM_SYMBOLS_BAD;
        return false;
    }
    cm_location locations[CM_MAX_INLINE_DEPTH];
    cm_chain chain;
    if (!cm_symmap_lookup(symbols->map, asked->offset, asked->exact, locations, &chain)) {
        symbols->state = CM_SYMBOLS_BAD;
        return false;
    }
    encode_chain(&chain, &resolver->encoded);
    cm_str value = cm_arena_copy(arena, cm_buf_str(&resolver->encoded));
    cm_cache_level_put(&resolver->cache, asked->item.key, value);
    return decode_chain(value, arena, &asked->chain);
}

// A look-up is a chain of reads that each miss the CPU's cache, so the next ones are begun early.
static void prefetch_lookups(const cm_resolver *resolver, size_t now) {
    enum { STEP = 2 };
    for (size_t reads = 1; reads <= CM_SYMMAP_PREFETCH_READS; reads++) {
        size_t ahead = now + (CM_SYMMAP_PREFETCH_READS + 1 - reads) * STEP;
        const question *asked =
            ahead < resolver->missed.count ? resolver->missed.items[ahead] : NULL;
        if (asked && asked->symbols->map)
            cm_symmap_prefetch(asked->symbols->map, asked->offset, reads);
    }
}

static void answer_questions(cm_resolver *resolver, cm_arena *arena) {
    cm_cache_level_fetch(&resolver->cache, arena);
    size_t lookups = 0;
    for (size_t i = 0; i < resolver->missed.count; i++) {
        prefetch_lookups(resolver, i);
        question *asked = resolver->missed.items[i];
        if (!asked->item.found || !decode_chain(asked->item.value, arena, &asked->chain))
            lookups += look_up(resolver, asked, arena);
    }
    *resolver->lookups += lookups;
    resolver->missed.count = 0;
}

static cm_chain chain_of(const job *each, size_t index) {
    const question *asked = each->questions[index];
    const cm_location *reported = each->thread->frames[index].reported;
    cm_chain chain =
        asked && asked->symbols->state == CM_SYMBOLS_FOUND ? asked->chain : (cm_chain){0};
    if (chain.depth || !reported)
        return chain;
    uint32_t inlines = each->thread->frames[index].reported_inlines;
    uint8_t entry = (uint8_t)cm_handler_entry_by_name(reported[inlines].function);
    return (cm_chain){reported, inlines + 1, false,
                      chain.handler_entry ? chain.handler_entry : entry};
}

void cm_resolver_add(cm_resolver *resolver, const cm_crash *crash, cm_thread *thread,
                     cm_arena *arena) {
    job added = {crash, thread, CM_ARENA_NEW(arena, question *, thread->frame_count)};
    for (size_t i = 0; i < thread->frame_count; i++) {
        const cm_frame *frame = &thread->frames[i];
        if (symbols_of(crash, frame))
            cm_cache_level_prefetch(&resolver->cache,
                                    key_of(symbols_of(crash, frame), frame->address, frame->exact));
    }
    for (size_t i = 0; i < thread->frame_count; i++)
        added.questions[i] =
            ask(resolver, crash, &thread->frames[i], thread->frames[i].exact, arena);
    CM_VEC_PUSH(&resolver->jobs, added);
}

// The frame under a signal trampoline was interrupted, not called from, so its address is exact.
static void ask_again_after_handlers(cm_resolver *resolver, const job *each, cm_arena *arena) {
    for (size_t i = 1; i < each->thread->frame_count; i++)
        if (!each->thread->frames[i].exact && chain_of(each, i - 1).handler_entry)
            each->questions[i] = ask(resolver, each->crash, &each->thread->frames[i], true, arena);
}

void cm_resolver_run(cm_resolver *resolver, cm_arena *arena) {
    answer_questions(resolver, arena);
    for (size_t i = 0; i < resolver->jobs.count; i++)
        ask_again_after_handlers(resolver, &resolver->jobs.items[i], arena);
    answer_questions(resolver, arena);
    for (size_t i = 0; i < resolver->jobs.count; i++) {
        cm_thread *thread = resolver->jobs.items[i].thread;
        thread->chains = cm_arena_take(arena, thread->frame_count * sizeof *thread->chains);
        for (size_t frame = 0; frame < thread->frame_count; frame++)
            thread->chains[frame] = chain_of(&resolver->jobs.items[i], frame);
    }
    for (size_t i = 0; i < resolver->in_use.count; i++) {
        cm_symbols *symbols = resolver->in_use.items[i];
        if (symbols->map)
            cm_mappings_release(resolver->mappings, symbols->blob);
        *symbols =
            (cm_symbols){.state = symbols->state, .blob = symbols->blob, .unwind = symbols->unwind};
    }
    resolver->jobs.count = resolver->questions.count = resolver->in_use.count = 0;
    cm_intmap_clear(&resolver->by_key);
}
