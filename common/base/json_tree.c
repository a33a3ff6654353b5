#include "base/json_tree.h"

#include "base/buf.h"

enum { MOST_VALUES = 4000000 };

typedef struct {
    cm_json *json;
    const char *const *unwanted;
    const cm_json_bound *bounds;
    cm_arena *arena;
    cm_error *err;
    size_t total;
    cm_buf path; // The keys that lead to the container that we are in, each after a dot.
    const cm_json_bound *bound; // Of that container, or NULL.
    size_t first;               // Its first member in `open`.
    CM_VEC(cm_json_node) open;  // The members read so far of each container that we are in.
} builder;

static void close_container(builder *tree, cm_json_node *node, size_t first) {
    node->count = (uint32_t)(tree->open.count - first);
    if (node->count)
        node->items =
            cm_arena_duplicate(tree->arena, tree->open.items + first, node->count * sizeof *node);
    tree->open.count = first;
}

static bool add_value(const cm_json_value *value, void *context);

static bool add_members(builder *tree, const cm_json_value *value, cm_json_node *node) {
    size_t outer_first = tree->first, outer_size = tree->path.size;
    const cm_json_bound *outer_bound = tree->bound;
    cm_buf_add_char(&tree->path, '.');
    cm_buf_add_str(&tree->path, value->key);
    tree->first = tree->open.count;
    tree->bound = NULL;
    for (const cm_json_bound *bound = tree->bounds; value->key.size && bound && bound->path;
         bound++)
        if (cm_str_is(cm_str_skip(cm_buf_str(&tree->path), 1), bound->path))
            tree->bound = bound;
    if (!cm_json_enter(tree->json, value, add_value, tree))
        return false;
    close_container(tree, node, tree->first);
    tree->first = outer_first;
    tree->path.size = outer_size;
    tree->bound = outer_bound;
    return true;
}

static bool add_value(const cm_json_value *value, void *context) {
    builder *tree = context;
    if (tree->bound && tree->open.count - tree->first == tree->bound->most)
        return cm_fail(tree->err, CM_TOO_LARGE, "more %s than the limit of %zu", tree->bound->what,
                       tree->bound->most);
    if (++tree->total > MOST_VALUES)
        return cm_fail(tree->err, CM_TOO_LARGE, "more JSON values than the limit of %d",
                       MOST_VALUES);
    cm_json_node node = {.key = value->key, .text = value->text, .type = value->type};
    if (!cm_json_is_scalar(value)) {
        for (const char *const *key = tree->unwanted; value->key.size && *key; key++)
            if (cm_str_is(value->key, *key))
                return true;
        if (!add_members(tree, value, &node))
            return false;
    }
    CM_VEC_PUSH(&tree->open, node);
    return true;
}

const cm_json_node *cm_json_tree_read_within(cm_json *json, cm_str text,
                                             const char *const *unwanted,
                                             const cm_json_bound *bounds, cm_arena *arena,
                                             cm_error *err) {
    builder tree = {
        .json = json, .unwanted = unwanted, .bounds = bounds, .arena = arena, .err = err};
    cm_json_node *root = NULL;
    if (cm_json_read_object(json, text, arena, add_value, &tree, err)) {
        root = CM_ARENA_NEW(arena, cm_json_node, 1);
        root->type = CM_JSON_OBJECT;
        close_container(&tree, root, 0);
    }
    free(tree.open.items);
    cm_buf_deinit(&tree.path);
    return root;
}

static bool ends_key(char c) { return !c || c == '.' || c == '|'; }

static bool starts_with_key(const char *path, cm_str key) {
    size_t same = 0;
    while (same < key.size && path[same] == key.data[same] && !ends_key(path[same]))
        same++;
    return same == key.size && ends_key(path[same]);
}

// Follows one path, and leaves `path` at the '|' or the NUL that ends it. Readers ask each frame
// for a dozen keys that it mostly lacks, so the path is not split first.
static const cm_json_node *follow(const cm_json_node *node, const char **path) {
    static const cm_json_node absent;
    while (!ends_key(**path)) {
        uint32_t at = 0;
        while (at < node->count && !starts_with_key(*path, node->items[at].key))
            at++;
        if (at == node->count) {
            *path = strchrnul(*path, '|');
            return &absent;
        }
        node = &node->items[at];
        *path += node->key.size + ((*path)[node->key.size] == '.');
    }
    return node;
}

const cm_json_node *cm_json_at(const cm_json_node *node, const char *path) {
    return follow(node, &path);
}

cm_str cm_json_text_at(const cm_json_node *node, const char *paths) {
    cm_str text = follow(node, &paths)->text;
    while (!text.size && *paths++)
        text = follow(node, &paths)->text;
    return text;
}

bool cm_json_number_at(const cm_json_node *node, const char *paths, uint64_t *number) {
    cm_str text = cm_json_text_at(node, paths);
    bool is_hex = cm_str_is_nocase(cm_str_head(text, 2), "0x");
    return is_hex ? cm_str_to_hex(text, number) : cm_str_to_decimal(text, number);
}
