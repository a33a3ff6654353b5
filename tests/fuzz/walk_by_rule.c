// A dump's walk where every instruction has one given rule. The linker sends the look-ups here.
#include "base/arena.h"
#include "base/cursor.h"
#include "targets.h"

static cm_str given_rule;

// NOLINTBEGIN(*-reserved-identifier,cert-dcl*,readability-identifier-naming)
__typeof__(cm_unwind_table_find) __wrap_cm_unwind_table_find, __real_cm_unwind_table_find;

cm_str __wrap_cm_unwind_table_find(cm_unwind_table *table, uint64_t offset) {
    return given_rule.size ? given_rule : __real_cm_unwind_table_find(table, offset);
}
// NOLINTEND(*-reserved-identifier,cert-dcl*,readability-identifier-naming)

void fuzz_walk_by_rule(cm_str bytes) {
    CM_SCOPED(cm_arena) arena = {0};
    cm_cursor in = cm_cursor_over(bytes);
    given_rule = cm_arena_copy(&arena, cm_cursor_sized(&in));
    cm_settings settings = fuzz_settings();
    settings.without_memory_caches = true;
    fuzz_run_once(&settings, in.rest);
    given_rule = (cm_str){0};
}
