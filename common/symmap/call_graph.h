// Which function each call and each tail call of an image leads to, as far as that is known.
#pragma once

#include "symmap/builder.h"

/** Both are 0 where it is not known. */
typedef struct {
    uint32_t function; // Of the graph.
    uint32_t import;   // A name of the builder's that the image does not define.
} cm_call_target;

typedef struct {
    uint64_t address;
    cm_call_target target;
    uint32_t next; // The same function's next tail call.
    bool exact;
} cm_graph_call;

typedef struct {
    uint64_t start;
    uint32_t size, function;
    uint32_t next; // The same function's next range.
} cm_graph_range;

typedef struct {
    uint32_t first_range, first_tail_call;
    bool is_known;    // Its tail calls are listed, and it stands for one function of the source.
    bool is_complete; // Not even a call that the compiler made up is missing from the list.
    bool is_external;
    bool may_be_replaced; // By another image's function of the same name.
} cm_graph_function;

typedef struct {
    uint32_t name, function;
} cm_graph_export;

/** Items are numbered by their index, and item 0 of the first three stands for none. */
typedef struct {
    CM_VEC(cm_graph_function) functions;
    CM_VEC(cm_graph_range) ranges; // By address.
    CM_VEC(cm_graph_call) tail_calls;
    CM_VEC(cm_graph_call) calls; // By address. Only those that may lead to a tail call.
    CM_VEC(cm_graph_export) exports;
} cm_call_graph;

/** The builder must be settled. */
cm_call_graph cm_call_graph_of(const cm_builder *builder);
void cm_call_graph_deinit(cm_call_graph *graph);
