#include "report/split.h"

#include "base/clock.h"
#include "report/dump/dump.h"
#include "report/formats.h"
#include "report/json/extent.h"
#include "report/json/sentry.h"
#include "report/report.h"
#include "report/text/text.h"
#include "report/wrapper.h"

enum { MOST_TITLE_LINES = 4, LONGEST_HEADER = 4096 };

// A title may start with a bracket too, as "[crashes]" does.
static bool starts_json(cm_str text) {
    text = cm_str_trim_start(text);
    if (cm_str_eat(&text, "["))
        return !cm_str_trim_start(text).size || !cm_is_letter(cm_str_trim_start(text).data[0]);
    return cm_str_starts(text, "{");
}

static void find_json(cm_splitter *splitter) {
    cm_str start = cm_str_trim_start(splitter->rest), rest = start, line;
    bool is_title = true;
    for (int i = 0; !starts_json(rest); i++) {
        if (i == MOST_TITLE_LINES || !cm_str_next_line(&rest, &line))
            return;
        // With these it is the tail of a report, which must be refused aloud.
        is_title &= !cm_str_holds(line, "\":") && !cm_str_holds(line, "]}");
        rest = cm_str_trim_start(rest);
    }
    // Kernel logs start with a bracket, and a dump or a pasted stack may hold one anywhere.
    cm_str first = cm_str_skip(rest, cm_str_starts(rest, "["));
    bool is_surely_json = cm_report_opens_object(first) &&
                          (rest.data == start.data || cm_str_holds(rest, "\"threads\""));
    if (!is_surely_json &&
        (!cm_report_is_text(splitter->rest) || cm_formats_probe_plain(splitter->rest)))
        return;
    splitter->is_json = true;
    if (is_title) {
        splitter->title = cm_str_trim(cm_str_head(start, start.size - rest.size));
        splitter->rest = rest;
    }
}

bool cm_splitter_init(cm_splitter *splitter, cm_str bytes, cm_arena *arena, cm_error *err) {
    bytes = cm_core_trim(bytes, arena);
    if (!cm_report_unpack(&bytes, arena, err))
        return false;
    *splitter = (cm_splitter){.rest = bytes, .line = 1, .counted = bytes.data, .arena = arena};
    if (!cm_dump_is_binary(bytes))
        find_json(splitter);
    if (!splitter->is_json && cm_formats_is_text(bytes))
        splitter->texts = cm_text_split(bytes, arena);
    if (splitter->texts.count == 1) // It is passed on as it came.
        splitter->texts.count = 0;
    if (splitter->texts.count)
        splitter->rest.size = 0;
    return true;
}

// A broken piece lasts until a line opens an object that is indented no deeper.
static size_t broken_size(cm_str text, size_t indent) {
    cm_str rest = text, line;
    cm_str_next_line(&rest, &line);
    while (cm_str_next_line(&rest, &line)) {
        cm_str content = cm_str_trim_start(line);
        if (cm_str_starts(content, "{") && line.size - content.size <= indent)
            return (size_t)(line.data - text.data);
    }
    return text.size;
}

// The report starts with an object of `size` bytes, which may be only its header.
static size_t report_size(cm_str text, size_t size) {
    if (!size || size > LONGEST_HEADER)
        return size;
    cm_str object = cm_str_head(text, size), body = cm_str_trim_start(cm_str_skip(text, size));
    if (cm_str_holds(object, "\"threads\""))
        return size;
    if (!cm_str_holds(object, "\"bug_type\"")) // The header of an .ips file.
        return cm_format_envelope.probe(text) ? text.size : size;
    size_t body_size = cm_str_starts(body, "{") ? cm_json_extent(body) : 0;
    return body_size ? (size_t)(body.data - text.data) + body_size : text.size;
}

static size_t piece_size(cm_str text, size_t indent) {
    size_t size = cm_str_starts(text, "{") ? cm_json_extent(text) : 0;
    if (!size)
        return broken_size(text, indent);
    cm_str object = cm_str_head(text, size), body = cm_str_trim_start(cm_str_skip(text, size));
    if (!cm_wrapper_probe(object))
        return report_size(text, size);
    if (cm_str_holds(object, "\"ref\":") || cm_str_holds(object, "\"threads\""))
        return size;
    size_t body_size = cm_str_starts(body, "{") ? report_size(body, cm_json_extent(body)) : 0;
    return body_size ? (size_t)(body.data - text.data) + body_size : text.size;
}

// Of an array's element that is no object.
static size_t element_size(cm_str text) {
    size_t size = cm_str_starts(text, "[") ? cm_json_extent(text) : 0;
    if (size)
        return size;
    for (bool in_string = false; size < text.size; size++) {
        in_string ^= text.data[size] == '"';
        if (size && !in_string && cm_is_one_of(text.data[size], ",]"))
            break;
    }
    return size;
}

static void skip_punctuation(cm_splitter *splitter) {
    for (cm_str *rest = &splitter->rest;;) {
        *rest = cm_str_trim_start(*rest);
        if (cm_str_eat(rest, splitter->in_array ? "]" : "["))
            splitter->in_array = !splitter->in_array;
        else if (!cm_str_eat(rest, ",") && !cm_str_eat(rest, "\xef\xbb\xbf") &&
                 !cm_str_eat(rest, "\x1a") && !cm_str_eat(rest, "```"))
            return;
    }
}

// Returns how far the next piece is indented.
static size_t count_lines(cm_splitter *splitter) {
    const char *end = splitter->rest.data, *at;
    while ((at = memchr(splitter->counted, '\n', (size_t)(end - splitter->counted)))) {
        splitter->line++;
        splitter->counted = at + 1;
    }
    cm_str before = {splitter->counted, (size_t)(end - splitter->counted)};
    splitter->counted = end;
    return before.size - cm_str_trim_start(before).size +
           cm_str_starts(cm_str_trim_start(before), "[");
}

typedef struct {
    cm_json *json;
    cm_str time;
    CM_VEC(cm_str) crashes; // They borrow the parser's copy of the text.
} payload;

static bool add_diagnostic(const cm_json_value *value, void *context) {
    payload *found = context;
    cm_str text = cm_json_is_scalar(value) ? (cm_str){0} : cm_json_text_from(found->json, value);
    CM_VEC_PUSH(&found->crashes, cm_str_head(text, cm_json_extent(text)));
    return true;
}

static bool visit_payload(const cm_json_value *value, void *context) {
    payload *found = context;
    if (cm_str_is(value->key, "timeStampEnd") ||
        (cm_str_is(value->key, "timeStampBegin") && !found->time.size))
        found->time = value->text;
    return !cm_str_is(value->key, "crashDiagnostics") || value->type != CM_JSON_ARRAY ||
           cm_json_enter(found->json, value, add_diagnostic, found);
}

// A MetricKit payload with several crashes becomes a payload for each. Their places keep the ids of
// equal ones apart.
static void split_payload(cm_splitter *splitter, cm_str piece) {
    CM_AUTO(cm_json) json = cm_json_create();
    payload found = {.json = json};
    int64_t seconds;
    if (cm_json_read_object(json, piece, splitter->arena, visit_payload, &found, &(cm_error){0}) &&
        found.crashes.count > 1)
        splitter->texts =
            (cm_found_reports){CM_ARENA_NEW(splitter->arena, cm_found_report, found.crashes.count),
                               found.crashes.count};
    for (size_t i = 0; i < splitter->texts.count; i++) {
        CM_SCOPED(cm_buf) one = {0};
        cm_buf_printf(&one, "{\"place\":%zu,\"timeStampEnd\":\"%s\",\"crashDiagnostics\":[", i,
                      cm_clock_parse(found.time, &seconds) ? cm_clock_timestamp(seconds).text : "");
        cm_buf_add_str(&one, found.crashes.items[i]);
        cm_buf_add(&one, "]}");
        splitter->texts.items[i] = (cm_found_report){
            cm_arena_copy(splitter->arena, cm_buf_str(&one)), .line = splitter->line};
    }
    free(found.crashes.items);
}

static cm_split_step next_text(cm_splitter *splitter, cm_str *piece) {
    *piece = splitter->texts.items->text;
    splitter->line = splitter->texts.items++->line;
    splitter->gave_any = true;
    splitter->texts.count--;
    return CM_SPLIT_REPORT;
}

cm_split_step cm_splitter_next(cm_splitter *splitter, cm_str *piece, cm_error *err) {
    if (splitter->texts.count)
        return next_text(splitter, piece);
    if (splitter->is_json)
        skip_punctuation(splitter);
    cm_str rest = splitter->rest;
    if (!cm_str_trim_start(rest).size) {
        if (splitter->gave_any && !splitter->in_array)
            return CM_SPLIT_END;
        cm_error_set(err, CM_MALFORMED, "%s",
                     splitter->in_array
                         ? "the array of events is not closed; is the file cut short?"
                     : splitter->is_json ? "the file holds no events"
                                         : "the file is empty");
        splitter->gave_any = true;
        splitter->in_array = false;
        return CM_SPLIT_FAULT;
    }
    size_t indent = count_lines(splitter);
    size_t size = !splitter->is_json                                ? rest.size
                  : splitter->in_array && !cm_str_starts(rest, "{") ? element_size(rest)
                                                                    : piece_size(rest, indent);
    *piece = cm_str_head(rest, size);
    splitter->rest = cm_str_skip(rest, size);
    // A broken piece that runs to the end is reported, and once is enough.
    splitter->in_array =
        splitter->in_array && (splitter->rest.size || cm_json_extent(*piece) == size);
    splitter->gave_any = true;
    if (splitter->is_json && cm_str_holds(*piece, "\"crashDiagnostics\""))
        split_payload(splitter, *piece);
    return splitter->texts.count ? next_text(splitter, piece) : CM_SPLIT_REPORT;
}
