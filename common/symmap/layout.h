// How an ELF image's file and its link-time addresses relate to its offsets. Profilers give places
// in the file, and kernel addresses counted from `_text`.
#pragma once

#include "base/buf.h"

/** Each is better than those before it. Files store these numbers. */
typedef enum {
    CM_LAYOUT_UNKNOWN = 0,
    CM_LAYOUT_INFERRED = 1, // From a debug file, which keeps addresses and loses file offsets.
    CM_LAYOUT_EXACT = 2,
} cm_layout_source;

typedef struct {
    uint64_t file_offset, size, address;
} cm_code_segment;

enum { CM_MAX_CODE_SEGMENTS = 16 };

/** Addresses are the linker's. All zero is unknown. */
typedef struct {
    cm_layout_source source;
    uint64_t base;        // The address that offsets count from.
    uint64_t kernel_text; // The address of `_text`, or 0.
    size_t segment_count;
    cm_code_segment segments[CM_MAX_CODE_SEGMENTS];
} cm_layout;

void cm_layout_write(const cm_layout *layout, cm_buf *out);
/** Bytes that are absent or cut short give an unknown layout. */
cm_layout cm_layout_read(cm_str bytes);

/** Finds the offset of a place in the file. False if no code lies or ends there. */
bool cm_layout_find_file_offset(const cm_layout *layout, uint64_t file_offset, uint64_t *offset);
/** Whether code lies or ends at this offset. */
bool cm_layout_covers(const cm_layout *layout, uint64_t offset);
/** Takes the segments of another file of the same build, if they are better known and differ.
 *  Returns whether it did. */
bool cm_layout_improve(cm_layout *layout, const cm_layout *other);
