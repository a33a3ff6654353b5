#include "resolve/tail_calls.h"

#include "base/memory.h"
#include "symmap/tail_path.h"

/** A frame to insert above the frame `caller`. */
typedef struct {
    size_t caller;
    cm_frame frame;
} insertion;

typedef CM_VEC(insertion) insertions;

static cm_frame tail_frame(const cm_frame *caller, int32_t image, uint64_t address, bool exact) {
    return (cm_frame){.address = address,
                      .image = image,
                      .trust = caller->trust,
                      .has_address = true,
                      .exact = exact,
                      .is_tail_call = true};
}

// The list is innermost first. A stack that grows too long is cut, as it would have been.
static void insert(cm_thread *thread, const insertion *list, size_t count, cm_arena *arena) {
    size_t total = CM_MIN(thread->frame_count + count, CM_MAX_FRAMES);
    cm_frame *frames = CM_ARENA_NEW(arena, cm_frame, total);
    cm_inline_chain *chains = thread->chains ? CM_ARENA_NEW(arena, cm_inline_chain, total) : NULL;
    for (size_t at = 0, next = 0; at < total; at++) {
        size_t old = at - next;
        if (next < count && list[next].caller == old) {
            frames[at] = list[next++].frame;
            continue;
        }
        frames[at] = thread->frames[old];
        if (chains)
            chains[at] = thread->chains[old];
    }
    thread->truncated |= total < thread->frame_count + count;
    thread->frames = frames;
    thread->chains = chains;
    thread->frame_count = total;
}

static bool is_guess(const cm_frame *frame) {
    return frame->trust == CM_TRUST_SCAN || frame->trust == CM_TRUST_CFI_SCAN ||
           frame->trust == CM_TRUST_NONE;
}

// A frame pointer may skip a frame, which would then pass for a tail call.
static bool is_plain_call(const cm_thread *thread, size_t index) {
    const cm_frame *caller = &thread->frames[index], *callee = caller - 1;
    return !caller->exact && !is_guess(caller) && caller->trust != CM_TRUST_FP &&
           !is_guess(callee) && !callee->is_tail_call && callee->image != CM_NO_IMAGE &&
           callee->has_address && !thread->chains[index - 1].handler_entry;
}

// Libraries name the function behind `free` as they like: `__libc_free`, or `free_sized`.
static bool is_named_after(const cm_inline_chain *chain, cm_str import) {
    if (!chain->depth || !import.size)
        return false;
    cm_str name = chain->locations[chain->depth - 1].function;
    for (size_t at = 0; at + import.size <= name.size; at++) {
        size_t end = at + import.size;
        if ((!at || name.data[at - 1] == '_') && (end == name.size || name.data[end] == '_') &&
            memcmp(name.data + at, import.data, import.size) == 0)
            return true;
    }
    return false;
}

static bool find_range(cm_str record, uint64_t address, cm_tail_path *path) {
    while (cm_tail_path_next(&record, path))
        if (address - path->start < path->size)
            return true;
    return false;
}

static bool find_way_out(cm_str record, cm_tail_path *path) {
    while (cm_tail_path_next(&record, path))
        if (!path->size)
            return true;
    return false;
}

static bool find_export(const cm_tail_records *records, cm_str name, cm_tail_path *path) {
    for (cm_str rest = records ? records->of_function : (cm_str){0};
         cm_tail_path_next(&rest, path);)
        if (cm_str_equal(path->name, name))
            return true;
    return false;
}

static void add_path(const cm_thread *thread, size_t caller, int32_t image,
                     const cm_tail_path *path, insertions *list) {
    const cm_frame *callee = &thread->frames[caller - 1];
    for (size_t i = 0; i < path->count; i++) // A debugger's report may show it already.
        if (image == callee->image && path->jumps[i].address == callee->address)
            return;
    for (size_t i = path->count; i--;)
        CM_VEC_PUSH(list,
                    (insertion){caller, tail_frame(&thread->frames[caller], image,
                                                   path->jumps[i].address, path->jumps[i].exact)});
}

static void find_between(const cm_crash *crash, const cm_thread *thread, size_t index,
                         insertions *list) {
    const cm_frame *caller = &thread->frames[index], *callee = caller - 1;
    const cm_symbols *theirs = crash->images[callee->image].symbols;
    const cm_inline_chain *running = &thread->chains[index - 1];
    cm_str record = thread->chains[index].tail_records->of_call;
    cm_tail_path path, inside;
    if (cm_hash_equal(theirs->blob, crash->images[caller->image].symbols->blob)) {
        bool exact = callee->exact || (index > 1 && running[-1].handler_entry);
        if (find_range(record, callee->address - !exact, &path))
            add_path(thread, index, callee->image, &path, list);
        return;
    }
    if (!find_way_out(record, &path))
        return;
    bool goes_on = find_export(running->tail_records, path.name, &inside);
    if (goes_on)
        add_path(thread, index, callee->image, &inside, list);
    // Only our own walk shows that a frame with no name was called, and is no signal's trampoline.
    bool is_sure = path.is_only_way_out && crash->is_walked && caller->trust != CM_TRUST_PREWALKED;
    if (goes_on || is_sure || is_named_after(running, path.name))
        add_path(thread, index, caller->image, &path, list);
}

bool cm_tail_calls_recover(const cm_crash *crash, cm_thread *thread, cm_arena *arena) {
    insertions list = {0};
    for (size_t i = 1; i < thread->frame_count; i++)
        if (thread->chains[i].tail_records && is_plain_call(thread, i))
            find_between(crash, thread, i, &list);
    if (list.count)
        insert(thread, list.items, list.count, arena);
    free(list.items);
    return list.count > 0;
}

void cm_tail_calls_write(const cm_thread *thread, cm_buf *out) {
    const cm_frame *callee = thread->frames;
    for (size_t i = 0, inserted = 0; i < thread->frame_count; i++) {
        const cm_frame *frame = &thread->frames[i];
        if (!frame->is_tail_call) {
            callee = frame;
            continue;
        }
        cm_buf_add_varint(out, (i - inserted++) << 2 | (frame->image == callee->image) << 1 |
                                   frame->exact);
        cm_buf_add_varint(out, frame->address);
    }
    cm_buf_add_char(out, 0);
}

bool cm_tail_calls_read(cm_cursor *in, cm_thread *thread, cm_arena *arena) {
    insertions list = {0};
    size_t lowest = 1;
    for (uint64_t code; (code = cm_cursor_varint(in));) {
        size_t caller = code >> 2;
        if (caller < lowest || caller >= thread->frame_count) {
            cm_cursor_fail(in);
            break;
        }
        const cm_frame *below = &thread->frames[caller];
        int32_t image = code & 2 ? below[-1].image : below->image;
        CM_VEC_PUSH(&list,
                    (insertion){caller, tail_frame(below, image, cm_cursor_varint(in), code & 1)});
        lowest = caller;
    }
    if (list.count && !in->failed)
        insert(thread, list.items, list.count, arena);
    free(list.items);
    return !in->failed;
}
