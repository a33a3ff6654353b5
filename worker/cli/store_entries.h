// How the symbols commands show a mapping.
#pragma once

#include "base/json_out.h"
#include "store/record.h"

/** The word for a level: "nothing", "symbols", "lines" or "inlines". */
const char *cm_detail_name(cm_detail detail);
/** Appends what a mapping has, as "symbols, lines". */
void cm_add_detail_text(const cm_store_entry *entry, cm_buf *out);
/** Appends "ID CPU, with symbols, lines (12.3 kB)". */
void cm_add_entry_text(const cm_store_entry *entry, cm_buf *out);
/** The caller owns the object. */
json_t *cm_entry_to_json(const cm_store_entry *entry);
