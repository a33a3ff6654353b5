// One frame of a trace, for a terminal or as in schemas/frame-trace.schema.json. The JSON is part
// of a result, so it is masked.
#pragma once

#include "base/buf.h"
#include "frame_trace/model.h"

void cm_traced_frame_write_text(const cm_traced_frame *frame, cm_buf *out);
void cm_traced_frame_write_json(const cm_traced_frame *frame, cm_buf *out);
