// What the readers of Sentry's events and envelopes share.
#pragma once

#include "base/json_tree.h"
#include "report/format.h"

extern const cm_report_format cm_format_envelope;

typedef struct {
    cm_str type, attachment_type, payload;
} cm_envelope_item;

/** It may use the parser. */
typedef void cm_envelope_visit(const cm_envelope_item *item, void *context);

/** Reads the fields of the envelope's `header`, and then visits each item. */
bool cm_envelope_walk(cm_json *json, cm_str bytes, cm_arena *arena, const cm_json_field *header,
                      cm_envelope_visit *visit, void *context, cm_error *err);

/** The event lives in the arena. Returns NULL on failure. */
const cm_json_node *cm_sentry_parse(cm_json *json, cm_str text, cm_arena *arena, cm_error *err);
/** Fails with CM_NO_CRASH for an event that only logs something. */
bool cm_sentry_read_event(cm_report_reader *reader, const cm_json_node *event, cm_arena *arena,
                          cm_crash *crash, cm_error *err);
/** Lays the event's id, release, user, time and tags over the crash. */
void cm_sentry_describe(const cm_json_node *event, cm_arena *arena, cm_crash *crash);
/** Adds the event's message to that of the report which came with it. */
void cm_sentry_add_message(cm_report_reader *reader, const cm_json_node *event, cm_arena *arena,
                           cm_crash *crash);
cm_client_stacks cm_sentry_read_client_stacks(const cm_json_node *event, cm_arena *arena);
