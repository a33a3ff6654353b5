// Collects what a debug file says, in any order, overlaps and all. Every debug format fills one in.
// Addresses are offsets from the image's load base. All zero is empty.
#pragma once

#include "base/string_set.h"
#include "model/location.h"
#include "symmap/info.h"
#include "symmap/layout.h"

/** A file's number in the builder's `files`, and a line in it. Zero is unknown, for both. */
typedef struct {
    uint32_t file, line;
} cm_position;

/** A function, or a call that was inlined into another scope. */
typedef struct {
    uint32_t name;           // Its number in `names`. A function with none takes its symbol's.
    uint32_t parent;         // 0 for a function.
    cm_position position;    // The call site.
    cm_position declaration; // Where its function is defined. With no line, its lowest one serves.
    uint32_t origin;         // Tells functions of one name and file apart, where they have no line.
    uint32_t unit;           // Ties a function to its own lines, where several claim an address.
    bool ambiguous;
    bool has_no_parameters;
    bool is_external;  // Other units may call it by name.
    bool may_be_alias; // Another name for the same code is no sign of folding.
    bool discarded;    // The linker dropped or folded it, so it has no ranges.
} cm_scope;

typedef struct {
    uint64_t start;
    uint32_t size, scope;
} cm_scope_range;

/** For sorting: by start, and then by scope. */
int cm_scope_range_compare(const void *left, const void *right);

typedef struct {
    uint64_t start;
    uint32_t size, name;
    uint8_t rank; // Among symbols at one address, the highest names it.
    bool may_be_alias, ambiguous;
    bool is_resolver; // The loader runs it, to choose the function that the name stands for.
} cm_symbol;

/** What a function's entry says about calls. An id is any number but 0 that stands for an entry. */
typedef struct {
    uint64_t id, origin_id; // The second is of the entry that it is an instance of, if any.
    uint64_t start;
    uint32_t scope;
    bool lists_tail_calls;
    bool lists_made_up_calls; // Even those that the compiler adds, as to memcpy.
} cm_callable;

typedef struct {
    uint64_t address;     // The one after the call, unless it is exact.
    uint64_t target_id;   // With no name either, the target is not known.
    uint32_t target_name; // Only of an external function.
    uint32_t function;    // The scope of the function that calls.
    bool is_tail, exact;
} cm_call_record;

typedef struct {
    uint32_t offset; // From the sequence's start. The row lasts until the next one.
    cm_position position;
} cm_line_row;

/** Line rows for one unbroken run of code. */
typedef struct {
    uint64_t start;
    uint32_t size, unit;
    size_t first_row, row_count;
} cm_line_sequence;

typedef struct {
    uint64_t start, end;
    cm_handler_entry kind;
} cm_handler_range;

typedef struct {
    cm_symmap_info info; // The reader sets the ids, the name and the CPU.
    cm_layout layout;
    cm_string_set names, files;
    CM_VEC(cm_scope) scopes; // Scope N is item N - 1.
    CM_VEC(cm_scope_range) ranges;
    CM_VEC(cm_symbol) symbols;
    CM_VEC(cm_line_row) rows;
    CM_VEC(cm_line_sequence) sequences;
    CM_VEC(cm_handler_range) handler_ranges;
    CM_VEC(cm_callable) callables;
    CM_VEC(cm_call_record) calls;
} cm_builder;

void cm_builder_deinit(cm_builder *builder);

/** Returns the scope's number. Add parents before children: where ranges overlap, the later wins.
 */
uint32_t cm_builder_add_scope(cm_builder *builder, cm_scope scope);
void cm_builder_add_range(cm_builder *builder, uint32_t scope, uint64_t start, uint64_t size);
/** A symbol names only what no scope covers. One of size 0 covers its first byte. */
void cm_builder_add_symbol(cm_builder *builder, cm_symbol symbol);

/** Adds the scopes, calls and lines of `part`, whose strings must be numbered as the builder's are.
 */
void cm_builder_append(cm_builder *builder, const cm_builder *part);

void cm_builder_sort_symbols(cm_builder *builder);
/** The index of the first of the sorted symbols that starts at `start` or later. */
size_t cm_builder_first_symbol_from(const cm_builder *builder, uint64_t start);

/** Starts a sequence, and drops the one before if it was not ended. */
void cm_builder_begin_lines(cm_builder *builder, uint32_t unit, uint64_t start);
/** Of several rows at one address, the last wins. */
void cm_builder_add_line(cm_builder *builder, uint64_t address, cm_position position);
void cm_builder_end_lines(cm_builder *builder, uint64_t end);

static inline cm_scope *cm_builder_scope(const cm_builder *builder, uint32_t number) {
    return &builder->scopes.items[number - 1];
}

/** The outermost scope around this one, or 0 for no scope. */
static inline uint32_t cm_builder_function_of(const cm_builder *builder, uint32_t scope) {
    while (scope && cm_builder_scope(builder, scope)->parent)
        scope = cm_builder_scope(builder, scope)->parent;
    return scope;
}
