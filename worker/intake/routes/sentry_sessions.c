// The `session` and `sessions` items of an envelope, as counts for the sessions topic.
#include "base/clock.h"
#include "base/hash.h"
#include "base/metrics.h"
#include "intake/routes/contents.h"
#include "intake/routes/routes.h"
#include "mask/text.h"
#include "queue/sessions.h"
#include "report/json/sentry.h"

enum { HOUR = 3600, LARGEST_ITEM = 1 << 20 };

typedef struct {
    cm_json *json;
    cm_request *request;
    cm_str sent_at;
    CM_VEC(cm_sessions) counts;
    size_t unusable;
} reading;

// Two processes may well send the same sums. Only an exact time of sending shows a repeat.
static uint64_t id_of_unnamed(const reading *self, cm_str payload) {
    const uint64_t parts[] = {cm_hash64(self->sent_at, 0), cm_hash64(payload, 0),
                              self->counts.count};
    uint64_t id = cm_hash64((cm_str){(const char *)parts, sizeof parts}, 0);
    if (!cm_str_holds(self->sent_at, "."))
        arc4random_buf(&id, sizeof id);
    return id;
}

static uint64_t id_of_session(cm_str sid) {
    char digits[64];
    size_t count = 0;
    for (size_t i = 0; i < sid.size && count < sizeof digits; i++)
        if (sid.data[i] != '-')
            digits[count++] = cm_lower(sid.data[i]);
    return cm_hash64((cm_str){digits, count}, 0);
}

static bool read_hour(const cm_json_node *node, int64_t *hour) {
    cm_str text = cm_json_text_at(node, "started|timestamp"), fraction = text;
    uint64_t seconds;
    if (cm_str_to_decimal(cm_str_cut(&fraction, "."), &seconds))
        *hour = (int64_t)CM_MIN(seconds, UINT32_MAX);
    else if (!cm_clock_parse(text, hour))
        return false;
    *hour -= *hour % HOUR;
    return *hour >= 0;
}

static bool add(reading *self, cm_sessions count) {
    bool fits = self->counts.count < CM_MOST_REPORTS_A_REQUEST;
    if (fits)
        CM_VEC_PUSH(&self->counts, count);
    self->unusable += !fits;
    return fits;
}

static int64_t number_at(const cm_json_node *row, const char *key) {
    uint64_t number = 0;
    return cm_json_number_at(row, key, &number) && number <= CM_MOST_SESSIONS ? (int64_t)number : 0;
}

// Rows of the same hour become one count.
static void add_sums(reading *self, const cm_json_node *rows, cm_sessions each) {
    static const char *const endings[] = {"exited", "errored", "abnormal", "unhandled", "crashed"};
    size_t first = self->counts.count;
    for (const cm_json_node *row = rows->items; row < rows->items + rows->count; row++) {
        if (!read_hour(row, &each.hour)) {
            self->unusable++;
            continue;
        }
        size_t at = first;
        while (at < self->counts.count && self->counts.items[at].hour != each.hour)
            at++;
        if (at == self->counts.count && !add(self, each))
            return;
        cm_sessions *sum = &self->counts.items[at];
        for (size_t i = 0; i < CM_COUNT(endings); i++)
            sum->count = CM_MIN(sum->count + number_at(row, endings[i]), CM_MOST_SESSIONS);
        sum->crashed = CM_MIN(sum->crashed + number_at(row, "crashed"), CM_MOST_SESSIONS);
    }
}

static void read_item(const cm_envelope_item *item, void *context) {
    reading *self = context;
    bool is_one = cm_str_is(item->type, "session");
    if (!is_one && !cm_str_is(item->type, "sessions"))
        return;
    CM_SCOPED(cm_arena) arena = {0};
    const cm_json_node *node =
        item->payload.size > LARGEST_ITEM
            ? NULL
            : cm_json_tree_read(self->json, item->payload, (const char *const[]){NULL}, &arena,
                                &(cm_error){0});
    cm_sessions each = {.project = self->request->parameter};
    if (node) {
        each.release = cm_json_text_at(node, "attrs.release");
        each.environment = cm_mask_text(cm_json_text_at(node, "attrs.environment"), &arena);
    }
    if (!each.release.size || (is_one && !read_hour(node, &each.hour)) ||
        CM_MAX(each.project.size, CM_MAX(each.release.size, each.environment.size)) >
            CM_MAX_NAME_BYTES) {
        self->unusable++;
        return;
    }
    if (self->counts.count < CM_MOST_REPORTS_A_REQUEST) {
        each.release = cm_arena_copy(&self->request->arena, each.release);
        each.environment = cm_arena_copy(&self->request->arena, each.environment);
    }
    cm_str sid = cm_json_text_at(node, "sid");
    each.id = sid.size ? id_of_session(sid) : id_of_unnamed(self, item->payload);
    if (is_one) {
        each.count = 1;
        each.crashed = cm_str_is_nocase(cm_json_text_at(node, "status"), "crashed");
        add(self, each);
    } else {
        add_sums(self, cm_json_at(node, "aggregates"), each);
    }
}

bool cm_keep_sessions(const cm_services *services, cm_request *request, bool has_crash) {
    CM_AUTO(cm_json) json = cm_json_create();
    reading self = {.json = json, .request = request};
    cm_arena *arena = &request->arena;
    cm_error err; // What is wrong with the envelope, the reader of its report says.
    (void)cm_envelope_walk(json, cm_buf_str(&request->body), arena,
                           (cm_json_field[]){{"sent_at", &self.sent_at}, {0}}, read_item, &self,
                           &err);
    *cm_metrics_counter(
        "Sentry sessions that could not be counted, as for want of a release or a time.",
        "crashmill_intake_unusable_sessions_total") += self.unusable;
    size_t count = self.counts.count;
    cm_raw_report *messages = CM_ARENA_NEW(arena, cm_raw_report, count);
    for (size_t i = 0; i < count; i++) {
        CM_SCOPED(cm_buf) text = {0};
        cm_sessions_write(&self.counts.items[i], &text);
        cm_str body = cm_arena_copy(arena, cm_buf_str(&text));
        cm_str id = cm_arena_copy(arena, cm_str_of(cm_hash_to_hex(cm_hash_str(body)).text));
        messages[i] = (cm_raw_report){
            {.id = id, .project = request->parameter}, body, CM_TOPIC_SESSIONS, has_crash};
    }
    free(self.counts.items);
    return !count ||
           cm_report_sink_keep_all(services->sink, messages, count,
                                   CM_ARENA_NEW(arena, bool, count), &err) ||
           cm_request_refuse(request, &err);
}
