// The page of suggested `helper` rules.
#include "groups/web/parts/parts.h"

void cm_page_helpers(const cm_page *page, const cm_helpers *helpers) {
    cm_buf *out = page->out;
    cm_page_open(page, cm_str_of("Helpers"));
    if (!helpers->count) {
        cm_html(out,
                "<section class=empty><h1>No rule to suggest</h1><p>A blamed function appears"
                " here once ",
                CM_HELPER_CALLERS, " others are seen to call it.</p></section>");
        cm_page_close(page);
        return;
    }
    cm_html(out,
            "<div class=title><h1>Functions that may be helpers</h1><p>Each is blamed for the"
            " crashes of ",
            CM_HELPER_CALLERS,
            " or more callers. If its callers are at fault,"
            " paste its line into the workers' <code>--rules</code> file. Each caller then gets"
            " a family of its own.</p></div><section><pre>");
    CM_SCOPED(cm_buf) rules = {0};
    cm_helpers_write(helpers, &rules);
    cm_html(out, "", CM_LINES(cm_buf_str(&rules)), "\n</pre></section>");
    cm_page_close(page);
}
