// Threads take units in turn, each through a libdw handle of its own. What they read joins the
// conversion in the units' order, so the mapping is the same however many there are.
#include "convert/dwarf/reader.h"

#include "base/thread.h"
#include "convert/dwarf/unit.h"

enum { BYTES_WORTH_A_THREAD = 256 * 1024 };

typedef struct {
    cm_dwarf_job job;
    _Atomic size_t next_unit;
    _Atomic bool is_cut_short;
    pthread_mutex_t joining;         // For the rest, and the conversion's scopes and lines.
    CM_VEC(cm_dwarf_unit *) waiting; // By index. NULL until it is read.
    size_t joined_count;
    uint32_t unit_count, damaged_count, absent_count;
    cm_str first_absent;
} reading;

static void join_in_order(reading *all, size_t index, cm_dwarf_unit *unit) {
    pthread_mutex_lock(&all->joining);
    while (all->waiting.count <= index)
        CM_VEC_PUSH(&all->waiting, NULL);
    all->waiting.items[index] = unit;
    for (; all->joined_count < all->waiting.count && (unit = all->waiting.items[all->joined_count]);
         all->joined_count++) {
        cm_builder_append(&all->job.strings.conversion->builder, &unit->builder);
        all->unit_count += unit->is_counted;
        all->damaged_count += unit->damaged_count;
        if (unit->absent.size && all->absent_count++ == 0)
            all->first_absent = unit->absent;
        cm_builder_deinit(&unit->builder);
        free(unit);
    }
    pthread_mutex_unlock(&all->joining);
}

static void *read_units(void *context) {
    reading *all = context;
    const cm_dwarf_input *input = all->job.input;
    CM_SCOPED(cm_dwarf_handle) shared = {0};
    CM_SCOPED(cm_dwarf_handle) own = {0};
    CM_SCOPED(cm_dwarf_names) names = {.strings = &all->job.strings, .own = &own};
    CM_SCOPED(cm_line_table)
    lines = {.strings = &all->job.strings,
             .code = input->code,
             .sections = &own.sections,
             .shared_strings = input->shared.bytes[CM_DWARF_STR]};
    int status = cm_dwarf_handle_init(&own, &input->sections) ? 0 : -1;
    cm_dwarf_sections of_dwz = input->shared;
    // libdw refuses a file that holds only strings.
    if (!of_dwz.bytes[CM_DWARF_INFO].size)
        of_dwz.bytes[CM_DWARF_LINE] = of_dwz.bytes[CM_DWARF_STR];
    if (status == 0 && cm_dwarf_handle_init(&shared, &of_dwz)) {
        dwarf_setalt(own.dwarf, shared.dwarf);
        names.shared = &shared;
    }
    size_t index = 0, wanted = all->next_unit++;
    for (Dwarf_CU *cu = NULL;
         status == 0 && (status = dwarf_get_units(own.dwarf, cu, &cu, NULL, NULL, NULL, NULL)) == 0;
         index++) {
        if (index < wanted)
            continue;
        cm_dwarf_unit *unit = cm_alloc(1, sizeof *unit);
        cm_dwarf_unit_read(&all->job, cu, (uint32_t)index + 1, &lines, &names, unit);
        join_in_order(all, index, unit);
        wanted = all->next_unit++;
    }
    if (status < 0)
        all->is_cut_short = true;
    return NULL;
}

static void report(cm_conversion *conversion, const reading *from) {
    if (from->damaged_count)
        cm_conversion_lacks(conversion, from->damaged_count,
                            "the DWARF is damaged in %u places, and what they hold is left out",
                            from->damaged_count);
    if (from->absent_count)
        cm_conversion_lacks(conversion, from->absent_count,
                            "no inlined calls for %u of %u units: %.*s is absent or of another "
                            "build; keep the .dwo files, or a .dwp, beside this file",
                            from->absent_count, from->unit_count, CM_STR_ARG(from->first_absent));
}

void cm_dwarf_read(cm_conversion *conversion, const cm_dwarf_input *input) {
    size_t size = input->sections.bytes[CM_DWARF_INFO].size;
    if (!size)
        return;
    reading all = {.job = {.input = input,
                           .strings = {conversion, PTHREAD_MUTEX_INITIALIZER},
                           .splitting = PTHREAD_MUTEX_INITIALIZER},
                   .joining = PTHREAD_MUTEX_INITIALIZER};
    cm_builder *builder = &conversion->builder;
    cm_builder_sort_symbols(builder);
    for (size_t i = 0; i < builder->symbols.count; i++)
        *cm_intmap_at(&all.job.symbol_names, builder->symbols.items[i].name) = 1;
    elf_version(EV_CURRENT);
    cm_run_in_parallel(size / BYTES_WORTH_A_THREAD, read_units, &all);
    all.damaged_count += all.is_cut_short;
    report(conversion, &all);
    cm_intmap_deinit(&all.job.symbol_names);
    free((void *)all.waiting.items);
}
