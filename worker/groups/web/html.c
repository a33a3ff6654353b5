#include "groups/web/html.h"

#include "base/clock.h"
#include "base/text.h"
#include "http/client.h"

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
    const struct {
        const char *name;
        cm_str text;
        int64_t number;
    } parts[] = {
        {"project", filter.project, 0},
        {"id", filter.id, 0},
        {"release", filter.release, 0},
        {"family", filter.family, 0},
        {"q", filter.words, 0},
        {"mark", filter.mark, 0},
        {"sort", filter.sort, 0},
        {"fold", filter.fold, 0},
        {"hours", .number = filter.trend_hours == CM_DEFAULT_TREND_HOURS ? 0 : filter.trend_hours},
        {"limit", .number = filter.limit == CM_DEFAULT_ROWS ? 0 : filter.limit},
        {"offset", .number = filter.offset},
    };
    for (size_t i = 0, added = 0; i < CM_COUNT(parts); i++) {
        if (!parts[i].text.size && !parts[i].number)
            continue;
        cm_html(out, "", added++ ? "&" : "?", "", parts[i].name, "=");
        cm_url_add_escaped(out, parts[i].text, false);
        if (parts[i].number)
            cm_buf_add_decimal(out, (uint64_t)parts[i].number);
    }
}
