// The words of results. Reasons and fixes name no path and no server, since results are published.
// Only an image's advice does, which is set for a terminal.
#include "result/result.h"

const char *const cm_dialect_names[] = {"plain", "tool", "tracer", "kernel"};
const char *const cm_walked_names[] = {"lacks_rules", "may_skip",  "unconfirmed",
                                       "trampoline",  "outermost", "lost_sp"};

static void add_image(const cm_image *image, cm_buf *out) {
    cm_buf_add_str(out, cm_str_or(image->name, cm_str_of("an unnamed image")));
    cm_buf_add(out, image->id.size ? " " : "");
    cm_buf_add_lower(out, image->id);
}

static const char *advice_for(const cm_image *image) {
    return image && image->symbols ? image->symbols->advice : NULL;
}

void cm_explain_frame(const cm_crash *crash, const cm_frame *frame, cm_buf *out) {
    static const struct {
        const char *before, *after;
    } phrases[CM_FAILURE_COUNT] = {
        [CM_FAILURE_MISSING_SYMBOLS] = {"no symbols for ", ": run crashmill symbols add"},
        [CM_FAILURE_NO_SYMBOL_AT_ADDRESS] =
            {"no function of ", " covers the offset: if a stripped file was added, run "
                                "crashmill symbols add on its debug file"},
        [CM_FAILURE_NO_BUILD_ID] = {"the report gives no valid id for ",
                                    ": link with -Wl,--build-id, and list the image with its id"},
        [CM_FAILURE_BAD_SYMBOLS] = {"the symbols for ",
                                    " are damaged: run crashmill symbols add again"},
        [CM_FAILURE_SOURCE_UNAVAILABLE] =
            {"the symbols for ", " are out of reach: check the store and the symbol servers"},
    };
    const cm_image *image = cm_frame_image(crash, frame);
    cm_failure failure = cm_failure_of_frame(crash, frame);
    if (advice_for(image)) {
        cm_buf_add(out, advice_for(image));
    } else if (image && phrases[failure].before) {
        cm_buf_add(out, phrases[failure].before);
        add_image(image, out);
        cm_buf_add(out, phrases[failure].after);
    } else if (frame->has_address) {
        cm_buf_add_hex(out, frame->address);
        cm_buf_add(out, " lies in none of the report's images: list each with its base and size; "
                        "for generated code, use the rule noise-unmapped");
    } else {
        cm_buf_add(out, "a frame has no address and no name: its row is missing from the report, "
                        "or could not be read");
    }
}

void cm_explain_verdict(const cm_result *result, cm_buf *out) {
    const cm_crash *crash = result->crash;
    if (result->verdict.lacks_rules) {
        const cm_thread *thread = &crash->threads[crash->crashed];
        const cm_image *image =
            cm_frame_image(crash, &thread->frames[result->verdict.failed_frame]);
        cm_buf_add(out, "no unwind rules for ");
        add_image(image, out);
        cm_buf_add(out, ", so its callers are guesses: ");
        cm_buf_add(out, advice_for(image)
                            ? advice_for(image)
                            : "run crashmill symbols add on the program or library itself");
        return;
    }
    switch (result->verdict.failure) {
    case CM_FAILURE_NO_FRAMES:
        cm_buf_add(out, "the crashed thread has no frames");
        break;
    case CM_FAILURE_ONLY_NOISE:
        cm_buf_add(out, "the crashed thread holds nothing but noise, such as abort and allocator "
                        "frames: send a deeper stack, or name frames in a keep rule");
        break;
    case CM_FAILURE_TOO_FEW_FRAMES:
        cm_buf_add(
            out,
            crash->is_walked
                ? "the stack has fewer than four sure frames and reaches no entry point: it is "
                  "damaged, or the dump holds too little of it"
                : "the stack has fewer than four frames and reaches no entry point: send a "
                  "deeper stack, or name its outermost function in a stop rule");
        break;
    default:
        cm_explain_frame(crash,
                         &crash->threads[crash->crashed].frames[result->verdict.failed_frame], out);
    }
}
