// What the reader of a debug format is given, and the table row that it fills in.
#pragma once

#include "base/arena.h"
#include "base/string_map.h"
#include "convert/debug_file.h"
#include "symmap/builder.h"
#include "symmap/unwind_writer.h"

typedef struct {
    const cm_debug_file *file;
    cm_builder builder;
    cm_unwind_builder unwind;
    cm_buf unwind_file;
    cm_arena arena; // Lasts for one image.
    cm_buf notes, scratch;
    cm_string_map demangled; // From a mangled name to its number.
    cm_converted_sink sink;
    void *context;
} cm_conversion;

typedef struct {
    bool (*probe)(cm_str head);
    /** Fills the builder and calls cm_conversion_emit, once for each image. */
    bool (*read)(cm_conversion *conversion, cm_error *err);
} cm_debug_format;

/** The number of a function's readable name. */
uint32_t cm_conversion_name(cm_conversion *conversion, cm_str symbol);
/** A Mach-O or PE section's content, which Go compresses. */
cm_str cm_conversion_section(cm_conversion *conversion, cm_str name, cm_str bytes);
void cm_conversion_describe(cm_conversion *conversion, cm_str name, cm_str arch);
/** Adds to what the user is told about this image. A note that is already there is not repeated. */
__attribute__((format(printf, 2, 3))) void cm_conversion_note(cm_conversion *conversion,
                                                              const char *format, ...);
/** A note about parts that are absent or damaged. A mapping that has them will replace this one. */
#define cm_conversion_lacks(conversion, count, ...)                                                \
    ((conversion)->builder.info.missing_parts += (count),                                          \
     cm_conversion_note(conversion, __VA_ARGS__))
/** Turns `unwind` into `unwind_file`, and touches nothing else. Emitting does it where no reader
 * has. */
void cm_conversion_write_unwind(cm_conversion *conversion);
/** Writes the image's mapping, passes it on, and empties the builder. */
bool cm_conversion_emit(cm_conversion *conversion, cm_error *err);
void cm_conversion_deinit(cm_conversion *conversion);
