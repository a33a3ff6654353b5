#include "store/record.h"

#include <inttypes.h>

#include "base/json.h"
#include "base/text.h"

void cm_record_deinit(cm_record *record) {
    free(record->items);
    *record = (cm_record){0};
}

static uint64_t number_in(cm_str text) {
    uint64_t value;
    return cm_str_to_decimal(text, &value) ? value : 0;
}

static bool parse_entry(cm_json *json, cm_str line, cm_store_entry *entry, cm_error *err) {
    CM_SCOPED(cm_arena) arena = {0};
    struct {
        cm_str debug_id, alias_of, code_id, name, arch, lines;
        cm_str size, detail, functions, missing_parts, converter;
        cm_str unwind, unwind_size, unwind_coverage, unwind_converter;
    } text = {0};
    const cm_json_field fields[] = {
        {"debug_id", &text.debug_id},
        {"alias_of", &text.alias_of},
        {"code_id", &text.code_id},
        {"name", &text.name},
        {"arch", &text.arch},
        {"lines", &text.lines},
        {"size", &text.size},
        {"detail", &text.detail},
        {"functions", &text.functions},
        {"missing_parts", &text.missing_parts},
        {"converter", &text.converter},
        {"unwind", &text.unwind},
        {"unwind_size", &text.unwind_size},
        {"unwind_coverage", &text.unwind_coverage},
        {"unwind_converter", &text.unwind_converter},
        {0},
    };
    if (!cm_json_read_fields(json, line, &arena, fields, err))
        return false;
    cm_symmap_info *info = &entry->info;
    entry->is_alias = text.alias_of.size > 0;
    cm_id id;
    if (!cm_id_parse(entry->is_alias ? text.alias_of : text.debug_id, &id) ||
        !cm_debug_id_from_id(&id, &info->debug_id) ||
        (!entry->is_alias && !cm_hash_from_hex(text.lines, &entry->blob)))
        return cm_fail(err, CM_MALFORMED, "an entry has no id or names no mapping");
    cm_id_parse(text.code_id, &info->code_id);
    cm_symmap_info_copy(info->name, sizeof info->name, text.name);
    cm_symmap_info_copy(info->arch, sizeof info->arch, text.arch);
    info->detail = (cm_detail)CM_MIN(number_in(text.detail), CM_DETAIL_INLINES);
    info->function_count = number_in(text.functions);
    info->missing_parts = number_in(text.missing_parts);
    info->converter = number_in(text.converter);
    entry->size = number_in(text.size);
    cm_hash unwind;
    if (cm_hash_from_hex(text.unwind, &unwind))
        entry->unwind =
            (cm_unwind_entry){unwind, number_in(text.unwind_size), number_in(text.unwind_coverage),
                              number_in(text.unwind_converter)};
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

void cm_record_write(const cm_record *record, cm_buf *out) {
    for (size_t i = 0; i < record->count; i++) {
        const cm_store_entry *entry = &record->items[i];
        const cm_symmap_info *info = &entry->info;
        cm_buf_printf(out, "{\"%s\":\"%s\"", entry->is_alias ? "alias_of" : "debug_id",
                      info->debug_id.hex);
        cm_text_add_json_field(out, "code_id", cm_str_of(info->code_id.hex));
        cm_text_add_json_field(out, "name", cm_str_of(info->name));
        cm_text_add_json_field(out, "arch", cm_str_of(info->arch));
        if (!entry->is_alias)
            cm_buf_printf(out,
                          ",\"lines\":\"%s\",\"size\":%" PRIu64
                          ",\"detail\":%d,\"functions\":%" PRIu64 ",\"missing_parts\":%" PRIu64
                          ",\"converter\":%" PRIu64,
                          cm_hash_to_hex(entry->blob).text, entry->size, (int)info->detail,
                          info->function_count, info->missing_parts, info->converter);
        if (cm_hash_is_set(entry->unwind.blob))
            cm_buf_printf(out,
                          ",\"unwind\":\"%s\",\"unwind_size\":%" PRIu64
                          ",\"unwind_coverage\":%" PRIu64 ",\"unwind_converter\":%" PRIu64,
                          cm_hash_to_hex(entry->unwind.blob).text, entry->unwind.size,
                          entry->unwind.coverage, entry->unwind.converter);
        cm_buf_add(out, "}\n");
    }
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
