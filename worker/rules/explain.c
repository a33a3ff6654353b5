#include "rules/explain.h"

#include "base/text.h"
#include "render/text.h"
#include "result/writer.h"

typedef struct {
    const char *word, *why;
} wording;

static const wording wordings[CM_DECISION_COUNT] = {
    [CM_DECISION_COUNTS] = {"counts", "would count"},
    [CM_DECISION_SIGNED] = {"signed", "in the signature"},
    [CM_DECISION_IN_HANDLER] = {"crash_handler", "part of the crash handler"},
    [CM_DECISION_ENTERS_HANDLER] = {"trampoline", "the way into the crash handler"},
    [CM_DECISION_LIKELY_ENTERS_HANDLER] =
        {"trampoline", "has no symbols, and looks like the way into a crash handler"},
    [CM_DECISION_CALLS_HANDLER] = {"calls_handler", "all above it handles the crash"},
    [CM_DECISION_BAD_CALL] = {"bad_call", "no code lies here, so its caller used a bad pointer"},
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
static const wording blame_wordings[CM_BLAME_COUNT] = {
    [CM_BLAME_CULPRIT] = {"culprit", "the culprit"},
    [CM_BLAME_IN_FAMILY] = {"in_family", "part of the family"},
    [CM_BLAME_HELPER] = {"helper", "not blamed"},
    [CM_BLAME_LIBRARY] = {"library", "not blamed: it is the standard library's"},
    [CM_BLAME_FATAL_HELPER] = {"fatal_helper", "not blamed: by its name, it only ends the program"},
    [CM_BLAME_SHORT_IN_HEADER] = {"short_helper", "not blamed: it is a short function in a header"},
    [CM_BLAME_FIRST_USE] =
        {"first_use", "not blamed: a fault in a function's first lines points to a bad argument"},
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
    if (call->blame)
        cm_buf_printf(out, "; %s", blame_wordings[call->blame].why);
    if (call->blame == CM_BLAME_HELPER) {
        cm_buf_add(out, ": ");
        cm_glob_describe(call->blame_rule, out);
    }
    if (is_unresolved &&
        (call->decision == CM_DECISION_UNTRUSTED || call->decision == CM_DECISION_SKIPPED)) {
        cm_buf_add(out, ": ");
        cm_explain_frame(result->crash, each->at.frame, out);
    }
}

// It shares members with results, so it is written with their writer.
static void add_json_row(const cm_result *result, const row *each, cm_buf *out) {
    const cm_image *image = cm_frame_image(result->crash, each->at.frame);
    CM_SCOPED(cm_buf) text = {0};
    cm_buf_printf(out, "%s{\"kept\":%s,\"decision\":\"%s\"", each->at.number ? "," : "",
                  is_kept(each) ? "true" : "false", each->says.word);
    cm_text_add_json_field(out, "image", image ? image->name : (cm_str){0});
    if (each->at.location) {
        cm_buf_add_char(out, ',');
        cm_result_write_location(each->at.chain, each->at.depth, out);
    }
    if (each->call)
        cm_text_add_json_field(out, "normalised", each->call->target.name);
    if (each->call && each->call->place)
        cm_buf_printf(out, ",\"place\":%u", each->call->place);
    if (each->call && each->call->blame)
        cm_buf_printf(out, ",\"blame\":\"%s\"", blame_wordings[each->call->blame].word);
    if (each->call && each->call->rule)
        cm_glob_describe(each->call->rule, &text);
    cm_text_add_json_field(out, "rule", cm_buf_str(&text));
    text.size = 0;
    add_reason(result, each, &text);
    cm_text_add_json_field(out, "why", cm_buf_str(&text));
    cm_buf_add_char(out, '}');
}

static void add_text_row(const cm_result *result, const row *each, cm_buf *out) {
    CM_SCOPED(cm_buf) reason = {0};
    add_reason(result, each, &reason);
    cm_buf_printf(out, "  #%-3zu %-8s ", each->at.number, is_kept(each) ? "kept" : "dropped");
    cm_render_call_text(result->crash, &each->at, out);
    cm_buf_printf(out, "\n%18s", "");
    cm_text_add_printable(out, cm_buf_str(&reason));
    cm_buf_add_char(out, '\n');
}

static void add_rows(const cm_result *result, bool as_json, cm_buf *out) {
    const cm_thread *thread = &result->crash->threads[result->crash->crashed];
    const cm_decisions *decisions = &result->decisions;
    for (row each = {0}; cm_thread_next_call(thread, &each.at);) {
        bool is_sure = each.at.frame_index < decisions->sure_frames;
        bool was_seen = is_sure && each.at.number < decisions->count;
        each.call = was_seen ? &decisions->calls[each.at.number] : NULL;
        each.says = was_seen                                        ? wordings[each.call->decision]
                    : is_sure                                       ? unread
                    : each.at.frame_index == decisions->sure_frames ? first_guess
                                                                    : after_guess;
        (as_json ? add_json_row : add_text_row)(result, &each, out);
    }
}

void cm_explain_decisions(const cm_result *result, bool as_json, cm_buf *out) {
    const cm_crash *crash = result->crash;
    CM_SCOPED(cm_buf) doubt = {0};
    if (result->verdict.provisional)
        cm_explain_verdict(result, &doubt);
    if (as_json) {
        cm_buf_add(out, "{\"id\":");
        cm_text_add_json(out, crash->origin.id);
        cm_text_add_json_field(out, "project", crash->origin.project);
        cm_result_write_verdict(result, out);
        cm_text_add_json_field(out, "doubt", cm_buf_str(&doubt));
        cm_buf_add(out, ",\"frames\":[");
    } else {
        cm_render_summary_text(result, out);
        cm_render_field_text("doubt", cm_buf_str(&doubt), out);
        cm_render_field_text("rules", result->rules, out);
        cm_buf_add_char(out, '\n');
    }
    if (crash->thread_count)
        add_rows(result, as_json, out);
    cm_buf_add(out, as_json ? "]}" : "");
}
