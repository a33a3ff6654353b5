// What the encoder and the decoder of a page both know as they go. Each line is coded as its
// distance from a guess, and both sides must guess alike.
#pragma once

#include "symmap/builder.h"

typedef struct {
    uint32_t name;
    bool seen;
    cm_position first; // Where the last scope of this name began.
} cm_model_name;

typedef struct {
    uint32_t parent, name_slot;
    bool begun;
    cm_position last;
} cm_model_scope;

typedef struct {
    CM_VEC(cm_model_scope) scopes; // Item 0 stands for "no scope".
    CM_VEC(cm_model_name) names;
    uint32_t current, last_function;
} cm_row_model;

static inline void cm_row_model_reset(cm_row_model *model) {
    model->scopes.count = model->names.count = 0;
    model->current = model->last_function = 0;
    CM_VEC_PUSH(&model->scopes, (cm_model_scope){0});
}

static inline void cm_row_model_deinit(cm_row_model *model) {
    free(model->scopes.items);
    free(model->names.items);
}

/** A function that was inlined before most likely begins where it began then. */
static inline uint32_t cm_row_model_add_scope(cm_row_model *model, uint32_t parent, uint32_t slot) {
    const cm_model_name *name = &model->names.items[slot];
    cm_position nearby = model->scopes.items[parent ? parent : model->last_function].last;
    uint32_t number = (uint32_t)model->scopes.count;
    CM_VEC_PUSH(&model->scopes,
                (cm_model_scope){parent, slot, false, name->seen ? name->first : nearby});
    if (!parent)
        model->last_function = number;
    return number;
}

static inline void cm_row_model_move(cm_row_model *model, uint32_t number, cm_position position) {
    cm_model_scope *scope = &model->scopes.items[number];
    if (!scope->begun) {
        model->names.items[scope->name_slot].seen = true;
        model->names.items[scope->name_slot].first = position;
    }
    scope->begun = true;
    scope->last = position;
}

// How a scope's name is coded. From the last code on, they number the names that the page has used.
enum { CM_NAME_FRESH, CM_NAME_EARLIER_PAGE, CM_NAME_THIS_PAGE };
// An ancestor that is further up than this is coded by its number instead.
enum { CM_MAX_ANCESTOR_HOPS = 32 };
