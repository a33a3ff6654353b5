#include "groups/ingest/result_summary.h"

#include "base/clock.h"
#include "base/text.h"
#include "groups/db/db.h"

enum { MOST_SAMPLE_FRAMES = 128, LONGEST_SAMPLE_TEXT = 2048 };

typedef struct {
    cm_json *json;
    cm_arena *arena;
    cm_result_summary *entry;
    cm_str schema, timestamp, received_at, provisional, failure, message;
    bool is_refusal;
} reading;

static bool take_field(const cm_json_value *value, void *fields) {
    return value->type == CM_JSON_NULL || cm_json_pick_field(value, fields);
}

static bool take_image(const cm_json_value *value, void *context) {
    reading *self = context;
    cm_result_summary *entry = self->entry;
    cm_result_summary_image image = {0};
    cm_json_field fields[] = {
        {"name", &image.name}, {"id", &image.id}, {"symbols", &image.symbols}, {0}};
    if (value->type == CM_JSON_OBJECT && !cm_json_enter(self->json, value, take_field, fields))
        return false;
    if (!image.symbols.size || cm_str_is(image.symbols, "found") ||
        entry->image_count == CM_ENTRY_MOST_IMAGES)
        return true;
    for (size_t i = 0; i < entry->image_count; i++)
        if (cm_str_equal(entry->images[i].name, image.name) &&
            cm_str_equal(entry->images[i].id, image.id))
            return true;
    if (!entry->images)
        entry->images = cm_arena_take(self->arena, CM_ENTRY_MOST_IMAGES * sizeof image);
    entry->images[entry->image_count++] = image;
    return true;
}

static bool take_container(reading *self, const cm_json_value *value) {
    cm_json_field fields[] = {{"reason", &self->failure}, {"message", &self->message}, {0}};
    self->is_refusal |= cm_json_key_is(value, "error");
    if (cm_json_key_is(value, "failure"))
        return cm_json_enter(self->json, value, take_field, fields);
    bool is_grouped = self->entry->name.size;
    return is_grouped || !cm_json_key_is(value, "images") ||
           cm_json_enter(self->json, value, take_image, self);
}

static bool take_member(const cm_json_value *value, void *context) {
    reading *self = context;
    cm_result_summary *entry = self->entry;
    if (!cm_json_is_scalar(value))
        return take_container(self, value);
#define TAKE(key, field)                                                                           \
    if (value->type != CM_JSON_NULL && cm_json_key_is(value, key))                                 \
    (field) = value->text
    TAKE("schema", self->schema);
    TAKE("timestamp", self->timestamp);
    TAKE("received_at", self->received_at);
    TAKE("provisional", self->provisional);
    TAKE("id", entry->id);
    TAKE("project", entry->project);
    TAKE("release", entry->release);
    TAKE("user", entry->user);
    TAKE("reason", entry->reason);
    TAKE("rules", entry->rules);
    TAKE("signature_id", entry->name);
    TAKE("family_id", entry->family);
#undef TAKE
    return true;
}

// Also reads seconds or milliseconds since 1970. 0 is no time.
static int64_t time_of(cm_str text) {
    const uint64_t year_5000 = 95617584000;
    int64_t seconds = 0;
    uint64_t number;
    cm_str rest = text;
    if (cm_str_to_decimal(cm_str_cut(&rest, "."), &number))
        seconds = (int64_t)CM_MIN(number < year_5000 ? number : number / 1000, year_5000);
    else if (text.size)
        cm_clock_parse(text, &seconds);
    return seconds > 0 && seconds < (int64_t)year_5000 ? seconds : 0;
}

// Nothing in a result can have happened after it was seen, whatever a clock said.
static int64_t time_before(int64_t seen_at, cm_str text) {
    int64_t time = time_of(text);
    return time <= seen_at + CM_HOUR ? time : 0;
}

static void blame(const reading *self) {
    CM_SCOPED(cm_buf) words = {0}, message = {0};
    cm_buf_add_str(&message, self->message);
    cm_buf_add_char(&message, ' ');
    for (size_t i = 0; i < self->entry->image_count; i++) {
        cm_result_summary_image *image = &self->entry->images[i];
        words.size = 0;
        cm_buf_add_char(&words, ' ');
        cm_buf_add_str(&words, image->id.size ? image->id : image->name);
        size_t at = cm_str_find(cm_buf_str(&message), cm_buf_cstr(&words));
        image->is_blamed = at < message.size && cm_is_one_of(message.data[at + words.size], " :,");
    }
}

// Quotes within a string are escaped and tags are strings, so only the member itself can match.
// Only a failure's images are needed.
cm_str cm_result_summary_without_stacks(cm_str result, cm_arena *arena) {
    size_t size = cm_str_find(result, ",\"images\":[");
    if (!cm_str_holds(cm_str_head(result, size), ",\"signature\":[\""))
        size = cm_str_find(result, ",\"threads\":[");
    if (size == result.size)
        return result;
    char *head = cm_arena_duplicate(arena, result.data, size + 1);
    head[size] = '}';
    return (cm_str){head, size + 1};
}

bool cm_result_summary_read(cm_json *json, cm_str result, int64_t seen_at, cm_arena *arena,
                            cm_result_summary *entry, cm_error *err) {
    *entry = (cm_result_summary){0};
    reading self = {.json = json, .arena = arena, .entry = entry};
    if (!cm_json_read_object(json, result, arena, take_member, &self, err))
        return false;
    if (self.is_refusal && !self.schema.size)
        return cm_fail(err, CM_NO_CRASH, "a refused report");
    if (cm_str_starts(self.schema, "crashmill.result/") &&
        !cm_str_is(self.schema, "crashmill.result/1"))
        return cm_fail(err, CM_UNSUPPORTED, "the schema %.*s is newer than this crashmill",
                       CM_STR_ARG(self.schema));
    if (!entry->name.size && !self.failure.size)
        return cm_fail(err, CM_UNSUPPORTED,
                       "not a result: it has no signature_id and no failure; "
                       "'crashmill symbolicate --json' makes results of reports");
    if (!entry->id.size)
        return cm_fail(err, CM_MALFORMED, "the result has no id");
    if (entry->name.size) {
        entry->rank = cm_str_is(self.provisional, "true") ? CM_RANK_PROVISIONAL : CM_RANK_FINAL;
        entry->family = cm_str_or(entry->family, entry->name);
        entry->image_count = 0;
    } else {
        entry->name = self.failure;
        blame(&self);
    }
    entry->timestamp = time_before(seen_at, self.timestamp);
    entry->received_at = time_before(seen_at, self.received_at);
    return true;
}

static bool is_among(cm_str key, const cm_str *keys) {
    while (keys->size && !cm_str_equal(key, *keys))
        keys++;
    return keys->size;
}

// Leaves the object open, after a member or its brace.
static void add_scalars(const cm_json_node *object, const cm_str *keys, cm_buf *out) {
    cm_buf_add_char(out, '{');
    for (uint32_t i = 0, added = 0; i < object->count; i++) {
        const cm_json_node *member = &object->items[i];
        if (member->type == CM_JSON_NULL || member->type >= CM_JSON_ARRAY ||
            !is_among(member->key, keys))
            continue;
        cm_buf_add(out, added++ ? ",\"" : "\"");
        cm_buf_add_str(out, member->key);
        cm_buf_add(out, "\":");
        if (member->type == CM_JSON_BOOL ||
            (member->type == CM_JSON_NUMBER && cm_str_to_decimal(member->text, &(uint64_t){0})))
            cm_buf_add_str(out, member->text);
        else
            cm_text_add_json(out, cm_str_clip(member->text, LONGEST_SAMPLE_TEXT));
    }
}

void cm_result_summary_add_sample(const cm_json_node *result, cm_buf *out) {
    static const cm_str of_result[] = {CM_LITERAL("id"),          CM_LITERAL("release"),
                                       CM_LITERAL("arch"),        CM_LITERAL("os"),
                                       CM_LITERAL("reason"),      CM_LITERAL("message"),
                                       CM_LITERAL("rules"),       CM_LITERAL("fault_address"),
                                       CM_LITERAL("provisional"), {0}};
    static const cm_str of_frame[] = {CM_LITERAL("image"),
                                      CM_LITERAL("offset"),
                                      CM_LITERAL("status"),
                                      CM_LITERAL("function"),
                                      CM_LITERAL("file"),
                                      CM_LITERAL("line"),
                                      CM_LITERAL("trust"),
                                      CM_LITERAL("inline"),
                                      CM_LITERAL("address"),
                                      CM_LITERAL("ambiguous"),
                                      {0}};
    const cm_json_node *threads = cm_json_at(result, "threads");
    const cm_json_node *crashed = threads->count ? threads->items : threads;
    for (uint32_t i = threads->count; i--;)
        if (cm_json_true_at(&threads->items[i], "crashed"))
            crashed = &threads->items[i];
    const cm_json_node *frames = cm_json_at(crashed, "frames");
    add_scalars(result, of_result, out);
    cm_buf_add(out, out->data[out->size - 1] == '{' ? "\"frames\":[" : ",\"frames\":[");
    for (uint32_t i = 0; i < CM_MIN(frames->count, MOST_SAMPLE_FRAMES); i++) {
        cm_buf_add(out, i ? "," : "");
        add_scalars(&frames->items[i], of_frame, out);
        cm_buf_add_char(out, '}');
    }
    cm_buf_add_char(out, ']');
    if (frames->count > MOST_SAMPLE_FRAMES || cm_json_true_at(crashed, "truncated"))
        cm_buf_add(out, ",\"truncated\":true");
    cm_text_add_json_field(
        out, "failure",
        cm_str_clip(cm_json_text_at(result, "failure.message"), LONGEST_SAMPLE_TEXT));
    cm_buf_add_char(out, '}');
}

void cm_result_summary_add_signature(const cm_json_node *result, cm_buf *out) {
    const cm_json_node *names = cm_json_at(result, "signature");
    cm_buf_add_char(out, '[');
    for (uint32_t i = 0; i < names->count; i++) {
        cm_buf_add(out, i ? "," : "");
        cm_text_add_json(out, names->items[i].text);
    }
    cm_buf_add_char(out, ']');
}

cm_str cm_result_summary_bare_name(cm_str name) {
    size_t at = cm_str_find(name, "!");
    return at == name.size || cm_str_ends(cm_str_head(name, at), "operator")
               ? name
               : cm_str_skip(name, at + 1);
}
