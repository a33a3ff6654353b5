// Writing HTML. Values reach a page only through cm_html, which escapes them.
#pragma once

#include "groups/query/filter.h"

/** Appends markup and values in turn, starting and ending with markup:
 *
 *      cm_html(out, "<a href=\"./", filter, "\">", name, "</a>");
 *
 *  The compiler accepts only literals as markup. It writes each of up to six values by its type,
 *  with one of the functions below, and refuses any other type. */
#define cm_html(out, ...) ((void)(CM_HTML_1(out, __VA_ARGS__, "")))

typedef struct {
    int64_t seconds;
} cm_html_time;

typedef struct {
    cm_str text;
} cm_html_lines;

typedef struct {
    int64_t part, whole;
} cm_html_share;

#define CM_AGO(seconds) ((cm_html_time){seconds})
#define CM_LINES(text) ((cm_html_lines){text})
#define CM_SHARE(part, whole) ((cm_html_share){part, whole})

/** Both are safe as text, and in an attribute with double quotes. */
void cm_html_add_text(cm_buf *out, cm_str text);
void cm_html_add_c_text(cm_buf *out, const char *text);
/** An int64_t, with commas. */
void cm_html_add_count(cm_buf *out, int64_t count);
/** An int or a uint32_t, as plain digits. No number in a page is negative. */
void cm_html_add_int(cm_buf *out, int64_t number);
/** Such as "5 min ago", with the exact time as its title. */
void cm_html_add_time(cm_buf *out, cm_html_time time);
/** Text that keeps its line breaks and tabs. */
void cm_html_add_lines(cm_buf *out, cm_html_lines lines);
/** In percent. */
void cm_html_add_share(cm_buf *out, cm_html_share share);
/** The query string that asks for the filter, for a link. */
void cm_html_add_query(cm_buf *out, cm_filter filter);

#define CM_HTML_PAIR(out, markup, value)                                                           \
    cm_buf_add(out, "" markup), _Generic((value),                                                  \
        cm_str: cm_html_add_text,                                                                  \
        char *: cm_html_add_c_text,                                                                \
        const char *: cm_html_add_c_text,                                                          \
        int64_t: cm_html_add_count,                                                                \
        int: cm_html_add_int,                                                                      \
        uint32_t: cm_html_add_int,                                                                 \
        cm_html_time: cm_html_add_time,                                                            \
        cm_html_lines: cm_html_add_lines,                                                          \
        cm_html_share: cm_html_add_share,                                                          \
        cm_filter: cm_html_add_query)(out, value)
#define CM_HTML_1(out, m, v, ...) CM_HTML_PAIR(out, m, v) __VA_OPT__(, CM_HTML_2(out, __VA_ARGS__))
#define CM_HTML_2(out, m, v, ...) CM_HTML_PAIR(out, m, v) __VA_OPT__(, CM_HTML_3(out, __VA_ARGS__))
#define CM_HTML_3(out, m, v, ...) CM_HTML_PAIR(out, m, v) __VA_OPT__(, CM_HTML_4(out, __VA_ARGS__))
#define CM_HTML_4(out, m, v, ...) CM_HTML_PAIR(out, m, v) __VA_OPT__(, CM_HTML_5(out, __VA_ARGS__))
#define CM_HTML_5(out, m, v, ...) CM_HTML_PAIR(out, m, v) __VA_OPT__(, CM_HTML_6(out, __VA_ARGS__))
#define CM_HTML_6(out, m, v, ...)                                                                  \
    CM_HTML_PAIR(out, m, v) __VA_OPT__(, CM_HTML_PAIR(out, __VA_ARGS__))
