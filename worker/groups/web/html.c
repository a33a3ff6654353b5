#include "groups/web/html.h"

#include <stdarg.h>

#include "base/clock.h"
#include "base/text.h"
#include "groups/db/db.h"
#include "http/client.h"

static void add_escaped(cm_buf *out, cm_str text) {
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

static void add_number(cm_buf *out, uint64_t number) {
    if (number >= 1000)
        add_number(out, number / 1000);
    cm_buf_printf(out, number >= 1000 ? ",%03u" : "%u", (unsigned)(number % 1000));
}

void cm_html(cm_buf *out, const char *markup, ...) {
    va_list values;
    va_start(values, markup);
    for (const char *at = markup; *at; at++) {
        if (*at != '%' || *++at == '%')
            cm_buf_add_char(out, *at);
        else if (*at == 's')
            add_escaped(out, va_arg(values, cm_str));
        else if (*at == 'c')
            add_escaped(out, cm_str_of(va_arg(values, const char *)));
        else if (*at == 'u')
            cm_url_add_escaped(out, va_arg(values, cm_str), false);
        else if (*at == 'n')
            add_number(out, (uint64_t)va_arg(values, int64_t));
        else
            cm_buf_printf(out, "%d", va_arg(values, int));
    }
    va_end(values);
}

int64_t cm_html_number(const cm_json_node *node, const char *key) {
    uint64_t number = 0;
    return cm_str_to_decimal(cm_json_at(node, key)->text, &number) ? (int64_t)number : 0;
}

void cm_html_users(cm_buf *out, const cm_json_node *row, const char *key, const char *prefix) {
    if (cm_json_true_at(row, "users_known"))
        cm_html(out, "%c%n", prefix, cm_html_number(row, key));
    else
        cm_html(out, "<span class=unknown title=\"None of these crashes has a user. Reports must "
                     "name one, and workers need a --user-key.\">unknown</span>");
}

void cm_html_time(cm_buf *out, cm_str timestamp) {
    int64_t seconds = 0;
    cm_clock_parse(timestamp, &seconds);
    int64_t age = cm_db_now() - seconds;
    cm_html(out, "<time datetime=\"%s\" title=\"%s\">", timestamp, timestamp);
    if (age < -60 || age >= 30 * CM_DAY)
        cm_html(out, "%s", cm_str_head(timestamp, strlen("2026-12-01")));
    else if (age < 60)
        cm_html(out, "just now");
    else if (age < CM_HOUR)
        cm_html(out, "%n min ago", age / 60);
    else if (age < 2 * CM_DAY)
        cm_html(out, "%n h ago", age / CM_HOUR);
    else
        cm_html(out, "%n days ago", age / CM_DAY);
    cm_html(out, "</time>");
}

static int64_t highest_of(const cm_json_node *counts) {
    int64_t highest = 0;
    for (uint32_t i = 0; i < counts->count; i++)
        highest = CM_MAX(highest, cm_html_number(&counts->items[i], ""));
    return highest;
}

// Of 100. One crash stays visible beside a million.
static int height_of(int64_t count, int64_t highest, int least) {
    return (int)CM_MAX(count * 100 / CM_MAX(highest, 1), least);
}

void cm_html_sparkline(cm_buf *out, const cm_json_node *counts) {
    int64_t highest = highest_of(counts);
    cm_html(out,
            "<svg class=spark viewBox=\"0 0 %d 100\" preserveAspectRatio=none role=img>"
            "<title>At most %n in a bar</title><path d=\"",
            (int)counts->count * 4, highest);
    for (uint32_t i = 0; i < counts->count; i++) {
        int64_t count = cm_html_number(&counts->items[i], "");
        if (count)
            cm_html(out, "M%d 100h3v-%dh-3z", (int)i * 4, height_of(count, highest, 8));
    }
    cm_html(out, "\"/></svg>");
}

static void add_hour(cm_buf *out, int64_t seconds) {
    cm_timestamp stamp = cm_clock_timestamp(seconds);
    cm_buf_printf(out, "%.10s %.5s", stamp.text, stamp.text + strlen("2026-12-01T"));
}

void cm_html_chart(cm_buf *out, const cm_json_node *group) {
    const cm_json_node *counts = cm_json_at(group, "trend");
    int64_t highest = highest_of(counts), start = 0;
    int64_t step = cm_html_number(group, "trend_step_hours") * CM_HOUR;
    cm_clock_parse(cm_json_text_at(group, "trend_start"), &start);
    cm_html(out,
            "<div class=axis><span>peak %n</span></div>"
            "<svg class=chart viewBox=\"0 0 %d 100\" preserveAspectRatio=none role=img"
            " aria-label=\"Crashes over time\">",
            highest, (int)counts->count * 5);
    for (uint32_t i = 0; i < counts->count; i++) {
        int64_t count = cm_html_number(&counts->items[i], "");
        int height = height_of(count, highest, 2);
        if (!count)
            continue;
        cm_html(out, "<rect x=%d y=%d width=4 height=%d><title>%n from ", (int)i * 5, 100 - height,
                height, count);
        add_hour(out, start + i * step);
        cm_html(out, " UTC</title></rect>");
    }
    cm_html(out, "</svg><div class=axis><span>");
    add_hour(out, start);
    cm_html(out, "</span><span>");
    add_hour(out, start + counts->count * step);
    cm_html(out, " UTC</span></div>");
}
