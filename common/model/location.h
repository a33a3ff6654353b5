// What a mapping knows about one address.
#pragma once

#include "base/str.h"

typedef struct {
    cm_str function, file;  // The file may be empty.
    uint32_t line;          // 0 is unknown.
    uint32_t function_line; // Where the function is declared. 0 is unknown.
    bool has_no_parameters; // Set only where that is known, and with a `function_line`.
} cm_location;

/** Deeper chains lose their middle: the innermost calls and the real function stay. */
enum { CM_MAX_INLINE_DEPTH = 128 };

/** Code that the system enters a crash handler through. Mapping files store these numbers. */
typedef enum {
    CM_ENTRY_NONE = 0,
    CM_ENTRY_TRAMPOLINE = 1, // Its own address is exact, and so is the next frame's.
    CM_ENTRY_DISPATCHER = 2, // Only the next frame's address is exact.
} cm_handler_entry;

/** Lists of certain tail calls, which symmap/tail_path.h reads. Either may be empty. */
typedef struct {
    cm_str of_call;     // Where the call before this return address leads.
    cm_str of_function; // Which of the image's exports lead to this function.
} cm_tail_records;

typedef struct {
    const cm_location *locations;        // Innermost first. All but the last are inlined.
    uint32_t depth;                      // 0 where no function covers the address.
    bool ambiguous;                      // The linker folded several functions into this one.
    uint8_t handler_entry;               // A cm_handler_entry.
    bool is_reported;                    // The names are the report's own, and not a mapping's.
    const cm_tail_records *tail_records; // Set by the resolver, where there are any.
} cm_inline_chain;

/** Which kind of entry a function of this name is. */
cm_handler_entry cm_handler_entry_by_name(cm_str function);
