#include "convert/dwarf/strings.h"

#include "demangle/demangle.h"

static uint32_t add(cm_dwarf_strings *strings, cm_string_set *set, cm_str text) {
    pthread_mutex_lock(&strings->lock);
    uint32_t number = cm_string_set_add(set, text);
    pthread_mutex_unlock(&strings->lock);
    return number;
}

uint32_t cm_dwarf_strings_add_name(cm_dwarf_strings *strings, cm_str name) {
    return add(strings, &strings->conversion->builder.names, name);
}

uint32_t cm_dwarf_strings_add_file(cm_dwarf_strings *strings, cm_str path) {
    return add(strings, &strings->conversion->builder.files, path);
}

// Demangling is slow, so it is done without the lock.
uint32_t cm_dwarf_strings_add_symbol(cm_dwarf_strings *strings, cm_str symbol) {
    if (!cm_is_mangled(symbol))
        return cm_dwarf_strings_add_name(strings, symbol);
    cm_conversion *conversion = strings->conversion;
    pthread_mutex_lock(&strings->lock);
    uint32_t number = cm_string_map_get(&conversion->demangled, symbol);
    pthread_mutex_unlock(&strings->lock);
    if (number)
        return number;
    CM_SCOPED(cm_buf) readable = {0};
    cm_buf_room(&readable, 4 * symbol.size);
    cm_demangle(symbol, &readable);
    pthread_mutex_lock(&strings->lock);
    number = cm_string_set_add(&conversion->builder.names, cm_buf_str(&readable));
    *cm_string_map_at(&conversion->demangled, symbol) = number;
    pthread_mutex_unlock(&strings->lock);
    return number;
}

cm_str cm_dwarf_strings_get_name(cm_dwarf_strings *strings, uint32_t number) {
    pthread_mutex_lock(&strings->lock);
    cm_str name = cm_string_set_get(&strings->conversion->builder.names, number);
    pthread_mutex_unlock(&strings->lock);
    return name;
}
