#include "store/record.h"

#include "base/json_out.h"
#include "base/json_tree.h"

void cm_record_deinit(cm_record *record) {
    free(record->items);
    *record = (cm_record){0};
}

static uint64_t number_at(const cm_json_node *line, const char *key) {
    uint64_t value;
    return cm_str_to_decimal(cm_json_text_at(line, key), &value) ? value : 0;
}

static bool parse_entry(cm_json *json, cm_str text, cm_store_entry *entry, cm_error *err) {
    CM_SCOPED(cm_arena) arena = {0};
    const cm_json_node *line = cm_json_tree_read(json, text, (const char *[]){NULL}, &arena, err);
    if (!line)
        return false;
    cm_symmap_info *info = &entry->info;
    entry->is_alias = cm_json_text_at(line, "alias_of").size > 0;
    cm_id id;
    if (!cm_id_parse(cm_json_text_at(line, "alias_of|debug_id"), &id) ||
        !cm_debug_id_from_id(&id, &info->debug_id) ||
        (!entry->is_alias && !cm_hash_from_hex(cm_json_text_at(line, "lines"), &entry->blob)))
        return cm_fail(err, CM_MALFORMED, "an entry has no id or names no mapping");
    cm_id_parse(cm_json_text_at(line, "code_id"), &info->code_id);
    cm_symmap_info_copy(info->name, sizeof info->name, cm_json_text_at(line, "name"));
    cm_symmap_info_copy(info->arch, sizeof info->arch, cm_json_text_at(line, "arch"));
    info->detail = (cm_detail)CM_MIN(number_at(line, "detail"), CM_DETAIL_INLINES);
    info->function_count = number_at(line, "functions");
    info->missing_parts = number_at(line, "missing_parts");
    info->converter = number_at(line, "converter");
    entry->size = number_at(line, "size");
    cm_hash unwind;
    if (cm_hash_from_hex(cm_json_text_at(line, "unwind"), &unwind))
        entry->unwind = (cm_unwind_entry){unwind, number_at(line, "unwind_size"),
                                          number_at(line, "unwind_coverage"),
                                          number_at(line, "unwind_converter")};
    return true;
}

bool cm_record_parse(cm_str text, cm_record *record, cm_error *err) {
    CM_AUTO(cm_json) json = cm_json_create();
    for (cm_str line; cm_str_next_line(&text, &line);) {
        cm_store_entry entry = {0};
        if (!cm_str_trim(line).size)
            continue;
        if (!parse_entry(json, line, &entry, err))
            return false;
        CM_VEC_PUSH(record, entry);
    }
    return record->count || cm_fail(err, CM_MALFORMED, "it is empty");
}

bool cm_record_take_read(cm_backend_read *read, cm_record *record) {
    CM_SCOPED(cm_file) file = read->file;
    if (read->error.code != CM_OK)
        return false;
    if (cm_record_parse(file.bytes, record, &read->error))
        return true;
    read->error.code = CM_MALFORMED;
    return cm_fail_in(&read->error, "the record %s is damaged", read->key);
}

// Jansson's integers are signed, and only a damaged file has numbers past them.
static void set_number(json_t *line, const char *key, uint64_t number) {
    json_object_set_new(line, key, json_integer((json_int_t)CM_MIN(number, INT64_MAX)));
}

static void set_text(json_t *line, const char *key, const char *text) {
    if (*text)
        json_object_set_new(line, key, cm_json_string(cm_str_of(text)));
}

static json_t *line_of(const cm_store_entry *entry) {
    const cm_symmap_info *info = &entry->info;
    json_t *line = json_pack("{ss}", entry->is_alias ? "alias_of" : "debug_id", info->debug_id.hex);
    set_text(line, "code_id", info->code_id.hex);
    set_text(line, "name", info->name);
    set_text(line, "arch", info->arch);
    if (entry->is_alias)
        return line;
    set_text(line, "lines", cm_hash_to_hex(entry->blob).text);
    set_number(line, "size", entry->size);
    set_number(line, "detail", info->detail);
    set_number(line, "functions", info->function_count);
    set_number(line, "missing_parts", info->missing_parts);
    set_number(line, "converter", info->converter);
    if (!cm_hash_is_set(entry->unwind.blob))
        return line;
    set_text(line, "unwind", cm_hash_to_hex(entry->unwind.blob).text);
    set_number(line, "unwind_size", entry->unwind.size);
    set_number(line, "unwind_coverage", entry->unwind.coverage);
    set_number(line, "unwind_converter", entry->unwind.converter);
    return line;
}

void cm_record_write(const cm_record *record, cm_buf *out) {
    for (size_t i = 0; i < record->count; i++)
        cm_json_append_line(out, line_of(&record->items[i]));
}

// Some clients pad a short build id with zeros.
static bool is_same_build(const cm_id *a, const cm_id *b) {
    size_t size = CM_MIN(strlen(a->hex), strlen(b->hex));
    const char *rest = a->hex[size] ? a->hex + size : b->hex + size;
    return strncmp(a->hex, b->hex, size) == 0 && rest[strspn(rest, "0")] == '\0';
}

size_t cm_record_find_build(const cm_record *record, const cm_id *build_id) {
    size_t images = 0, possible = record->count;
    for (size_t i = 0; i < record->count; i++) {
        const cm_symmap_info *info = &record->items[i].info;
        if (record->items[i].is_alias)
            continue;
        images++;
        if (!build_id->hex[0] || !cm_debug_id_is_from_build_id(&info->debug_id, &info->code_id))
            possible = i;
        else if (is_same_build(build_id, &info->code_id))
            return i;
    }
    return images == 1 ? possible : record->count;
}

static cm_str stem_of(cm_str name) {
    const char *dot = name.size ? memrchr(name.data, '.', name.size) : NULL;
    return dot ? cm_str_head(name, (size_t)(dot - name.data)) : name;
}

const cm_store_entry *cm_record_find_alias(const cm_record *record, cm_str image_name) {
    const cm_store_entry *found = NULL;
    for (size_t i = 0; i < record->count; i++) {
        const cm_store_entry *entry = &record->items[i];
        cm_str name = cm_str_of(entry->info.name);
        if (!entry->is_alias || (name.size && image_name.size &&
                                 !cm_str_equal_nocase(stem_of(name), stem_of(image_name))))
            continue;
        if (found)
            return NULL;
        found = entry;
    }
    return found;
}

static bool first_difference_wins(const int *orders, size_t count) {
    while (count > 1 && !*orders) {
        orders++;
        count--;
    }
    return *orders > 0;
}

bool cm_unwind_entry_outranks(const cm_unwind_entry *a, const cm_unwind_entry *b) {
    const int orders[] = {
        CM_COMPARE(a->coverage, b->coverage), CM_COMPARE(a->converter, b->converter),
        CM_COMPARE(a->blob.high, b->blob.high), CM_COMPARE(a->blob.low, b->blob.low)};
    return first_difference_wins(orders, CM_COUNT(orders));
}

bool cm_store_entry_outranks(const cm_store_entry *a, const cm_store_entry *b) {
    const int orders[] = {
        CM_COMPARE(a->info.detail, b->info.detail),
        CM_COMPARE(b->info.missing_parts, a->info.missing_parts),
        CM_COMPARE(a->info.converter, b->info.converter),
        CM_COMPARE(a->info.function_count, b->info.function_count),
        CM_COMPARE(a->blob.high, b->blob.high),
        CM_COMPARE(a->blob.low, b->blob.low),
    };
    return first_difference_wins(orders, CM_COUNT(orders));
}
