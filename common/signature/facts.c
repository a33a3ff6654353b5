#include "signature/facts.h"

#include "base/memory.h"
#include "signature/normalise.h"

enum { NULL_PAGE_BYTES = 4096, GLIBC_TRAMPOLINE_ALIGNMENT = 16, BYTES_OF_A_SOURCE_FILE = 8192 };

static bool is_x86_64(const cm_crash *crash) {
    return cm_arch_parse(crash->arch) == CM_ARCH_X86_64;
}

uint32_t cm_signing_facts(const cm_crash *crash) {
    const cm_thread *thread = &crash->threads[crash->crashed];
    uint32_t bad_call = 0; // From 1.
    for (uint32_t i = 0; i < thread->frame_count && !bad_call; i++)
        bad_call = cm_frame_is_bad_call(crash, &thread->frames[i]) ? i + 1 : 0;
    return crash->foreign_frames << 20 | bad_call << 9 | crash->kind << 7 |
           cm_str_holds(crash->reason, "ABRT") << 6 | crash->dialect << 4 | crash->is_walked << 3 |
           is_x86_64(crash) << 2 | cm_crash_aborted(crash) << 1 | cm_crash_overflowed_stack(crash);
}

bool cm_frame_is_bad_call(const cm_crash *crash, const cm_frame *frame) {
    if (frame->image != CM_NO_IMAGE)
        return false;
    if (!frame->has_address) // A tool may say only that the program was in no image.
        return crash->dialect == CM_DIALECT_TOOL && frame->trust == CM_TRUST_CONTEXT &&
               !frame->reported;
    if (frame->address < NULL_PAGE_BYTES)
        return true;
    if (crash->has_fault_address)
        return frame->address == crash->fault_address;
    // A debugger knows every image, and does not print the fault's address.
    return crash->dialect == CM_DIALECT_TOOL && cm_str_starts(crash->reason, "SIGSEGV");
}

cm_trampoline_odds cm_frame_trampoline_odds(const cm_crash *crash, const cm_frame *frame) {
    static const char *const kernel_pages[] = {"linux-vdso", "linux-gate", "[vdso]",
                                               "vdso",       "[sigpage]",  NULL};
    static const char *const other_owners[] = {"ld-musl-", "libc.musl-", "libsystem_platform",
                                               "ntdll", NULL};
    const cm_image *image = cm_frame_image(crash, frame);
    if (!image || image->symbols->state == CM_SYMBOLS_FOUND) // A mapping would have said so.
        return CM_TRAMPOLINE_NO;
    if (cm_str_starts_any(image->name, kernel_pages)) // They call nothing back.
        return CM_TRAMPOLINE_LIKELY;
    cm_str stem = cm_image_stem(image->name);
    if (!cm_str_is(stem, "libc") && !cm_str_is(stem, "libpthread"))
        return cm_str_starts_any(stem, other_owners) ? CM_TRAMPOLINE_MAYBE : CM_TRAMPOLINE_NO;
    bool is_glibc = !cm_str_is(image->name, "libc.so");
    if (!is_glibc || !is_x86_64(crash) || !frame->has_address ||
        (crash->is_walked && frame->trust != CM_TRUST_PREWALKED))
        return CM_TRAMPOLINE_MAYBE;
    // The trampoline starts a function. One return address in sixteen is aligned like that too, but
    // what calls a callback is mostly called from nearby, as within qsort.
    if (frame->address % GLIBC_TRAMPOLINE_ALIGNMENT)
        return CM_TRAMPOLINE_NO;
    uint64_t distance =
        CM_MAX(frame->address, frame[1].address) - CM_MIN(frame->address, frame[1].address);
    return frame[1].image == frame->image && distance < BYTES_OF_A_SOURCE_FILE
               ? CM_TRAMPOLINE_MAYBE
               : CM_TRAMPOLINE_LIKELY;
}
