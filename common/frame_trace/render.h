#pragma once

#include "base/buf.h"
#include "frame_trace/model.h"

void cm_trace_render_text(const cm_traced_frame *frame, cm_buf *out);
void cm_trace_render_json(const cm_traced_frame *frame, cm_buf *out);
