#include "result/reader.h"

#include "base/json_tree.h"

typedef struct {
    cm_arena *arena;
    CM_VEC(cm_image) images;
    cm_string_map by_name; // One more than an index into `images`.
} reading;

static int32_t add_image(reading *self, cm_str name, cm_symbols_state state) {
    cm_symbols *symbols = CM_ARENA_NEW(self->arena, cm_symbols, 1);
    symbols->state = state;
    CM_VEC_PUSH(&self->images, (cm_image){.path = name, .name = name, .symbols = symbols});
    return (int32_t)self->images.count - 1;
}

static void read_image(reading *self, const cm_json_node *node) {
    cm_str word = cm_json_text_at(node, "symbols");
    cm_symbols_state state = word.size ? CM_SYMBOLS_UNAVAILABLE : CM_SYMBOLS_FOUND;
    while (word.size && state && !cm_str_is(word, cm_symbols_state_name(state)))
        state--;
    add_image(self, cm_json_text_at(node, "name"), state);
    cm_image *image = &CM_VEC_LAST(&self->images);
    image->id = cm_json_text_at(node, "id");
    image->is_unloaded = cm_json_true_at(node, "unloaded");
    if (cm_json_true_at(node, "system_folder"))
        image->owner = CM_OWNER_SYSTEM_BY_FOLDER;
}

// A sample lists no images, so there a frame's status says whether its image has symbols.
static int32_t image_of(reading *self, const cm_json_node *call) {
    const cm_json_node *name = cm_json_at(call, "image");
    if (name->type == CM_JSON_NULL)
        return CM_NO_IMAGE;
    uint32_t *number = cm_string_map_at(&self->by_name, name->text);
    bool is_unknown = cm_str_is(cm_json_text_at(call, "status"), "unknown");
    if (!*number)
        *number =
            1 + add_image(self, name->text, is_unknown ? CM_SYMBOLS_MISSING : CM_SYMBOLS_FOUND);
    return (int32_t)*number - 1;
}

static cm_thread read_thread(reading *self, const cm_json_node *node) {
    const cm_json_node *calls = cm_json_at(node, "frames");
    cm_location *locations = CM_ARENA_NEW(self->arena, cm_location, calls->count);
    cm_thread thread = {.id = cm_json_text_at(node, "id"),
                        .id_is_number = cm_json_at(node, "id")->type == CM_JSON_NUMBER,
                        .name = cm_json_text_at(node, "name"),
                        .truncated = cm_json_true_at(node, "truncated"),
                        .frames = CM_ARENA_NEW(self->arena, cm_frame, calls->count),
                        .chains = CM_ARENA_NEW(self->arena, cm_inline_chain, calls->count)};
    for (uint32_t i = 0, first = 0; i < calls->count; i++) {
        const cm_json_node *call = &calls->items[i];
        uint64_t line = 0;
        cm_json_number_at(call, "line", &line);
        cm_str function = cm_json_text_at(call, "function");
        locations[i] = (cm_location){function, cm_json_text_at(call, "file"), (uint32_t)line};
        if (cm_json_true_at(call, "inline") && i + 1 < calls->count)
            continue;
        cm_frame *frame = &thread.frames[thread.frame_count];
        frame->image = image_of(self, call);
        frame->trust = (uint8_t)cm_trust_parse(cm_json_text_at(call, "trust"));
        frame->has_address = cm_json_number_at(call, "offset|address", &frame->address);
        thread.chains[thread.frame_count++] =
            (cm_inline_chain){&locations[first], function.size ? i + 1 - first : 0,
                              cm_json_true_at(call, "ambiguous"),
                              .handler_entry = (uint8_t)cm_handler_entry_by_name(function)};
        first = i + 1;
    }
    return thread;
}

static void read_walk(const cm_json_node *walk, cm_thread *thread) {
    for (size_t bit = 0; bit < CM_COUNT(cm_walked_names); bit++) {
        const cm_json_node *list = cm_json_at(walk, cm_walked_names[bit]);
        for (uint64_t i = 0, frame; i < list->count; i++)
            if (cm_str_to_decimal(list->items[i].text, &frame) && frame < thread->frame_count)
                thread->frames[frame].walked |= (uint8_t)(1U << bit);
    }
}

static void read_stacks(const cm_json_node *root, const cm_json_node *threads, cm_arena *arena,
                        cm_crash *crash) {
    reading self = {.arena = arena};
    const cm_json_node *images = cm_json_at(root, "images"), *walk = cm_json_at(root, "walk");
    for (uint32_t i = 0; i < images->count; i++)
        read_image(&self, &images->items[i]);
    for (uint32_t i = images->count; i && threads->count; i--)
        *cm_string_map_at(&self.by_name, self.images.items[i - 1].name) = i;
    crash->thread_count = threads->count;
    crash->threads = CM_ARENA_NEW(arena, cm_thread, threads->count);
    for (uint32_t i = threads->count; i--;) {
        crash->threads[i] = read_thread(&self, &threads->items[i]);
        crash->crashed = cm_json_true_at(&threads->items[i], "crashed") ? i : crash->crashed;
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

static void read_failure(const cm_json_node *node, cm_verdict *verdict, cm_stated *stated) {
    uint64_t frame = 0;
    stated->failure_reason = cm_json_text_at(node, "reason");
    stated->failure_message = cm_str_or(node->text, cm_json_text_at(node, "message"));
    stated->has_blame = cm_json_number_at(node, "frame", &frame);
    stated->blamed_name = cm_json_text_at(node, "image");
    stated->blamed_id = cm_json_text_at(node, "image_id");
    verdict->failed_frame = (uint32_t)frame;
    verdict->lacks_rules = cm_json_true_at(node, "lacks_rules");
    for (int failure = 1; failure < CM_FAILURE_COUNT; failure++)
        if (cm_str_is(stated->failure_reason, cm_failure_name((cm_failure)failure)))
            verdict->failure = (cm_failure)failure;
}

// The ingester reads every result, so the members are passed once and not sought one by one.
static void read_members(const cm_json_node *root, cm_arena *arena, cm_crash *crash,
                         cm_stated *stated, cm_result *result) {
    cm_str dialect = {0}, fault_address = {0}, provisional = {0}, truncated = {0};
    const struct {
        cm_str key, *text;
    } fields[] = {
        {CM_LITERAL("schema"), &stated->schema},
        {CM_LITERAL("id"), &crash->origin.id},
        {CM_LITERAL("project"), &crash->origin.project},
        {CM_LITERAL("release"), &crash->origin.release},
        {CM_LITERAL("timestamp"), &crash->timestamp},
        {CM_LITERAL("received_at"), &crash->origin.received_at},
        {CM_LITERAL("arch"), &crash->arch},
        {CM_LITERAL("os"), &crash->os},
        {CM_LITERAL("reason"), &crash->reason},
        {CM_LITERAL("message"), &crash->message},
        {CM_LITERAL("fault_address"), &fault_address},
        {CM_LITERAL("user"), &result->user_hash},
        {CM_LITERAL("signature_id"), &stated->signature_id},
        {CM_LITERAL("family_id"), &stated->family_id},
        {CM_LITERAL("rules"), &result->rules},
        {CM_LITERAL("provisional"), &provisional},
        {CM_LITERAL("truncated"), &truncated},
        {CM_LITERAL("dialect"), &dialect},
    };
    for (const cm_json_node *member = root->items;
         root->count && member < root->items + root->count; member++) {
        for (size_t i = 0; i < CM_COUNT(fields); i++)
            if (cm_str_equal(member->key, fields[i].key))
                *fields[i].text = member->text;
        stated->is_refusal |= member->count && cm_str_is(member->key, "error");
        if (cm_str_is(member->key, "failure"))
            read_failure(member, &result->verdict, stated);
    }
    crash->has_fault_address = cm_str_to_hex(fault_address, &crash->fault_address);
    crash->truncated = cm_str_is(truncated, "true");
    for (int i = 0; i < CM_DIALECT_COUNT; i++)
        crash->dialect = cm_str_is(dialect, cm_dialect_names[i]) ? (cm_dialect)i : crash->dialect;
    result->verdict.provisional = cm_str_is(provisional, "true");
    copy_id(stated->signature_id, result->verdict.signature_id);
    copy_id(stated->family_id, result->verdict.family_id);

    const cm_json_node *tags = cm_json_at(root, "tags"), *signature = cm_json_at(root, "signature");
    crash->tags = CM_ARENA_NEW(arena, cm_tag, tags->count);
    for (size_t i = 0; i < tags->count; i++)
        crash->tags[crash->tag_count++] = (cm_tag){tags->items[i].key, tags->items[i].text};
    cm_str *names = CM_ARENA_NEW(arena, cm_str, signature->count);
    for (size_t i = 0; i < signature->count; i++)
        names[result->verdict.name_count++] = signature->items[i].text;
    result->verdict.names = names;
}

void cm_result_of_tree(const cm_json_node *root, const cm_json_node *threads, cm_arena *arena,
                       cm_result *result) {
    cm_crash *crash = CM_ARENA_NEW(arena, cm_crash, 1);
    cm_stated *stated = CM_ARENA_NEW(arena, cm_stated, 1);
    *result = (cm_result){.crash = crash, .stated = stated};
    read_members(root, arena, crash, stated, result);
    read_stacks(root, threads, arena, crash);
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

bool cm_result_read(cm_json *json, cm_str text, cm_result_parts parts, cm_arena *arena,
                    cm_result *result, cm_error *err) {
    static const char *const never_read[] = {"call_chain", "frame_trace", NULL};
    static const char *const stacks[] = {"call_chain", "frame_trace", "threads", "tags", NULL};
    const cm_json_node *root =
        cm_json_tree_read(json, parts == CM_RESULT_HEAD ? head_of(text, arena) : text,
                          parts == CM_RESULT_WHOLE ? never_read : stacks, arena, err);
    if (root)
        cm_result_of_tree(root, cm_json_at(root, "threads"), arena, result);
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
    return true;
}

// A sample is its own thread: it has "frames" and "truncated" beside its description.
bool cm_result_read_sample(cm_json *json, cm_str text, cm_arena *arena, cm_result *result,
                           cm_error *err) {
    const cm_json_node *root = cm_json_tree_read(json, text, (const char *[]){NULL}, arena, err);
    if (root)
        cm_result_of_tree(root, &(cm_json_node){.items = root, .count = 1}, arena, result);
    return root != NULL;
}
