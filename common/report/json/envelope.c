// A Sentry envelope: a header line, then items that each have a header line and a payload.
#include "report/json/sentry.h"

enum { LONGEST_HEADER = 64 * 1024 };

typedef struct {
    cm_str id, event, minidump, apple_report;
} contents;

// Skips blank lines. A header that is too long comes back cut.
static cm_str take_header(cm_str *rest) {
    *rest = cm_str_trim_start(*rest);
    cm_str head = cm_str_head(*rest, LONGEST_HEADER), after = head, line = {0};
    cm_str_next_line(&after, &line);
    *rest = cm_str_skip(*rest, head.size - after.size);
    return cm_str_trim(line);
}

static bool is_header(cm_str line) {
    static const char *const event_keys[] = {"\"threads\"", "\"stacktrace\"", "\"exception\"",
                                             "\"frames\"", NULL};
    return cm_str_starts(line, "{") && cm_str_ends(line, "}") &&
           !cm_str_holds_any(line, event_keys);
}

static bool probe(cm_str bytes) {
    cm_str header = take_header(&bytes);
    if (!is_header(header))
        return false;
    cm_str item = take_header(&bytes);
    if (!item.size)
        return cm_str_holds(header, "\"dsn\"") || cm_str_holds(header, "\"sent_at\"");
    return is_header(item) && cm_str_holds(item, "\"type\"") && !cm_str_holds(item, "\"event_id\"");
}

static bool line_ends_at(cm_str text, uint64_t size) {
    cm_str after = cm_str_skip(text, size);
    while (cm_str_eat(&after, " "))
        continue;
    return size <= text.size && (!after.size || cm_is_one_of(after.data[0], "\r\n"));
}

static bool take_payload(cm_str *rest, cm_str length, cm_str *payload, cm_error *err) {
    bool follows_return = rest->size && rest->data[-1] == '\r'; // The header ended with a bare CR.
    uint64_t size = length.size ? 0 : cm_str_find(*rest, follows_return ? "\r" : "\n");
    if (length.size && !cm_str_to_decimal(length, &size))
        return cm_fail(err, CM_MALFORMED, "\"length\" is '%.*s', not a size", CM_STR_ARG(length));
    if (size > rest->size)
        return cm_fail(err, CM_MALFORMED,
                       "\"length\" is %.*s and %zu bytes follow; is it cut short?",
                       CM_STR_ARG(length), rest->size);
    if (!line_ends_at(*rest, size)) // It may have been indented.
        *rest = cm_str_trim_start(*rest);
    if (!line_ends_at(*rest, size))
        return cm_fail(err, CM_MALFORMED, "the payload does not end at its \"length\" of %.*s",
                       CM_STR_ARG(length));
    *payload = cm_str_head(*rest, size);
    *rest = cm_str_skip(*rest, size);
    return true;
}

static bool take_item(cm_json *json, cm_str *rest, cm_arena *arena, cm_envelope_item *item,
                      cm_error *err) {
    cm_str length = {0};
    const cm_json_field fields[] = {{"type", &item->type},
                                    {"length", &length},
                                    {"attachment_type", &item->attachment_type},
                                    {0}};
    return cm_json_read_fields(json, take_header(rest), arena, fields, err) &&
           take_payload(rest, length, &item->payload, err);
}

bool cm_envelope_walk(cm_json *json, cm_str bytes, cm_arena *arena, const cm_json_field *header,
                      cm_envelope_visit *visit, void *context, cm_error *err) {
    if (!cm_json_read_fields(json, take_header(&bytes), arena, header, err))
        return cm_fail_in(err, "the envelope's header");
    for (size_t number = 1; (bytes = cm_str_trim_start(bytes)).size; number++) {
        cm_envelope_item item = {0};
        if (!take_item(json, &bytes, arena, &item, err))
            return cm_fail_in(err, "the envelope's item %zu", number);
        visit(&item, context);
    }
    return true;
}

static void note_item(const cm_envelope_item *item, void *context) {
    contents *found = context;
    if (cm_str_is(item->type, "event"))
        found->event = cm_str_or(found->event, item->payload);
    else if (cm_str_is(item->attachment_type, "event.minidump"))
        found->minidump = cm_str_or(found->minidump, item->payload);
    else if (cm_str_is(item->attachment_type, "event.applecrashreport"))
        found->apple_report = cm_str_or(found->apple_report, item->payload);
}

static bool read_own_stack(cm_report_reader *reader, const cm_json_node *event, cm_arena *arena,
                           cm_crash *crash) {
    cm_crash own;
    cm_report_reader_reset(reader, &own);
    if (!cm_sentry_read_event(reader, event, arena, &own, &(cm_error){0}) || !own.thread_count)
        return false;
    *crash = own;
    return true;
}

// An attachment has every thread, so it makes the crash. The pipeline then compares its walks with
// the event's stacks.
static bool read_crash(cm_report_reader *reader, cm_str attachment, const cm_json_node *event,
                       cm_arena *arena, cm_crash *crash, cm_error *err) {
    if (!attachment.size)
        return event ? cm_sentry_read_event(reader, event, arena, crash, err)
                     : cm_fail(err, CM_NO_CRASH,
                               "the envelope holds no crash: it has no event and no minidump");
    bool is_read = reader->read_attachment(reader, attachment, arena, crash, err);
    if (event && !(is_read && crash->thread_count) && read_own_stack(reader, event, arena, crash))
        return true;
    if (!is_read)
        return cm_fail_in(err, "the envelope's attachment");
    if (!event)
        return true;
    cm_sentry_describe(event, arena, crash);
    cm_sentry_add_message(reader, event, arena, crash);
    if (crash->dump && crash->thread_count)
        reader->client_stacks = cm_sentry_read_client_stacks(event, arena);
    return true;
}

static bool read_envelope(cm_report_reader *reader, cm_str bytes, cm_arena *arena, cm_crash *crash,
                          cm_error *err) {
    contents found = {0};
    const cm_json_field header[] = {{"event_id", &found.id}, {0}};
    if (!cm_envelope_walk(reader->json, bytes, arena, header, note_item, &found, err))
        return false;
    cm_str attachment = cm_str_or(found.minidump, found.apple_report);
    const cm_json_node *event =
        found.event.size ? cm_sentry_parse(reader->json, found.event, arena, err) : NULL;
    if (found.event.size && !event && !attachment.size)
        return cm_fail_in(err, "the envelope's event");
    if (!read_crash(reader, attachment, event, arena, crash, err))
        return false;
    crash->origin.id = cm_str_or(found.id, crash->origin.id);
    return true;
}

const cm_report_format cm_format_envelope = {probe, read_envelope};
