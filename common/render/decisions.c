#include "render/decisions.h"

#include "base/text.h"
#include "render/call_chain.h"

typedef struct {
    const char *word, *why;
} wording;

static const wording fates[CM_DECISION_COUNT] = {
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
    size_t number, frame;
    uint32_t depth;
    const cm_call *call; // NULL where the signer did not see it.
    wording says;
} row;

static bool is_kept(const row *each) {
    return each->call && each->call->decision <= CM_DECISION_SIGNED;
}

static void add_reason(const cm_result *result, const row *each, cm_buf *out) {
    const cm_crash *crash = result->crash;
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
        cm_unwind_rule_describe(call->rule, out);
    } else if (is_kept(each) && call->system_rule) {
        cm_buf_add(out, ": system code, and nothing else is left");
    }
    if (is_unresolved &&
        (call->decision == CM_DECISION_UNTRUSTED || call->decision == CM_DECISION_SKIPPED)) {
        cm_buf_add(out, ": ");
        cm_explain_frame(crash, &crash->threads[crash->crashed].frames[each->frame], out);
    }
}

static void add_json_row(const cm_result *result, const row *each, cm_buf *out) {
    const cm_thread *thread = &result->crash->threads[result->crash->crashed];
    const cm_image *image = cm_frame_image(result->crash, &thread->frames[each->frame]);
    const cm_inline_chain *chain = &thread->chains[each->frame];
    CM_SCOPED(cm_buf) text = {0};
    cm_buf_printf(out, "%s{\"kept\":%s,\"decision\":\"%s\"", each->number ? "," : "",
                  is_kept(each) ? "true" : "false", each->says.word);
    cm_text_add_json_field(out, "image", image ? image->name : (cm_str){0});
    if (chain->depth) {
        cm_buf_add_char(out, ',');
        cm_render_location_json(chain, each->depth, out);
    }
    if (each->call)
        cm_text_add_json_field(out, "normalised", each->call->target.name);
    if (each->call && each->call->place)
        cm_buf_printf(out, ",\"place\":%u", each->call->place);
    if (each->call && each->call->rule)
        cm_unwind_rule_describe(each->call->rule, &text);
    cm_text_add_json_field(out, "rule", cm_buf_str(&text));
    text.size = 0;
    add_reason(result, each, &text);
    cm_text_add_json_field(out, "why", cm_buf_str(&text));
    cm_buf_add_char(out, '}');
}

static void add_text_row(const cm_result *result, const row *each, cm_buf *out) {
    const cm_thread *thread = &result->crash->threads[result->crash->crashed];
    CM_SCOPED(cm_buf) reason = {0};
    add_reason(result, each, &reason);
    cm_buf_printf(out, "  #%-3zu %-8s ", each->number, is_kept(each) ? "kept" : "dropped");
    cm_render_call_text(result->crash, &thread->frames[each->frame], &thread->chains[each->frame],
                        each->depth, out);
    cm_buf_printf(out, "\n%18s", "");
    cm_text_add_printable(out, cm_buf_str(&reason));
    cm_buf_add_char(out, '\n');
}

static void add_rows(const cm_result *result, cm_decisions decisions, bool as_json, cm_buf *out) {
    const cm_thread *thread = &result->crash->threads[result->crash->crashed];
    for (row each = {0}; each.frame < thread->frame_count; each.frame++) {
        uint32_t depth = CM_MAX(thread->chains[each.frame].depth, 1);
        for (each.depth = 0; each.depth < depth; each.depth++, each.number++) {
            bool is_sure = each.frame < decisions.sure_frames;
            each.call =
                is_sure && each.number < decisions.count ? &decisions.calls[each.number] : NULL;
            each.says = each.call                             ? fates[each.call->decision]
                        : is_sure                             ? unread
                        : each.frame == decisions.sure_frames ? first_guess
                                                              : after_guess;
            (as_json ? add_json_row : add_text_row)(result, &each, out);
        }
    }
}

// What makes the signature provisional.
static void add_doubt(const cm_result *result, cm_buf *out) {
    const cm_thread *thread = &result->crash->threads[result->crash->crashed];
    if (result->verdict.lacks_rules)
        cm_explain_failure(result, out);
    else
        cm_explain_frame(result->crash, &thread->frames[result->verdict.failed_frame], out);
}

void cm_render_decisions(const cm_result *result, cm_decisions decisions, bool as_json,
                         cm_buf *out) {
    const cm_crash *crash = result->crash;
    CM_SCOPED(cm_buf) doubt = {0};
    if (result->verdict.provisional)
        add_doubt(result, &doubt);
    if (as_json) {
        cm_buf_add(out, "{\"id\":");
        cm_text_add_json(out, crash->origin.id);
        cm_text_add_json_field(out, "project", crash->origin.project);
        cm_render_verdict_json(result, out);
        cm_text_add_json_field(out, "doubt", cm_buf_str(&doubt));
        cm_buf_add(out, ",\"frames\":[");
    } else {
        cm_render_summary_text(result, out);
        cm_render_field_text("doubt", cm_buf_str(&doubt), out);
        cm_render_field_text(
            "family", cm_str_of(result->verdict.failure ? "" : result->verdict.family_id), out);
        cm_render_field_text("rules", result->rules, out);
        cm_buf_add_char(out, '\n');
    }
    if (crash->thread_count)
        add_rows(result, decisions, as_json, out);
    cm_buf_add(out, as_json ? "]}\n" : "");
}
