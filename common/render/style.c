#include "render/style.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "base/text.h"

cm_text_style cm_text_style_of(int fd) {
    if (!isatty(fd))
        return (cm_text_style){0};
    struct winsize window = {0};
    ioctl(fd, TIOCGWINSZ, &window);
    bool is_unwanted = cm_str_of(getenv("NO_COLOR")).size > 0;
    bool is_dumb = cm_str_is(cm_str_of(getenv("TERM")), "dumb");
    return (cm_text_style){!is_unwanted && !is_dumb, window.ws_col};
}

// Functions and files have gdb's colours, which suit both dark and light backgrounds.
void cm_style_add(const cm_text_style *style, cm_ink ink, cm_str text, cm_buf *out) {
    static const char *const codes[] = {
        [CM_INK_FAINT] = "2", [CM_INK_HEADING] = "1",  [CM_INK_FUNCTION] = "33",
        [CM_INK_FILE] = "32", [CM_INK_ALERT] = "1;31", [CM_INK_NOTE] = "36"};
    bool is_coloured = style->has_colour && ink != CM_INK_PLAIN && text.size;
    if (is_coloured)
        cm_buf_printf(out, "\033[%sm", codes[ink]);
    cm_text_add_printable(out, text);
    cm_buf_add(out, is_coloured ? "\033[0m" : "");
}
