// A whole JSON object in memory, for formats whose parts refer to one another.
#pragma once

#include "base/json.h"

typedef struct cm_json_node {
    cm_str key, text; // As in cm_json_value.
    const struct cm_json_node *items;
    uint32_t count;
    cm_json_type type;
} cm_json_node;

/** The most members that the container at a path may have. A list of these ends with a NULL path.
 */
typedef struct {
    const char *path, *what;
    size_t most;
} cm_json_bound;

/** The tree lives in the arena and borrows `text`. It leaves out the containers under the keys in
 *  `unwanted`, which ends with NULL. Returns NULL on failure. */
const cm_json_node *cm_json_tree_read_within(cm_json *json, cm_str text,
                                             const char *const *unwanted,
                                             const cm_json_bound *bounds, cm_arena *arena,
                                             cm_error *err);

static inline const cm_json_node *cm_json_tree_read(cm_json *json, cm_str text,
                                                    const char *const *unwanted, cm_arena *arena,
                                                    cm_error *err) {
    return cm_json_tree_read_within(json, text, unwanted, NULL, arena, err);
}

/** The node at a path of keys such as "contexts.os.name". What is absent reads as a null. */
__attribute__((returns_nonnull)) const cm_json_node *cm_json_at(const cm_json_node *node,
                                                                const char *path);
/** The first text that is not empty, of paths parted by '|'. */
cm_str cm_json_text_at(const cm_json_node *node, const char *paths);
/** Reads an integer, or a string in decimal or, after "0x", in hex. */
bool cm_json_number_at(const cm_json_node *node, const char *paths, uint64_t *number);

static inline bool cm_json_true_at(const cm_json_node *node, const char *path) {
    return cm_str_is(cm_json_at(node, path)->text, "true");
}
