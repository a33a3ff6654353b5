#include "pipeline/walks.h"

#include <endian.h>

#include "signature/signature.h"
#include "unwind/known_walks.h"

// The other threads share a budget, so that a dump's work is bounded.
enum { FRAMES_OF_OTHER_THREADS = 128 * 1024 };

// A module's files, once a walk has asked for them.
typedef struct {
    const cm_symbols *symbols;
    const cm_mapping *files[2];
    bool was_tried[2], is_system;
    int32_t used_as; // One more than its index in the crash, or 0.
} module_files;

typedef enum { LINES, RULES } file_kind;

typedef struct {
    cm_walk_stage *stage;
    cm_crash *crash;
    cm_arena *arena;
    module_files *files; // For each module.
    cm_kept_walk *kept;  // For each thread, or NULL.
    bool *is_waiting;
    bool may_wait, has_guessed; // Until it may wait, a file that is not open yet counts as absent.
    bool has_fault;             // A file is out of reach, so this dump's walks must not outlast it.
} dump_walk;

typedef struct thread_walk {
    dump_walk *owner;
    size_t thread, most_frames;
    cm_thread_context thread_context;
    cm_cache_item item;
    bool has_key, is_done;
    cm_walked_frames frames;  // In the arena.
    struct thread_walk *next; // Of the same dump.
} thread_walk;

struct cm_walk_stage {
    const cm_rules *rules;
    cm_signer *signer;
    cm_image_lookup *image_lookup;
    cm_mappings *mappings;
    cm_patience *patience;
    cm_cache_level cache;
    CM_VEC(thread_walk *) batch;
    CM_VEC(cm_cache_item *) asked;
    CM_VEC(cm_hash) acquired;
    cm_walk_dependencies dependencies;
    cm_walked_frames frames;
    CM_VEC(cm_registers) registers;
    cm_buf entry;
    cm_arena scratch; // Of one walk.
};

cm_walk_stage *cm_walk_stage_create(const cm_rules *rules, cm_image_lookup *image_lookup,
                                    cm_mappings *mappings, cm_patience *patience,
                                    cm_cache_tiers tiers) {
    cm_walk_stage *stage = cm_alloc(1, sizeof *stage);
    stage->rules = rules;
    stage->signer = cm_signer_create();
    stage->image_lookup = image_lookup;
    stage->mappings = mappings;
    stage->patience = patience;
    cm_cache_level_init(&stage->cache, "walk", tiers);
    return stage;
}

void cm_walk_stage_destroy(cm_walk_stage *stage) {
    if (!stage)
        return;
    cm_signer_destroy(stage->signer);
    cm_cache_level_deinit(&stage->cache);
    free((void *)stage->batch.items);
    free((void *)stage->asked.items);
    free(stage->acquired.items);
    cm_walk_dependencies_deinit(&stage->dependencies);
    free(stage->frames.items);
    free(stage->registers.items);
    cm_buf_deinit(&stage->entry);
    cm_arena_deinit(&stage->scratch);
    free(stage);
}

// Which images a walk needs is known only step by step. The image lookup mostly answers from
// memory.
static module_files *files_of(dump_walk *owner, cm_module *module) {
    module_files *known = &owner->files[module - owner->crash->dump->modules];
    if (known->symbols)
        return known;
    cm_image image = module->image;
    image.wants_unwind = true;
    // Once it waits, what the walk goes on to find is only guessed, and not worth a download.
    cm_image_lookup *image_lookup = owner->stage->image_lookup;
    cm_ask_sources ask = image_lookup->ask_sources;
    image_lookup->ask_sources = *owner->is_waiting ? NULL : ask;
    cm_image_lookup_add(image_lookup, &image, owner->arena);
    cm_image_lookup_settle(image_lookup);
    image_lookup->ask_sources = ask;
    known->symbols = image.symbols;
    known->is_system = cm_signer_is_system(
        owner->stage->signer,
        cm_rules_for_project(owner->stage->rules, owner->crash->origin.project), &image);
    *owner->is_waiting |= image.symbols->state == CM_SYMBOLS_AWAITED;
    return known;
}

static const cm_mapping *open_file(dump_walk *owner, cm_module *module, file_kind kind) {
    static const cm_mapping none;
    module_files *known = files_of(owner, module);
    cm_hash blob = kind == RULES ? known->symbols->unwind : known->symbols->blob;
    if (!known->was_tried[kind] && cm_hash_is_set(blob)) {
        if (!owner->may_wait && cm_mappings_request(owner->stage->mappings, blob)) {
            owner->has_guessed = true;
            return &none;
        }
        cm_error err;
        known->was_tried[kind] = true;
        if (!cm_mappings_await(owner->stage->mappings, blob, owner->stage->patience)) {
            *owner->is_waiting = true;
            return &none;
        }
        known->files[kind] = cm_mappings_acquire_file(owner->stage->mappings, blob, &err);
        owner->has_fault |= !known->files[kind];
        if (known->files[kind])
            CM_VEC_PUSH(&owner->stage->acquired, blob);
    }
    return known->files[kind] ? known->files[kind] : &none;
}

static cm_unwind_table *rules_of(cm_module *module, void *context) {
    return open_file(context, module, RULES)->unwind;
}
static cm_symmap *mapping_of(cm_module *module, void *context) {
    return open_file(context, module, LINES)->map;
}
static bool is_system(cm_module *module, void *context) {
    return files_of(context, module)->is_system;
}

// With it, a walk that was made without an image's rules no longer holds once they arrive.
static cm_hash stamp_of(cm_module *module, void *context) {
    const cm_symbols *symbols = files_of(context, module)->symbols;
    cm_hash id = cm_hash_str(module->image.id);
    const uint64_t words[] = {htole64(id.low),
                              htole64(cm_hash_str(module->image.name).low),
                              htole64(id.high),
                              htole64(symbols->blob.low),
                              htole64(symbols->blob.high),
                              htole64(symbols->unwind.low),
                              htole64(symbols->unwind.high),
                              htole64(module->image.is_unloaded),
                              htole64(is_system(module, context))};
    return cm_hash_bytes(words, sizeof words);
}

static void keep_frames(cm_walk_stage *stage, thread_walk *each, cm_arena *arena) {
    each->frames =
        (cm_walked_frames){CM_ARENA_COPY_VEC(arena, &stage->frames), stage->frames.count, 0};
    each->is_done = true;
}

static bool find_cached(cm_walk_stage *stage, thread_walk *each, cm_arena *arena) {
    if (each->item.found && cm_known_walks_find(each->item.value, &each->thread_context, stamp_of,
                                                each->owner, &stage->frames))
        keep_frames(stage, each, arena);
    return each->is_done;
}

// An entry may hold only other stacks' walks, and that is a miss.
static bool find_cached_locally(cm_walk_stage *stage, thread_walk *each, cm_arena *arena) {
    cm_cache_level *cache = &stage->cache;
    if (cm_cache_level_get_local(cache, &each->item, arena) && !find_cached(stage, each, arena)) {
        cache->memory_hits--;
        cache->memory_misses++;
    }
    return each->is_done;
}

void cm_walk_stage_add(cm_walk_stage *stage, cm_crash *crash, bool crashed_thread_only,
                       cm_kept_walk *kept, bool *is_waiting, cm_arena *arena) {
    dump_walk *owner = CM_ARENA_NEW(arena, dump_walk, 1);
    *owner =
        (dump_walk){stage, crash, arena,
                    .files = CM_ARENA_NEW(arena, module_files, crash->dump->module_count), kept};
    crash->is_walked = true;
    owner->is_waiting = is_waiting;
    for (size_t i = 0; i < crash->thread_count; i++) {
        if (crashed_thread_only && i != crash->crashed)
            continue;
        thread_walk *added = CM_ARENA_NEW(arena, thread_walk, 1);
        size_t share =
            i == crash->crashed ? CM_MAX_FRAMES : FRAMES_OF_OTHER_THREADS / crash->thread_count;
        // One frame more shows that the stack is cut.
        *added = (thread_walk){owner, i, CM_MIN(share, CM_MAX_FRAMES) + 1,
                               .thread_context = cm_thread_context_of(crash->dump, i)};
        added->has_key =
            stage->cache.memory &&
            cm_known_walks_key(&added->thread_context, added->most_frames, &added->item.key);
        if (stage->batch.count && CM_VEC_LAST(&stage->batch)->owner == owner)
            CM_VEC_LAST(&stage->batch)->next = added;
        CM_VEC_PUSH(&stage->batch, added);
    }
}

static void unwind(cm_walk_stage *stage, thread_walk *each) {
    dump_walk *owner = each->owner;
    cm_walk_dependencies_start(&stage->dependencies, &each->thread_context);
    CM_VEC_RESERVE(&stage->registers, owner->kept ? each->most_frames : 0);
    cm_walk(&stage->dependencies,
            &(cm_walk_sources){rules_of, mapping_of, is_system, owner, &stage->scratch},
            each->most_frames, &stage->frames, stage->registers.items);
    cm_arena_reset(&stage->scratch);
}

// A walk learns step by step which files it needs. So where one must be downloaded, the dump's
// threads are first walked without, which begins most of the downloads together.
static void walk(cm_walk_stage *stage, thread_walk *each, cm_arena *arena) {
    dump_walk *owner = each->owner;
    unwind(stage, each);
    if (owner->has_guessed && !owner->may_wait) {
        for (thread_walk *later = each->next; later; later = later->next)
            if (!later->is_done)
                unwind(stage, later);
        owner->may_wait = true;
        unwind(stage, each);
    }
    keep_frames(stage, each, arena);
    stage->registers.count = stage->frames.count;
    if (owner->kept)
        owner->kept[each->thread] =
            (cm_kept_walk){each->frames, CM_ARENA_COPY_VEC(arena, &stage->registers)};
    if (each->has_key && !owner->has_fault && !*owner->is_waiting &&
        cm_known_walks_add(each->item.value, &stage->dependencies, &stage->frames, stamp_of, owner,
                           &stage->entry))
        cm_cache_level_put(&stage->cache, each->item.key, cm_buf_str(&stage->entry));
}

static void finish(cm_walk_stage *stage, thread_walk *each, cm_arena *arena) {
    cm_cache_level *cache = &stage->cache;
    if (each->has_key && cache->redis) {
        bool is_hit = find_cached(stage, each, arena);
        *(is_hit ? cache->of_redis.hits : cache->of_redis.misses) += 1;
        if (is_hit) {
            cm_memory_cache_put(cache->memory, each->item.key, each->item.value, false);
            return;
        }
    }
    // An earlier thread of this batch may just have been walked.
    cm_cache_item latest = {.key = each->item.key};
    if (each->has_key &&
        cm_memory_cache_get(cache->memory, latest.key, arena, &latest.value, &(bool){0})) {
        latest.found = true;
        each->item = latest;
        if (find_cached(stage, each, arena)) {
            cache->memory_hits++;
            cache->memory_misses--;
            return;
        }
    }
    walk(stage, each, arena);
}

static int32_t use_image(dump_walk *owner, cm_module *module) {
    cm_crash *crash = owner->crash;
    module_files *known = &owner->files[module - crash->dump->modules];
    if (!crash->images)
        crash->images =
            cm_arena_take(owner->arena, crash->dump->module_count * sizeof *crash->images);
    if (!known->used_as) {
        crash->images[crash->image_count++] = module->image;
        known->used_as = (int32_t)crash->image_count;
    }
    return known->used_as - 1;
}

static void deliver(const thread_walk *each, cm_arena *arena) {
    cm_crash *crash = each->owner->crash;
    cm_thread *thread = &crash->threads[each->thread];
    thread->truncated = each->frames.count == each->most_frames;
    thread->frame_count = each->frames.count - thread->truncated;
    thread->frames = cm_arena_take(arena, thread->frame_count * sizeof *thread->frames);
    for (size_t i = 0; i < thread->frame_count; i++) {
        const cm_walked_frame *walked = &each->frames.items[i];
        thread->frames[i] = (cm_frame){
            .address = walked->address,
            .image = walked->module ? use_image(each->owner, walked->module) : CM_NO_IMAGE,
            .trust = walked->trust,
            .has_address = true,
            .exact = walked->is_exact || walked->walked & CM_WALKED_TRAMPOLINE,
            .walked = walked->walked};
    }
}

// A file that is held cannot be spilled, so each dump lets go of its own.
static void release_files(cm_walk_stage *stage) {
    for (size_t i = 0; i < stage->acquired.count; i++)
        cm_mappings_release(stage->mappings, stage->acquired.items[i]);
    stage->acquired.count = 0;
}

void cm_walk_stage_run(cm_walk_stage *stage, cm_arena *arena) {
    if (!stage->batch.count)
        return;
    cm_cache_level *cache = &stage->cache;
    cm_cache_level_fetch(cache, arena); // It renews the budget for writes.
    for (size_t i = 0; i < stage->batch.count; i++) {
        thread_walk *each = stage->batch.items[i];
        if (each->has_key && !find_cached_locally(stage, each, arena) && cache->redis) {
            each->item.found = false;
            CM_VEC_PUSH(&stage->asked, &each->item);
        }
    }
    if (stage->asked.count)
        cm_redis_get(cache->redis, cache->kind, stage->asked.items, stage->asked.count, arena);
    for (size_t i = 0; i < stage->batch.count; i++) {
        if (!stage->batch.items[i]->is_done)
            finish(stage, stage->batch.items[i], arena);
        deliver(stage->batch.items[i], arena);
        if (!stage->batch.items[i]->next)
            release_files(stage);
    }
    cm_cache_level_fetch(cache, arena); // It passes the counts on.
    stage->batch.count = stage->asked.count = 0;
}
