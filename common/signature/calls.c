#include "signature/calls.h"

#include "signature/normalise.h"
#include "signature/rust_library.h"

enum {
    MOST_CALLS = 4096,
    MOST_REMEMBERED_IMAGES = 64 * 1024,
    MOST_REMEMBERED_NAMES = 32 * 1024,
    MOST_REMEMBERED_BYTES = 8 << 20
};

void cm_call_list_deinit(cm_call_list *list) {
    free(list->calls.items);
    cm_buf_deinit(&list->text);
    cm_arena_deinit(&list->scratch);
    cm_string_map_deinit(&list->paths);
    free(list->known_paths.items);
    cm_string_map_deinit(&list->normalised);
    cm_string_set_deinit(&list->names);
}

static cm_match_target target_of_path(cm_arena *arena, cm_str path) {
    path = cm_arena_copy(arena, path);
    for (char *at = (char *)path.data; at < path.data + path.size; at++)
        *at = (char)(*at == '\\' ? '/' : cm_lower(*at));
    cm_str name = cm_str_base_name(path);
    return (cm_match_target){
        .image_path = path, .image_name = name, .image_stem = cm_image_stem(name)};
}

static cm_known_path find_owner(const cm_project_rules *rules, cm_match_target target) {
    cm_str path = target.image_path;
    const cm_match_target folder = {.name = cm_str_head(path, path.size - target.image_name.size)};
    cm_match_target by_name = target;
    by_name.image_path = target.image_name;
    const cm_glob *rule = cm_rules_match(rules, CM_RULE_SYSTEM_IMAGE, &by_name);
    if (rule)
        return (cm_known_path){rules, rule, .owner = CM_OWNER_SYSTEM};
    if ((rule = cm_rules_match(rules, CM_RULE_SYSTEM_IMAGE, &target)))
        return (cm_known_path){rules, rule, .owner = CM_OWNER_SYSTEM_BY_FOLDER};
    // Crashpad gives a library's name without its folder.
    if (!folder.name.size && cm_str_holds(path, ".so.") &&
        (rule = cm_rules_match(rules, CM_RULE_COMMON_LIBRARY, &by_name)))
        return (cm_known_path){rules, rule, .owner = CM_OWNER_DISTRIBUTION};
    if (!(rule = cm_rules_match(rules, CM_RULE_DISTRIBUTION_FOLDER, &folder)))
        return (cm_known_path){rules, .owner = CM_OWNER_APP};
    const cm_glob *common = cm_rules_match(rules, CM_RULE_COMMON_LIBRARY, &by_name);
    return common ? (cm_known_path){rules, common, .owner = CM_OWNER_SYSTEM_BY_FOLDER}
                  : (cm_known_path){rules, rule, .owner = CM_OWNER_DISTRIBUTION};
}

static cm_known_path classify_path(cm_call_list *list, const cm_project_rules *rules, cm_str path) {
    if (list->known_paths.count > MOST_REMEMBERED_IMAGES ||
        list->paths.keys.arena.size > MOST_REMEMBERED_BYTES) {
        cm_string_map_clear(&list->paths);
        list->known_paths.count = 0;
    }
    uint32_t *newest = cm_string_map_at(&list->paths, path);
    for (uint32_t at = *newest; at; at = list->known_paths.items[at - 1].earlier)
        if (list->known_paths.items[at - 1].rules == rules)
            return list->known_paths.items[at - 1];
    CM_SCOPED(cm_arena) arena = {0};
    cm_known_path known = find_owner(rules, target_of_path(&arena, path));
    known.earlier = *newest;
    CM_VEC_PUSH(&list->known_paths, known);
    *newest = (uint32_t)list->known_paths.count;
    return CM_VEC_LAST(&list->known_paths);
}

static cm_known_path classify_owner(cm_call_list *list, const cm_project_rules *rules,
                                    const cm_image *image) {
    // A result holds no paths, and says instead what their folders made of its images.
    static const cm_glob stated[] = {
        {CM_LITERAL("<its folder>"), CM_LITERAL("*"), .kind = CM_RULE_SYSTEM_IMAGE},
        {.name = CM_LITERAL("<its folder>"), .kind = CM_RULE_DISTRIBUTION_FOLDER}};
    if (image->owner >= CM_OWNER_SYSTEM_BY_FOLDER && image->path.size == image->name.size)
        return (cm_known_path){rules, &stated[image->owner == CM_OWNER_DISTRIBUTION],
                               .owner = image->owner};
    cm_known_path known = classify_path(list, rules, image->path);
    bool lay_elsewhere = image->owner == CM_OWNER_APP && known.owner == CM_OWNER_DISTRIBUTION;
    return lay_elsewhere ? (cm_known_path){rules, .owner = CM_OWNER_APP} : known;
}

cm_owner cm_call_list_owner(cm_call_list *list, const cm_project_rules *rules,
                            const cm_image *image) {
    return classify_owner(list, rules, image).owner;
}

void cm_call_list_set_owners(cm_call_list *list, const cm_project_rules *rules, cm_crash *crash) {
    const cm_thread *thread = &crash->threads[crash->crashed];
    for (size_t i = 0; i < thread->frame_count; i++) {
        int32_t index = thread->frames[i].image;
        if (index == CM_NO_IMAGE || crash->images[index].owner)
            continue;
        cm_image *image = &crash->images[index];
        image->owner = classify_path(list, rules, image->path).owner;
        if (image->owner == CM_OWNER_APP && cm_dialect_of_rules(crash) == CM_DIALECT_TOOL)
            image->owner =
                classify_path(list, &rules->dialects[CM_DIALECT_TOOL], image->path).owner;
    }
}

static uint32_t normalised(cm_call_list *list, cm_str function) {
    uint32_t *number = cm_string_map_at(&list->normalised, function);
    if (!*number) {
        list->text.size = 0;
        cm_normalise(function, &list->text);
        *number = cm_string_set_add(&list->names, cm_buf_str(&list->text));
    }
    return *number;
}

// A tool that knows a frame's source may not name its library, and may show a trampoline in words.
static void classify_printed_call(const cm_project_rules *tool, const cm_location *location,
                                  cm_call *each) {
    const cm_match_target file = {.name = location->file}, function = {.name = location->function};
    each->enters_handler |= cm_str_is(location->function, "<signal handler called>");
    if (!each->system_rule)
        each->system_rule = cm_rules_match(tool, CM_RULE_SYSTEM_SOURCE, &file);
    if (!each->system_rule && !location->line)
        each->system_rule = cm_rules_match(tool, CM_RULE_SYSTEM_FUNCTION, &each->target);
    if (!each->system_rule)
        each->system_rule = cm_rules_match(tool, CM_RULE_SYSTEM_SOURCE, &function);
}

static void mark_sdk_helpers(cm_call_list *list, const cm_project_rules *tool) {
    bool has_sdk = false;
    for (size_t i = 0; i < list->calls.count; i++)
        has_sdk |= cm_str_starts(list->calls.items[i].target.name, "sentry_") ||
                   cm_str_holds(list->calls.items[i].target.name, "_ucontext");
    for (size_t i = 0; i < list->calls.count && has_sdk; i++)
        if (!list->calls.items[i].system_rule)
            list->calls.items[i].system_rule =
                cm_rules_match(tool, CM_RULE_SDK_HELPER, &list->calls.items[i].target);
}

typedef struct {
    cm_match_target target;
    cm_known_path known;
    uint32_t name_number;
} image_facts;

static image_facts classify_image(cm_call_list *list, const cm_project_rules *rules,
                                  const cm_project_rules *tool, const cm_image *image) {
    image_facts facts = {.target = target_of_path(&list->scratch, image->path),
                         .known = classify_owner(list, rules, image)};
    if (tool && !facts.known.rule)
        facts.known = classify_path(list, tool, image->path);
    facts.name_number = cm_string_set_add(&list->names, facts.target.image_name);
    return facts;
}

static void add_named_call(cm_call_list *list, const cm_project_rules *tool, cm_call each) {
    static const cm_glob rust_library = {.name = CM_LITERAL("<Rust's standard library>"),
                                         .kind = CM_RULE_SYSTEM_SOURCE};
    uint32_t name = normalised(list, each.location->function);
    each.target.name = cm_string_set_get(&list->names, name);
    each.identity |= (uint64_t)name << 32;
    each.is_rust_library = !each.system_rule && cm_is_rust_library(each.location, each.is_inline);
    if (each.is_rust_library)
        each.system_rule = &rust_library;
    if (tool)
        classify_printed_call(tool, each.location, &each);
    CM_VEC_PUSH(&list->calls, each);
}

void cm_call_list_fill(cm_call_list *list, const cm_project_rules *rules, const cm_crash *crash) {
    cm_arena_reset(&list->scratch);
    if (list->normalised.values.count > MOST_REMEMBERED_NAMES ||
        list->normalised.keys.arena.size + list->names.arena.size > MOST_REMEMBERED_BYTES) {
        cm_string_map_clear(&list->normalised);
        cm_string_set_clear(&list->names);
    }
    list->calls.count = 0;
    if (!crash->thread_count)
        return;
    const cm_thread *thread = &crash->threads[crash->crashed];
    const cm_project_rules *tool =
        cm_dialect_of_rules(crash) == CM_DIALECT_TOOL ? &rules->dialects[CM_DIALECT_TOOL] : NULL;
    image_facts *images = CM_ARENA_NEW(&list->scratch, image_facts, crash->image_count);
    for (uint32_t i = 0; i < thread->frame_count && list->calls.count < MOST_CALLS; i++) {
        const cm_image *image = cm_frame_image(crash, &thread->frames[i]);
        const cm_inline_chain *chain = &thread->chains[i];
        cm_call each = {.frame = i,
                        .enters_handler = chain->handler_entry != CM_ENTRY_NONE,
                        .is_guess = i > 0 && thread->frames[i].trust == CM_TRUST_SCAN,
                        .is_unmapped = !image && !chain->depth};
        if (image) {
            image_facts *known = &images[thread->frames[i].image];
            if (!known->target.image_path.data)
                *known = classify_image(list, rules, tool, image);
            each.target = known->target;
            // A team may install its own library there, and has symbols for that one.
            bool is_own = known->known.owner == CM_OWNER_DISTRIBUTION && chain->depth;
            each.system_rule = is_own ? NULL : known->known.rule;
            each.identity = known->name_number;
            each.awaits_symbols = image->id.size && image->symbols->state != CM_SYMBOLS_FOUND;
        }
        if (!chain->depth)
            CM_VEC_PUSH(&list->calls, each);
        for (uint32_t depth = 0; depth < chain->depth; depth++) {
            each.location = &chain->locations[depth];
            each.is_inline = depth + 1 < chain->depth;
            add_named_call(list, tool, each);
        }
    }
    if (tool)
        mark_sdk_helpers(list, tool);
}
