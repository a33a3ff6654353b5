// The routes that take reports.
#include "base/clock.h"
#include "base/json.h"
#include "base/json_out.h"
#include "base/metrics.h"
#include "base/text.h"
#include "intake/routes/contents.h"
#include "intake/routes/routes.h"

enum { MOST_BYTES_A_REQUEST = 4 * CM_MAX_REPORT_BYTES };

typedef struct {
    cm_str id;
    cm_error *fault; // NULL once it is safe.
} receipt;

static cm_origin origin_in_url(const cm_request *request) {
    return (cm_origin){
        .project = cm_str_or(request->parameter, cm_request_query(request, "project")),
        .release = cm_request_query(request, "release"),
        .user = cm_request_query(request, "user"),
    };
}

static cm_origin origin_in_request(const cm_request *request, const cm_contents *contents) {
    const cm_origin crashpads = {.project = cm_request_query(request, "product"),
                                 .release = cm_request_query(request, "version"),
                                 .user = cm_request_query(request, "guid")};
    return cm_origin_or(origin_in_url(request), cm_origin_or(contents->annotations, crashpads));
}

static bool read_raw_report(cm_report_reader *reader, cm_request *request,
                            const cm_contents *contents, cm_str bytes, cm_raw_report *raw_report,
                            cm_error *err) {
    cm_origin given = origin_in_request(request, contents);
    if (request->arena.size > MOST_BYTES_A_REQUEST)
        return cm_fail(err, CM_TOO_LARGE, "the reports before this one fill the request's memory");
    cm_report report;
    if (!cm_report_read(reader, bytes, NULL, &request->arena, &report, err))
        return false;
    // A dump's uploader knows it better than the dump does. Any other report speaks for itself.
    cm_origin *own = &report.crash.origin;
    *own = contents->is_dump_upload ? cm_origin_or(given, *own) : cm_origin_or(*own, given);
    return cm_raw_report_init(raw_report, &report, &given, &request->arena, err);
}

static receipt *keep(const cm_services *services, cm_request *request,
                     const cm_contents *contents) {
    cm_arena *arena = &request->arena;
    size_t count = contents->reports.count, readable = 0;
    receipt *receipts = CM_ARENA_NEW(arena, receipt, count);
    cm_raw_report *raw_reports = CM_ARENA_NEW(arena, cm_raw_report, count);
    bool *is_safe = CM_ARENA_NEW(arena, bool, count);
    CM_AUTO(cm_report_reader) reader = cm_report_reader_create();
    cm_error err;
    for (size_t i = 0; i < count; i++) {
        if (read_raw_report(reader, request, contents, contents->reports.items[i],
                            &raw_reports[readable], &err))
            receipts[i].id = raw_reports[readable++].origin.id;
        else
            receipts[i].fault = cm_arena_duplicate(arena, &err, sizeof err);
    }
    if (readable && !cm_report_sink_keep_all(services->sink, raw_reports, readable, is_safe, &err))
        for (size_t i = 0; i < count; i++)
            if (!receipts[i].fault && !*is_safe++)
                receipts[i].fault = cm_arena_duplicate(arena, &err, sizeof err);
    return receipts;
}

static void add_id_line(cm_buf *out, cm_str id) {
    cm_json_append_line(out, json_pack("{so*}", "id", cm_json_string_if_any(id)));
}

static cm_buf *begin_lines(cm_request *request, const cm_contents *contents) {
    bool is_one = contents->reports.count == 1 && contents->trailing_fault.code == CM_OK;
    return cm_request_succeed(request, is_one ? CM_TYPE_JSON : CM_TYPE_JSON_LINES);
}

static void end_lines(cm_request *request, const cm_contents *contents) {
    if (contents->trailing_fault.code != CM_OK)
        cm_request_add_error(request, &contents->trailing_fault);
}

static void keep_and_answer(const cm_services *services, cm_request *request,
                            const cm_contents *contents) {
    const receipt *receipts = keep(services, request, contents);
    // Uploaders store the whole reply as the id.
    if (contents->is_dump_upload && !receipts->fault) {
        cm_text_add_printable(cm_request_succeed(request, CM_TYPE_TEXT), receipts->id);
        return;
    }
    cm_buf *out = begin_lines(request, contents);
    for (size_t i = 0; i < contents->reports.count; i++) {
        if (receipts[i].fault)
            cm_request_add_error(request, receipts[i].fault);
        else
            add_id_line(out, receipts[i].id);
    }
    end_lines(request, contents);
}

void cm_answer_crashes(const cm_services *services, cm_request *request) {
    CM_SCOPED(cm_contents) contents = {0};
    if (cm_contents_init(&contents, request))
        keep_and_answer(services, request, &contents);
}

void cm_answer_minidump(const cm_services *services, cm_request *request) {
    CM_SCOPED(cm_contents) contents = {0};
    if (!cm_contents_init(&contents, request))
        return;
    contents.is_dump_upload = contents.reports.count == 1;
    keep_and_answer(services, request, &contents);
}

// SDKs also send traces and logs, and would complain of a refusal.
static void keep_from_sdk(const cm_services *services, cm_request *request, cm_str event_id,
                          bool is_envelope) {
    CM_SCOPED(cm_contents) contents = {0};
    CM_VEC_PUSH(&contents.reports, cm_buf_str(&request->body));
    const receipt *only = keep(services, request, &contents);
    // An SDK drops an envelope that is refused for good, so its crashed session is kept first.
    bool comes_again = only->fault && only->fault->code == CM_UNAVAILABLE;
    if (is_envelope && !comes_again && !cm_keep_sessions(services, request, !only->fault))
        return;
    if (only->fault && only->fault->code != CM_NO_CRASH) {
        cm_request_refuse(request, only->fault);
        return;
    }
    *cm_metrics_counter("Sentry requests that held no crash.", "crashmill_intake_ignored_total") +=
        only->fault != NULL;
    add_id_line(cm_request_succeed(request, CM_TYPE_JSON), cm_str_or(only->id, event_id));
}

void cm_answer_envelope(const cm_services *services, cm_request *request) {
    if (!cm_request_decode(request))
        return;
    cm_str body = cm_buf_str(&request->body), dsn = {0}, event_id = {0};
    cm_str header = cm_str_head(body, cm_str_find(body, "\n"));
    CM_AUTO(cm_json) json = cm_json_create();
    cm_error ignored; // The reader says what is wrong with it.
    (void)cm_json_read_fields(json, header, &request->arena,
                              (cm_json_field[]){{"dsn", &dsn}, {"event_id", &event_id}, {0}},
                              &ignored);
    if (!cm_admit_envelope_dsn(services, request, dsn))
        return;
    if (cm_str_is(cm_str_trim(body), "{}")) // Only the route shows that this is an envelope.
        cm_buf_add(cm_request_succeed(request, CM_TYPE_JSON), "{}\n");
    else
        keep_from_sdk(services, request, event_id, true);
}

void cm_answer_event(const cm_services *services, cm_request *request) {
    if (cm_request_decode(request))
        keep_from_sdk(services, request, (cm_str){0}, false);
}

static void add_result(size_t index, const cm_outcome *outcome, void *context) {
    (void)index;
    cm_request *request = context;
    if (outcome->refusal) {
        cm_request_add_error(request, outcome->refusal);
    } else if (outcome->is_waiting) {
        cm_request_add_error(request,
                             &(cm_error){CM_UNAVAILABLE, .text = "the server is stopping"});
    } else {
        cm_buf_add_str(&request->reply, outcome->result);
        cm_buf_add_char(&request->reply, '\n');
    }
}

void cm_answer_symbolicate(const cm_services *services, cm_request *request) {
    CM_SCOPED(cm_contents) contents = {0};
    if (!cm_contents_init(&contents, request))
        return;
    CM_AUTO(cm_pipeline) pipeline = cm_pipeline_create(services->engine);
    begin_lines(request, &contents);
    cm_origin given = origin_in_request(request, &contents);
    cm_pipeline_set_origin(pipeline, &given, contents.is_dump_upload);
    cm_run_after_downloads(services->downloads, cm_clock_wall_us(), pipeline,
                           contents.reports.items, contents.reports.count, add_result, request);
    end_lines(request, &contents);
}
