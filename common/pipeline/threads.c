#include "pipeline/threads.h"

#include <endian.h>

#include "base/cursor.h"
#include "base/intmap.h"
#include "pipeline/cached_verdict.h"
#include "resolve/tail_calls.h"
#include "result/writer.h"
#include "signature/facts.h"
#include "signature/sure_frames.h"

/** Raise it when the same thread gives another cached value: other JSON, or another verdict. */
enum { THREAD_FORMAT = 8 };
enum { PREFETCH_AHEAD = 2 };

typedef struct entry {
    cm_thread_task task;
    cm_cache_item item;
    bool has_key, is_done;
    const struct entry *duplicate_of; // An earlier one of this batch with the same key.
} entry;

struct cm_thread_stage {
    const cm_rules *rules;
    cm_resolver *resolver;
    cm_signer *signer;
    cm_cache_level cache;
    CM_VEC(entry *) batch;
    cm_intmap by_key;
    cm_buf bytes;
};

cm_thread_stage *cm_thread_stage_create(const cm_rules *rules, cm_resolver *resolver,
                                        cm_cache_tiers tiers) {
    cm_thread_stage *stage = cm_alloc(1, sizeof *stage);
    stage->rules = rules;
    stage->resolver = resolver;
    stage->signer = cm_signer_create();
    cm_cache_level_init(&stage->cache, "thread", tiers);
    return stage;
}

void cm_thread_stage_destroy(cm_thread_stage *stage) {
    if (!stage)
        return;
    cm_signer_destroy(stage->signer);
    cm_cache_level_deinit(&stage->cache);
    free((void *)stage->batch.items);
    cm_intmap_deinit(&stage->by_key);
    cm_buf_deinit(&stage->bytes);
    free(stage);
}

static const cm_project_rules *rules_of(const cm_thread_stage *stage, const cm_crash *crash) {
    return cm_rules_for_project(stage->rules, crash->origin.project);
}

// A report's own names must not reach other reports, and faults must not outlast their cause.
static bool may_be_cached(const cm_thread_task *task) {
    const cm_thread *thread = &task->crash->threads[task->thread];
    for (size_t i = 0; i < thread->frame_count; i++) {
        const cm_image *image = cm_frame_image(task->crash, &thread->frames[i]);
        if (thread->frames[i].reported || (image && image->symbols->state > CM_SYMBOLS_FOUND))
            return false;
    }
    return thread->frame_count > 0;
}

static char *put_word(char *out, uint64_t word) {
    return mempcpy(out, &(uint64_t){htole64(word)}, sizeof word);
}

// Folders differ from user to user, so a key holds them only if a rule names one. Otherwise all
// that counts is whose each image is.
static void add_folders(cm_thread_stage *stage, const cm_project_rules *rules,
                        const cm_crash *crash, const cm_thread *thread) {
    bool names_folders = rules->names_folders || (rules->outer && rules->outer->names_folders);
    int32_t previous = CM_NO_IMAGE;
    cm_buf_add_varint(&stage->bytes, thread->frame_count);
    for (size_t i = 0; i < thread->frame_count; previous = thread->frames[i++].image) {
        const cm_image *image = cm_frame_image(crash, &thread->frames[i]);
        if (names_folders)
            cm_buf_add_sized(&stage->bytes, image ? image->path : (cm_str){0});
        else if (!image || thread->frames[i].image == previous)
            cm_buf_add_char(&stage->bytes, '-');
        else
            cm_buf_add_char(&stage->bytes, (char)('0' + image->owner));
    }
}

static cm_hash key_of(cm_thread_stage *stage, const cm_thread_task *task) {
    const cm_crash *crash = task->crash;
    const cm_thread *thread = &crash->threads[task->thread];
    const cm_project_rules *rules = task->verdict ? rules_of(stage, crash) : NULL;
    cm_buf *out = &stage->bytes;
    out->size = 0;
    cm_buf_add_varint(out, THREAD_FORMAT << 2 | crash->is_walked << 1 | (rules != NULL));
    if (rules) {
        cm_buf_add_sized(out, cm_rules_name(stage->rules));
        cm_buf_add_sized(out, rules->project);
        cm_buf_add_varint(out, cm_signing_facts(crash));
        add_folders(stage, rules, crash, thread);
    }
    char *at = cm_buf_room(out, thread->frame_count * 3 * sizeof(uint64_t));
    for (size_t i = 0; i < thread->frame_count; i++) {
        const cm_frame *frame = &thread->frames[i];
        const cm_image *image = cm_frame_image(crash, frame);
        cm_hash stamp = image ? image->symbols->stamp : (cm_hash){0};
        uint64_t details = (uint64_t)(rules && crash->is_walked ? frame->walked : 0) << 8 |
                           frame->trust << 2 | frame->exact << 1 | frame->has_address;
        at = put_word(put_word(put_word(at, frame->address), stamp.low ^ details), stamp.high);
    }
    cm_buf_end_at(out, at);
    return cm_hash_str(cm_buf_str(out));
}

static bool deliver(const cm_thread_task *task, cm_str value, cm_arena *arena) {
    cm_cursor in = cm_cursor_over(value);
    bool ok = cm_tail_calls_read(&in, &task->crash->threads[task->thread], arena) &&
              (!task->verdict || cm_cached_verdict_read(&in, task->crash, arena, task->verdict));
    *task->frames_json = in.rest;
    return ok;
}

void cm_thread_stage_add(cm_thread_stage *stage, cm_thread_task task, cm_arena *arena) {
    if (task.verdict)
        cm_signer_set_owners(stage->signer, rules_of(stage, task.crash), task.crash);
    entry *added = cm_arena_take(arena, sizeof *added);
    *added = (entry){.task = task, .has_key = stage->cache.memory && may_be_cached(&task)};
    CM_VEC_PUSH(&stage->batch, added);
    if (!added->has_key)
        return;
    added->item.key = key_of(stage, &task);
    cm_cache_level_prefetch(&stage->cache, added->item.key);
}

static void look_up(cm_thread_stage *stage, size_t index, cm_arena *arena) {
    entry *each = stage->batch.items[index];
    if (index + PREFETCH_AHEAD < stage->batch.count)
        cm_cache_level_prefetch_value(&stage->cache,
                                      stage->batch.items[index + PREFETCH_AHEAD]->item.key);
    if (!each->has_key)
        return;
    uint32_t *number = cm_intmap_at(&stage->by_key, each->item.key.low);
    if (*number && cm_hash_equal(stage->batch.items[*number - 1]->item.key, each->item.key)) {
        each->duplicate_of = stage->batch.items[*number - 1];
        stage->cache.memory_hits++;
        return;
    }
    *number = (uint32_t)index + 1;
    if (cm_cache_level_get_local(&stage->cache, &each->item, arena) || !stage->cache.redis)
        return;
    if (cm_resolver_has_all_open(stage->resolver, each->task.crash))
        cm_cache_level_ask_if_it_pays(&stage->cache, &each->item);
    else
        cm_cache_level_ask(&stage->cache, &each->item);
}

static void finish(cm_thread_stage *stage, entry *each, cm_arena *arena) {
    const cm_thread_task *task = &each->task;
    cm_buf *out = &stage->bytes;
    out->size = 0;
    cm_tail_calls_write(&task->crash->threads[task->thread], out);
    if (task->verdict) {
        *task->verdict = cm_sign_sure_frames(stage->signer, rules_of(stage, task->crash),
                                             task->crash, arena, task->decisions);
        cm_cached_verdict_write(task->verdict, out);
    }
    size_t frames_start = out->size;
    cm_result_write_frames(task->crash, &task->crash->threads[task->thread], out);
    each->item.value = cm_arena_copy(arena, cm_buf_str(out));
    *task->frames_json = cm_str_skip(each->item.value, frames_start);
    each->item.found = each->has_key && may_be_cached(task);
    if (each->item.found)
        cm_cache_level_put(&stage->cache, each->item.key, each->item.value);
}

static void run_entries(cm_thread_stage *stage, bool duplicates, cm_arena *arena) {
    for (size_t i = 0; i < stage->batch.count; i++) {
        entry *each = stage->batch.items[i];
        const cm_cache_item *item = each->duplicate_of ? &each->duplicate_of->item : &each->item;
        if ((each->duplicate_of != NULL) != duplicates)
            continue;
        each->is_done = item->found && deliver(&each->task, item->value, arena);
        if (!each->is_done)
            cm_resolver_add(stage->resolver, each->task.crash,
                            &each->task.crash->threads[each->task.thread], arena);
    }
    cm_resolver_run(stage->resolver, arena);
    for (size_t i = 0; i < stage->batch.count; i++)
        if ((stage->batch.items[i]->duplicate_of != NULL) == duplicates &&
            !stage->batch.items[i]->is_done)
            finish(stage, stage->batch.items[i], arena);
}

bool cm_thread_stage_may_ask_redis(cm_thread_stage *stage, const cm_crash *crash) {
    return stage->cache.redis &&
           (stage->cache.credit > 0 || !cm_resolver_has_all_open(stage->resolver, crash));
}

void cm_thread_stage_run(cm_thread_stage *stage, cm_arena *arena) {
    for (size_t i = 0; i < stage->batch.count; i++)
        look_up(stage, i, arena);
    cm_cache_level_fetch(&stage->cache, arena);
    run_entries(stage, false, arena);
    // A duplicate needs work of its own only where a mapping has just failed.
    run_entries(stage, true, arena);
    stage->batch.count = 0;
    cm_intmap_clear(&stage->by_key);
}
