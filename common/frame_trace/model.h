// One frame of a trace, before it is rendered.
#pragma once

#include "base/memory.h"
#include "model/dump.h"

typedef enum { CM_VARIABLE_KNOWN, CM_VARIABLE_OPTIMISED_OUT, CM_VARIABLE_ABSENT } cm_variable_state;

typedef struct {
    cm_str function;    // The frame's own, or one that was inlined into it.
    unsigned depth;     // Of inlining.
    uint64_t order;     // As in the source.
    cm_str name, value; // The value is empty unless it is known.
    cm_variable_state state;
    bool is_parameter;
} cm_variable;

typedef CM_VEC(cm_variable) cm_variables;

/** A place in the code. Each part may be empty. */
typedef struct {
    cm_str image, function;
    uint64_t offset;
} cm_code_place;

typedef struct {
    uint64_t address, value;
    cm_code_place place;
} cm_stack_word;

typedef struct {
    size_t number;
    cm_code_place place;
    cm_trust trust;
    bool is_guess;
    cm_arch arch;
    cm_registers registers;
    const cm_stack_word *words;
    size_t word_count;
    bool has_more_words;
    cm_variables variables;
    cm_str parameters; // As a debugger printed them.
} cm_traced_frame;
