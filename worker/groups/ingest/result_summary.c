#include "groups/ingest/result_summary.h"

#include "base/clock.h"
#include "groups/db/db.h"
#include "signature/replay.h"

enum { MOST_IMAGES = 64 };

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

static bool is_recent(int64_t time, int64_t now) {
    return time && time >= now - 360L * CM_DAY && time <= now + CM_HOUR;
}

// The clock that gave `seen_at` may be wrong, so two others that agree overrule it.
static void set_times(const cm_crash *crash, int64_t seen_at, cm_result_summary *summary) {
    const int64_t year_2100 = 4102444800;
    int64_t happened = time_of(crash->timestamp), received = time_of(crash->origin.received_at);
    int64_t now = cm_db_now();
    if (is_recent(happened, now) || is_recent(received, now))
        seen_at = CM_MIN(seen_at, now);
    if (CM_MIN(happened, received) > seen_at + CM_HOUR && received < year_2100)
        seen_at = CM_MIN(happened, received);
    // Nothing in a result can have happened after it was seen.
    summary->seen_at = seen_at;
    summary->timestamp = happened <= seen_at + CM_HOUR ? happened : 0;
    summary->received_at = received <= seen_at + CM_HOUR ? received : 0;
}

static void set_tags(const cm_crash *crash, cm_arena *arena, cm_result_summary *summary) {
    cm_tag *tags = CM_ARENA_NEW(arena, cm_tag, crash->tag_count + 2);
    summary->tags = tags;
    for (size_t i = 0; i < crash->tag_count; i++)
        tags[summary->tag_count++] = crash->tags[i];
    tags[summary->tag_count++] = (cm_tag){CM_LITERAL("os"), crash->os};
    tags[summary->tag_count++] = (cm_tag){CM_LITERAL("arch"), crash->arch};
}

static void add_image(const cm_image *image, const cm_image *blamed, cm_result_summary *summary) {
    for (size_t i = 0; i < summary->image_count; i++)
        if (cm_str_equal(summary->images[i].name, image->name) &&
            cm_str_equal(summary->images[i].id, image->id))
            return;
    bool is_blamed = blamed && cm_str_equal(image->id, blamed->id) &&
                     (image->id.size || cm_str_equal(image->name, blamed->name));
    summary->images[summary->image_count++] = (cm_result_summary_image){
        image->name, image->id, cm_str_of(cm_symbols_state_name(image->symbols->state)), is_blamed};
}

static void add_images(cm_json *json, cm_str text, const cm_result *result, cm_arena *arena,
                       cm_result_summary *summary) {
    const cm_stated *stated = result->stated;
    const cm_image named = {.name = stated->blamed_name, .id = stated->blamed_id};
    const cm_image *blamed = named.name.size || named.id.size ? &named : NULL;
    cm_result whole;
    if (!stated->has_blame && cm_failure_has_frame(result->verdict.failure) &&
        cm_result_read(json, text, CM_RESULT_WHOLE, arena, &whole, &(cm_error){0}))
        blamed = cm_replay_blame(*whole.crash, whole.verdict.failure, arena);
    const cm_crash *crash = result->crash;
    summary->images = CM_ARENA_NEW(arena, cm_result_summary_image, crash->image_count);
    for (size_t i = 0; i < crash->image_count && summary->image_count < MOST_IMAGES; i++)
        if (crash->images[i].symbols->state != CM_SYMBOLS_FOUND)
            add_image(&crash->images[i], blamed, summary);
}

static bool read_summary(cm_json *json, cm_str text, cm_result_parts parts, int64_t seen_at,
                         cm_arena *arena, cm_result_summary *summary, cm_error *err) {
    cm_result result;
    if (!cm_result_read(json, text, parts, arena, &result, err))
        return false;
    const cm_stated *stated = result.stated;
    const cm_crash *crash = result.crash;
    if (stated->is_refusal && !stated->schema.size)
        return cm_fail(err, CM_NO_CRASH, "a refused report");
    if (cm_str_starts(stated->schema, CM_RESULT_SCHEMA_FAMILY) &&
        !cm_str_is(stated->schema, CM_RESULT_SCHEMA))
        return cm_fail(err, CM_UNSUPPORTED, "the schema %.*s is newer than this crashmill",
                       CM_STR_ARG(stated->schema));
    if (!stated->signature_id.size && !stated->failure_reason.size)
        return cm_fail(err, CM_UNSUPPORTED,
                       "not a result: it has no signature_id and no failure; "
                       "'crashmill symbolicate --json' makes results of reports");
    if (!crash->origin.id.size)
        return cm_fail(err, CM_MALFORMED, "the result has no id");
    *summary = (cm_result_summary){
        .id = crash->origin.id,
        .project = crash->origin.project,
        .release = crash->origin.release,
        .user = result.user_hash,
        .reason = crash->reason,
        .message = crash->message,
        .kind = crash->kind,
        .names = result.verdict.names,
        .name_count = result.verdict.name_count,
        .rules = result.rules,
        .family = cm_str_or(stated->family_id, stated->signature_id),
        .culprit = result.verdict.culprit,
        .has_fingerprint = result.crash->fingerprint_count > 0,
        .name = cm_str_or(stated->signature_id, stated->failure_reason),
    };
    set_times(crash, seen_at, summary);
    set_tags(crash, arena, summary);
    if (stated->signature_id.size) {
        summary->rank = result.verdict.provisional ? CM_RANK_PROVISIONAL : CM_RANK_FINAL;
        return true;
    }
    summary->family = cm_arena_copy(arena, cm_str_of(result.verdict.unresolved_id));
    summary->culprit = (cm_culprit){.image = stated->blamed_name, .image_id = stated->blamed_id};
    add_images(json, text, &result, arena, summary);
    return true;
}

bool cm_result_summary_read(cm_json *json, cm_str text, int64_t seen_at, cm_arena *arena,
                            cm_result_summary *summary, cm_error *err) {
    return read_summary(json, text, CM_RESULT_NO_STACKS, seen_at, arena, summary, err);
}

bool cm_result_summary_read_head(cm_json *json, cm_str text, int64_t seen_at, cm_arena *arena,
                                 cm_result_summary *summary, cm_error *err) {
    return read_summary(json, text, CM_RESULT_HEAD, seen_at, arena, summary, err);
}
