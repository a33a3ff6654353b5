// A conversion's names and files, for the threads that read its units. Their numbers then depend on
// timing, but a mapping file numbers them anew.
#pragma once

#include <pthread.h>

#include "convert/conversion.h"

typedef struct {
    cm_conversion *conversion;
    pthread_mutex_t lock;
} cm_dwarf_strings;

/** As cm_conversion_name. */
uint32_t cm_dwarf_strings_add_symbol(cm_dwarf_strings *strings, cm_str symbol);
uint32_t cm_dwarf_strings_add_name(cm_dwarf_strings *strings, cm_str name);
uint32_t cm_dwarf_strings_add_file(cm_dwarf_strings *strings, cm_str path);
/** The text lasts as long as the conversion's builder. */
cm_str cm_dwarf_strings_get_name(cm_dwarf_strings *strings, uint32_t number);
