#include "frame_trace/call_sites.h"

#include <dwarf.h>

enum { MOST_TAIL_CALLS = 64 };

// DWARF 5 has its own names for what began as GNU's extension.
static Dwarf_Attribute *either(Dwarf_Die *die, unsigned standard, unsigned older,
                               Dwarf_Attribute *found) {
    return dwarf_attr(die, standard, found) ? found : dwarf_attr(die, older, found);
}

static bool is_call_site(Dwarf_Die *die) {
    return dwarf_tag(die) == DW_TAG_call_site || dwarf_tag(die) == DW_TAG_GNU_call_site;
}

static bool find_origin(Dwarf_Die *site, Dwarf_Die *origin) {
    Dwarf_Attribute found;
    return dwarf_formref_die(either(site, DW_AT_call_origin, DW_AT_abstract_origin, &found),
                             origin) != NULL;
}

uint64_t cm_function_entry(Dwarf_Die *function) {
    Dwarf_Addr base, start, end;
    return dwarf_entrypc(function, &start) == 0 ||
                   dwarf_ranges(function, 0, &base, &start, &end) > 0
               ? start
               : 0;
}

static cm_str symbol_of(Dwarf_Die *function) {
    Dwarf_Attribute found;
    const char *linkage =
        dwarf_formstring(dwarf_attr_integrate(function, DW_AT_linkage_name, &found));
    return cm_str_of(linkage ? linkage : dwarf_diename(function));
}

static bool is_same_function(Dwarf_Die *origin, Dwarf_Die *function) {
    uint64_t entry = cm_function_entry(origin);
    return entry ? entry == cm_function_entry(function)
                 : symbol_of(origin).size && cm_str_equal(symbol_of(origin), symbol_of(function));
}

typedef struct {
    Dwarf_Die *function;
    int calls_left;
} loop_search;

// A function that tail calls may lead back to could have been entered again, with other arguments.
static bool may_lead_back(Dwarf_Die *die, void *context) {
    loop_search *search = context;
    Dwarf_Attribute found;
    Dwarf_Die origin;
    if (!is_call_site(die) || !either(die, DW_AT_call_tail_call, DW_AT_GNU_tail_call, &found))
        return false;
    return --search->calls_left < 0 || !find_origin(die, &origin) || !cm_function_entry(&origin) ||
           is_same_function(&origin, search->function) ||
           cm_die_search(&origin, may_lead_back, search);
}

typedef struct {
    uint64_t return_address;
    Dwarf_Die site;
} site_search;

static bool take_site(Dwarf_Die *die, void *context) {
    site_search *search = context;
    Dwarf_Attribute found;
    Dwarf_Addr address;
    search->site = *die;
    return is_call_site(die) &&
           dwarf_formaddr(either(die, DW_AT_call_return_pc, DW_AT_low_pc, &found), &address) == 0 &&
           address == search->return_address;
}

static bool is_in_register(Dwarf_Die *parameter, uint64_t number) {
    Dwarf_Attribute found;
    Dwarf_Op *ops;
    size_t count;
    return dwarf_getlocation(dwarf_attr(parameter, DW_AT_location, &found), &ops, &count) == 0 &&
           count == 1 && ops->atom == DW_OP_reg0 + number;
}

bool cm_call_site_argument(Dwarf_Die *caller, uint64_t return_address, Dwarf_Die *callee,
                           uint64_t register_number, Dwarf_Attribute *value,
                           Dwarf_Attribute *target) {
    site_search search = {.return_address = return_address};
    Dwarf_Die origin, parameter;
    *target = (Dwarf_Attribute){0};
    if (!cm_die_search(caller, take_site, &search) ||
        cm_die_search(callee, may_lead_back, &(loop_search){callee, MOST_TAIL_CALLS}))
        return false;
    if (find_origin(&search.site, &origin)
            ? !is_same_function(&origin, callee)
            : !either(&search.site, DW_AT_call_target, DW_AT_GNU_call_site_target, target))
        return false;
    for (int status = dwarf_child(&search.site, &parameter); status == 0;
         status = dwarf_siblingof(&parameter, &parameter))
        if (is_in_register(&parameter, register_number))
            return either(&parameter, DW_AT_call_value, DW_AT_GNU_call_site_value, value) != NULL;
    return false;
}
