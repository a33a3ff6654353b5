#include "pipeline/client_stacks.h"

#include "base/string_map.h"

// A client that came so far has not lost its way, even if our walk goes deeper.
enum { ENOUGH_FRAMES = 32 };

// Until the images are listed again, a frame's image counts on from the crash's into the modules.
static const cm_image *image_at(const cm_crash *crash, int32_t index) {
    return (size_t)index < crash->image_count
               ? &crash->images[index]
               : &crash->dump->modules[(size_t)index - crash->image_count].image;
}

// The client's walk is in doubt from its first address that lies in no module.
static cm_thread place_frames(const cm_crash *crash, const cm_client_stack *stack,
                              cm_arena *arena) {
    const cm_dump *dump = crash->dump;
    cm_thread placed = {.frames = CM_ARENA_NEW(arena, cm_frame, stack->count)};
    for (size_t i = 0; i < stack->count; i++) {
        uint64_t address = stack->addresses[i] & dump->address_mask;
        // A call may be a module's last instruction.
        const cm_module *module = cm_dump_module_at(dump, address - (i > 0));
        if (!module)
            break;
        placed.frames[placed.frame_count++] =
            (cm_frame){.address = address - module->span.start,
                       .image = (int32_t)(crash->image_count + (size_t)(module - dump->modules)),
                       .trust = CM_TRUST_PREWALKED,
                       .has_address = true};
    }
    return placed;
}

static bool is_certain(const cm_frame *frame) {
    return frame->trust == CM_TRUST_CONTEXT || frame->trust == CM_TRUST_CFI;
}

static bool is_same_place(const cm_crash *crash, const cm_frame *ours, const cm_frame *theirs) {
    return ours->image != CM_NO_IMAGE && ours->address == theirs->address &&
           cm_str_equal(image_at(crash, ours->image)->path, image_at(crash, theirs->image)->path);
}

static size_t count_shared(const cm_crash *crash, const cm_thread *ours, const cm_thread *theirs) {
    size_t count = 0;
    while (count < CM_MIN(ours->frame_count, theirs->frame_count) &&
           is_certain(&ours->frames[count]) &&
           is_same_place(crash, &ours->frames[count], &theirs->frames[count]))
        count++;
    return count;
}

static bool is_better(const cm_thread *theirs, const cm_thread *ours, size_t shared) {
    if (!shared || shared == theirs->frame_count)
        return false;
    // Where its rules run out, the client's unwinder tries frame pointers and does not say so.
    if (shared < ours->frame_count && ours->frames[shared].trust == CM_TRUST_CFI &&
        !(ours->frames[shared - 1].walked & CM_WALKED_LACKS_RULES))
        return false;
    size_t sure = shared;
    for (; sure < ours->frame_count; sure++) {
        const cm_frame *frame = &ours->frames[sure];
        if (frame->trust == CM_TRUST_SCAN || frame->trust == CM_TRUST_CFI_SCAN)
            break;
        if (frame->walked & CM_WALKED_TRAMPOLINE) // The client does not mark a signal handler.
            return false;
    }
    return theirs->frame_count >= CM_MIN(sure, ENOUGH_FRAMES);
}

static bool continue_thread(cm_crash *crash, size_t index, const cm_client_stack *stack,
                            cm_kept_walk *kept, cm_arena *arena) {
    cm_thread *ours = &crash->threads[index], theirs = place_frames(crash, stack, arena);
    size_t shared = count_shared(crash, ours, &theirs);
    if (!is_better(&theirs, ours, shared))
        return false;
    memcpy(theirs.frames, ours->frames, shared * sizeof *ours->frames);
    ours->frames = theirs.frames;
    ours->frame_count = theirs.frame_count;
    ours->truncated = theirs.frame_count == CM_MOST_CLIENT_FRAMES;
    if (kept)
        kept[index].frames.count = shared;
    return true;
}

static void list_used_images(cm_crash *crash, cm_arena *arena) {
    size_t most = crash->image_count + crash->dump->module_count, count = 0;
    cm_image *images = cm_arena_take(arena, most * sizeof *images);
    uint32_t *numbers = CM_ARENA_NEW(arena, uint32_t, most); // One more than the new index.
    CM_SCOPED(cm_string_map) by_file = {0};
    for (cm_thread *thread = crash->threads; thread < crash->threads + crash->thread_count;
         thread++) {
        for (size_t i = 0; i < thread->frame_count; i++) {
            int32_t *index = &thread->frames[i].image;
            if (*index == CM_NO_IMAGE)
                continue;
            if (!numbers[*index]) {
                const cm_image *image = image_at(crash, *index);
                uint32_t *number = cm_string_map_at_pair(&by_file, image->path, image->id);
                if (!*number) {
                    images[count++] = *image;
                    *number = (uint32_t)count;
                }
                numbers[*index] = *number;
            }
            *index = (int32_t)numbers[*index] - 1;
        }
    }
    crash->images = images;
    crash->image_count = count;
}

void cm_client_stacks_apply(cm_client_stacks stacks, cm_crash *crash, cm_kept_walk *kept,
                            cm_arena *arena) {
    if (!stacks.count)
        return;
    CM_SCOPED(cm_string_map) by_id = {0}; // One more than the thread's index.
    for (size_t i = 0; i < crash->thread_count; i++)
        if (i != crash->crashed)
            *cm_string_map_at(&by_id, crash->threads[i].id) = (uint32_t)i + 1;
    bool has_changed = false;
    for (const cm_client_stack *stack = stacks.items; stack < stacks.items + stacks.count;
         stack++) {
        size_t number =
            stack->has_crashed ? crash->crashed + 1 : cm_string_map_get(&by_id, stack->thread_id);
        if (number)
            has_changed |= continue_thread(crash, number - 1, stack, kept, arena);
    }
    if (has_changed)
        list_used_images(crash, arena);
}
