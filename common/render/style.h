// How text looks on a terminal.
#pragma once

#include "base/buf.h"

/** All zero is plain text with nothing shortened, as for a file or a pipe. */
typedef struct {
    bool has_colour;
    size_t columns; // Long paths are shortened to fit, unless it is 0.
} cm_text_style;

typedef enum {
    CM_INK_PLAIN,
    CM_INK_FAINT,
    CM_INK_HEADING,
    CM_INK_FUNCTION,
    CM_INK_FILE,
    CM_INK_ALERT,
    CM_INK_NOTE,
} cm_ink;

/** The style for what is written to `fd`. It honours NO_COLOR and TERM=dumb. */
cm_text_style cm_text_style_of(int fd);

/** Appends the text, spelling out whatever in it could steer the terminal. */
void cm_style_add(const cm_text_style *style, cm_ink ink, cm_str text, cm_buf *out);
