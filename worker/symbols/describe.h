// How the symbols commands show a mapping.
#pragma once

#include "store/record.h"

/** The word for a level: "symbols", "lines" or "inlines". */
const char *cm_detail_name(cm_detail detail);
/** Appends the levels that a mapping has, as "symbols, lines". */
void cm_add_detail_text(const cm_store_entry *entry, cm_buf *out);
/** Appends "ID CPU, with symbols, lines (12.3 kB)". */
void cm_add_entry_text(const cm_store_entry *entry, cm_buf *out);
/** Appends a JSON object, without its closing brace. */
void cm_add_entry_json(const cm_store_entry *entry, cm_buf *out);
