// A crash while a reader gathers it. Frames are tied to images at the end, so any order will do.
#pragma once

#include "base/buf.h"
#include "report/format.h"

/** A frame as a report gives it. Any part may be absent. */
typedef struct {
    cm_location name;
    cm_str image, image_id; // They count where no listed image holds the address.
    cm_str parameters;      // As the report prints them, one a line.
    uint64_t address, offset;
    uint64_t distance; // From the start of its function, where the reader keeps that.
    bool has_address, has_offset;
    bool exact; // A thread's first frame is exact anyway, unless it `is_return`.
    bool is_return;
    bool is_inline; // The next frame holds it.
    cm_trust trust;
} cm_draft_frame;

typedef struct {
    cm_thread thread;
    size_t first_frame;
} cm_draft_thread;

typedef struct {
    cm_report_reader *reader;
    cm_arena *arena;
    cm_crash *crash;
    CM_VEC(cm_draft_thread) threads;
    CM_VEC(cm_draft_frame) frames;
    CM_VEC(cm_tag) tags;
    cm_buf message;
    cm_str distinguishing_text; // Text that tells this crash from another of the same bug, such as
                                // a PID.
    bool overflowed_stack, has_too_many_threads, has_too_many_images;
} cm_draft;

cm_draft cm_draft_start(cm_report_reader *reader, cm_arena *arena, cm_crash *crash,
                        cm_dialect dialect);
void cm_draft_deinit(cm_draft *draft);

void cm_draft_add_image(cm_draft *draft, cm_listed_image image);
/** Later frames go to this thread. Returns its index. */
size_t cm_draft_add_thread(cm_draft *draft, cm_str id, cm_str name);
/** Names the newest thread, and starts one if there is none. */
void cm_draft_name_thread(cm_draft *draft, cm_str id, cm_str name);
/** Starts a thread if there is none. */
void cm_draft_add_frame(cm_draft *draft, cm_draft_frame frame);
/** For reports that list inlined calls as frames with their holder's address. */
void cm_draft_add_frame_or_holder(cm_draft *draft, cm_draft_frame frame);
/** Stands for frames that are missing under the last one, so that no signature spans them. */
void cm_draft_add_gap(cm_draft *draft);
/** Of the newest thread. */
size_t cm_draft_frame_count(const cm_draft *draft);
/** The newest thread's last frame, or NULL. Valid until another is added. */
cm_draft_frame *cm_draft_last_frame(cm_draft *draft);
/** Takes back all but the first `count` frames, and the threads that began after them. */
void cm_draft_keep_frames(cm_draft *draft, size_t count);
/** Whether most of these frames, up to the last, repeat one cycle of calls. */
bool cm_draft_ends_in_cycle(const cm_draft_frame *frames, size_t count);

/** Empty values are left out. */
void cm_draft_add_tag(cm_draft *draft, const char *key, cm_str value);
/** Adds a line to the crash's message. */
void cm_draft_add_message(cm_draft *draft, cm_str line);
/** Takes a date and time in the forms of cm_clock_parse. */
void cm_draft_set_time(cm_draft *draft, cm_str text);
/** "FIRST (SECOND)", or the one that is not empty. */
cm_str cm_draft_pair(cm_draft *draft, cm_str first, cm_str second);

/** If so, the rest of the report need not be read. */
static inline bool cm_draft_is_past_limit(const cm_draft *draft) {
    return draft->has_too_many_threads || draft->has_too_many_images;
}

/** Fills in the crash, and the reader's `content_hash`. Fails past a limit. */
bool cm_draft_finish(cm_draft *draft, cm_error *err);
