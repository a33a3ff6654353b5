#include "convert/pdb/types.h"

enum {
    TYPE_STREAM = 2,
    ID_STREAM = 4,
    LF_MODIFIER = 0x1001,
    LF_POINTER = 0x1002,
    LF_PROCEDURE = 0x1008,
    LF_MFUNCTION = 0x1009,
    LF_ARGLIST = 0x1201,
    LF_ARRAY = 0x1503,
    LF_CLASS = 0x1504,
    LF_STRUCTURE = 0x1505,
    LF_UNION = 0x1506,
    LF_ENUM = 0x1507,
    LF_INTERFACE = 0x1519,
    LF_FUNC_ID = 0x1601,
    LF_MFUNC_ID = 0x1602,
    LF_SUBSTR_LIST = 0x1604,
    LF_STRING_ID = 0x1605,
    LF_CLASS2 = 0x1608,
    LF_STRUCTURE2 = 0x1609,
    // Types may refer to each other in a ring, in a damaged file.
    MOST_NESTING = 16,
    LONGEST_TEXT = 16 * 1024,
};

static void index_table(cm_pdb_type_table *table, cm_str stream) {
    cm_cursor header = cm_cursor_at(stream, 4), body;
    table->records = cm_str_skip(stream, cm_cursor_u32(&header));
    table->first = cm_cursor_u32(&header);
    for (cm_cursor in = cm_cursor_over(table->records); in.rest.size;
         cm_pdb_take_record(&in, &body))
        CM_VEC_PUSH(&table->offsets, (uint32_t)(table->records.size - in.rest.size));
}

void cm_pdb_types_init(cm_pdb_types *all, cm_pdb_streams *file) {
    index_table(&all->types, cm_pdb_keep_stream(file, TYPE_STREAM));
    index_table(&all->ids, cm_pdb_keep_stream(file, ID_STREAM));
}

void cm_pdb_types_deinit(cm_pdb_types *all) {
    free(all->types.offsets.items);
    free(all->ids.offsets.items);
}

static uint16_t record_of(const cm_pdb_type_table *table, uint32_t number, cm_cursor *body) {
    uint32_t index = number - table->first;
    cm_cursor in = cm_cursor_at(
        table->records, index < table->offsets.count ? table->offsets.items[index] : UINT64_MAX);
    return cm_pdb_take_record(&in, body);
}

static void add_built_in(uint32_t type, cm_buf *out) {
    static const char *const names[0x80] = {
        [0x00] = "...",
        [0x03] = "void",
        [0x08] = "HRESULT",
        [0x10] = "signed char",
        [0x11] = "short",
        [0x12] = "long",
        [0x13] = "long long",
        [0x20] = "unsigned char",
        [0x21] = "unsigned short",
        [0x22] = "unsigned long",
        [0x23] = "unsigned long long",
        [0x30] = "bool",
        [0x40] = "float",
        [0x41] = "double",
        [0x42] = "long double",
        [0x68] = "signed char",
        [0x69] = "unsigned char",
        [0x70] = "char",
        [0x71] = "wchar_t",
        [0x72] = "short",
        [0x73] = "unsigned short",
        [0x74] = "int",
        [0x75] = "unsigned int",
        [0x76] = "long long",
        [0x77] = "unsigned long long",
        [0x78] = "__int128",
        [0x79] = "unsigned __int128",
        [0x7a] = "char16_t",
        [0x7b] = "char32_t",
        [0x7c] = "char8_t",
    };
    enum { NULL_POINTER = 0x103 };
    const char *name = (type & 0xff) < CM_COUNT(names) ? names[type & 0xff] : NULL;
    cm_buf_add(out, type == NULL_POINTER ? "std::nullptr_t" : name ? name : "?");
    cm_buf_add(out, type >> 8 && type != NULL_POINTER ? "*" : "");
}

static void skip_number(cm_cursor *in) {
    static const uint8_t sizes[] = {1, 2, 2, 4, 4, 4, 8, 10, 16, 8, 8};
    size_t kind = (size_t)cm_cursor_u16(in) - 0x8000;
    cm_cursor_take(in, kind < CM_COUNT(sizes) ? sizes[kind] : 0);
}

static void add_parameters(const cm_pdb_types *all, uint32_t type, int nesting, cm_buf *out);

static void add_type(const cm_pdb_types *all, uint32_t type, int nesting, cm_buf *out) {
    enum { FIRST_RECORD = 0x1000, REFERENCE = 1, RVALUE_REFERENCE = 4 };
    cm_cursor in;
    uint16_t kind =
        nesting < MOST_NESTING && out->size < LONGEST_TEXT ? record_of(&all->types, type, &in) : 0;
    if (type < FIRST_RECORD) {
        add_built_in(type, out);
    } else if (kind == LF_MODIFIER || kind == LF_POINTER || kind == LF_ARRAY) {
        add_type(all, cm_cursor_u32(&in), nesting + 1, out);
        uint16_t flags = cm_cursor_u16(&in), mode = flags >> 5 & 7;
        cm_buf_add(out, kind == LF_ARRAY           ? "[]"
                        : kind == LF_MODIFIER      ? (flags & 1 ? " const" : "")
                        : mode == REFERENCE        ? "&"
                        : mode == RVALUE_REFERENCE ? "&&"
                                                   : "*");
    } else if (kind == LF_PROCEDURE || kind == LF_MFUNCTION) {
        add_type(all, cm_cursor_u32(&in), nesting + 1, out);
        add_parameters(all, type, nesting + 1, out);
    } else if ((kind >= LF_CLASS && kind <= LF_ENUM) || kind == LF_INTERFACE || kind == LF_CLASS2 ||
               kind == LF_STRUCTURE2) {
        cm_cursor_take(&in, kind == LF_UNION    ? 8
                            : kind == LF_ENUM   ? 12
                            : kind >= LF_CLASS2 ? 18
                                                : 16);
        if (kind != LF_ENUM)
            skip_number(&in);
        cm_buf_add_str(out, cm_cursor_cstr(&in));
    } else {
        cm_buf_add(out, "?");
    }
}

static void add_parameters(const cm_pdb_types *all, uint32_t type, int nesting, cm_buf *out) {
    cm_cursor in;
    uint16_t kind = record_of(&all->types, type, &in);
    cm_cursor_take(&in, kind == LF_MFUNCTION ? 16 : 8);
    if ((kind != LF_PROCEDURE && kind != LF_MFUNCTION) ||
        record_of(&all->types, cm_cursor_u32(&in), &in) != LF_ARGLIST)
        return;
    cm_buf_add(out, "(");
    for (uint32_t i = 0, count = cm_cursor_u32(&in);
         i < count && in.rest.size && out->size < LONGEST_TEXT; i++) {
        cm_buf_add(out, i ? ", " : "");
        add_type(all, cm_cursor_u32(&in), nesting, out);
    }
    cm_buf_add(out, ")");
}

void cm_pdb_add_parameters(const cm_pdb_types *all, uint32_t type, cm_buf *out) {
    add_parameters(all, type, 0, out);
}

uint32_t cm_pdb_type_of_id(const cm_pdb_types *all, uint32_t id) {
    cm_cursor in;
    record_of(&all->ids, id, &in);
    return (uint32_t)(cm_cursor_u64(&in) >> 32);
}

static void add_string(const cm_pdb_types *all, uint32_t id, int nesting, cm_buf *out) {
    cm_cursor in, parts;
    if (nesting > 1 || record_of(&all->ids, id, &in) != LF_STRING_ID)
        return;
    if (record_of(&all->ids, cm_cursor_u32(&in), &parts) == LF_SUBSTR_LIST)
        for (uint32_t left = cm_cursor_u32(&parts);
             left && parts.rest.size && out->size < LONGEST_TEXT; left--)
            add_string(all, cm_cursor_u32(&parts), nesting + 1, out);
    cm_buf_add_str(out, cm_cursor_cstr(&in));
}

void cm_pdb_add_name_of_id(const cm_pdb_types *all, uint32_t id, cm_buf *out) {
    cm_cursor in;
    uint16_t kind = record_of(&all->ids, id, &in);
    uint32_t scope = (uint32_t)cm_cursor_u64(&in);
    size_t start = out->size;
    if (kind == LF_MFUNC_ID)
        add_type(all, scope, 0, out);
    else if (kind == LF_FUNC_ID)
        add_string(all, scope, 0, out);
    else
        return;
    cm_buf_add(out, out->size > start ? "::" : "");
    cm_buf_add_str(out, cm_cursor_cstr(&in));
}
