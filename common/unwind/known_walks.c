#include "unwind/known_walks.h"

#include <endian.h>

#include "base/cursor.h"

enum { MOST_WALKS = 32, LARGEST_ENTRY = 32 * 1024, STACK_ALIGNMENT = 16 };

bool cm_known_walks_key(const cm_thread_context *thread, size_t most_frames, cm_hash *key) {
    cm_word_class pc =
        cm_thread_context_classify(thread, cm_thread_context_register(thread, thread->cpu->pc));
    if (!pc.module || !pc.module->image.id.size)
        return false;
    cm_hash image = cm_hash_str(pc.module->image.id);
    cm_hash code = cm_hash_str(cm_thread_context_next_code(thread));
    uint64_t words[] = {CM_WALK_FORMAT,
                        thread->dump->arch,
                        thread->dump->system,
                        most_frames,
                        thread->sp % STACK_ALIGNMENT,
                        code.low,
                        code.high,
                        image.low,
                        image.high,
                        pc.address - pc.module->span.start};
    for (size_t i = 0; i < CM_COUNT(words); i++)
        words[i] = htole64(words[i]);
    *key = cm_hash_bytes(words, sizeof words);
    return true;
}

static bool read_frames(cm_cursor in, const cm_modules *modules, cm_walked_frames *frames) {
    for (frames->count = 0; in.rest.size && frames->count <= CM_MAX_FRAMES;) {
        uint64_t number = cm_cursor_varint(&in), address = cm_cursor_varint(&in);
        uint8_t how = cm_cursor_u8(&in), walked = cm_cursor_u8(&in);
        if (number > modules->count || how >> 1 >= CM_TRUST_COUNT)
            return false;
        CM_VEC_PUSH(frames, (cm_walked_frame){number ? modules->items[number - 1] : NULL, address,
                                              how >> 1, walked, how & 1});
    }
    return !in.failed && !in.rest.size;
}

bool cm_known_walks_find(cm_str entry, const cm_thread_context *thread, cm_module_stamp stamp,
                         void *context, cm_walked_frames *frames) {
    cm_modules modules = {0};
    bool found = false;
    for (cm_cursor all = cm_cursor_over(entry); all.rest.size && !found;) {
        cm_cursor in = cm_cursor_over(cm_cursor_sized(&all));
        found = cm_walk_dependencies_holds(cm_cursor_sized(&in), thread, &modules) &&
                cm_cursor_varint(&in) == modules.count;
        for (size_t i = 0; i < modules.count && found; i++) {
            cm_hash now = stamp(modules.items[i], context);
            found = cm_cursor_u64(&in) == now.low && cm_cursor_u64(&in) == now.high;
        }
        found = found && read_frames(in, &modules, frames);
    }
    free((void *)modules.items);
    return found;
}

bool cm_known_walks_add(cm_str entry, cm_walk_dependencies *dependencies,
                        const cm_walked_frames *frames, cm_module_stamp stamp, void *context,
                        cm_buf *out) {
    if (dependencies->is_incomplete)
        return false;
    CM_SCOPED(cm_buf) walk = {0};
    cm_str facts = cm_walk_dependencies_finish(dependencies);
    cm_buf_add_sized(&walk, facts);
    cm_buf_add_varint(&walk, dependencies->modules.count);
    for (size_t i = 0; i < dependencies->modules.count; i++) {
        cm_hash now = stamp(dependencies->modules.items[i], context);
        const uint64_t words[] = {htole64(now.low), htole64(now.high)};
        cm_buf_add_bytes(&walk, words, sizeof words);
    }
    for (const cm_walked_frame *frame = frames->items; frame < frames->items + frames->count;
         frame++) {
        cm_buf_add_varint(
            &walk,
            frame->module ? cm_walk_dependencies_index_of(dependencies, frame->module) + 1 : 0);
        cm_buf_add_varint(&walk, frame->address);
        cm_buf_add_char(&walk, (char)(frame->trust << 1 | frame->is_exact));
        cm_buf_add_char(&walk, (char)frame->walked);
    }
    out->size = 0;
    cm_buf_add_sized(out, cm_buf_str(&walk));
    cm_cursor older = cm_cursor_over(entry);
    for (int count = 1; count < MOST_WALKS && older.rest.size; count++) {
        cm_str other = cm_cursor_sized(&older);
        if (other.size && out->size + other.size <= LARGEST_ENTRY)
            cm_buf_add_sized(out, other);
    }
    return walk.size <= LARGEST_ENTRY;
}
