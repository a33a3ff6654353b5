#include "base/text.h"
#include "mask/crash.h"
#include "mask/text.h"
#include "profile/result.h"
#include "result/writer.h"

enum { CLIPPED_TEXT_SIZE = 64 };

typedef struct {
    const cm_crash *crash;
    const cm_profile *profile;
    size_t start, most; // Where the result starts in `out`, and the size at which writing gives up.
    cm_buf *out;
    const cm_profile_stack **heaviest; // NULL while every trace is kept.
    size_t kept;
    size_t text_size; // Labels go when text is clipped.
    // For each frame and each image, one more than its place in the result, or 0.
    uint32_t *frame_places, *image_places;
} writing;

static bool fits(const writing *self) { return self->out->size - self->start <= self->most; }

static bool is_kept(const writing *self, const cm_profile_stack *trace) {
    return !self->heaviest ||
           (self->kept &&
            cm_profile_stack_compare((const void *)&trace,
                                     (const void *)&self->heaviest[self->kept - 1]) <= 0);
}

static void add_number(cm_buf *out, const char *before, uint64_t value) {
    cm_buf_add(out, before);
    cm_buf_add_decimal(out, value);
}

static void add_if_known(cm_buf *out, const char *before, uint64_t value) {
    if (value)
        add_number(out, before, value);
}

static void add_text(const writing *self, const char *key, cm_str text) {
    cm_text_add_json_field(self->out, key, cm_str_clip(text, self->text_size));
}

static void add_description(const writing *self) {
    const cm_crash *crash = self->crash;
    const cm_profile *profile = self->profile;
    cm_buf *out = self->out;
    cm_buf_add(out, "{\"schema\":\"" CM_PROFILE_SCHEMA "\"");
    cm_text_add_json_field(out, "id", crash->origin.id);
    add_text(self, "project", crash->origin.project);
    add_text(self, "release", crash->origin.release);
    add_text(self, "timestamp", crash->timestamp);
    add_text(self, "received_at", crash->origin.received_at);
    add_text(self, "tenant_id", profile->tenant);
    add_text(self, "service_id", profile->service);
    add_text(self, "trigger", profile->trigger);
    add_text(self, "kernel_release", profile->kernel_release);
    add_if_known(out, ",\"pid\":", profile->pid);
    if (self->text_size == SIZE_MAX)
        cm_result_write_tags(crash, "labels", out);
    add_if_known(out, ",\"duration_nanos\":", profile->duration_nanos);
    add_if_known(out, ",\"sample_period_nanos\":", profile->period_nanos);
    add_number(out, ",\"total_samples\":", profile->sample_count);
    if (profile->claimed_sample_count != profile->sample_count)
        add_if_known(out, ",\"reported_samples\":", profile->claimed_sample_count);
}

static void add_dropped(const writing *self) {
    cm_profile_stack sum = {0};
    for (size_t i = self->kept; i < self->profile->trace_count; i++) {
        sum.on_cpu += self->heaviest[i]->on_cpu;
        sum.off_cpu += self->heaviest[i]->off_cpu;
    }
    add_number(self->out, ",\"truncated\":true,\"dropped\":{\"traces\":",
               self->profile->trace_count - self->kept);
    add_number(self->out, ",\"on_cpu\":", sum.on_cpu);
    add_number(self->out, ",\"off_cpu\":", sum.off_cpu);
    cm_buf_add_char(self->out, '}');
}

// Marks what the kept traces use, and then numbers it in order.
static void choose_frames(const writing *self) {
    const cm_profile *profile = self->profile;
    memset(self->frame_places, 0, profile->frame_count * sizeof *self->frame_places);
    memset(self->image_places, 0, self->crash->image_count * sizeof *self->image_places);
    for (const cm_profile_stack *trace = profile->traces;
         trace < profile->traces + profile->trace_count; trace++)
        for (size_t i = 0, count = is_kept(self, trace) ? trace->frame_count : 0; i < count; i++)
            self->frame_places[trace->frames[i]] = 1;
    uint32_t next = 1;
    for (size_t i = 0; i < profile->frame_count; i++) {
        if (!self->frame_places[i])
            continue;
        self->frame_places[i] = next;
        next += CM_MAX(profile->frames[i].chain.depth, 1);
        if (profile->frames[i].image != CM_NO_IMAGE)
            self->image_places[profile->frames[i].image] = 1;
    }
    next = 1;
    for (size_t i = 0; i < self->crash->image_count; i++)
        self->image_places[i] = self->image_places[i] ? next++ : 0;
}

static void add_images(const writing *self) {
    cm_buf *out = self->out;
    cm_buf_add(out, ",\"images\":[");
    for (size_t i = 0; i < self->crash->image_count; i++) {
        const cm_image *image = &self->crash->images[i];
        if (!self->image_places[i])
            continue;
        cm_buf_add(out, self->image_places[i] > 1 ? ",{\"symbols\":" : "{\"symbols\":");
        cm_text_add_json(out, cm_str_of(cm_symbols_state_name(image->symbols->state)));
        cm_text_add_json_field(out, "id", image->id);
        cm_text_add_json_field(out, "name", self->profile->images[i].name);
        cm_buf_add(out,
                   self->profile->images[i].lacks_offsets ? ",\"assumed_offsets\":true}" : "}");
    }
    cm_buf_add_char(out, ']');
}

static void add_address(cm_buf *out, const char *key, uint64_t value) {
    cm_buf_add(out, key);
    cm_buf_add_hex(out, value);
    cm_buf_add(out, "\",");
}

static void add_frame(const writing *self, const cm_profile_frame *frame, uint32_t depth) {
    cm_buf *out = self->out;
    bool has_image = frame->image != CM_NO_IMAGE;
    cm_buf_add(out, frame->is_kernel ? "{\"kernel\":true," : "{");
    if (has_image) {
        add_number(out, "\"image\":", self->image_places[frame->image] - 1);
        cm_buf_add_char(out, ',');
    }
    if (!has_image || !frame->is_kernel)
        add_address(out, has_image ? "\"file_offset\":\"" : "\"address\":\"", frame->address);
    if (frame->has_offset)
        add_address(out, "\"offset\":\"", frame->offset);
    if (frame->chain.depth) {
        cm_buf_add(out, "\"status\":\"resolved\",");
        cm_result_write_location(&frame->chain, depth, out);
    } else {
        bool has_mapping =
            has_image && self->crash->images[frame->image].symbols->state == CM_SYMBOLS_FOUND;
        cm_buf_add(out, has_mapping ? "\"status\":\"module_only\"" : "\"status\":\"unknown\"");
        cm_text_add_json_field(out, "label", frame->label);
    }
    cm_buf_add_char(out, '}');
}

static void add_frames(const writing *self) {
    cm_buf_add(self->out, ",\"frames\":[");
    for (size_t i = 0; i < self->profile->frame_count && fits(self); i++) {
        const cm_profile_frame *frame = &self->profile->frames[i];
        uint32_t place = self->frame_places[i];
        for (uint32_t depth = 0; place && depth < CM_MAX(frame->chain.depth, 1); depth++) {
            cm_buf_add(self->out, place + depth > 1 ? "," : "");
            add_frame(self, frame, depth);
        }
    }
    cm_buf_add_char(self->out, ']');
}

static void add_trace(const writing *self, const cm_profile_stack *trace) {
    cm_buf *out = self->out;
    add_number(out, "{\"on_cpu\":", trace->on_cpu);
    add_number(out, ",\"off_cpu\":", trace->off_cpu);
    cm_buf_add(out, trace->truncated ? ",\"truncated\":true,\"frames\":[" : ",\"frames\":[");
    for (size_t i = 0; i < trace->frame_count; i++) {
        uint32_t number = trace->frames[i], count = self->profile->frames[number].chain.depth;
        for (uint32_t depth = 0; depth < CM_MAX(count, 1); depth++)
            add_number(out, i || depth ? "," : "", self->frame_places[number] - 1 + depth);
    }
    cm_buf_add(out, "]}");
}

// Replaces the earlier attempt. Returns whether this one fits.
static bool write_result(const writing *self) {
    self->out->size = self->start;
    add_description(self);
    if (self->heaviest)
        add_dropped(self);
    choose_frames(self);
    add_images(self);
    add_frames(self);
    cm_buf_add(self->out, ",\"traces\":[");
    for (size_t i = 0, listed = 0; i < self->profile->trace_count && fits(self); i++) {
        if (is_kept(self, &self->profile->traces[i])) {
            cm_buf_add(self->out, listed++ ? "," : "");
            add_trace(self, &self->profile->traces[i]);
        }
    }
    cm_buf_add(self->out, "]}");
    return fits(self);
}

static void cut_to_fit(writing *self) {
    self->heaviest = cm_profile_heaviest_first(self->profile);
    write_result(self);
    if (self->out->size - self->start > self->most / 2)
        self->text_size = CLIPPED_TEXT_SIZE;
    size_t low = 0, high = self->profile->trace_count;
    while (low < high) {
        self->kept = high - (high - low) / 2;
        if (write_result(self))
            low = self->kept;
        else
            high = self->kept - 1;
    }
    self->kept = low;
    write_result(self);
    free((void *)self->heaviest);
}

// The tenant and the service are ids, so they stay.
static cm_profile mask_profile(cm_profile profile, cm_arena *arena) {
    profile.kernel_release = cm_mask_text(profile.kernel_release, arena);
    profile.frames =
        cm_arena_duplicate(arena, profile.frames, profile.frame_count * sizeof *profile.frames);
    for (size_t i = 0; i < profile.frame_count; i++)
        profile.frames[i].label = cm_mask_text(profile.frames[i].label, arena);
    return profile;
}

void cm_profile_render_json(const cm_crash *crash, size_t most_bytes, cm_buf *out) {
    CM_SCOPED(cm_arena) arena = {0};
    cm_crash masked_crash = cm_mask_crash(crash, &arena);
    cm_profile masked_profile = mask_profile(*crash->profile, &arena);
    writing self = {
        .crash = &masked_crash,
        .profile = &masked_profile,
        .start = out->size,
        .most = most_bytes,
        .out = out,
        .text_size = SIZE_MAX,
        .frame_places = cm_alloc(crash->profile->frame_count, sizeof(uint32_t)),
        .image_places = cm_alloc(crash->image_count, sizeof(uint32_t)),
    };
    if (!write_result(&self))
        cut_to_fit(&self);
    free(self.frame_places);
    free(self.image_places);
}
