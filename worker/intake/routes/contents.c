#include "intake/routes/contents.h"

#include "intake/routes/annotations.h"
#include "intake/routes/sentry_parts.h"
#include "report/report.h"
#include "report/split.h"

#define DUMP_FIELD "upload_file_minidump"

static bool add_list(cm_contents *self, cm_str bytes, cm_arena *arena, cm_error *err) {
    cm_splitter splitter;
    if (!cm_splitter_init(&splitter, bytes, arena, err))
        return false;
    cm_str piece;
    for (cm_split_step step; (step = cm_splitter_next(&splitter, &piece, err)) != CM_SPLIT_END;) {
        if (step == CM_SPLIT_FAULT)
            self->trailing_fault = *err;
        else if (self->reports.count < CM_MOST_REPORTS_A_REQUEST)
            CM_VEC_PUSH(&self->reports, piece);
        else
            return cm_fail(err, CM_TOO_LARGE, "a request may hold at most %d reports",
                           CM_MOST_REPORTS_A_REQUEST);
    }
    *err = self->trailing_fault;
    return self->reports.count > 0;
}

static bool add_dump(cm_contents *self, const cm_form *form, cm_arena *arena, cm_error *err) {
    cm_str dump = cm_form_find(form, DUMP_FIELD)->content;
    CM_SCOPED(cm_form) inner = {0};
    if (cm_str_starts(dump, "--")) { // Old versions of Electron send a whole form as the file.
        if (!cm_form_read(&inner, (cm_str){0}, dump, err))
            return cm_fail_in(err, DUMP_FIELD);
        const cm_form_part *nested = cm_form_find(&inner, DUMP_FIELD);
        dump = nested ? nested->content : dump;
    }
    self->is_dump_upload = true;
    cm_str event = cm_sentry_parts_read(form, arena);
    self->annotations = cm_annotations_read(form, event, arena);
    if (event.size && !cm_report_unpack(&dump, arena, err))
        return cm_fail_in(err, DUMP_FIELD);
    CM_VEC_PUSH(&self->reports, event.size && cm_str_starts(dump, "MDMP")
                                    ? cm_sentry_envelope_of(event, dump, arena)
                                    : dump);
    return true;
}

static bool add_form(cm_contents *self, cm_str type, cm_str body, cm_arena *arena, cm_error *err) {
    CM_SCOPED(cm_form) form = {0};
    if (!cm_form_read(&form, type, body, err))
        return false;
    if (cm_form_find(&form, DUMP_FIELD))
        return add_dump(self, &form, arena, err);
    self->annotations = cm_annotations_read(&form, cm_sentry_parts_read(&form, arena), arena);
    for (size_t i = 0; i < form.count; i++) {
        if (form.items[i].is_file && !add_list(self, form.items[i].content, arena, err))
            return cm_fail_in(err, "%.*s", CM_STR_ARG(form.items[i].file_name));
        if (arena->size > 2 * (size_t)CM_MAX_REPORT_BYTES)
            return cm_fail(err, CM_TOO_LARGE, "the form's files are too large once decompressed");
    }
    return self->reports.count ||
           cm_fail(err, CM_MALFORMED, "the form holds no file; a minidump goes in " DUMP_FIELD);
}

bool cm_contents_init(cm_contents *contents, cm_request *request) {
    if (!cm_request_decode(request))
        return false;
    cm_str type = cm_request_header(request, "Content-Type"), body = cm_buf_str(&request->body);
    cm_error err;
    return (cm_form_is_type(type) ? add_form(contents, type, body, &request->arena, &err)
                                  : add_list(contents, body, &request->arena, &err)) ||
           cm_request_refuse(request, &err);
}
