// Putting a mapping into the store. The blob is written before the record that names it.
#include "store/retired.h"
#include "store/share_layout.h"
#include "store/state.h"
#include "store/store.h"
#include "symmap/file_header.h"

typedef struct {
    cm_store *store;
    cm_str mapping, unwind;
    cm_store_entry entry;
    cm_store_change change;
    cm_store_entry replaced; // All zero unless a file of the record's entry has given way.
} addition;

static cm_id build_id_of(const cm_symmap_info *info) {
    return cm_debug_id_is_from_build_id(&info->debug_id, &info->code_id) ? info->code_id
                                                                         : (cm_id){0};
}

// A mapping in a later format is not damaged, unless it claims to be of our own time.
static bool is_damaged(cm_store *store, cm_hash blob, uint64_t converter, uint64_t our_converter) {
    CM_SCOPED(cm_mapping) mapping = {0};
    cm_error err;
    return !cm_store_open_blob(store, NULL, blob, &mapping, &err) &&
           (err.code == CM_MALFORMED || (err.code == CM_UNSUPPORTED && converter <= our_converter));
}

// A record that cannot be read is of no use to anyone, so it is written afresh.
static cm_record parse_leniently(cm_str text) {
    cm_record record = {0};
    cm_error ignored;
    cm_record_parse(text, &record, &ignored);
    return record;
}

static cm_store_change merge(const addition *added, cm_store_entry *held) {
    cm_id code_id = held->info.code_id.hex[0] ? held->info.code_id : added->entry.info.code_id;
    cm_unwind_entry unwind = held->unwind;
    cm_store_change change =
        cm_hash_equal(held->blob, added->entry.blob) ? CM_STORE_UNCHANGED : CM_STORE_KEPT_BETTER;
    if (cm_store_entry_outranks(&added->entry, held) ||
        is_damaged(added->store, held->blob, held->info.converter, added->entry.info.converter)) {
        change = CM_STORE_REPLACED;
        *held = added->entry;
    }
    held->info.code_id = code_id;
    held->unwind = unwind;
    return change;
}

// A stripped program's rules go together with its debug file's lines.
static bool takes_unwind(const addition *added, const cm_unwind_entry *held) {
    const cm_unwind_entry *offered = &added->entry.unwind;
    return offered->size &&
           (cm_unwind_entry_outranks(offered, held) ||
            is_damaged(added->store, held->blob, held->converter, offered->converter));
}

static bool keeps_files(const cm_store_entry *before, const cm_store_entry *after) {
    return cm_hash_equal(before->blob, after->blob) &&
           (!before->unwind.size || cm_hash_equal(before->unwind.blob, after->unwind.blob));
}

static bool add_entry(cm_str present, cm_buf *next, void *context, cm_error *err) {
    addition *added = context;
    CM_SCOPED(cm_record) record = parse_leniently(present);
    cm_id build_id = build_id_of(&added->entry.info);
    size_t index = cm_record_find_build(&record, &build_id);
    CM_SCOPED(cm_buf) scratch = {0};
    addition attempt = *added; // Another writer may make us start again.
    if (index < record.count &&
        !cm_store_share_layout(added->store, &record.items[index], &attempt.entry, &attempt.mapping,
                               &scratch, err))
        return false;
    cm_store_entry before = index < record.count ? record.items[index] : (cm_store_entry){0};
    added->change = CM_STORE_ADDED;
    if (index < record.count)
        added->change = merge(&attempt, &record.items[index]);
    else
        CM_VEC_PUSH(&record, added->entry);
    if (added->change <= CM_STORE_REPLACED &&
        !cm_store_write_blob(added->store, attempt.entry.blob, attempt.mapping, err))
        return false;
    if (added->change == CM_STORE_ADDED ? added->unwind.size
                                        : takes_unwind(added, &record.items[index].unwind)) {
        record.items[index].unwind = added->entry.unwind;

        if (!cm_store_write_blob(added->store, added->entry.unwind.blob, added->unwind, err))
            return false;
    }
    added->replaced = keeps_files(&before, &record.items[index]) ? (cm_store_entry){0} : before;
    cm_record_write(&record, next);
    if (cm_str_equal(cm_buf_str(next), present))
        next->size = 0;
    return true;
}

static bool add_alias(cm_str present, cm_buf *next, void *context, cm_error *err) {
    (void)err;
    const cm_symmap_info *info = context;
    CM_SCOPED(cm_record) record = parse_leniently(present);
    for (size_t i = 0; i < record.count; i++)
        if (record.items[i].is_alias &&
            strcmp(record.items[i].info.debug_id.hex, info->debug_id.hex) == 0)
            return true;
    cm_store_entry alias = {.is_alias = true, .info.debug_id = info->debug_id};
    // A Windows code id is only a time and a size, which two images of one build may share.
    cm_str name = cm_str_of(info->name), ending = cm_str_skip(name, CM_MAX(name.size, 4) - 4);
    if (cm_str_is_nocase(ending, ".pdb") || cm_str_is_nocase(ending, ".exe") ||
        cm_str_is_nocase(ending, ".dll") || cm_str_is_nocase(ending, ".sys"))
        cm_symmap_info_copy(alias.info.name, sizeof alias.info.name, name);
    CM_VEC_PUSH(&record, alias);
    cm_record_write(&record, next);
    return true;
}

static bool needs_alias(const cm_symmap_info *info) {
    cm_debug_id same;
    return info->code_id.hex[0] && !build_id_of(info).hex[0] &&
           !(cm_debug_id_from_id(&info->code_id, &same) &&
             strcmp(same.hex, info->debug_id.hex) == 0);
}

static bool take_apart(cm_str mapping, cm_buf *lines, addition *added, cm_error *err) {
    CM_AUTO(cm_symmap) whole = cm_symmap_create(mapping, err);
    if (!whole)
        return false;
    added->unwind = cm_mapping_detach_unwind(mapping, lines);
    added->mapping = cm_buf_str(lines);
    CM_AUTO(cm_symmap) map = cm_symmap_create(added->mapping, err);
    CM_AUTO(cm_unwind_table)
    rules = added->unwind.size ? cm_unwind_table_create(added->unwind, err) : NULL;
    if (!map || (added->unwind.size && !rules))
        return false;
    added->entry = (cm_store_entry){
        .info = *cm_symmap_get_info(map), .blob = cm_symmap_hash(map), .size = lines->size};
    if (rules)
        added->entry.unwind =
            (cm_unwind_entry){cm_unwind_table_hash(rules), added->unwind.size,
                              cm_unwind_table_coverage(rules), added->entry.info.converter};
    return true;
}

// The change is logged even if there is none, as an earlier try may have ended between the two.
static bool update_record(cm_backend *backend, const char *id, cm_backend_edit edit, void *context,
                          cm_error *err) {
    cm_store_key key = cm_store_key_of("ids", id);
    return backend->update(backend, key.text, edit, context, err) &&
           cm_change_log_add(backend, &key, err);
}

bool cm_store_add(cm_store *store, cm_str mapping, cm_store_entry *entry, cm_store_change *change,
                  cm_error *err) {
    CM_SCOPED(cm_buf) lines = {0};
    addition added = {.store = store};
    if (!take_apart(mapping, &lines, &added, err))
        return false;
    cm_symmap_info *info = &added.entry.info;
    if (!info->debug_id.hex[0])
        return cm_fail(err, CM_MALFORMED,
                       "it has no id, so no crash can name it; link with -Wl,--build-id");
    if (!cm_store_prepare(store, err) || !cm_uses_note_upload(store->backend, &info->debug_id, err))
        return false;
    bool ok = update_record(store->backend, info->debug_id.hex, add_entry, &added, err);
    *entry = added.entry;
    *change = added.change;
    if (ok && needs_alias(info))
        ok = update_record(store->backend, info->code_id.hex, add_alias, info, err);
    return ok && (!added.replaced.size || cm_retired_add(store->backend, &added.replaced, err));
}
