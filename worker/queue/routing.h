// Which messages an outcome becomes, and where each goes.
#pragma once

#include "queue/message.h"

enum { CM_MOST_OUTPUTS = 2 };

/** Returns how many it gave. A result is always the last. They may take the outcome's result. */
size_t cm_route_outcome(const cm_message *input, const cm_outcome *outcome, const cm_stamp *stamp,
                        cm_output *outputs[CM_MOST_OUTPUTS]);
/** Writes what a pending report's `images` would be. */
void cm_list_awaited_images(const cm_crash *crash, cm_buf *out);
/** Rejects a report that brings a worker down, without reading it. */
cm_output *cm_route_poison(const cm_message *input, const cm_error *cause, const cm_stamp *stamp);

/** Turns any output into the rejection of its input. */
void cm_output_reject(cm_output *output, const cm_error *cause);
/** The public name of a rejection's cause. A literal. */
const char *cm_output_refusal_code(const cm_output *output);
void cm_output_destroy(cm_output *output);

/** Appends `project/id`. A slash in the project is escaped, so two crashes never share a key. */
void cm_add_crash_key(const cm_origin *origin, cm_buf *out);

#define CM_POISON "poison"
