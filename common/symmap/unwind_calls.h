// What an unwind file says of an image's calls and functions. A dump holds no code, so only this
// tells a live return address from a stale one. docs/unwinding.md has the bytes.
#pragma once

#include "base/buf.h"

/** Where a call may lead, directly or through its target's tail calls. Files store these bits. */
enum {
    CM_REACHES_POINTER = 1,
    CM_REACHES_LEAF = 2,      // An import that uses no stack, such as strlen.
    CM_REACHES_CHECK = 4,     // One that aborts when it finds damage, such as free.
    CM_REACHES_FATAL = 8,     // One that ends the process, such as abort.
    CM_REACHES_THROW = 16,    // One that leaves several frames at once.
    CM_REACHES_CALLBACK = 32, // One of the C library that calls back, such as qsort.
    CM_REACHES_LIBC = 64,     // Any other of the C library.
    CM_REACHES_IMPORT = 128,  // Any other import.
    CM_REACHES_EXPORT = 256,  // A function of this image, which another image may replace.
    CM_REACHES_LIBRARY = CM_REACHES_EXPORT - 1,
};

/** A set of functions, as a Bloom filter: each sets two bits. */
typedef uint64_t cm_function_set;

typedef struct {
    uint16_t reaches;
    bool is_overwritten;    // Once it returns, the next call overwrites its return address.
    bool starts_function;   // It never returns, and its return address is another function's.
    cm_function_set target; // Empty unless it calls one of the image's functions by name.
} cm_call_site;

/** How a function may be entered, directly or through tail calls. Files store these bits. */
enum {
    CM_ENTERED_BY_POINTER = 1, // Its address is taken or exported.
    CM_ENTERED_AS_MAIN = 2,
};

typedef struct {
    uint8_t entered;
    bool has_fixed_frame;
    uint32_t fp_height;      // How far the frame pointer is above the stack pointer, at least.
    cm_function_set entries; // Itself, and the functions that lead to it by jumps.
} cm_function_facts;

cm_function_set cm_function_set_of(uint64_t start);

void cm_call_site_encode(cm_call_site site, cm_buf *out);
cm_call_site cm_call_site_decode(cm_str bytes);
void cm_function_facts_encode(cm_function_facts facts, cm_buf *out);
cm_function_facts cm_function_facts_decode(cm_str bytes);
