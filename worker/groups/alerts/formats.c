#include "groups/alerts/formats.h"

#include <inttypes.h>

#include "base/memory.h"

enum { NAMED_IN_SUMMARY = 5, LONGEST_SUMMARY_LINE = 160, LONGEST_URL = 500 };
// In characters, of which no text has more than bytes.
enum { SLACK_LIMIT = 3000, DISCORD_LIMIT = 2000, TEAMS_LIMIT = 4000, PAGERDUTY_LIMIT = 1024 };

// One that an earlier version queued has only a text.
cm_str cm_alert_title(const json_t *alert) {
    return cm_str_or(cm_json_member_text(alert, "title"), cm_json_member_text(alert, "text"));
}

cm_str cm_alert_url(const json_t *alert) {
    cm_str url = cm_json_member_text(alert, "url");
    return url.size <= LONGEST_URL ? url : (cm_str){0};
}

// It stops before `out` passes `most`, and never within an escape or a character.
static void add_escaped(cm_buf *out, cm_str text, size_t most, const char *(*escape)(char c)) {
    for (size_t i = 0; i < text.size; i++) {
        if (out->size + strlen("&amp;") > most && (text.data[i] & 0xc0) != 0x80)
            return;
        const char *escaped = escape(text.data[i]);
        cm_buf_add(out, escaped);
        if (!*escaped || *escaped == '\\')
            cm_buf_add_char(out, text.data[i]);
    }
}

static const char *as_entity(char c) {
    return c == '&' ? "&amp;" : c == '<' ? "&lt;" : c == '>' ? "&gt;" : "";
}

static const char *with_backslash(char c) {
    return cm_is_one_of(c, "\\*_~`|<>[]()#@-") ? "\\" : "";
}

json_t *cm_alert_summary(json_t *alerts, int64_t count, const char *id, const char *page_url) {
    CM_SCOPED(cm_buf) title = {0};
    CM_SCOPED(cm_buf) text = {0};
    cm_buf_printf(&title, "%" PRId64 " alerts at once, among them:", count);
    for (size_t i = 0; i < CM_MIN(json_array_size(alerts), NAMED_IN_SUMMARY); i++) {
        cm_buf_add_char(&title, '\n');
        cm_buf_add_str(
            &title, cm_str_clip(cm_alert_title(json_array_get(alerts, i)), LONGEST_SUMMARY_LINE));
    }
    add_escaped(&text, cm_buf_str(&title), SIZE_MAX, as_entity);
    if (page_url)
        cm_buf_printf(&text, "\n%s", page_url);
    return json_pack("{ss ss ss so so so* sI so}", "schema", "crashmill.alert/1", "id", id, "mark",
                     "summary", "title", cm_json_string(cm_buf_str(&title)), "text",
                     cm_json_string(cm_buf_str(&text)), "url",
                     cm_json_string_if_any(cm_str_of(page_url)), "count", (json_int_t)count,
                     "alerts", alerts);
}

static json_t *for_slack(cm_str title, cm_str url) {
    CM_SCOPED(cm_buf) text = {0};
    add_escaped(&text, title, SLACK_LIMIT - 2 * LONGEST_URL, as_entity);
    cm_buf_add(&text, url.size ? "\n" : "");
    add_escaped(&text, url, SLACK_LIMIT, as_entity);
    return json_pack("{so sb sb}", "text", cm_json_string(cm_buf_str(&text)), "mrkdwn", false,
                     "unfurl_links", false);
}

static json_t *for_discord(cm_str title, cm_str url) {
    enum { NO_PREVIEWS = 4 };
    CM_SCOPED(cm_buf) text = {0};
    add_escaped(&text, title, DISCORD_LIMIT - LONGEST_URL - 1, with_backslash);
    cm_buf_add(&text, url.size ? "\n" : "");
    cm_buf_add_str(&text, url);
    return json_pack("{so s{s[]} si}", "content", cm_json_string(cm_buf_str(&text)),
                     "allowed_mentions", "parse", "flags", NO_PREVIEWS);
}

// A TextRun, unlike a TextBlock, is not read as Markdown.
static json_t *for_teams(cm_str title, cm_str url) {
    json_t *body = json_array();
    for (cm_str rest = cm_str_clip(title, TEAMS_LIMIT), line; cm_str_next_line(&rest, &line);)
        json_array_append_new(body, json_pack("{ss s[{ss so}]}", "type", "RichTextBlock", "inlines",
                                              "type", "TextRun", "text", cm_json_string(line)));
    json_t *actions = url.size ? json_pack("[{ss ss so}]", "type", "Action.OpenUrl", "title",
                                           "Open in crashmill", "url", cm_json_string(url))
                               : NULL;
    return json_pack("{ss s[{ss s{ss ss so so*}}]}", "type", "message", "attachments",
                     "contentType", "application/vnd.microsoft.card.adaptive", "content", "type",
                     "AdaptiveCard", "version", "1.2", "body", body, "actions", actions);
}

static json_t *for_pagerduty(cm_str title, cm_str url, cm_str id, const char *routing_key) {
    cm_str rest = title, first_line = cm_str_cut(&rest, "\n");
    json_t *links =
        url.size ? json_pack("[{so ss}]", "href", cm_json_string(url), "text", "Open in crashmill")
                 : NULL;
    return json_pack(
        "{so ss so s{so ss ss s{so}} so*}", "routing_key", cm_json_string(cm_str_of(routing_key)),
        "event_action", "trigger", "dedup_key", cm_json_string(id), "payload", "summary",
        cm_json_string(cm_str_clip(first_line, PAGERDUTY_LIMIT)), "source", "crashmill", "severity",
        "error", "custom_details", "text", cm_json_string(title), "links", links);
}

void cm_alert_write(json_t *alert, cm_alert_format format, const char *routing_key, cm_buf *out) {
    cm_str title = cm_alert_title(alert), url = cm_alert_url(alert);
    cm_json_append(out,
                   format == CM_ALERT_SLACK     ? for_slack(title, url)
                   : format == CM_ALERT_DISCORD ? for_discord(title, url)
                   : format == CM_ALERT_TEAMS   ? for_teams(title, url)
                   : format == CM_ALERT_PAGERDUTY
                       ? for_pagerduty(title, url, cm_json_member_text(alert, "id"), routing_key)
                       : json_incref(alert));
}
