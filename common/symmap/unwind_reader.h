// Look-ups in an unwind file. Any number of threads may share one reader.
#pragma once

#include "base/error.h"
#include "base/hash.h"
#include "base/memory.h"
#include "symmap/pages.h"
#include "symmap/unwind_calls.h"

typedef struct cm_unwind_table cm_unwind_table;

bool cm_unwind_probe(cm_str bytes);

/** Checks the whole file against its hash. Borrows `bytes`, which must outlive the reader. */
cm_unwind_table *cm_unwind_table_create(cm_str bytes, cm_error *err);
void cm_unwind_table_destroy(cm_unwind_table *table);
CM_DEFINE_DROP(cm_unwind_table)

cm_hash cm_unwind_table_hash(const cm_unwind_table *table);
/** The bytes of code that have a rule, plus the known calls. Those bytes count four times whose
 *  rule holds in prologues too. */
uint64_t cm_unwind_table_coverage(const cm_unwind_table *table);
cm_pages *cm_unwind_table_pages(cm_unwind_table *table);

/** The rule for an instruction, which lives until the reader is spilled or destroyed. Empty where
 * there is none. */
cm_str cm_unwind_table_find(cm_unwind_table *table, uint64_t offset);

/** False where the rules came without the code, or from an earlier converter. */
bool cm_unwind_table_has_calls(const cm_unwind_table *table);
/** Finds the call that returns to this offset. */
bool cm_unwind_table_find_call(cm_unwind_table *table, uint64_t offset, cm_call_site *site);
bool cm_unwind_table_find_function(cm_unwind_table *table, uint64_t offset,
                                   cm_function_facts *facts);
