#include "report/json/sentry_stack.h"

#include "model/client_stack.h"

enum {
    NULL_PAGE_BYTES = 4096,
    PAGE_BYTES = 4096,
    USUAL_FRAME_BYTES = 1024,
    DEEPEST_HANDLER = 16,
};

typedef struct {
    cm_draft *draft;
    const cm_json_node *registers;
    cm_draft_frame *frames;
    size_t count;
    uint64_t pc;
    bool has_pc;
    bool is_from_signal_handler; // sentry-native's, on Linux.
    bool predates_registers;     // Such a version always walks from within that handler.
} stack;

static void find_frames(stack *self) {
    self->count = cm_draft_frame_count(self->draft);
    self->frames = self->draft->frames.items + self->draft->frames.count - self->count;
}

static void insert(stack *self, size_t at, cm_draft_frame frame) {
    cm_draft_add_frame(self->draft, frame);
    find_frames(self);
    memmove(self->frames + at + 1, self->frames + at, (self->count - at - 1) * sizeof frame);
    self->frames[at] = frame;
}

static const cm_listed_image *image_at(const stack *self, uint64_t address) {
    const cm_image_list *images = &self->draft->reader->images;
    for (size_t i = 0; i < images->listed.count; i++)
        if (address - images->listed.items[i].base < images->listed.items[i].size)
            return &images->listed.items[i];
    return NULL;
}

static cm_str image_name_of(const stack *self, size_t at) {
    const cm_draft_frame *frame = &self->frames[at];
    const cm_listed_image *image = frame->has_address ? image_at(self, frame->address) : NULL;
    return cm_str_base_name(image ? image->path : frame->image);
}

static bool is_in_c_library(const stack *self, size_t at) {
    static const char *const names[] = {"libc.so",    "libc-2",     "libpthread",
                                        "ld-musl",    "libsystem_", "linux-vdso",
                                        "linux-gate", "[vdso]",     NULL};
    return cm_str_starts_any(image_name_of(self, at), names);
}

static size_t find_c_library(const stack *self) {
    for (size_t at = 0; at < CM_MIN(self->count, DEEPEST_HANDLER); at++)
        if (is_in_c_library(self, at))
            return at;
    return 0;
}

// sentry-native may walk from within its signal handler. The trampoline under that has no name
// without the C library's symbols. Returns 0 where the stack shows none.
static size_t find_trampoline(const stack *self) {
    if (self->frames->trust != CM_TRUST_PREWALKED ||
        (self->has_pc && self->frames->address >> 1 == self->pc >> 1)) // Without the Thumb bit.
        return 0;
    if (self->has_pc && self->is_from_signal_handler)
        for (size_t at = 2; at < CM_MIN(self->count, DEEPEST_HANDLER); at++)
            if (self->frames[at].address == self->pc)
                return at - 1;
    size_t at = find_c_library(self);
    if (!at || self->frames[at].name.function.size) // That is no trampoline, or needs no help.
        return 0;
    if (cm_str_starts(image_name_of(self, 0), "libsentry."))
        return cm_str_starts(image_name_of(self, at - 1), "libsentry.") ? at : 0;
    // The SDK is linked into the program. Its walk cannot go on to an address that is no code.
    bool is_in_handler = self->has_pc ? at + 1 == self->count : self->predates_registers;
    return self->is_from_signal_handler && is_in_handler ? at : 0;
}

static void drop_handler(stack *self) {
    size_t trampoline = find_trampoline(self);
    if (!trampoline)
        return;
    self->count -= trampoline + 1;
    self->draft->frames.count -= trampoline + 1;
    memmove(self->frames, self->frames + trampoline + 1, self->count * sizeof *self->frames);
    self->frames->is_return = false;
}

// The `native` backend leaves out a first frame whose address cannot be code.
static void restore_first_frame(stack *self) {
    bool is_caller = self->frames->trust == CM_TRUST_CFI || self->frames->trust == CM_TRUST_FP;
    if (is_caller && self->has_pc && self->frames->address != self->pc)
        insert(
            self, 0,
            (cm_draft_frame){.address = self->pc, .has_address = true, .trust = CM_TRUST_CONTEXT});
}

// Neither a null pointer nor memcpy sets up a frame, so a frame pointer skips their caller.
static void restore_skipped_caller(stack *self) {
    const cm_draft_frame *first = self->frames;
    bool is_by_pointer = self->count > 1 && first[1].trust == CM_TRUST_FP;
    bool is_null = first->has_address && first->address < NULL_PAGE_BYTES;
    if (!first->has_address || (!is_by_pointer && !(is_null && self->count == 1)))
        return;
    uint64_t link;
    if (cm_json_number_at(self->registers, "lr|x30", &link)) {
        // Once a function has made a call, the link register points into that function itself.
        const cm_listed_image *image = image_at(self, link);
        if (image && image != image_at(self, first->address) &&
            !(is_by_pointer && first[1].address == link))
            insert(self, 1,
                   (cm_draft_frame){.address = link, .has_address = true, .trust = CM_TRUST_CFI});
    } else if (is_by_pointer &&
               (is_null || (is_in_c_library(self, 0) && !is_in_c_library(self, 1)))) {
        insert(self, 1, (cm_draft_frame){.trust = CM_TRUST_NONE});
    }
}

// sentry-native sends no fault address. It sends as much of a recursion as it has room for, or only
// the first frame if the stack pointer has just left the stack's last page.
static bool has_overflowed(const stack *self) {
    cm_str reason = self->draft->crash->reason;
    if (!cm_str_is(reason, "SIGSEGV") && !cm_str_is(reason, "SIGBUS"))
        return false;
    if (self->count == CM_MOST_CLIENT_FRAMES)
        return cm_draft_ends_in_cycle(self->frames, self->count);
    uint64_t sp;
    return self->count == 1 && self->is_from_signal_handler &&
           self->frames->trust == CM_TRUST_PREWALKED && image_at(self, self->frames->address) &&
           cm_json_number_at(self->registers, "rsp|esp|sp", &sp) &&
           sp % PAGE_BYTES >= PAGE_BYTES - USUAL_FRAME_BYTES;
}

void cm_sentry_mend_stack(cm_draft *draft, const cm_json_node *event, const cm_json_node *owner) {
    stack self = {draft, .registers = cm_json_at(owner, "stacktrace.registers")};
    find_frames(&self);
    if (!self.count)
        return;
    self.has_pc = cm_json_number_at(self.registers, "rip|eip|pc", &self.pc);
    self.is_from_signal_handler =
        cm_str_is(cm_json_text_at(event, "sdk.name"), "sentry.native") &&
        cm_str_is(cm_json_text_at(owner, "mechanism.type"), "signalhandler") &&
        cm_str_is(draft->crash->os, "Linux");
    self.predates_registers = cm_str_starts(cm_json_text_at(event, "sdk.version"), "0.4.");
    draft->overflowed_stack |= has_overflowed(&self);
    drop_handler(&self);
    if (!self.count)
        return;
    restore_first_frame(&self);
    restore_skipped_caller(&self);
    // An SDK walks until the stack ends, so a short stack is whole. Frame pointers may end
    // anywhere.
    cm_trust last = self.frames[self.count - 1].trust;
    if (cm_json_text_at(event, "sdk.name").size && last <= CM_TRUST_CFI &&
        !cm_json_at(owner, "stacktrace.frames_omitted")->count)
        draft->crash->dialect = CM_DIALECT_TRACER;
}
