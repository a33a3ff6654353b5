// symmap/ holds crashmill's own two kinds of file: mappings, from an address to its functions and
// lines, and unwind files, from an address to a rule. docs/symmap.md and docs/unwinding.md describe
// them. A converter fills builder.h, settle.h and flatten.h turn its claims into rows, and writer.h
// encodes and compresses them in pages. unwind_writer.h and unwind_reader.h do the same for rules.
//
// This header looks addresses up in a mapping, and inflates a page on its first use. Any number of
// threads may share one reader.
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/memory.h"
#include "model/location.h"
#include "symmap/info.h"
#include "symmap/layout.h"
#include "symmap/pages.h"
#include "symmap/row_index.h"

typedef struct cm_symmap cm_symmap;

bool cm_symmap_probe(cm_str bytes);

/** Checks the whole file against its hash. Borrows `bytes`, which must outlive the reader. */
cm_symmap *cm_symmap_create(cm_str bytes, cm_error *err);
void cm_symmap_destroy(cm_symmap *map);
CM_DEFINE_DROP(cm_symmap)

const cm_symmap_info *cm_symmap_get_info(const cm_symmap *map);
const cm_layout *cm_symmap_get_layout(const cm_symmap *map);
/** The hash of the content, which also names the file in a store. */
cm_hash cm_symmap_hash(const cm_symmap *map);
cm_pages *cm_symmap_pages(cm_symmap *map);

/** Looks up an instruction's offset, or, unless `exact`, the call before a return address.
 *  The chain points into `locations`, whose texts live until the reader is spilled or destroyed.
 *  Fails only if the file is damaged. */
bool cm_symmap_lookup(cm_symmap *map, uint64_t offset, bool exact,
                      cm_location locations[CM_MAX_INLINE_DEPTH], cm_inline_chain *chain);

/** The source file with this number, from 1. False after the last. */
bool cm_symmap_get_file(cm_symmap *map, uint32_t number, cm_str *path);

/** A look-up for one who makes many. Set the first two. */
typedef struct {
    uint64_t offset;
    bool exact;
    // What cm_symmap_prefetch has found so far.
    size_t page;
    const cm_row_index *index;
    cm_page_row row;
} cm_symmap_query;

/** Starts the `reads`th of the reads that a look-up depends on. Call it for each, from 1, a while
 *  apart. */
void cm_symmap_prefetch(const cm_symmap *map, cm_symmap_query *query, size_t reads);
enum { CM_SYMMAP_PREFETCH_READS = 5 };

/** Like cm_symmap_lookup, and also finds the records of tail calls. With an `arena`, what it needs
 *  of spilled pages is read into that. */
bool cm_symmap_answer(cm_symmap *map, const cm_symmap_query *query, cm_arena *arena,
                      cm_location locations[CM_MAX_INLINE_DEPTH], cm_inline_chain *chain,
                      cm_tail_records *records);
/** Whether a look-up of this offset would have to inflate its rows. */
bool cm_symmap_must_inflate(const cm_symmap *map, uint64_t offset);
