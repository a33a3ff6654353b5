#include "model/dump.h"

enum { MOST_NESTED_MODULES = 4, LARGEST_FRAME = 8 << 20 };

// How many of the items start at the address or before it. Each begins with its span.
static size_t count_up_to(const void *items, size_t count, size_t each, uint64_t address) {
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (((const cm_span *)((const char *)items + middle * each))->start <= address)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

cm_str cm_dump_memory(const cm_dump *dump, uint64_t address) {
    size_t count = count_up_to(dump->regions, dump->region_count, sizeof(cm_region), address);
    if (!count)
        return (cm_str){0};
    const cm_region *region = &dump->regions[count - 1];
    return cm_str_skip((cm_str){region->bytes, region->span.size}, address - region->span.start);
}

cm_region cm_dump_stack(const cm_dump *dump, uint64_t sp) {
    size_t next = count_up_to(dump->regions, dump->region_count, sizeof(cm_region), sp);
    if (next && cm_span_holds(dump->regions[next - 1].span, sp))
        return dump->regions[next - 1];
    bool is_near =
        next < dump->region_count && dump->regions[next].span.start - sp <= LARGEST_FRAME;
    return is_near ? dump->regions[next] : (cm_region){.span.start = sp};
}

static cm_module *find_module(cm_module *modules, size_t count, uint64_t address) {
    size_t end = count_up_to(modules, count, sizeof *modules, address);
    for (size_t back = 1; back <= end && back <= MOST_NESTED_MODULES; back++)
        if (cm_span_holds(modules[end - back].span, address))
            return &modules[end - back];
    return NULL;
}

cm_module *cm_dump_module_at(const cm_dump *dump, uint64_t address) {
    cm_module *loaded = find_module(dump->modules, dump->loaded_count, address);
    return loaded || dump->module_count == dump->loaded_count
               ? loaded
               : find_module(dump->modules + dump->loaded_count,
                             dump->module_count - dump->loaded_count, address);
}

bool cm_dump_is_data(const cm_dump *dump, uint64_t address) {
    size_t count = count_up_to(dump->data, dump->data_count, sizeof(cm_span), address);
    return count && cm_span_holds(dump->data[count - 1], address);
}
