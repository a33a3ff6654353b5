// Reading JSON: one pass from front to back, with no allocation for plain values.
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/memory.h"

// MetricKit nests each frame in its callee, two levels deep, and sends up to 512 of them.
enum { CM_JSON_MAX_DEPTH = 1100 };

/** A parser and its buffers, for one thread and one document at a time. */
typedef struct cm_json cm_json;

typedef enum {
    CM_JSON_NULL,
    CM_JSON_BOOL,
    CM_JSON_NUMBER,
    CM_JSON_STRING,
    CM_JSON_ARRAY,
    CM_JSON_OBJECT,
} cm_json_type;

typedef struct {
    cm_json_type type;
    cm_str key;  // In an object.
    cm_str text; // A string's unescaped text, or another scalar as written.
    const void *container;
} cm_json_value;

/** Returns false, with the error filled, to stop. `value` is valid only during the call. Its texts
 *  last as long as the document's bytes and the arena. A container that the visitor does not enter
 *  is checked and skipped. */
typedef bool (*cm_json_visit)(const cm_json_value *value, void *context);

cm_json *cm_json_create(void);
void cm_json_destroy(cm_json *json);
CM_DEFINE_DROP(cm_json)

/** Visits the members of the one object in `text`. Bytes that are not UTF-8 read as U+FFFD. */
bool cm_json_read_object(cm_json *json, cm_str text, cm_arena *arena, cm_json_visit visit,
                         void *context, cm_error *err);
/** From a visitor: visits the members of the array or object that it was given. */
bool cm_json_enter(cm_json *json, const cm_json_value *container, cm_json_visit visit,
                   void *context);

/** From a visitor: the document's text from the container's bracket on. At least 32 more bytes may
 *  be read. */
cm_str cm_json_text_from(const cm_json *json, const cm_json_value *container);
/** From a visitor that has read that text itself, and found it sound. */
void cm_json_skip(cm_json *json, const cm_json_value *container);

enum { CM_JSON_MOST_PICKED = 8 };

/** Like cm_json_enter for an object, and faster for a long list of alike objects. A scalar whose
 * key is written exactly as one of `keys` goes to the same place in `picked` and is not visited.
 * The other places become nulls. */
bool cm_json_pick(cm_json *json, const cm_json_value *object, const cm_str *keys,
                  cm_json_value *picked, size_t count, cm_json_visit visit, void *context);

/** Whether the value's key is `name`, which is lowercase, in any letter case. */
CM_INLINE bool cm_json_key_is(const cm_json_value *value, const char *name) {
    cm_str wanted = cm_str_of(name);
    return value->key.size == wanted.size && (memcmp(value->key.data, name, wanted.size) == 0 ||
                                              cm_str_equal_nocase(value->key, wanted));
}

static inline bool cm_json_is_scalar(const cm_json_value *value) {
    return value->type < CM_JSON_ARRAY;
}

/** A scalar that an object may hold, and where its text goes. */
typedef struct {
    const char *key;
    cm_str *text;
} cm_json_field;

/** A cm_json_visit whose context is a list of fields that ends with a NULL key. */
bool cm_json_pick_field(const cm_json_value *value, void *fields);
/** Reads the scalars of a flat object. `fields` ends with a NULL key. */
bool cm_json_read_fields(cm_json *json, cm_str text, cm_arena *arena, const cm_json_field *fields,
                         cm_error *err);
