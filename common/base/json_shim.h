// simdjson's On-Demand parser, for C. Use it through base/json.h.
//
// A document is read once, from front to back: a value is valid only during the call that it is
// passed to.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct cm_simdjson cm_simdjson;

typedef struct {
    const char *key, *token; // As written. `key` has no quotes; a container's token is its bracket.
    size_t key_size, token_size;
    void *container; // NULL for a scalar.
} cm_simdjson_value;

typedef bool (*cm_simdjson_visit)(const cm_simdjson_value *value, void *context);

typedef enum {
    CM_SIMDJSON_OK,
    CM_SIMDJSON_STOPPED, // A visitor returned false.
    CM_SIMDJSON_NOT_UTF8,
    CM_SIMDJSON_MALFORMED,
    CM_SIMDJSON_TRAILING,
} cm_simdjson_status;

/** How many readable bytes must follow a document. */
enum { CM_SIMDJSON_PADDING = 64 };

cm_simdjson *cm_simdjson_create(void);
void cm_simdjson_destroy(cm_simdjson *parser);

/** Visits the document's root, which must be an object or an array. */
cm_simdjson_status cm_simdjson_parse(cm_simdjson *parser, const char *text, size_t size,
                                     cm_simdjson_visit visit, void *context);
/** Visits a container's members. */
cm_simdjson_status cm_simdjson_each(cm_simdjson *parser, const cm_simdjson_value *container,
                                    cm_simdjson_visit visit, void *context);

typedef struct {
    const char *data;
    size_t size;
} cm_simdjson_text;

/** Like cm_simdjson_each for an object, but a scalar whose key is written exactly as one of `keys`
 *  goes to the same place in `tokens` and is not visited. */
cm_simdjson_status cm_simdjson_pick(cm_simdjson *parser, const cm_simdjson_value *object,
                                    const cm_simdjson_text *keys, cm_simdjson_text *tokens,
                                    size_t count, cm_simdjson_visit visit, void *context);
/** Why the last call gave CM_SIMDJSON_MALFORMED. */
const char *cm_simdjson_fault(const cm_simdjson *parser);

#ifdef __cplusplus
}
#endif
