#include "convert/archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <locale.h>

#include "base/inflate.h"
#include "base/libraries.h"
#include "convert/convert.h"

enum { TAR_MAGIC_AT = 257, CHUNK = 1 << 20 };

bool cm_archive_probe(cm_str head) {
    return cm_str_starts(head, "PK\3\4") || cm_str_starts(head, "MSCF") ||
           cm_str_starts(head, "!<arch>\ndebian") || cm_inflate_probe(head) ||
           cm_str_starts(cm_str_skip(head, TAR_MAGIC_AT), "ustar");
}

static bool read_up_to(struct archive *reader, cm_buf *out, size_t size) {
    for (la_ssize_t got = 1; got > 0 && out->size < size; out->size += (size_t)got) {
        size_t wanted = CM_MIN(size - out->size, CHUNK);
        if (out->capacity - out->size <= wanted) { // Doubling could pass --convert-memory.
            out->capacity = out->size + out->size / 16 + wanted + 1;
            out->data = cm_realloc(out->data, out->capacity, 1);
        }
        if ((got = archive_read_data(reader, out->data + out->size, wanted)) < 0)
            return false;
    }
    return true;
}

// It takes what it inflates from `room`, and stops when that is 0.
static bool read_members(struct archive *reader, bool (*is_wanted)(cm_str), size_t *room,
                         cm_archive_visit visit, void *context) {
    struct archive_entry *entry;
    int status;
    while ((status = archive_read_next_header(reader, &entry)) == ARCHIVE_OK ||
           status == ARCHIVE_WARN) {
        CM_SCOPED(cm_buf) bytes = {0};
        if (archive_entry_filetype(entry) != AE_IFREG)
            continue;
        if (!read_up_to(reader, &bytes, CM_CONVERT_PROBE_SIZE))
            return false;
        if (!is_wanted(cm_buf_str(&bytes)))
            continue;
        if (!read_up_to(reader, &bytes, *room) || !(*room -= CM_MIN(bytes.size, *room)))
            return false;
        const char *name =
            archive_format(reader) == ARCHIVE_FORMAT_RAW ? "" : archive_entry_pathname(entry);
        visit(name ? name : "(unnamed)", cm_buf_str(&bytes), context);
    }
    return status == ARCHIVE_EOF;
}

bool cm_archive_read(cm_str bytes, bool (*is_wanted)(cm_str head), size_t most_bytes,
                     cm_archive_visit visit, void *context, cm_error *err) {
    cm_libraries_load();
    // libarchive spells names in the thread's locale.
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL), before = uselocale(utf8);
    struct archive *reader = archive_read_new();
    archive_read_support_filter_gzip(reader);
    archive_read_support_filter_xz(reader);
    archive_read_support_filter_zstd(reader);
    archive_read_support_format_zip(reader);
    archive_read_support_format_tar(reader);
    archive_read_support_format_ar(reader);
    archive_read_support_format_cab(reader);
    if (cm_inflate_probe(bytes))
        archive_read_support_format_raw(reader);
    size_t room = most_bytes;
    bool ok = archive_read_open_memory(reader, bytes.data, bytes.size) == ARCHIVE_OK &&
              read_members(reader, is_wanted, &room, visit, context);
    const char *cause = archive_error_string(reader);
    if (!room)
        cm_error_set(err, CM_TOO_LARGE, "it unpacks to more than the limit of %zu MiB",
                     most_bytes >> 20);
    else if (!ok)
        cm_error_set(err, CM_MALFORMED, "damaged archive: %s", cause ? cause : "it is cut short");
    archive_read_free(reader);
    uselocale(before);
    if (utf8)
        freelocale(utf8);
    return ok;
}
