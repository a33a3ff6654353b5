// What crashmill writes and reads again, and what its operator writes. A first word tells apart
// the kinds that have no magic number.
#include "base/cursor.h"
#include "cache/redis_address.h"
#include "fetch/paths.h"
#include "signature/normalise.h"
#include "signature/rules.h"
#include "store/store.h"
#include "symmap/file_header.h"
#include "symmap/format.h"
#include "symmap/unwind_format.h"
#include "symmap/unwind_rule.h"
#include "targets.h"

enum { MOST_OFFSETS = 64 };

// Low offsets, where small programs have their code, and then ever higher ones.
static uint64_t offset_to_try(size_t number) {
    return number < MOST_OFFSETS / 2 ? 0x1000 + number * 29 : (UINT64_C(9) << (number - 26)) / 8;
}

static bool read_unwind(cm_str file) {
    cm_error err;
    CM_AUTO(cm_unwind_table) table = cm_unwind_table_create(file, &err);
    for (size_t i = 0; table && i < MOST_OFFSETS; i++) {
        cm_cursor rule = cm_cursor_over(cm_unwind_table_find(table, offset_to_try(i)));
        cm_unwind_rule_take_head(&rule);
        for (uint8_t target; cm_unwind_rule_take_step(&rule, &target, &(cm_step){0});)
            fuzz_require(target < CM_SLOT_COUNT, "a step assigns a slot");
    }
    return table != NULL;
}

bool fuzz_read_mapping(cm_str file) {
    cm_error err;
    CM_AUTO(cm_symmap) map = cm_symmap_create(file, &err);
    if (!map)
        return false;
    CM_SCOPED(cm_buf) copied = {0};
    cm_str unwind = cm_mapping_detach_unwind(file, &copied);
    bool ok = !unwind.size || read_unwind(unwind);
    for (size_t i = 0; i < MOST_OFFSETS; i++) {
        cm_location locations[CM_MAX_INLINE_DEPTH];
        cm_inline_chain chain;
        bool found = cm_symmap_lookup(map, offset_to_try(i), i % 2, locations, &chain);
        cm_symmap_query query = {offset_to_try(i), .exact = i % 2};
        for (size_t reads = 1; reads <= CM_SYMMAP_PREFETCH_READS; reads++)
            cm_symmap_prefetch(map, &query, reads);
        for (size_t depth = 0; found && depth < chain.depth; depth++) {
            copied.size = 0;
            cm_buf_add_str(&copied, locations[depth].function);
            cm_buf_add_str(&copied, locations[depth].file);
        }
        ok &= found;
    }
    return ok;
}

// The hash is made right, so that the damage reaches what lies behind it.
static void run_sealed(const char *magic, cm_str rest, bool (*read)(cm_str file)) {
    CM_SCOPED(cm_buf) file = {0};
    cm_buf_add(&file, magic);
    cm_buf_add_str(&file, rest);
    if (file.size >= CM_SYMMAP_HEADER_SIZE)
        cm_file_header_seal(&file);
    CM_SCOPED(cm_arena) arena = {0}; // It marks where the file ends, which a buffer does not.
    read(cm_arena_copy(&arena, cm_buf_str(&file)));
}

static void run_mapping(cm_str rest) { run_sealed(CM_SYMMAP_MAGIC, rest, fuzz_read_mapping); }
static void run_unwind(cm_str rest) { run_sealed(CM_UNWIND_MAGIC, rest, read_unwind); }

static void run_record(cm_str text) {
    CM_SCOPED(cm_record) record = {0};
    CM_SCOPED(cm_record) again = {0};
    CM_SCOPED(cm_buf) written = {0};
    cm_error err;
    if (!cm_record_parse(text, &record, &err))
        return;
    cm_record_find_build(&record, &(cm_id){0});
    cm_record_find_alias(&record, cm_str_of("app"));
    cm_record_write(&record, &written);
    fuzz_require(cm_record_parse(cm_buf_str(&written), &again, &err) && again.count == record.count,
                 "a written record reads back");
}

static void run_rules(cm_str text) {
    static const char event[] =
        "{\"project\":\"p\",\"threads\":[{\"frames\":[{\"function\":\"a::f(int)\"},\"libx.so!0x1\","
        "{\"function\":\"log\"},{\"function\":\"log\"},{\"function\":\"main\"}]}]}";
    cm_error err;
    CM_AUTO(cm_rules) rules = cm_rules_create(NULL, 0, &err);
    cm_settings settings = fuzz_settings();
    settings.rules = rules;
    settings.without_memory_caches = true;
    if (cm_rules_add(rules, text, "fuzzed", &err))
        fuzz_run_once(&settings, cm_str_of(event));
}

static void run_url(cm_str text) {
    CM_SCOPED(cm_arena) arena = {0};
    const char *url = cm_arena_copy(&arena, text).data;
    cm_error err;
    cm_redis_address_parse(url, &(cm_redis_address){0}, &err);
    cm_store_destroy(cm_store_create(url, &err)); // It connects only once it is asked.

    cm_image image = {
        .id = cm_str_cut(&text, " "), .code_id = cm_str_cut(&text, " "), .name = text};
    cm_wanted_image wanted = cm_wanted_image_of(&image);
    CM_SCOPED(cm_string_set) paths = {0};
    cm_source_paths(CM_SOURCE_S3, &wanted, &paths);
    for (uint32_t i = 1; i < cm_string_set_count(&paths); i++) {
        cm_str path = cm_string_set_get(&paths, i);
        fuzz_require(!cm_str_starts(path, "../") && !cm_str_holds(path, "/../"),
                     "a path stays below its source");
    }
}

static void run_name(cm_str name) {
    CM_SCOPED(cm_buf) out = {0};
    cm_normalise(name, &out);
    cm_buf_add_str(&out, cm_image_stem(name));
}

typedef struct {
    const char *start;
    void (*run)(cm_str rest);
} kind;

static const kind *kind_of(cm_str bytes) {
    static const kind kinds[] = {{CM_SYMMAP_MAGIC, run_mapping},
                                 {CM_UNWIND_MAGIC, run_unwind},
                                 {"record ", run_record},
                                 {"walk ", fuzz_walk_by_rule},
                                 {"cache ", fuzz_cached_values},
                                 {"rules ", run_rules},
                                 {"url ", run_url},
                                 {"name ", run_name}};
    for (size_t i = 0; i < CM_COUNT(kinds); i++)
        if (cm_str_starts(bytes, kinds[i].start))
            return &kinds[i];
    return NULL;
}

static bool takes(cm_str bytes) { return kind_of(bytes) != NULL; }

static void run(cm_str bytes) {
    const kind *found = kind_of(bytes);
    found->run(cm_str_skip(bytes, strlen(found->start)));
}

const fuzz_target fuzz_own_files = {"own_files", takes, run};
