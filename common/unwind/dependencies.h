// What a walk saw of its thread, in terms that do not depend on load addresses. A walk depends on
// nothing else, so it holds for every thread that shows the same.
#pragma once

#include "base/buf.h"
#include "model/dump.h"

/** A thread of a dump, as its walk starts. */
typedef struct {
    cm_dump *dump;
    const cm_cpu *cpu;
    const cm_registers *registers;
    uint64_t sp;
    cm_span stack; // It reaches down to `sp`, also after an overflow.
} cm_thread_context;

cm_thread_context cm_thread_context_of(cm_dump *dump, size_t thread_index);

typedef enum {
    CM_FROM_NOWHERE, // The value is not known.
    CM_FROM_STACK_POINTER,
    CM_FROM_RULE,
    CM_FROM_REGISTER,
    CM_FROM_MEMORY,
} cm_provenance;

/** Most saved registers are data, which differs from crash to crash. So a value remembers its
 *  place, and becomes a dependency only when the walk looks at it. */
typedef struct {
    uint64_t value;
    uint64_t place; // A register's number, or an address.
    cm_provenance from;
} cm_value;

typedef enum {
    CM_WORD_UNKNOWN,
    CM_WORD_ZERO,
    CM_WORD_STACK,
    CM_WORD_CODE, // In a loaded module.
    CM_WORD_DATA, // In a module, where nothing runs.
    CM_WORD_OTHER,
} cm_word_kind;

typedef struct {
    cm_word_kind kind;
    uint64_t address; // Without signature bits.
    cm_module *module;
} cm_word_class;

cm_value cm_thread_context_register(const cm_thread_context *thread, uint8_t number);
cm_value cm_thread_context_word(const cm_thread_context *thread, uint64_t address);
/** The instructions that a 64-bit thread was about to run, as far as the dump holds them. They are
 *  not among a walk's dependencies, but in its key. */
cm_str cm_thread_context_next_code(const cm_thread_context *thread);
cm_word_class cm_thread_context_classify(const cm_thread_context *thread, cm_value value);

typedef CM_VEC(cm_module *) cm_modules;

/** It keeps its memory from one walk to the next. All zero is empty. */
typedef struct {
    const cm_thread_context *thread;
    cm_buf facts;
    cm_modules modules;            // Those that the facts name, in order.
    uint64_t run_start, run_count; // Of words that are no code, and are not yet among the facts.
    bool is_incomplete;            // The walk depended on more, such as an absolute address.
} cm_walk_dependencies;

void cm_walk_dependencies_deinit(cm_walk_dependencies *dependencies);
void cm_walk_dependencies_start(cm_walk_dependencies *dependencies,
                                const cm_thread_context *thread);

/** Looks at a value, and notes what it is. */
cm_word_class cm_walk_dependencies_look(cm_walk_dependencies *dependencies, cm_value value);
/** The same for a word that matters only if it points to code. */
cm_word_class cm_walk_dependencies_look_for_code(cm_walk_dependencies *dependencies,
                                                 uint64_t address);
/** Notes and tells whether these bits of a word are as expected. */
bool cm_walk_dependencies_word_is(cm_walk_dependencies *dependencies, uint64_t address,
                                  uint64_t mask, uint64_t expected);
/** The same for a register, or for a value that was saved in memory. */
bool cm_walk_dependencies_value_is(cm_walk_dependencies *dependencies, cm_value value,
                                   uint64_t expected);
/** The module's index in `modules`. */
size_t cm_walk_dependencies_index_of(cm_walk_dependencies *dependencies, cm_module *module);
cm_str cm_walk_dependencies_finish(cm_walk_dependencies *dependencies);

/** Whether the thread shows the same facts. `modules` gets those that take the named ones' places:
 *  the caller must check that they are the same images. */
bool cm_walk_dependencies_holds(cm_str facts, const cm_thread_context *thread, cm_modules *modules);
