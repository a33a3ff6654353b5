// The types that every stage shares. A reader in report/ makes a cm_crash of any format: images,
// and threads of frames. The resolver adds each frame's names (location.h), and the signer gives a
// verdict (verdict.h). A dump (dump.h) has memory and registers in place of frames until it is
// walked. A crash lives in its batch's arena and borrows the report's bytes.
#pragma once

#include "base/hash.h"
#include "model/arch.h"
#include "model/location.h"

enum {
    CM_MAX_REPORT_BYTES = 64 << 20,
    CM_MAX_IMAGES = 10000,
    CM_MAX_THREADS = 10000,
    CM_MAX_FRAMES = 1024,     // For each thread. More are cut, not refused.
    CM_MAX_NAME_BYTES = 1024, // An id or a project, which go into Kafka keys.
};

typedef enum {
    CM_SYMBOLS_MISSING,
    CM_SYMBOLS_FOUND,
    CM_SYMBOLS_BAD,
    CM_SYMBOLS_UNAVAILABLE,
    CM_SYMBOLS_AWAITED, // A download is under way. No result is made meanwhile.
} cm_symbols_state;

/** An image's mapping, as far as the store has told. The images of one batch may share one. */
typedef struct {
    cm_symbols_state state;
    cm_hash blob, unwind; // Where found. `unwind` is all zero for an image with no rules.
    cm_hash stamp;        // Of the image's name, its state and its mapping.
    const char *advice;   // For a terminal: why frames lack names, where a local search knows.
    bool is_late;         // It is unavailable only because its download still runs.
    // The resolver's, while it runs.
    struct cm_symmap *map;
    bool is_in_use, was_open;
} cm_symbols;

/** Whose an image is, by the signature's rules. */
typedef enum {
    CM_OWNER_UNKNOWN,
    CM_OWNER_APP,
    CM_OWNER_SYSTEM,
    CM_OWNER_SYSTEM_BY_FOLDER, // Its name alone does not show it.
    CM_OWNER_DISTRIBUTION,     // It lies among a distribution's libraries, and may be anyone's.
} cm_owner;

typedef struct {
    cm_str path, name;   // `name` is the last part of `path`.
    cm_str id, code_id;  // Valid ids as the report spells them. `id` is empty only if both are.
    cm_str debug_file;   // Only symbol servers need it.
    cm_symbols *symbols; // Set by the resolver.
    bool is_unloaded;
    bool wants_unwind; // Symbol servers are then asked for its unwind rules too.
    bool wants_best;   // They are then asked even if the store has a poor or damaged mapping.
    uint8_t owner;     // A cm_owner. The signer sets it for the crashed thread's images.
} cm_image;

typedef enum {
    CM_TRUST_PREWALKED,
    CM_TRUST_CONTEXT,
    CM_TRUST_CFI,
    CM_TRUST_CFI_SCAN,
    CM_TRUST_FP,
    CM_TRUST_SCAN,
    CM_TRUST_NONE,
    CM_TRUST_CALL_SITE, // It follows the call into a library that has no unwind rules.
    CM_TRUST_COUNT,
} cm_trust;

enum { CM_NO_IMAGE = -1 };

/** What a walk noticed about a frame. Cached walks store these bits. */
enum {
    CM_WALKED_LACKS_RULES = 1, // Its image has no unwind rules, which would say who called it.
    CM_WALKED_MAY_SKIP = 2,    // By a frame pointer that its callee need not have kept.
    CM_WALKED_UNCONFIRMED = 4, // By a frame pointer, and its callee's rules may yet say otherwise.
    CM_WALKED_TRAMPOLINE = 8,  // It returns from a signal handler.
    CM_WALKED_OUTERMOST = 16,  // Nothing called it.
    CM_WALKED_LOST_SP = 32,    // Its rule needs the stack pointer, which a callee with no rule hid.
};

typedef struct {
    uint64_t address;            // An offset, where there is an image.
    const cm_location *reported; // The name that the report gives, if any.
    int32_t image;               // An index into the crash's images, or CM_NO_IMAGE.
    uint8_t trust;               // A cm_trust.
    bool has_address;
    bool exact;               // Not a return address.
    uint8_t reported_inlines; // `reported` starts with this many inlined calls.
    uint8_t walked;           // CM_WALKED bits.
    bool is_tail_call;        // It left no trace on the stack, and the resolver has put it back.
} cm_frame;

typedef struct {
    cm_str id, name;
    cm_str called_from; // The id of the thread that called this one, over RPC or a queue.
    bool id_is_number;
    bool truncated;
    cm_frame *frames; // Innermost first.
    size_t frame_count;
    cm_inline_chain *chains; // One for each frame, set by the resolver.
    /** NULL, or for each frame the parameters that the report prints, one a line. */
    const cm_str *parameters;
} cm_thread;

typedef struct {
    cm_str key, value;
} cm_tag;

/** Something that happened before the crash. Any of its texts may be empty. */
typedef struct {
    cm_str timestamp, category, level, message;
} cm_breadcrumb;

/** What a report says about itself, and what its wrapper may say for it. */
typedef struct {
    cm_str id, project, release, user, received_at;
} cm_origin;

/** Who wrote the stacks. Some bring machinery of their own, which signatures leave out. */
typedef enum {
    CM_DIALECT_PLAIN,
    CM_DIALECT_TOOL,   // A debugger, a sanitizer or the system's crash reporter.
    CM_DIALECT_TRACER, // A tool that records every call, and leaves out what started the thread.
    CM_DIALECT_KERNEL,
    CM_DIALECT_COUNT,
} cm_dialect;

/** What happened. Two kinds never share a family. */
typedef enum {
    CM_KIND_CRASH,
    CM_KIND_HANG,
    CM_KIND_HANDLED,
    CM_KIND_WARNING,
    CM_KIND_COUNT
} cm_kind;

#define CM_DEFAULT_FINGERPRINT "{{ default }}"
#define CM_KIND_NAMES "crash, hang, handled, warning"

typedef struct {
    cm_origin origin;
    cm_kind kind;
    cm_dialect dialect;
    cm_str timestamp, arch, os, reason, message;
    bool truncated; // A reader left text, tags or images out at a limit.
    bool is_walked; // The frames come from our own walk of a dump's stacks.
    bool has_fault_address;
    uint64_t fault_address;
    cm_tag *tags;
    size_t tag_count;
    cm_breadcrumb *breadcrumbs; // Oldest first.
    size_t breadcrumb_count;
    cm_str *fingerprint; // The texts that the sender wants the family to follow.
    size_t fingerprint_count;
    uint32_t foreign_frames; // The sender says that the crashed thread's first are not the app's.
    cm_image *images;        // Only those that frames use, in order of first use.
    size_t image_count;
    cm_thread *threads;
    size_t thread_count;
    size_t crashed;             // An index, where there are threads.
    struct cm_profile *profile; // Set where the report is a profiler's session, with no threads.
    struct cm_dump *dump;       // Set where the report holds stacks that are to be walked.
} cm_crash;

static inline const cm_image *cm_frame_image(const cm_crash *crash, const cm_frame *frame) {
    return frame->image == CM_NO_IMAGE ? NULL : &crash->images[frame->image];
}

/** One row of a stack: a frame, or a call that was inlined into it. All zero is before the first.
 */
typedef struct {
    size_t number, frame_index; // `number` counts inlined calls too.
    uint32_t depth;             // In the chain.
    bool is_inline;
    const cm_frame *frame;
    const cm_inline_chain *chain;
    const cm_location *location; // NULL where the frame has no function.
} cm_call_cursor;

/** Moves to the next row, or returns false at the end. The thread must have its chains. */
bool cm_thread_next_call(const cm_thread *thread, cm_call_cursor *at);

/** Each field of `first`, or of `second` where that is empty. */
cm_origin cm_origin_or(cm_origin first, cm_origin second);

const char *cm_kind_name(cm_kind kind);
/** Leaves `kind` alone if the word is none. */
bool cm_kind_parse(cm_str word, cm_kind *kind);
const char *cm_symbols_state_name(cm_symbols_state state);
const char *cm_trust_name(cm_trust trust);
/** A word that we do not know gives CM_TRUST_NONE. */
cm_trust cm_trust_parse(cm_str name);

/** Whether the reason says "stack overflow", in any spelling. */
bool cm_crash_overflowed_stack(const cm_crash *crash);
/** Whether the reason says that the program ended itself. */
bool cm_crash_aborted(const cm_crash *crash);

/** What symbol servers say of an image that the store lacks. "Found" means that it now has it. */
typedef cm_symbols_state (*cm_ask_sources)(const cm_image *image, void *context);

/** Puts what it can find for the images into the store, and waits for that. Returns whether the
 *  store may have changed. */
typedef bool (*cm_fill_store)(const cm_image *images, size_t count, void *context);
