#include <inttypes.h>

#include "base/text.h"
#include "profile/result.h"
#include "render/text.h"

static void add_image_name(const cm_crash *crash, size_t image, cm_buf *out) {
    cm_str name = crash->profile->images[image].name, id = crash->images[image].id;
    if ((int32_t)image == crash->profile->kernel_image && !name.size)
        name = cm_str_of("kernel");
    cm_text_add_printable(out, cm_str_or(name, cm_str_or(id, cm_str_of("?"))));
}

static void add_description(const cm_crash *crash, cm_buf *out) {
    const cm_profile *profile = crash->profile;
    cm_buf_add(out, "Profile ");
    cm_text_add_printable(out, crash->origin.id);
    cm_buf_add_char(out, '\n');
    cm_render_field_text("time", crash->timestamp, out);
    cm_render_field_text("service", profile->service, out);
    cm_render_field_text("pressure", profile->trigger, out);
    cm_render_field_text("kernel", profile->kernel_release, out);
    for (size_t i = 0; i < crash->tag_count; i++)
        if (cm_str_is(crash->tags[i].key, "comm"))
            cm_render_field_text("command", crash->tags[i].value, out);
    cm_buf_printf(out, "  %-10s %" PRIu64 "\n", "samples", profile->sample_count);
    for (size_t i = 0; i < crash->image_count; i++) {
        cm_symbols_state state = crash->images[i].symbols->state;
        if (state == CM_SYMBOLS_FOUND && !profile->images[i].lacks_offsets)
            continue;
        cm_buf_printf(out, "  %-10s build id %.*s: %s\n", "symbols",
                      CM_STR_ARG(crash->images[i].id),
                      state == CM_SYMBOLS_FOUND ? "no names: " CM_WHY_NO_OFFSETS
                                                : cm_symbols_state_name(state));
    }
}

static void add_frame(const cm_crash *crash, const cm_profile_frame *frame, uint32_t depth,
                      cm_buf *out) {
    if (frame->chain.depth)
        cm_render_location_text(&frame->chain, depth, out);
    else
        cm_text_add_printable(out, cm_str_or(frame->label, cm_str_of("??")));
    cm_buf_add(out, "  (");
    if (frame->image != CM_NO_IMAGE) {
        add_image_name(crash, (size_t)frame->image, out);
        cm_buf_add(out, frame->has_offset ? "+" : ", file offset ");
    }
    cm_buf_add_hex(out, frame->has_offset ? frame->offset : frame->address);
    cm_buf_add(out, ")\n");
}

static void add_trace(const cm_crash *crash, const cm_profile_stack *trace, cm_buf *out) {
    cm_buf_printf(out, "\n%" PRIu64 " on CPU, %" PRIu64 " off CPU%s\n", trace->on_cpu,
                  trace->off_cpu, trace->truncated ? " (truncated)" : "");
    for (size_t i = 0, number = 0; i < trace->frame_count; i++) {
        const cm_profile_frame *frame = &crash->profile->frames[trace->frames[i]];
        for (uint32_t depth = 0; depth < CM_MAX(frame->chain.depth, 1); depth++) {
            cm_buf_printf(out, "  #%-3zu ", number++);
            add_frame(crash, frame, depth, out);
        }
    }
}

void cm_profile_render_text(const cm_crash *crash, cm_buf *out) {
    enum { MOST_BYTES = 256 << 20 };
    const cm_profile *profile = crash->profile;
    add_description(crash, out);
    const cm_profile_stack **traces = cm_profile_heaviest_first(profile);
    size_t shown = 0;
    while (shown < profile->trace_count && out->size < MOST_BYTES)
        add_trace(crash, traces[shown++], out);
    if (shown < profile->trace_count)
        cm_buf_printf(out, "\n%zu lighter traces are not shown\n", profile->trace_count - shown);
    free((void *)traces);
}
