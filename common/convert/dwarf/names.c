#include "convert/dwarf/names.h"

#include <dwarf.h>

#include "convert/dwarf/walk.h"

// Entries may refer to each other in a ring, in a damaged file.
enum { MOST_HOPS = 16, MOST_NESTING = 32, MOST_INDEXED_ENTRIES = 4 << 20 };

typedef struct {
    Dwarf_Die declaration; // The last entry of the chain, whose parents are the name's scopes.
    cm_str name, linkage_name;
    Dwarf_Attribute file, line; // A definition gives only what differs from its declaration.
    bool external;
} identity;

void cm_dwarf_names_deinit(cm_dwarf_names *names) {
    cm_intmap_deinit(&names->known);
    cm_intmap_deinit(&names->indexed_units);
    cm_unit_files_deinit(&names->files);
    free(names->functions.items);
    free(names->nested.items);
    free(names->unit_ends.items);
}

static bool lists_parameters(Dwarf_Die *function) {
    Dwarf_Die child;
    for (int status = dwarf_child(function, &child); status == 0;
         status = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_formal_parameter || tag == DW_TAG_unspecified_parameters ||
            tag == DW_TAG_GNU_formal_parameter_pack)
            return true;
        if (tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine)
            break;
    }
    return false;
}

static identity identify(const Dwarf_Die *die, cm_die_facts facts) {
    identity found = {.declaration = *die};
    for (int hops = 0; hops < MOST_HOPS; hops++) {
        found.linkage_name = cm_str_or(found.linkage_name, cm_attribute_text(&facts.linkage_name));
        found.file = found.file.code ? found.file : facts.decl_file;
        found.line = found.line.code ? found.line : facts.decl_line;
        found.name = found.name.size ? found.name : cm_attribute_text(&facts.name);
        found.external |= facts.external.code != 0;
        Dwarf_Die origin;
        if ((found.linkage_name.size && found.file.code && found.line.code) || !facts.origin.code ||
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

static const cm_dwarf_handle *holder_of(const cm_dwarf_names *names, Dwarf_CU *unit) {
    return names->shared && dwarf_cu_getdwarf(unit) == names->shared->dwarf ? names->shared
                                                                            : names->own;
}

// Entries have no link to their parent, so a unit is walked once when its first parent is needed.
static void index_unit(cm_dwarf_names *names, Dwarf_Die *member) {
    Dwarf_Die unit = {0};
    dwarf_diecu(member, &unit, NULL, NULL);
    CM_SCOPED(cm_die_walk) walk = cm_die_walk_start(holder_of(names, member->cu), unit);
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
    if (names->nested.count > MOST_INDEXED_ENTRIES &&
        !cm_intmap_get(&names->indexed_units, (uintptr_t)die->cu)) {
        names->nested.count = names->unit_ends.count = 0;
        cm_intmap_clear(&names->indexed_units);
    }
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

static bool is_closure_member(cm_str name) {
    return cm_str_starts(name, "operator()") || cm_str_is(name, "_FUN") ||
           cm_str_holds(name, "<lambda>");
}

static cm_str stand_in_name(int tag, cm_str member) {
    if (tag == DW_TAG_namespace)
        return cm_str_of("(anonymous namespace)");
    return cm_str_of(is_closure_member(member) ? "{lambda}" : "{unnamed type}");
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

static bool is_cplusplus(int language) {
    enum { CPLUSPLUS_17 = 0x2a, CPLUSPLUS_20 = 0x2b, CPLUSPLUS_23 = 0x3a };
    return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
           language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14 ||
           language == CPLUSPLUS_17 || language == CPLUSPLUS_20 || language == CPLUSPLUS_23 ||
           language == DW_LANG_ObjC_plus_plus;
}

// The symbol table's name has C++'s parameters too, and Rust's path. Several may start here.
static bool name_from_symbol(cm_dwarf_names *names, cm_str name, uint64_t entry_point,
                             cm_scope *function) {
    cm_dwarf_strings *strings = names->strings;
    const cm_builder *builder = &strings->conversion->builder;
    bool is_rust = names->language == DW_LANG_Rust;
    char stem[128] = {0};
    cm_symmap_info_copy(stem, sizeof stem, cm_str_head(name, cm_str_find(name, "<")));
    if (is_rust && stem[0] == '{') // A closure or an async block, which symbols spell otherwise.
        stem[1] = '\0';
    for (size_t i = cm_builder_first_symbol_from(builder, entry_point);
         i < builder->symbols.count && builder->symbols.items[i].start == entry_point; i++) {
        cm_str full = cm_dwarf_strings_get_name(strings, builder->symbols.items[i].name);
        if (!cm_str_holds(full, is_rust ? "::" : "(") || !cm_str_holds(full, stem))
            continue;
        uint32_t number =
            cm_dwarf_strings_add_name(strings, cm_str_head(full, cm_str_find(full, " [clone ")));
        function->ambiguous |= is_rust && function->name && function->name != number;
        function->name = function->name ? function->name : number;
    }
    return function->name != 0;
}

static void set_name(cm_dwarf_names *names, const identity *self, uint64_t entry_point,
                     cm_scope *function) {
    bool is_bare = !self->linkage_name.size && self->name.size;
    bool has_scopes = is_cplusplus(names->language);
    if (is_bare && (has_scopes || names->language == DW_LANG_Rust) &&
        name_from_symbol(names, self->name, entry_point, function))
        return;
    CM_SCOPED(cm_buf) qualified = {0};
    cm_str name = cm_str_or(self->linkage_name, self->name);
    if (is_bare && has_scopes && !qualify(names, *self, &qualified))
        name = cm_buf_str(&qualified);
    function->name = cm_dwarf_strings_add_symbol(names->strings, name);
}

static cm_position declaration_of(cm_dwarf_names *names, identity *self) {
    Dwarf_Die closure;
    // gcc gives a lambda's line only to its type.
    if (!self->line.code && is_closure_member(self->name) &&
        find_parent(names, &self->declaration, &closure) &&
        dwarf_tag(&closure) != DW_TAG_subprogram && dwarf_tag(&closure) != DW_TAG_namespace) {
        dwarf_attr(&closure, DW_AT_decl_file, &self->file);
        dwarf_attr(&closure, DW_AT_decl_line, &self->line);
    }
    return cm_unit_files_position(&names->files, holder_of(names, self->file.cu), &self->file,
                                  &self->line);
}

cm_scope cm_dwarf_describe_function(cm_dwarf_names *names, const Dwarf_Die *die,
                                    const cm_die_facts *facts, uint64_t entry_point) {
    Dwarf_Attribute reference = facts->origin;
    Dwarf_Die origin;
    bool is_copy = entry_point == (uint64_t)CM_NO_ENTRY_POINT && reference.code &&
                   !facts->name.code && !facts->linkage_name.code && !facts->decl_line.code &&
                   !facts->decl_file.code && dwarf_formref_die(&reference, &origin);
    // The key has all that the name depends on, so it does not matter which units came before.
    uint64_t key = is_copy ? (uint64_t)(uintptr_t)origin.addr << 2 |
                                 is_cplusplus(names->language) << 1 | !facts->external.code
                           : 0;
    uint32_t number = is_copy ? cm_intmap_get(&names->known, key) : 0;
    if (number)
        return names->functions.items[number - 1];
    identity self = identify(die, *facts);
    Dwarf_Die own = is_copy ? origin : *die;
    bool has_parameters = lists_parameters(&own) || (own.addr != self.declaration.addr &&
                                                     lists_parameters(&self.declaration));
    cm_scope function = {.declaration = declaration_of(names, &self),
                         .has_no_parameters = !has_parameters,
                         .is_external = self.external,
                         .origin = (uint32_t)dwarf_dieoffset(&self.declaration)};
    set_name(names, &self, entry_point, &function);
    if (is_copy) {
        CM_VEC_PUSH(&names->functions, function);
        *cm_intmap_at(&names->known, key) = (uint32_t)names->functions.count;
    }
    return function;
}

uint32_t cm_dwarf_external_name(cm_dwarf_names *names, Dwarf_Die *die) {
    cm_die_facts facts;
    cm_die_read(die, &facts);
    identity self = identify(die, facts);
    return self.external ? cm_dwarf_strings_add_symbol(names->strings,
                                                       cm_str_or(self.linkage_name, self.name))
                         : 0;
}
