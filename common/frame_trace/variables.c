#include "frame_trace/variables.h"

#include <dwarf.h>
#include <inttypes.h>

typedef struct {
    const cm_live_frame *frame;
    cm_scopes scopes;
    cm_arena *arena;
    cm_variables *found;
    cm_variable call; // What the variables of one call share.
} reader;

typedef struct {
    Dwarf_Die die;
    size_t size;
    enum { UNSIGNED, SIGNED, BOOLEAN, POINTER } kind;
} scalar;

static bool find_origin(Dwarf_Die *die, Dwarf_Die *origin) {
    Dwarf_Attribute found;
    return dwarf_formref_die(dwarf_attr(die, DW_AT_abstract_origin, &found), origin) != NULL;
}

static bool find_type(Dwarf_Die *die, Dwarf_Die *type) {
    Dwarf_Attribute found;
    return dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &found), type) &&
           dwarf_peel_type(type, type) == 0;
}

static bool find_scalar(const reader *from, Dwarf_Die *variable, scalar *type) {
    if (!find_type(variable, &type->die))
        return false;
    int tag = dwarf_tag(&type->die), size = dwarf_bytesize(&type->die);
    if (tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
        tag == DW_TAG_rvalue_reference_type) {
        type->size = cm_cpu_of(from->frame->dump->arch)->word;
        type->kind = POINTER;
        return true;
    }
    Dwarf_Die base = type->die;
    Dwarf_Attribute found;
    Dwarf_Word encoding = DW_ATE_signed;
    if (tag == DW_TAG_enumeration_type && !find_type(&type->die, &base))
        base = type->die;
    dwarf_formudata(dwarf_attr(&base, DW_AT_encoding, &found), &encoding);
    type->size = (size_t)size;
    type->kind = encoding == DW_ATE_boolean                                    ? BOOLEAN
                 : encoding == DW_ATE_signed || encoding == DW_ATE_signed_char ? SIGNED
                                                                               : UNSIGNED;
    return (tag == DW_TAG_base_type || tag == DW_TAG_enumeration_type) && size > 0 && size <= 8 &&
           (type->kind != UNSIGNED || encoding == DW_ATE_unsigned ||
            encoding == DW_ATE_unsigned_char || encoding == DW_ATE_UTF);
}

static const char *enumerator_of(scalar *type, uint64_t value, uint64_t mask) {
    Dwarf_Die each;
    Dwarf_Attribute found;
    Dwarf_Word number;
    for (int status = dwarf_child(&type->die, &each); status == 0;
         status = dwarf_siblingof(&each, &each))
        if (dwarf_formudata(dwarf_attr(&each, DW_AT_const_value, &found), &number) == 0 &&
            (number & mask) == value)
            return dwarf_diename(&each);
    return NULL;
}

static cm_str spell(scalar *type, uint64_t value, cm_arena *arena) {
    uint64_t sign = (uint64_t)1 << (8 * type->size - 1), mask = 2 * sign - 1;
    value &= mask;
    const char *name =
        dwarf_tag(&type->die) == DW_TAG_enumeration_type ? enumerator_of(type, value, mask) : NULL;
    CM_SCOPED(cm_buf) text = {0};
    if (name || (type->kind == BOOLEAN && value <= 1))
        cm_buf_add(&text, name ? name : value ? "true" : "false");
    else if (type->kind == POINTER)
        cm_buf_add_hex(&text, value);
    else if (type->kind == SIGNED)
        cm_buf_printf(&text, "%" PRId64, (int64_t)((value ^ sign) - sign));
    else
        cm_buf_add_decimal(&text, value);
    return cm_arena_copy(arena, cm_buf_str(&text));
}

static void add_variable(reader *from, Dwarf_Die *die) {
    int tag = dwarf_tag(die);
    scalar type;
    if ((tag != DW_TAG_formal_parameter && tag != DW_TAG_variable) || !dwarf_diename(die) ||
        dwarf_hasattr(die, DW_AT_declaration) || !find_scalar(from, die, &type))
        return;
    cm_variable added = from->call;
    uint64_t value;
    added.name = cm_str_of(dwarf_diename(die));
    Dwarf_Die origin; // gcc lists an inlined call's parameters backwards.
    added.order = dwarf_dieoffset(find_origin(die, &origin) ? &origin : die);
    added.is_parameter = tag == DW_TAG_formal_parameter;
    added.state = cm_location_read(from->frame, from->scopes.dies, die, type.size, &value);
    if (added.state == CM_VARIABLE_KNOWN)
        added.value = spell(&type, value, from->arena);
    CM_VEC_PUSH(from->found, added);
}

static bool is_listed(const reader *from, size_t first, const char *name) {
    for (size_t i = first; i < from->found->count; i++)
        if (cm_str_is(from->found->items[i].name, name))
            return true;
    return false;
}

static void add_scope(reader *from, Dwarf_Die *scope) {
    Dwarf_Die each;
    for (int status = dwarf_child(scope, &each); status == 0;
         status = dwarf_siblingof(&each, &each))
        add_variable(from, &each);
}

// A variable that left no trace may be only in the scope's abstract origin.
static void add_vanished(reader *from, Dwarf_Die *scope, size_t first) {
    Dwarf_Die origin, each;
    for (int status = find_origin(scope, &origin) ? dwarf_child(&origin, &each) : 1; status == 0;
         status = dwarf_siblingof(&each, &each))
        if (dwarf_diename(&each) && !is_listed(from, first, dwarf_diename(&each)))
            add_variable(from, &each);
}

static int compare_variables(const void *left, const void *right) {
    return CM_COMPARE(((const cm_variable *)left)->order, ((const cm_variable *)right)->order);
}

static bool is_call(Dwarf_Die *scope) { return dwarf_tag(scope) != DW_TAG_lexical_block; }

void cm_variables_read(const cm_live_frame *frame, cm_arena *arena, cm_variables *found) {
    reader from = {.frame = frame, .arena = arena, .found = found};
    cm_scopes_find(frame->info, frame->address, &from.scopes);
    Dwarf_Die *dies = from.scopes.dies;
    for (size_t end = from.scopes.count, first = end; first--;) {
        if (!is_call(&dies[first]))
            continue;
        from.call = (cm_variable){.function = cm_str_of(dwarf_diename(&dies[first])),
                                  .depth = (unsigned)first};
        size_t start = found->count;
        for (size_t i = first; i < end; i++)
            add_scope(&from, &dies[i]);
        for (size_t i = first; i < end; i++)
            add_vanished(&from, &dies[i], start);
        if (found->count > start)
            cm_sort(found->items + start, found->count - start, sizeof *found->items,
                    compare_variables);
        end = first;
    }
}
