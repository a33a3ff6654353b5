// Writing HTML. Values reach a page only through cm_html, which escapes them.
#pragma once

#include "base/buf.h"
#include "base/json_tree.h"

/** Appends `markup`, with these replaced by the arguments:
 *  %s a cm_str, as text or in an attribute with double quotes; %c the same for a C string;
 *  %u a cm_str in a URL's query; %n an int64_t, with commas; %d an int; %% a percent sign. */
void cm_html(cm_buf *out, const char *markup, ...);

/** 0 for what is absent. */
int64_t cm_html_number(const cm_json_node *node, const char *key);
/** A row's count of users, which `key` names, or "unknown". `prefix` goes before a count. */
void cm_html_users(cm_buf *out, const cm_json_node *row, const char *key, const char *prefix);
/** Such as "5 min ago", with the exact time as its title. */
void cm_html_time(cm_buf *out, cm_str timestamp);
/** Bars for an array of counts. */
void cm_html_sparkline(cm_buf *out, const cm_json_node *counts);
/** A group's trend, with axes. */
void cm_html_chart(cm_buf *out, const cm_json_node *group);

extern const char cm_html_style[];
