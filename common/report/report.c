#include "report/report.h"

#include "base/inflate.h"
#include "base/text.h"
#include "report/dump/dump.h"
#include "report/formats.h"
#include "report/standard_tags.h"
#include "report/wrapper.h"

bool cm_report_unpack(cm_str *bytes, cm_arena *arena, cm_error *err) {
    if (cm_inflate_probe(*bytes)) {
        CM_SCOPED(cm_buf) inflated = {0};
        if (!cm_inflate(*bytes, CM_MAX_REPORT_BYTES, &inflated, err))
            return false;
        *bytes = cm_arena_copy(arena, cm_buf_str(&inflated));
    }
    *bytes = cm_text_decode(*bytes, arena);
    return true;
}

static bool read_attachment(cm_report_reader *reader, cm_str bytes, cm_arena *arena,
                            cm_crash *crash, cm_error *err) {
    return cm_report_unpack(&bytes, arena, err) &&
           cm_formats_read_plain(reader, bytes, arena, crash, err);
}

cm_report_reader *cm_report_reader_create(void) {
    cm_report_reader *reader = cm_alloc(1, sizeof *reader);
    reader->read_attachment = read_attachment;
    reader->json = cm_json_create();
    return reader;
}

void cm_report_reader_destroy(cm_report_reader *reader) {
    if (!reader)
        return;
    cm_json_destroy(reader->json);
    cm_image_list_deinit(&reader->images);
    free(reader);
}

static bool check_size(cm_str bytes, cm_error *err) {
    return bytes.size <= CM_MAX_REPORT_BYTES ||
           cm_fail(err, CM_TOO_LARGE, "the report is larger than the limit of %d MiB",
                   CM_MAX_REPORT_BYTES >> 20);
}

// Without the white space between tokens, so that saving a file differently keeps its id.
static cm_hash hash_tokens(cm_str json) {
    CM_SCOPED(cm_buf) tight = {0};
    char *out = cm_buf_room(&tight, json.size);
    bool in_string = false, escaped = false;
    for (size_t i = 0; i < json.size; i++) {
        char c = out[tight.size] = json.data[i];
        tight.size += in_string || !cm_is_space(c);
        in_string ^= c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
    }
    return cm_hash_str(cm_buf_str(&tight));
}

static bool load_referred(cm_store *store, cm_str ref, cm_arena *arena, cm_str *body,
                          cm_error *err) {
    CM_SCOPED(cm_file) stored = {0};
    if (!store)
        return cm_fail(err, CM_NOT_FOUND, "the report is in a store, and no --store is given");
    if (!cm_store_get_report(store, ref, &stored, err) || !check_size(stored.bytes, err))
        return false;
    *body = cm_arena_copy(arena, stored.bytes);
    return true;
}

static void override(cm_str *field, cm_str value) { *field = cm_str_or(value, *field); }

bool cm_report_read(cm_report_reader *reader, cm_str bytes, cm_store *store, cm_arena *arena,
                    cm_report *report, cm_error *err) {
    *report = (cm_report){.body = bytes};
    cm_wrapper wrapper = {0};
    cm_str text = bytes;
    if (!cm_wrapper_probe(text) && !(check_size(text, err) && cm_report_unpack(&text, arena, err)))
        return false;
    if (cm_wrapper_probe(text) && !cm_wrapper_take(reader->json, &text, arena, &wrapper, err))
        return false;
    if (wrapper.ref.size && !load_referred(store, wrapper.ref, arena, &text, err))
        return false;
    if (wrapper.is_present)
        report->body = text;
    if (!check_size(text, err) || (wrapper.is_present && !cm_report_unpack(&text, arena, err)))
        return false;
    if (!cm_formats_read(reader, text, arena, &report->crash, err))
        return false;
    report->client_stacks = reader->client_stacks;
    if (!report->crash.profile)
        cm_standard_tags_add(&report->crash, arena);

    cm_origin *origin = &report->crash.origin;
    override(&origin->id, wrapper.origin.id);
    override(&origin->project, wrapper.origin.project);
    override(&origin->release, wrapper.origin.release);
    override(&origin->user, wrapper.origin.user);
    override(&origin->received_at, wrapper.origin.received_at);
    report->has_own_id = origin->id.size > 0;
    if (!report->has_own_id) {
        cm_hash hash = reader->content_hash.low  ? reader->content_hash
                       : cm_dump_is_binary(text) ? cm_hash_str(text)
                                                 : hash_tokens(text);
        origin->id = cm_arena_copy(arena, cm_str_of(cm_hash_to_hex(hash).text));
    }
    return CM_MAX(origin->id.size, origin->project.size) <= CM_MAX_NAME_BYTES ||
           cm_fail(err, CM_TOO_LARGE, "\"id\" or \"project\" is longer than the limit of %d bytes",
                   CM_MAX_NAME_BYTES);
}
