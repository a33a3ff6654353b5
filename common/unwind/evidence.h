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
} cm_scene;

cm_scene cm_scene_of(cm_dump *dump, size_t thread);

typedef enum {
    CM_FROM_NOWHERE, // The value is not known.
    CM_FROM_STACK_POINTER,
    CM_FROM_RULE,
    CM_FROM_REGISTER,
    CM_FROM_MEMORY,
} cm_provenance;

/** Most saved registers are data, which differs from crash to crash. So a value remembers its
 *  place, and becomes evidence only when the walk looks at it. */
typedef struct {
    uint64_t value;
    uint64_t place; // A register's number, or an address.
    cm_provenance from;
} cm_value;

typedef enum {
    CM_SIGHT_UNKNOWN,
    CM_SIGHT_ZERO,
    CM_SIGHT_STACK,
    CM_SIGHT_CODE, // In a loaded module.
    CM_SIGHT_DATA, // In a module, where nothing runs.
    CM_SIGHT_OTHER,
} cm_sight_kind;

typedef struct {
    cm_sight_kind kind;
    uint64_t address; // Without signature bits.
    cm_module *module;
} cm_sight;

cm_value cm_scene_register(const cm_scene *scene, uint8_t number);
cm_value cm_scene_word(const cm_scene *scene, uint64_t address);
cm_sight cm_scene_sight(const cm_scene *scene, cm_value value);

typedef CM_VEC(cm_module *) cm_modules;

/** It keeps its memory from one walk to the next. All zero is empty. */
typedef struct {
    const cm_scene *scene;
    cm_buf facts;
    cm_modules modules;            // Those that the facts name, in order.
    uint64_t run_start, run_count; // Of words that are no code, and are not yet among the facts.
    bool is_incomplete;            // The walk depended on more, such as an absolute address.
} cm_evidence;

void cm_evidence_deinit(cm_evidence *evidence);
void cm_evidence_start(cm_evidence *evidence, const cm_scene *scene);

/** Looks at a value, and notes what it is. */
cm_sight cm_evidence_look(cm_evidence *evidence, cm_value value);
/** The same for a word that matters only if it points to code. */
cm_sight cm_evidence_look_for_code(cm_evidence *evidence, uint64_t address);
/** Notes and tells whether these bits of a word are as expected. */
bool cm_evidence_word_is(cm_evidence *evidence, uint64_t address, uint64_t mask, uint64_t expected);
/** The module's index among the evidence's modules. */
size_t cm_evidence_index_of(cm_evidence *evidence, cm_module *module);
cm_str cm_evidence_finish(cm_evidence *evidence);

/** Whether the scene shows the same facts. `modules` gets those that take the named ones' places:
 *  the caller must check that they are the same images. */
bool cm_evidence_holds(cm_str facts, const cm_scene *scene, cm_modules *modules);
