#include "convert/dwarf/names.h"

#include <dwarf.h>

#include "convert/dwarf/walk.h"

// Entries may refer to each other in a ring, in a damaged file.
enum { MOST_HOPS = 16, MOST_NESTING = 32, MOST_INDEXED_ENTRIES = 4 << 20 };

typedef struct {
    Dwarf_Die declaration; // The last entry of the chain, whose parents are the name's scopes.
    cm_str name, linkage_name;
    bool external;
} identity;

void cm_dwarf_names_deinit(cm_dwarf_names *names) {
    cm_intmap_deinit(&names->known);
    cm_intmap_deinit(&names->indexed_units);
    free(names->nested.items);
    free(names->unit_ends.items);
}

static identity identify(const Dwarf_Die *die, cm_die_facts facts) {
    identity found = {.declaration = *die};
    for (int hops = 0; hops < MOST_HOPS; hops++) {
        found.linkage_name = cm_attribute_text(&facts.linkage_name);
        found.name = found.name.size ? found.name : cm_attribute_text(&facts.name);
        found.external |= facts.external.code != 0;
        Dwarf_Die origin;
        if (found.linkage_name.size || !facts.origin.code ||
            !dwarf_formref_die(&facts.origin, &origin))
            break;
        found.declaration = origin;
        cm_die_read(&origin, &facts);
    }
    return found;
}

static bool names_a_scope(int tag) {
    return tag == DW_TAG_namespace || tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
           tag == DW_TAG_union_type || tag == DW_TAG_subprogram;
}

// Entries have no link to their parent, so a unit is walked once when its first parent is needed.
static void index_unit(cm_dwarf_names *names, Dwarf_Die *member) {
    bool is_shared = names->shared && cm_dwarf_handle_holds(names->shared, member);
    Dwarf_Die unit = {0};
    dwarf_diecu(member, &unit, NULL, NULL);
    CM_SCOPED(cm_die_walk) walk = cm_die_walk_start(is_shared ? names->shared : names->own, unit);
    CM_VEC(uint32_t) parents = {0}; // By depth.
    CM_VEC_PUSH(&parents, 0);
    for (bool descend = true; cm_die_walk_next(&walk, descend);) {
        int tag = walk.tag;
        parents.count = walk.depth;
        uint32_t parent = CM_VEC_LAST(&parents);
        if (names_a_scope(tag)) {
            CM_VEC_PUSH(&names->nested, (cm_nested_entry){walk.die.addr, parent});
            parent = (uint32_t)names->nested.count;
        }
        CM_VEC_PUSH(&parents, parent);
        descend = names_a_scope(tag) || tag == DW_TAG_lexical_block;
    }
    free(parents.items);
    CM_VEC_PUSH(&names->unit_ends, names->nested.count);
}

static int compare_entries(const void *left, const void *right) {
    const cm_nested_entry *a = left, *b = right;
    return CM_COMPARE((uintptr_t)a->entry, (uintptr_t)b->entry);
}

static bool find_parent(cm_dwarf_names *names, Dwarf_Die *die, Dwarf_Die *parent) {
    uint32_t *unit = cm_intmap_at(&names->indexed_units, (uintptr_t)die->cu);
    if (!*unit) {
        index_unit(names, die);
        *unit = (uint32_t)names->unit_ends.count;
    }
    size_t first = *unit > 1 ? names->unit_ends.items[*unit - 2] : 0;
    size_t count = names->unit_ends.items[*unit - 1] - first;
    const cm_nested_entry *found =
        count ? bsearch(&(cm_nested_entry){die->addr, 0}, names->nested.items + first, count,
                        sizeof *found, compare_entries)
              : NULL;
    if (!found || !found->parent)
        return false;
    *parent =
        (Dwarf_Die){.addr = (void *)names->nested.items[found->parent - 1].entry, .cu = die->cu};
    return true;
}

static cm_str stand_in_name(int tag, cm_str member) {
    if (tag == DW_TAG_namespace)
        return cm_str_of("(anonymous namespace)");
    bool is_closure = cm_str_starts(member, "operator()") || cm_str_is(member, "_FUN") ||
                      cm_str_holds(member, "<lambda>");
    return cm_str_of(is_closure ? "{lambda}" : "{unnamed type}");
}

// Returns whether the function is one that C could call: those have no scopes in their symbol.
static bool qualify(cm_dwarf_names *names, identity self, cm_buf *out) {
    cm_str parts[MOST_NESTING] = {self.name};
    size_t count = 1;
    bool is_plain = self.external && !cm_str_holds(self.name, "<");
    Dwarf_Die parent;
    while (count < MOST_NESTING && !self.linkage_name.size &&
           find_parent(names, &self.declaration, &parent)) {
        cm_die_facts facts;
        cm_die_read(&parent, &facts);
        self = identify(&parent, facts);
        int tag = dwarf_tag(&parent);
        is_plain &= tag == DW_TAG_namespace && self.name.size;
        cm_str part = self.name.size ? self.name : stand_in_name(tag, parts[count - 1]);
        if (self.linkage_name.size)
            part = cm_dwarf_strings_get_name(
                names->strings, cm_dwarf_strings_add_symbol(names->strings, self.linkage_name));
        parts[count++] = part;
    }
    while (count--) {
        cm_buf_add_str(out, parts[count]);
        cm_buf_add(out, count ? "::" : "");
    }
    return is_plain;
}

// The symbol table's name has the parameters too.
static uint32_t name_from_symbol(cm_dwarf_strings *strings, cm_str name, uint64_t entry_point) {
    const cm_builder *builder = &strings->conversion->builder;
    char stem[128] = {0};
    cm_symmap_info_copy(stem, sizeof stem, cm_str_head(name, cm_str_find(name, "<")));
    for (size_t i = cm_builder_first_symbol_from(builder, entry_point);
         i < builder->symbols.count && builder->symbols.items[i].start == entry_point; i++) {
        cm_str full = cm_dwarf_strings_get_name(strings, builder->symbols.items[i].name);
        if (cm_str_holds(full, "(") && cm_str_holds(full, stem))
            return cm_dwarf_strings_add_name(strings,
                                             cm_str_head(full, cm_str_find(full, " [clone ")));
    }
    return 0;
}

static uint32_t name_of(cm_dwarf_names *names, identity self, bool is_cplusplus,
                        uint64_t entry_point) {
    if (self.linkage_name.size || !is_cplusplus || !self.name.size)
        return cm_dwarf_strings_add_symbol(names->strings,
                                           self.linkage_name.size ? self.linkage_name : self.name);
    uint32_t number = name_from_symbol(names->strings, self.name, entry_point);
    if (number)
        return number;
    if (names->nested.count > MOST_INDEXED_ENTRIES) {
        names->nested.count = names->unit_ends.count = 0;
        cm_intmap_clear(&names->indexed_units);
    }
    CM_SCOPED(cm_buf) qualified = {0};
    bool is_plain = qualify(names, self, &qualified);
    return cm_dwarf_strings_add_symbol(names->strings,
                                       is_plain ? self.name : cm_buf_str(&qualified));
}

uint32_t cm_dwarf_function_name(cm_dwarf_names *names, const Dwarf_Die *die,
                                const cm_die_facts *facts, bool is_cplusplus,
                                uint64_t entry_point) {
    Dwarf_Attribute reference = facts->origin;
    Dwarf_Die origin;
    bool is_copy = entry_point == (uint64_t)CM_NO_ENTRY_POINT && reference.code &&
                   !facts->name.code && !facts->linkage_name.code &&
                   dwarf_formref_die(&reference, &origin);
    // The key has all that the name depends on, so it does not matter which units came before.
    uint64_t key =
        is_copy ? (uint64_t)(uintptr_t)origin.addr << 2 | is_cplusplus << 1 | !facts->external.code
                : 0;
    uint32_t number = is_copy ? cm_intmap_get(&names->known, key) : 0;
    if (number)
        return number;
    number = name_of(names, identify(die, *facts), is_cplusplus, entry_point);
    if (is_copy)
        *cm_intmap_at(&names->known, key) = number;
    return number;
}
