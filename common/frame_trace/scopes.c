#include "frame_trace/scopes.h"

#include <dwarf.h>
#include <fcntl.h>
#include <unistd.h>

bool cm_debug_info_init(cm_debug_info *info, const char *path, cm_error *err) {
    if ((info->fd = open(path, O_RDONLY | O_CLOEXEC)) < 0)
        return cm_fail_errno(err, path);
    if (!cm_elf_open(&info->file, path))
        return cm_fail(err, CM_UNSUPPORTED, "%s: --debug-file takes an ELF file", path);
    if (!info->file.build_id.hex[0])
        return cm_fail(err, CM_UNSUPPORTED, "%s: it has no build id; link with -Wl,--build-id",
                       path);
    return (info->dwarf = dwarf_begin(info->fd, DWARF_C_READ)) ||
           cm_fail(err, CM_UNSUPPORTED, "%s: %s; give the file that was built with -g", path,
                   dwarf_errmsg(-1));
}

void cm_debug_info_deinit(cm_debug_info *info) {
    dwarf_end(info->dwarf);
    cm_elf_deinit(&info->file);
    if (info->fd > 0)
        close(info->fd);
}

static bool search_within(Dwarf_Die *parent, bool (*visit)(Dwarf_Die *, void *), void *context,
                          int depth) {
    Dwarf_Die die;
    for (int status = dwarf_child(parent, &die); status == 0 && depth < CM_DEEPEST_SCOPE;
         status = dwarf_siblingof(&die, &die))
        if (visit(&die, context) || search_within(&die, visit, context, depth + 1))
            return true;
    return false;
}

bool cm_die_search(Dwarf_Die *parent, bool (*visit)(Dwarf_Die *die, void *context), void *context) {
    return search_within(parent, visit, context, 0);
}

typedef struct {
    const cm_code_map *code;
    uint64_t address;
    cm_scopes *scopes;
} query;

// The linker leaves dead functions' ranges at address 0, where they may reach into live code.
static bool holds(Dwarf_Die *die, const query *wanted) {
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        if (wanted->address >= start && wanted->address < end &&
            cm_code_map_find(wanted->code, start))
            return true;
    return false;
}

static bool take_function(Dwarf_Die *die, void *context) {
    query *wanted = context;
    if (dwarf_tag(die) != DW_TAG_subprogram || !holds(die, wanted))
        return false;
    wanted->scopes->dies[wanted->scopes->count++] = *die;
    return true;
}

// libdw's own search misses what clang and LTO write.
void cm_scopes_find(const cm_debug_info *info, uint64_t address, cm_scopes *scopes) {
    query wanted = {&info->file.code, address, scopes};
    Dwarf_Die unit, split, die;
    uint8_t type;
    scopes->count = 0;
    for (Dwarf_CU *each = NULL; !scopes->count && dwarf_get_units(info->dwarf, each, &each, NULL,
                                                                  &type, &unit, &split) == 0;)
        if (holds(&unit, &wanted))
            cm_die_search(type == DW_UT_skeleton && split.addr ? &split : &unit, take_function,
                          &wanted);
    for (int status = scopes->count ? dwarf_child(scopes->dies, &die) : 1;
         status == 0 && scopes->count < CM_DEEPEST_SCOPE;) {
        int tag = dwarf_tag(&die);
        if ((tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine) &&
            holds(&die, &wanted)) {
            scopes->dies[scopes->count] = die;
            status = dwarf_child(&scopes->dies[scopes->count++], &die);
        } else {
            status = dwarf_siblingof(&die, &die);
        }
    }
}
