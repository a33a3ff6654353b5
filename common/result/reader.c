#include "result/reader.h"

#include "base/json_tree.h"
#include "model/id.h"

typedef struct {
    cm_arena *arena;
    CM_VEC(cm_image) images;
    cm_string_map by_name; // One more than an index into `images`.
} reading;

// The ingester reads every result, so a key is compared as it is, and not taken for a path.
CM_INLINE const cm_json_node *member(const cm_json_node *object, const char *key) {
    static const cm_json_node absent;
    for (uint32_t i = 0; i < object->count; i++)
        if (cm_str_is(object->items[i].key, key))
            return &object->items[i];
    return &absent;
}

CM_INLINE cm_str text_of(const cm_json_node *object, const char *key) {
    return member(object, key)->text;
}

CM_INLINE bool is_true(const cm_json_node *object, const char *key) {
    return cm_str_is(text_of(object, key), "true");
}

static int32_t add_image(reading *self, cm_str name, cm_symbols_state state) {
    cm_symbols *symbols = CM_ARENA_NEW(self->arena, cm_symbols, 1);
    symbols->state = state;
    CM_VEC_PUSH(&self->images, (cm_image){.path = name, .name = name, .symbols = symbols});
    return (int32_t)self->images.count - 1;
}

static void read_image(reading *self, const cm_json_node *node) {
    cm_str word = text_of(node, "symbols");
    cm_symbols_state state = word.size ? CM_SYMBOLS_UNAVAILABLE : CM_SYMBOLS_FOUND;
    while (word.size && state && !cm_str_is(word, cm_symbols_state_name(state)))
        state--;
    add_image(self, text_of(node, "name"), state);
    cm_image *image = &CM_VEC_LAST(&self->images);
    image->id = text_of(node, "id");
    image->is_unloaded = is_true(node, "unloaded");
    image->owner = CM_OWNER_APP;
    if (is_true(node, "system_folder"))
        image->owner = CM_OWNER_SYSTEM_BY_FOLDER;
    if (is_true(node, "distribution_folder"))
        image->owner = CM_OWNER_DISTRIBUTION;
}

// A sample lists no images, so there a frame's status says whether its image has symbols.
static int32_t image_of(reading *self, const cm_json_node *call) {
    const cm_json_node *name = member(call, "image");
    if (name->type == CM_JSON_NULL)
        return CM_NO_IMAGE;
    uint32_t *number = cm_string_map_at(&self->by_name, name->text);
    bool is_unknown = cm_str_is(text_of(call, "status"), "unknown");
    if (!*number)
        *number =
            1 + add_image(self, name->text, is_unknown ? CM_SYMBOLS_MISSING : CM_SYMBOLS_FOUND);
    return (int32_t)*number - 1;
}

static uint32_t line_of(const cm_json_node *object, const char *key) {
    uint64_t line = 0;
    cm_str_to_decimal(text_of(object, key), &line);
    return (uint32_t)line;
}

static cm_location location_of(const cm_json_node *call) {
    return (cm_location){text_of(call, "function"), text_of(call, "file"), line_of(call, "line"),
                         line_of(call, "function_line"), is_true(call, "no_parameters")};
}

static cm_thread read_thread(reading *self, const cm_json_node *node) {
    const cm_json_node *calls = member(node, "frames");
    cm_location *locations = CM_ARENA_NEW(self->arena, cm_location, calls->count);
    cm_thread thread = {.id = text_of(node, "id"),
                        .id_is_number = member(node, "id")->type == CM_JSON_NUMBER,
                        .name = text_of(node, "name"),
                        .truncated = is_true(node, "truncated"),
                        .frames = CM_ARENA_NEW(self->arena, cm_frame, calls->count),
                        .chains = CM_ARENA_NEW(self->arena, cm_inline_chain, calls->count)};
    for (uint32_t i = 0, first = 0; i < calls->count; i++) {
        const cm_json_node *call = &calls->items[i];
        locations[i] = location_of(call);
        cm_str function = locations[i].function;
        if (is_true(call, "inline") && i + 1 < calls->count)
            continue;
        cm_frame *frame = &thread.frames[thread.frame_count];
        frame->image = image_of(self, call);
        frame->trust = (uint8_t)cm_trust_parse(text_of(call, "trust"));
        frame->is_tail_call = is_true(call, "tail_call");
        cm_str address = cm_str_or(text_of(call, "offset"), text_of(call, "address"));
        frame->has_address = cm_str_to_hex(address, &frame->address);
        thread.chains[thread.frame_count++] = (cm_inline_chain){
            &locations[first], function.size ? i + 1 - first : 0, is_true(call, "ambiguous"),
            .handler_entry = (uint8_t)cm_handler_entry_by_name(function)};
        first = i + 1;
    }
    return thread;
}

static void read_walk(const cm_json_node *walk, cm_thread *thread) {
    for (size_t bit = 0; bit < CM_COUNT(cm_walked_names); bit++) {
        const cm_json_node *list = member(walk, cm_walked_names[bit]);
        for (uint64_t i = 0, frame; i < list->count; i++)
            if (cm_str_to_decimal(list->items[i].text, &frame) && frame < thread->frame_count)
                thread->frames[frame].walked |= (uint8_t)(1U << bit);
    }
}

static void read_stacks(const cm_json_node *root, const cm_json_node *threads, cm_arena *arena,
                        cm_crash *crash) {
    reading self = {.arena = arena};
    const cm_json_node *images = member(root, "images"), *walk = member(root, "walk");
    for (uint32_t i = 0; i < images->count; i++)
        read_image(&self, &images->items[i]);
    for (uint32_t i = images->count; i && threads->count; i--)
        *cm_string_map_at(&self.by_name, self.images.items[i - 1].name) = i;
    crash->thread_count = threads->count;
    crash->threads = CM_ARENA_NEW(arena, cm_thread, threads->count);
    for (uint32_t i = threads->count; i--;) {
        crash->threads[i] = read_thread(&self, &threads->items[i]);
        crash->crashed = is_true(&threads->items[i], "crashed") ? i : crash->crashed;
    }
    crash->is_walked = walk->type == CM_JSON_OBJECT && threads->count;
    if (crash->is_walked)
        read_walk(walk, &crash->threads[crash->crashed]);
    crash->images = CM_ARENA_COPY_VEC(arena, &self.images);
    crash->image_count = self.images.count;
    free(self.images.items);
    cm_string_map_deinit(&self.by_name);
}

static void copy_id(cm_str text, char *id) {
    if (text.size == CM_SIGNATURE_ID_DIGITS && cm_str_to_hex(text, &(uint64_t){0}))
        memcpy(id, text.data, text.size);
}

static cm_culprit read_culprit(const cm_json_node *node) {
    cm_str id = text_of(node, "image_id");
    return (cm_culprit){location_of(node), text_of(node, "image"),
                        .image_id = cm_id_is_valid(id) ? id : (cm_str){0}};
}

static void read_failure(const cm_json_node *node, cm_verdict *verdict, cm_stated *stated) {
    uint64_t frame = 0;
    stated->failure_reason = text_of(node, "reason");
    stated->failure_message =
        cm_str_or(node->text, text_of(node, "message")); // A sample has only that.
    stated->has_blame = cm_str_to_decimal(text_of(node, "frame"), &frame);
    stated->blamed_name = text_of(node, "image");
    stated->blamed_id = text_of(node, "image_id");
    verdict->failed_frame = (uint32_t)frame;
    verdict->lacks_rules = is_true(node, "lacks_rules");
    for (int failure = 1; stated->failure_reason.size && failure < CM_FAILURE_COUNT; failure++)
        if (cm_str_is(stated->failure_reason, cm_failure_name((cm_failure)failure)))
            verdict->failure = (cm_failure)failure;
}

static void read_context(const cm_json_node *root, cm_arena *arena, cm_crash *crash) {
    const cm_json_node *crumbs = member(root, "breadcrumbs"), *parts = member(root, "fingerprint");
    crash->breadcrumbs = CM_ARENA_NEW(arena, cm_breadcrumb, crumbs->count);
    crash->fingerprint = CM_ARENA_NEW(arena, cm_str, parts->count);
    for (size_t i = 0; i < crumbs->count; i++) {
        const cm_json_node *each = &crumbs->items[i];
        crash->breadcrumbs[crash->breadcrumb_count++] =
            (cm_breadcrumb){text_of(each, "timestamp"), text_of(each, "category"),
                            text_of(each, "level"), text_of(each, "message")};
    }
    for (size_t i = 0; i < parts->count; i++)
        crash->fingerprint[crash->fingerprint_count++] = parts->items[i].text;
    uint64_t foreign;
    if (cm_json_number_at(root, "foreign_frames", &foreign))
        crash->foreign_frames = (uint32_t)CM_MIN(foreign, CM_MAX_FRAMES);
}

static cm_crash read_description(const cm_json_node *root, cm_arena *arena) {
    const cm_json_node *tags = member(root, "tags");
    cm_crash crash = {
        .origin = {text_of(root, "id"), text_of(root, "project"), text_of(root, "release"),
                   .received_at = text_of(root, "received_at")},
        .timestamp = text_of(root, "timestamp"),
        .arch = text_of(root, "arch"),
        .os = text_of(root, "os"),
        .reason = text_of(root, "reason"),
        .message = text_of(root, "message"),
        .truncated = is_true(root, "truncated"),
        .tags = CM_ARENA_NEW(arena, cm_tag, tags->count),
    };
    cm_kind_parse(text_of(root, "kind"), &crash.kind);
    read_context(root, arena, &crash);
    crash.has_fault_address = cm_str_to_hex(text_of(root, "fault_address"), &crash.fault_address);
    for (size_t i = 0; i < tags->count; i++)
        crash.tags[crash.tag_count++] = (cm_tag){tags->items[i].key, tags->items[i].text};
    for (int i = 1; i < CM_DIALECT_COUNT; i++)
        if (cm_str_is(text_of(root, "dialect"), cm_dialect_names[i]))
            crash.dialect = (cm_dialect)i;
    return crash;
}

static cm_result read_tree(const cm_json_node *root, const cm_json_node *threads, cm_arena *arena) {
    cm_crash *crash = CM_ARENA_NEW(arena, cm_crash, 1);
    *crash = read_description(root, arena);
    read_stacks(root, threads, arena, crash);
    cm_stated *stated = CM_ARENA_NEW(arena, cm_stated, 1);
    *stated = (cm_stated){text_of(root, "schema"), text_of(root, "signature_id"),
                          text_of(root, "family_id"),
                          .is_refusal = member(root, "error")->type >= CM_JSON_ARRAY};
    const cm_json_node *signature = member(root, "signature");
    cm_str *names = CM_ARENA_NEW(arena, cm_str, signature->count);
    cm_verdict verdict = {.provisional = is_true(root, "provisional"), .names = names};
    for (size_t i = 0; i < signature->count; i++)
        names[verdict.name_count++] = signature->items[i].text;
    copy_id(stated->signature_id, verdict.signature_id);
    copy_id(stated->family_id, verdict.family_id);
    copy_id(text_of(root, "unresolved_id"), verdict.unresolved_id);
    verdict.culprit = read_culprit(member(root, "culprit"));
    read_failure(member(root, "failure"), &verdict, stated);
    return (cm_result){crash, verdict, text_of(root, "rules"), text_of(root, "user"),
                       .stated = stated};
}

// simdjson indexes a whole document before it gives the first member. So this follows the
// document's strings and brackets to the first member that is not wanted, and gives those before
// it.
static cm_str head_of(cm_str text, cm_arena *arena) {
    bool is_failure = false;
    for (size_t at = 1, depth = 1; at < text.size; at++) {
        char c = text.data[at];
        if (c != '"') {
            depth += (size_t)(c == '{' || c == '[') - (c == '}' || c == ']');
            continue;
        }
        size_t start = at++;
        while (at < text.size && text.data[at] != '"')
            at += text.data[at] == '\\' ? 2 : 1;
        if (depth != 1 || text.data[start - 1] != ',') // It is no key of the result's own.
            continue;
        cm_str key = cm_str_skip(cm_str_head(text, at), start + 1);
        is_failure |= cm_str_is(key, "failure");
        if (cm_str_is(key, is_failure ? "threads" : "images")) {
            char *head = cm_arena_duplicate(arena, text.data, start);
            head[start - 1] = '}';
            return (cm_str){head, start};
        }
    }
    return text;
}

// The same, up to the end of the crashed thread.
static cm_str through_crashed_thread(cm_str text, cm_arena *arena) {
    size_t at = cm_str_find(text, "\"crashed\":true");
    for (size_t depth = 1; at < text.size && depth; at++) {
        char c = text.data[at];
        depth += (size_t)(c == '{' || c == '[') - (c == '}' || c == ']');
        if (c == '"')
            for (at++; at < text.size && text.data[at] != '"';)
                at += text.data[at] == '\\' ? 2 : 1;
    }
    if (!cm_str_starts(cm_str_skip(text, at), ",{"))
        return text;
    char *start = cm_arena_duplicate(arena, text.data, at + 2);
    start[at] = ']';
    start[at + 1] = '}';
    return (cm_str){start, at + 2};
}

bool cm_result_read(cm_json *json, cm_str text, cm_result_parts parts, cm_arena *arena,
                    cm_result *result, cm_error *err) {
    static const char *const never_read[] = {"call_chain", "frame_trace", NULL};
    static const char *const stacks[] = {"call_chain", "frame_trace", "threads", NULL};
    if (parts == CM_RESULT_HEAD)
        text = head_of(text, arena);
    else if (parts == CM_RESULT_CRASHED_THREAD)
        text = through_crashed_thread(text, arena);
    const cm_json_node *root = cm_json_tree_read(
        json, text, parts <= CM_RESULT_CRASHED_THREAD ? never_read : stacks, arena, err);
    if (root)
        *result = read_tree(root, member(root, "threads"), arena);
    return root != NULL;
}

bool cm_result_read_checked(cm_json *json, cm_str text, cm_arena *arena, cm_result *result,
                            cm_error *err) {
    if (!cm_result_read(json, text, CM_RESULT_WHOLE, arena, result, err))
        return false;
    if (result->stated->is_refusal || cm_str_starts(result->stated->schema, "crashmill.profile"))
        return cm_fail(err, CM_NO_CRASH, "it is a refusal or a profile");
    if (!cm_str_is(result->stated->schema, CM_RESULT_SCHEMA))
        return cm_fail(err, CM_UNSUPPORTED,
                       "not a result: expected what 'crashmill symbolicate --json' prints");
    const cm_verdict *verdict = &result->verdict;
    if (!verdict->failure && !(verdict->signature_id[0] && verdict->family_id[0]))
        return cm_fail(err, CM_MALFORMED, "the result has neither a signature nor a failure");
    for (size_t i = 0; i < result->crash->image_count; i++)
        if (!cm_id_is_valid(result->crash->images[i].id)) // The writer relies on valid ones.
            result->crash->images[i].id.size = 0;
    return true;
}

// A sample is its own thread: it has "frames" and "truncated" beside its description.
bool cm_result_read_sample(cm_json *json, cm_str text, cm_arena *arena, cm_result *result,
                           cm_error *err) {
    const cm_json_node *root = cm_json_tree_read(json, text, (const char *[]){NULL}, arena, err);
    if (root)
        *result = read_tree(root, &(cm_json_node){.items = root, .count = 1}, arena);
    return root != NULL;
}
