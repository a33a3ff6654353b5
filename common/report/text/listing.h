// The lines of one text report, as its format reads them into a draft.
//
// No row is dropped in silence. A skipped number, or a line between two rows that the format
// neither added nor skipped, becomes a gap, which counts as an unresolved frame.
#pragma once

#include "report/text/row.h"

struct cm_listing {
    cm_draft draft;
    const cm_text_format *format;
    cm_str prefix;
    cm_str rest; // A format that reads twice may set it back.

    // Of the last cm_listing_next.
    cm_str line; // Trimmed, and without a log's prefix.
    cm_row row;
    cm_row_fit fit;

    uint64_t next_number;
    size_t unread_lines; // Since the last row, with the present line.
    bool is_in_stack;
    bool is_declined; // Set it where the text is not of this format after all.
};

/** Moves to the next line that is not empty. */
bool cm_listing_next(cm_listing *listing);
/** Adds `row`, after any gap. If its number is lower than the last, it starts a thread. */
void cm_listing_add_row(cm_listing *listing);
/** For rows that the format knows to be missing. */
void cm_listing_add_gap(cm_listing *listing);
/** Says that the line is understood, and is no row. */
static inline void cm_listing_skip(cm_listing *listing) { listing->unread_lines--; }

/** Later rows go to this thread. Returns its index. */
size_t cm_listing_add_thread(cm_listing *listing, cm_str id, cm_str name);
/** Says that the next line should be the first row, so that it is a gap if it is not. */
void cm_listing_expect_row(cm_listing *listing);
/** Sets the crash's fault address, if the text starts with "0x" and hex digits. */
void cm_listing_set_fault_address(cm_listing *listing, cm_str text);
/** Sets the crash's reason from Linux's number for a signal, if the text starts with one. */
void cm_listing_set_signal(cm_listing *listing, cm_str text);
