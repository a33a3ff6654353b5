// From any spelling of an id to its entry.
#include "store/layout.h"

typedef enum { AS_DEBUG_ID, AS_BUILD_ID, AS_ALIAS, BY_ALIAS, FINISHED } step;

typedef struct {
    step at;
    cm_id build_id;
    cm_store_key key;
    cm_debug_id aliased;
} search;

// Sets the record to read next. False when the search has ended.
static bool aim(search *state, const cm_store_query *query) {
    cm_id id;
    if (state->at == FINISHED || !cm_id_parse(query->id, &id))
        return false;
    cm_debug_id debug_id = state->aliased;
    if (state->at == AS_DEBUG_ID && !cm_debug_id_from_id(&id, &debug_id))
        state->at = AS_BUILD_ID;
    if (state->at == AS_BUILD_ID) {
        debug_id = cm_debug_id_from_build_id(&id);
        state->build_id = id;
    } else if (!cm_id_parse(query->code_id, &state->build_id) ||
               !cm_debug_id_is_from_build_id(&debug_id, &state->build_id)) {
        state->build_id.hex[0] = '\0';
    }
    state->key = cm_store_key_of("ids", state->at == AS_ALIAS ? id.hex : debug_id.hex);
    return true;
}

static void advance(search *state, cm_store_query *query, cm_backend_read *read) {
    CM_SCOPED(cm_record) record = {0};
    if (!cm_store_parse_read(read, &record) && read->error.code != CM_NOT_FOUND) {
        query->error = read->error;
        state->at = FINISHED;
    } else if (state->at == AS_ALIAS) {
        const cm_store_entry *alias = cm_record_find_alias(&record, query->name);
        state->aliased = alias ? alias->info.debug_id : state->aliased;
        state->at = alias ? BY_ALIAS : FINISHED;
    } else {
        size_t index = cm_record_find_build(&record, &state->build_id);
        if (index < record.count) {
            query->entry = record.items[index];
            query->error.code = CM_OK;
        }
        state->at = index < record.count ? FINISHED : state->at + 1;
    }
}

// All searches take each step together, so that a remote store is asked many things at once.
void cm_store_find(cm_store *store, cm_store_query *queries, size_t count) {
    search *states = cm_alloc(count, sizeof *states);
    cm_backend_read *reads = cm_alloc(count, sizeof *reads);
    for (size_t i = 0; i < count; i++)
        cm_error_set(&queries[i].error, CM_NOT_FOUND, "the store has no symbols for %.*s",
                     CM_STR_ARG(queries[i].id));
    for (size_t wanted = count; wanted;) {
        wanted = 0;
        for (size_t i = 0; i < count; i++) {
            if (aim(&states[i], &queries[i]))
                reads[wanted++] = (cm_backend_read){.key = states[i].key.text};
            else
                states[i].at = FINISHED;
        }
        cm_backend_load_all(store->backend, reads, wanted);
        for (size_t i = 0, next = 0; i < count; i++)
            if (states[i].at != FINISHED)
                advance(&states[i], &queries[i], &reads[next++]);
    }
    free(reads);
    free(states);
}
