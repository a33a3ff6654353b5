#include "result/join.h"

// Its frames get their images' places in the joined crash.
static cm_thread *add_thread(cm_crash *joined, cm_thread thread, cm_arena *arena) {
    thread.frames = cm_arena_duplicate(arena, thread.frames, thread.frame_count * sizeof(cm_frame));
    for (size_t i = 0; i < thread.frame_count; i++)
        if (thread.frames[i].image != CM_NO_IMAGE)
            thread.frames[i].image += (int32_t)joined->image_count;
    joined->threads[joined->thread_count] = thread;
    return &joined->threads[joined->thread_count++];
}

static void rename_thread(cm_thread *thread, size_t number, const char *name, cm_arena *arena) {
    CM_SCOPED(cm_buf) id = {0};
    cm_buf_add_decimal(&id, number);
    thread->id = cm_arena_copy(arena, cm_buf_str(&id));
    thread->id_is_number = true;
    thread->name = cm_str_of(name);
}

cm_result cm_result_join(const cm_result *const *parts, const char *const *names, size_t count,
                         const cm_rules *rules, cm_arena *arena) {
    size_t threads = 0, images = 0;
    for (size_t i = 0; i < count; i++) {
        threads += parts[i]->crash->thread_count;
        images += parts[i]->crash->image_count;
    }
    cm_crash *joined = cm_arena_duplicate(arena, parts[0]->crash, sizeof *joined);
    joined->threads = CM_ARENA_NEW(arena, cm_thread, threads);
    joined->images = CM_ARENA_NEW(arena, cm_image, images);
    joined->thread_count = joined->image_count = joined->crashed = 0;
    cm_call_chain chain = {.links = CM_ARENA_NEW(arena, cm_chain_link, threads)};
    for (size_t i = 0; i < count; i++) {
        const cm_crash *crash = parts[i]->crash;
        cm_call_chain own = cm_call_chain_follow(crash, arena);
        for (size_t link = 0; link < own.count; link++) {
            chain.links[chain.count++].thread = joined->thread_count;
            cm_thread *added = add_thread(joined, crash->threads[own.links[link].thread], arena);
            if (count > 1) // Ids from different reports may clash.
                rename_thread(added, joined->thread_count, names[i], arena);
        }
        for (size_t image = 0; image < crash->image_count; image++)
            joined->images[joined->image_count++] = crash->images[image];
        chain.unknown_caller = own.unknown_caller;
        chain.is_cut |= own.is_cut || crash->truncated;
    }
    cm_call_chain_trim(&chain, cm_rules_for_project(rules, joined->origin.project), joined);
    return (cm_result){joined, parts[0]->verdict, cm_rules_name(rules), .call_chain = chain};
}
