#include "mask/crash.h"

#include "base/memory.h"
#include "mask/names.h"
#include "mask/text.h"

// Sentry's SDKs hand Crashpad their whole event, with its user, as annotations.
static bool holds_sentry_event(cm_str key) {
    static const char *const harmless[] = {"sentry[release]", "sentry[environment]", "sentry[dist]",
                                           "sentry[tags][", NULL};
    return cm_str_is(key, "sentry") || cm_str_starts(key, "sentry__") ||
           cm_str_starts(key, "__sentry") ||
           (cm_str_starts(key, "sentry[") && !cm_str_starts_any(key, harmless));
}

// `ip` is also the name of the instruction pointer.
static bool is_private(cm_tag tag) {
    return cm_str_is_nocase(tag.key, "ip") ? !cm_str_starts(tag.value, "0x")
                                           : cm_name_is_private(tag.key);
}

static void mask_tags(cm_crash *crash, cm_arena *arena) {
    const cm_tag *given = crash->tags;
    size_t count = crash->tag_count;
    crash->tag_count = 0;
    for (size_t i = 0; i < count; i++) {
        cm_tag tag = given[i];
        if (holds_sentry_event(tag.key))
            continue;
        tag.value = is_private(tag) ? cm_str_of(CM_MASKED_SECRET) : cm_mask_text(tag.value, arena);
        tag.key = cm_mask_text(tag.key, arena);
        size_t at = crash->tag_count++;
        if (memcmp(&tag, &crash->tags[at], sizeof tag) == 0)
            continue;
        if (crash->tags == given) // Most crashes need no copy.
            crash->tags = cm_arena_duplicate(arena, given, count * sizeof tag);
        crash->tags[at] = tag;
    }
}

static void mask_threads(cm_crash *crash, cm_arena *arena) {
    const cm_thread *given = crash->threads;
    for (size_t i = 0; i < crash->thread_count; i++) {
        cm_str name = cm_mask_text(given[i].name, arena);
        cm_str id = given[i].id_is_number ? given[i].id : cm_mask_text(given[i].id, arena);
        if (name.data == given[i].name.data && id.data == given[i].id.data)
            continue;
        if (crash->threads == given)
            crash->threads = cm_arena_duplicate(arena, given, crash->thread_count * sizeof *given);
        crash->threads[i].name = name;
        crash->threads[i].id = id;
    }
}

static void mask_context(cm_crash *crash, cm_arena *arena) {
    const cm_breadcrumb *crumbs = crash->breadcrumbs;
    const cm_str *parts = crash->fingerprint;
    crash->breadcrumbs = CM_ARENA_NEW(arena, cm_breadcrumb, crash->breadcrumb_count);
    crash->fingerprint = CM_ARENA_NEW(arena, cm_str, crash->fingerprint_count);
    for (size_t i = 0; i < crash->breadcrumb_count; i++)
        crash->breadcrumbs[i] = (cm_breadcrumb){
            cm_mask_text(crumbs[i].timestamp, arena), cm_mask_text(crumbs[i].category, arena),
            cm_mask_text(crumbs[i].level, arena), cm_mask_text(crumbs[i].message, arena)};
    for (size_t i = 0; i < crash->fingerprint_count; i++)
        crash->fingerprint[i] = cm_mask_text(parts[i], arena);
}

cm_crash cm_mask_crash(const cm_crash *crash, cm_arena *arena) {
    cm_crash masked = *crash;
    cm_str *texts[] = {&masked.reason, &masked.message,   &masked.os,
                       &masked.arch,   &masked.timestamp, &masked.origin.received_at};
    for (size_t i = 0; i < CM_COUNT(texts); i++)
        *texts[i] = cm_mask_text(*texts[i], arena);
    mask_tags(&masked, arena);
    mask_threads(&masked, arena);
    if (masked.breadcrumb_count || masked.fingerprint_count)
        mask_context(&masked, arena);
    return masked;
}
