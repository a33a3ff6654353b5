// Results for a person at a terminal. Each function appends to `out`, and spells out whatever in a
// report could steer the terminal. A thread must have its chains for its frames to be shown.
#pragma once

#include "render/style.h"
#include "result/result.h"

void cm_render_text(const cm_result *result, const cm_text_style *style, cm_buf *out);
/** The lines above the threads. */
void cm_render_summary_text(const cm_result *result, cm_buf *out);
/** One more such line, or nothing for empty text. */
void cm_render_field_text(const char *label, cm_str text, cm_buf *out);
void cm_render_call_chain_text(const cm_result *result, cm_buf *out);
/** "image!function at file:line", or as much of it as is known. */
void cm_render_call_text(const cm_crash *crash, const cm_call_cursor *at, cm_buf *out);
/** "function at file:line". */
void cm_render_location_text(const cm_inline_chain *chain, uint32_t depth, cm_buf *out);
