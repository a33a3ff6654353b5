// What a caller's DWARF says that it passed.
#pragma once

#include "frame_trace/scopes.h"

/** Finds the expression, in `caller`, for the register that `callee` was entered with. Fails unless
 *  it is certain that this call entered it, with no tail call between. `target` gets where an
 *  indirect call went, which the caller must check, or else has no `code`. */
bool cm_call_site_argument(Dwarf_Die *caller, uint64_t return_address, Dwarf_Die *callee,
                           uint64_t register_number, Dwarf_Attribute *value,
                           Dwarf_Attribute *target);

/** Where the function is entered, or 0. */
uint64_t cm_function_entry(Dwarf_Die *function);
