// Collects an image's unwind rules, in any order, and writes its unwind file. All zero is empty.
#pragma once

#include "base/string_set.h"
#include "symmap/unwind_calls.h"
#include "symmap/unwind_rule.h"

typedef struct {
    uint32_t start, end, rule;
} cm_unwind_row;

typedef CM_VEC(cm_unwind_row) cm_unwind_rows;

typedef struct {
    cm_string_set rules;
    cm_unwind_rows settled, fresh;
    cm_unwind_rows function_ranges; // In any order, and with no rule. They are not written.
    cm_unwind_rows calls, functions;
    cm_buf scratch;
} cm_unwind_builder;

void cm_unwind_builder_deinit(cm_unwind_builder *builder);

/** Addresses are offsets from the load base. Where ranges nest, the inner one wins. A rule with no
 *  CFA or no return address is left out. */
void cm_unwind_builder_add(cm_unwind_builder *builder, uint64_t start, uint64_t end,
                           const cm_unwind_rule *rule);
void cm_unwind_builder_add_bytes(cm_unwind_builder *builder, uint64_t start, uint64_t end,
                                 cm_str rule);
/** What is added after this only fills the gaps. So add the most exact source first. */
void cm_unwind_builder_settle(cm_unwind_builder *builder);

/** Add calls and functions in the order of their addresses. */
void cm_unwind_builder_add_call(cm_unwind_builder *builder, uint32_t returns_to, cm_call_site site);
void cm_unwind_builder_add_function(cm_unwind_builder *builder, uint32_t start, uint32_t end,
                                    cm_function_facts facts);

/** Fills the empty `out`, or leaves it empty where there are no rules. */
void cm_unwind_write(cm_unwind_builder *builder, cm_buf *out);
