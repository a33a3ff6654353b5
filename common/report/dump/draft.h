// What the readers of dumps collect, in any order.
#pragma once

#include "base/cursor.h"
#include "model/dump.h"
#include "report/format.h"

typedef struct {
    cm_str bytes;
    cm_arena *arena;
    cm_crash *crash;
    cm_arch arch;
    cm_system system;
    CM_VEC(cm_region) regions;
    CM_VEC(cm_module) modules;
    CM_VEC(cm_span) data;
    CM_VEC(cm_thread) threads;
    CM_VEC(cm_registers) registers;
    CM_VEC(cm_tag) tags;
    size_t text_size;     // Many records may name one long text, so there is a budget for all.
    cm_hash content_hash; // Of a dump that is text, so that saving it differently keeps its id.
    bool is_bad_access;   // The fault address was read or written, so it may lie past the stack.
} cm_dump_draft;

void cm_dump_draft_deinit(cm_dump_draft *draft);
void cm_dump_add_memory(cm_dump_draft *draft, uint64_t start, cm_str bytes);
void cm_dump_add_thread(cm_dump_draft *draft, uint64_t id, cm_registers registers);
/** Whether the budget for texts allows this many more bytes. */
bool cm_dump_may_keep_text(cm_dump_draft *draft, size_t size);
__attribute__((format(printf, 2, 3))) cm_str cm_dump_format(cm_dump_draft *draft,
                                                            const char *format, ...);

/** Orders what was collected, and gives the crash its `dump`. */
void cm_dump_draft_finish(cm_dump_draft *draft);
