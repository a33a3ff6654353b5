#include "report/dump/dump.h"

#include <elf.h>

#include "report/dump/readers.h"

bool cm_dump_is_binary(cm_str bytes) {
    return cm_str_starts(bytes, "MDMP") || cm_str_starts(bytes, "PMDM") ||
           cm_str_starts(bytes, ELFMAG);
}

static bool probe(cm_str bytes) {
    return cm_dump_is_binary(bytes) || cm_str_holds(bytes, CM_MICRODUMP_BEGIN);
}

static bool read_dump(cm_report_reader *reader, cm_str bytes, cm_arena *arena, cm_crash *crash,
                      cm_error *err) {
    CM_SCOPED(cm_dump_draft) draft = {.bytes = bytes, .arena = arena, .crash = crash};
    bool ok = cm_str_starts(bytes, ELFMAG) ? cm_core_read(&draft, err)
              : cm_dump_is_binary(bytes)   ? cm_minidump_read(&draft, err)
                                           : cm_microdump_read(&draft, err);
    if (ok)
        cm_dump_draft_finish(&draft);
    reader->content_hash = draft.content_hash;
    return ok;
}

const cm_report_format cm_format_dump = {.probe = probe, .read = read_dump};
