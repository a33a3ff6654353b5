// Text reports: stacks as tools print them, often in the middle of a log.
//
// A format is its headings and the order of a row's parts. find.h tells the formats apart, and cuts
// a log into its reports. listing.h gives a reader the lines of one report, and keeps a gap for
// each row that it cannot read. row.h has the parsers for a row's parts, and prefix.h knows what
// logs put before a line. A new format is one file, and one entry in formats.c.
#pragma once

#include "report/draft.h"

/** One line of a stack. */
typedef struct {
    cm_draft_frame frame;
    uint64_t number; // From 0 for the innermost, whatever the tool starts with.
    bool has_number;
} cm_row;

/** A format needs one sure row, or two that may be its own. */
typedef enum { CM_ROW_NONE, CM_ROW_MAYBE, CM_ROW_SURE } cm_row_fit;

typedef struct {
    cm_str id;
    bool has_aborted;
} cm_dead_process;

typedef struct cm_listing cm_listing;

/** Each list holds texts of at least two bytes, or "!", that a line may hold anywhere. It ends with
 * NULL, and may be NULL. */
typedef struct {
    const char *name; // For a message that lists the formats. NULL if another's covers it.

    /** One of these is in each row that shows the format. */
    const char *const *row_signs;
    /** `text` is trimmed, and `row` is all zero. It is also tried on each tail of a line, to find a
     *  log's prefix, so a sure row must start as only a row does. */
    cm_row_fit (*parse_row)(cm_str text, cm_row *row);

    /** Lines that may be a report's first. One that follows a report starts the next. */
    const char *const *openings;
    /** Lines that prove the format, even if no row follows. */
    const char *const *titles;
    /** May be NULL. Whether a line that holds an opening or a title really is one. */
    bool (*is_heading)(cm_str line);
    /** May be NULL. Whether a later opening is still part of the report, which so far is `before`.
     *  That starts at the first opening's line. It may be long, so look only at its ends. */
    bool (*continues)(cm_str before, cm_str line);

    /** Near its opening, one of these shows that a report only follows from the one before. */
    const char *const *sequels;

    /** May be NULL. For a report that the system writes once a process has died, it gives that
     *  process. What the process reported before it aborted is of the same crash. */
    cm_dead_process (*dead_process)(cm_str text);

    /** The tool watches a program from outside, or comes last. Its report right after another
     *  format's is of the same crash. */
    bool is_observer;
    /** It prints an inlined call as a row with the address of the next. */
    bool repeats_address_of_inlines;
    /** Rows with no number may stand between those with one. */
    bool has_unnumbered_rows;

    /** Fills the listing's draft. */
    void (*read)(cm_listing *listing);
} cm_text_format;

#define CM_TEXTS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define CM_HASH_AND_DIGIT "#0", "#1", "#2", "#3", "#4", "#5", "#6", "#7", "#8", "#9"

enum { CM_MOST_TEXT_FORMATS = 32 };

/** Where two formats fit equally well, the earlier is taken. It ends with NULL. */
extern const cm_text_format *const cm_text_formats[];
