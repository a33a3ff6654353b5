// The unwind data of 64-bit Windows images: `.pdata` and `.xdata`.
#pragma once

#include "symmap/unwind_writer.h"

typedef struct {
    cm_str table; // The exception directory.
    /** A cursor at an offset from the image's base. */
    cm_cursor (*at)(const void *image, uint64_t address);
    const void *image;
} cm_pe_unwind;

void cm_pe_unwind_read_x64(const cm_pe_unwind *data, cm_unwind_builder *builder);
void cm_pe_unwind_read_arm64(const cm_pe_unwind *data, cm_unwind_builder *builder);
