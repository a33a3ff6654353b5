#include "groups/web/html.h"

#include "base/clock.h"
#include "base/text.h"
#include "db/db.h"

void cm_html_add_text(cm_buf *out, cm_str text) {
    CM_SCOPED(cm_buf) printable = {0};
    cm_text_add_printable(&printable, text);
    for (size_t i = 0; i < printable.size; i++) {
        char c = printable.data[i];
        if (cm_is_one_of(c, "&<>\""))
            cm_buf_add(out, c == '&' ? "&amp;" : c == '<' ? "&lt;" : c == '>' ? "&gt;" : "&quot;");
        else
            cm_buf_add_char(out, c);
    }
}

void cm_html_add_c_text(cm_buf *out, const char *text) { cm_html_add_text(out, cm_str_of(text)); }

void cm_html_add_count(cm_buf *out, int64_t count) {
    if (count >= 1000)
        cm_html_add_count(out, count / 1000);
    cm_buf_printf(out, count >= 1000 ? ",%03d" : "%d", (int)(count % 1000));
}

void cm_html_add_int(cm_buf *out, int64_t number) { cm_buf_add_decimal(out, (uint64_t)number); }

void cm_html_add_time(cm_buf *out, cm_html_time time) {
    cm_timestamp stamp = cm_clock_timestamp(time.seconds);
    int64_t age = cm_db_now() - time.seconds;
    cm_html(out, "<time datetime=\"", stamp.text, "\" title=\"", stamp.text, "\">");
    if (age < -60 || age >= 30 * CM_DAY)
        cm_buf_printf(out, "%.10s</time>", stamp.text);
    else if (age < 60)
        cm_html(out, "just now</time>");
    else if (age < CM_HOUR)
        cm_html(out, "", age / 60, " min ago</time>");
    else if (age < 2 * CM_DAY)
        cm_html(out, "", age / CM_HOUR, " h ago</time>");
    else
        cm_html(out, "", age / CM_DAY, " days ago</time>");
}

void cm_html_add_query(cm_buf *out, cm_filter filter) {
    CM_SCOPED(cm_buf) query = {0};
    cm_filter_write(&filter, &query);
    cm_html_add_text(out, cm_buf_str(&query));
}

void cm_html_add_lines(cm_buf *out, cm_html_lines lines) {
    for (cm_str rest = lines.text, line; cm_str_next_line(&rest, &line);) {
        for (size_t tab; (tab = cm_str_find(line, "\t")) < line.size;
             line = cm_str_skip(line, tab + 1))
            cm_html(out, "", cm_str_head(line, tab), "\t");
        cm_html_add_text(out, line);
        cm_buf_add(out, rest.size ? "\n" : "");
    }
}

void cm_html_add_share(cm_buf *out, cm_html_share share) {
    double percent = 100.0 * (double)share.part / (double)CM_MAX(share.whole, 1);
    if (share.part && percent < 0.05)
        cm_buf_add(out, "&lt;0.1%");
    else if (share.part < share.whole && percent >= 99.5)
        cm_buf_add(out, "&gt;99%");
    else
        cm_buf_printf(out, "%.*f%%", share.part && percent < 9.95, percent);
}
