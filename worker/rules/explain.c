#include "rules/explain.h"

#include "base/json_out.h"
#include "base/text.h"
#include "mask/text.h"
#include "render/text.h"

typedef struct {
    const char *word, *why;
} wording;

static const wording wordings[CM_DECISION_COUNT] = {
    [CM_DECISION_COUNTS] = {"counts", "would count"},
    [CM_DECISION_SIGNED] = {"signed", "in the signature"},
    [CM_DECISION_IN_HANDLER] = {"crash_handler", "part of the crash handler"},
    [CM_DECISION_ENTERS_HANDLER] = {"trampoline", "the way into the crash handler"},
    [CM_DECISION_BEFORE_START] = {"before_start", "before the start"},
    [CM_DECISION_STARTER] = {"starter", "starts the thread or process"},
    [CM_DECISION_BELOW_ENTRY] = {"below_entry", "below the entry point"},
    [CM_DECISION_GUESS] = {"guess", "a guess, found by scanning the stack"},
    [CM_DECISION_SYSTEM] = {"system", "system code"},
    [CM_DECISION_UNMAPPED] = {"unmapped", "in no image: noise-unmapped"},
    [CM_DECISION_NOISE] = {"noise", "noise"},
    [CM_DECISION_UNTRUSTED] = {"untrusted", "unresolved, and among the first four that count"},
    [CM_DECISION_SKIPPED] = {"skipped", "unresolved, after the first four that count"},
    [CM_DECISION_REPEAT] = {"repeat", "repeats the frames above it"},
    [CM_DECISION_OUTSIDE_CYCLE] = {"outside_cycle",
                                   "after a stack overflow, one cycle alone counts"},
    [CM_DECISION_TOO_DEEP] = {"too_deep", "past the signature's depth"},
};
static const wording first_guess = {"guess", "the walk is not sure of this caller"},
                     after_guess = {"after_guess", "rests on a guess above it"},
                     unread = {"too_deep", "past the frames that are read"};

typedef struct {
    cm_call_cursor at;
    const cm_call *call; // NULL where the signer did not see it.
    wording says;
} row;

static bool is_kept(const row *each) {
    return each->call && each->call->decision <= CM_DECISION_SIGNED;
}

static void add_reason(const cm_result *result, const row *each, cm_buf *out) {
    const cm_call *call = each->call;
    bool is_unresolved = call && !call->target.name.size;
    cm_buf_add(out, each->says.why);
    if (!call)
        return;
    if (call->place) {
        cm_buf_add(out, " as ");
        cm_buf_add_str(out, result->verdict.names[call->place - 1]);
    }
    if (call->rule) {
        cm_buf_add(out, ": ");
        cm_glob_describe(call->rule, out);
    } else if (is_kept(each) && call->system_rule) {
        cm_buf_add(out, ": system code, and nothing else is left");
    }
    if (is_unresolved &&
        (call->decision == CM_DECISION_UNTRUSTED || call->decision == CM_DECISION_SKIPPED)) {
        cm_buf_add(out, ": ");
        cm_explain_frame(result->crash, each->at.frame, out);
    }
}

// As in a result, an empty text is left out.
static void set_text(json_t *object, const char *key, cm_str text) {
    if (text.size)
        json_object_set_new(object, key, cm_json_string(text));
}

static void set_location(json_t *object, const cm_call_cursor *at) {
    CM_SCOPED(cm_arena) arena = {0};
    cm_str file = at->location->file;
    json_object_set_new(object, "function", cm_json_string(at->location->function));
    set_text(object, "file", at->chain->is_reported ? cm_mask_text(file, &arena) : file);
    if (at->location->line)
        json_object_set_new(object, "line", json_integer(at->location->line));
    if (at->is_inline || at->chain->ambiguous)
        json_object_set_new(object, at->is_inline ? "inline" : "ambiguous", json_true());
}

static json_t *row_json(const cm_result *result, const row *each, cm_str reason) {
    const cm_image *image = cm_frame_image(result->crash, each->at.frame);
    const cm_call call = each->call ? *each->call : (cm_call){0};
    json_t *object = json_pack("{sbss}", "kept", is_kept(each), "decision", each->says.word);
    if (image)
        set_text(object, "image", image->name);
    if (each->at.location)
        set_location(object, &each->at);
    set_text(object, "normalised", call.target.name);
    if (call.place)
        json_object_set_new(object, "place", json_integer(call.place));
    CM_SCOPED(cm_buf) rule = {0};
    if (call.rule)
        cm_glob_describe(call.rule, &rule);
    set_text(object, "rule", cm_buf_str(&rule));
    set_text(object, "why", reason);
    return object;
}

static void add_text_row(const cm_result *result, const row *each, cm_str reason, cm_buf *out) {
    cm_buf_printf(out, "  #%-3zu %-8s ", each->at.number, is_kept(each) ? "kept" : "dropped");
    cm_render_call_text(result->crash, &each->at, out);
    cm_buf_printf(out, "\n%18s", "");
    cm_text_add_printable(out, reason);
    cm_buf_add_char(out, '\n');
}

// Adds them to `list`, or as text if that is NULL.
static void add_rows(const cm_result *result, json_t *list, cm_buf *out) {
    const cm_crash *crash = result->crash;
    const cm_decisions *decisions = &result->decisions;
    for (row each = {0};
         crash->thread_count && cm_thread_next_call(&crash->threads[crash->crashed], &each.at);) {
        bool is_sure = each.at.frame_index < decisions->sure_frames;
        bool was_seen = is_sure && each.at.number < decisions->count;
        each.call = was_seen ? &decisions->calls[each.at.number] : NULL;
        each.says = was_seen                                        ? wordings[each.call->decision]
                    : is_sure                                       ? unread
                    : each.at.frame_index == decisions->sure_frames ? first_guess
                                                                    : after_guess;
        CM_SCOPED(cm_buf) reason = {0};
        add_reason(result, &each, &reason);
        if (list)
            json_array_append_new(list, row_json(result, &each, cm_buf_str(&reason)));
        else
            add_text_row(result, &each, cm_buf_str(&reason), out);
    }
}

static json_t *failure_json(const cm_result *result) {
    const cm_crash *crash = result->crash;
    const cm_verdict *verdict = &result->verdict;
    CM_SCOPED(cm_buf) text = {0};
    cm_explain_verdict(result, &text);
    json_t *object = json_pack("{ss}", "reason", cm_failure_name(verdict->failure));
    set_text(object, "message", cm_buf_str(&text));
    if (!cm_failure_has_frame(verdict->failure))
        return object;
    json_object_set_new(object, "frame", json_integer(verdict->failed_frame));
    const cm_image *image =
        cm_frame_image(crash, &crash->threads[crash->crashed].frames[verdict->failed_frame]);
    if (image) {
        text.size = 0;
        cm_buf_add_lower(&text, image->id);
        set_text(object, "image", cm_str_clip(image->name, CM_MAX_NAME_BYTES));
        set_text(object, "image_id", cm_buf_str(&text));
    }
    if (verdict->lacks_rules)
        json_object_set_new(object, "lacks_rules", json_true());
    return object;
}

// The verdict's members are those of a result.
static json_t *decisions_json(const cm_result *result, cm_str doubt) {
    const cm_verdict *verdict = &result->verdict;
    json_t *object = json_pack("{so}", "id", cm_json_string(result->crash->origin.id));
    set_text(object, "project", result->crash->origin.project);
    json_object_update_new(
        object, verdict->failure
                    ? json_pack("{sssnsnso}", "bucket", "symbolication_failure", "signature_id",
                                "family_id", "failure", failure_json(result))
                    : json_pack("{ssssss}", "bucket", "cluster", "signature_id",
                                verdict->signature_id, "family_id", verdict->family_id));
    json_t *names = json_array(), *frames = json_array();
    for (size_t i = 0; i < verdict->name_count; i++)
        json_array_append_new(names, cm_json_string(verdict->names[i]));
    json_object_set_new(object, "signature", names);
    set_text(object, "rules", result->rules);
    if (verdict->provisional)
        json_object_set_new(object, "provisional", json_true());
    set_text(object, "doubt", doubt);
    add_rows(result, frames, NULL);
    json_object_set_new(object, "frames", frames);
    return object;
}

void cm_explain_decisions(const cm_result *result, bool as_json, cm_buf *out) {
    CM_SCOPED(cm_buf) doubt = {0};
    if (result->verdict.provisional)
        cm_explain_verdict(result, &doubt);
    if (as_json) {
        cm_json_append(out, decisions_json(result, cm_buf_str(&doubt)));
        return;
    }
    cm_render_summary_text(result, out);
    cm_render_field_text("doubt", cm_buf_str(&doubt), out);
    cm_render_field_text("family",
                         cm_str_of(result->verdict.failure ? "" : result->verdict.family_id), out);
    cm_render_field_text("rules", result->rules, out);
    cm_buf_add_char(out, '\n');
    add_rows(result, NULL, out);
}
