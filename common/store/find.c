// From any spelling of an id to its entry.
#include "store/state.h"
#include "store/store.h"

typedef enum { AS_DEBUG_ID, AS_BUILD_ID, AS_ALIAS, BY_ALIAS, FINISHED } step;

typedef struct {
    step at;
    cm_id build_id;
    cm_store_key key;
    cm_debug_id aliased;
    bool was_refused; // In a way that may mean an absent file.
} search;

// Sets the record to read next. False when the search has ended.
static bool choose_record(search *state, const cm_store_query *query) {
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

static void advance(cm_store *store, search *state, cm_store_query *query, cm_backend_read *read) {
    CM_SCOPED(cm_record) record = {0};
    cm_basis_add(&query->basis, &state->key);
    bool is_read = cm_record_take_read(read, &record);
    if (is_read)
        cm_marker_note_file(&store->marker, read->key);
    state->was_refused |= read->may_be_absent;
    if (!is_read && read->error.code != CM_NOT_FOUND && !read->may_be_absent) {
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

// Turns absences into an outage unless the store shows that it is there.
static void confirm_absences(cm_store *store, const search *states, cm_store_query *queries,
                             size_t count) {
    bool has_absence = false, needs_proof = cm_marker_knows_store(&store->marker);
    for (size_t i = 0; i < count; i++) {
        has_absence |= queries[i].error.code == CM_NOT_FOUND;
        needs_proof |= states[i].was_refused;
    }
    cm_error outage;
    if (!has_absence || !needs_proof || cm_marker_check(&store->marker, CM_ANY_STORE, &outage))
        return;
    for (size_t i = 0; i < count; i++)
        if (queries[i].error.code == CM_NOT_FOUND)
            queries[i].error = outage;
}

// All searches take each step together, so that a remote store is asked many things at once.
void cm_store_find(cm_store *store, cm_store_query *queries, size_t count) {
    search *states = cm_alloc(count, sizeof *states);
    cm_backend_read *reads = cm_alloc(count, sizeof *reads);
    for (size_t i = 0; i < count; i++) {
        queries[i].basis = (cm_basis){.as_of = store->changes.newest};
        cm_error_set(&queries[i].error, CM_NOT_FOUND, "the store has no symbols for %.*s",
                     CM_STR_ARG(queries[i].id));
    }
    for (size_t wanted = count; wanted;) {
        wanted = 0;
        for (size_t i = 0; i < count; i++) {
            if (choose_record(&states[i], &queries[i]))
                reads[wanted++] = (cm_backend_read){.key = states[i].key.text};
            else
                states[i].at = FINISHED;
        }
        cm_backend_load_all(store->backend, reads, wanted);
        for (size_t i = 0, next = 0; i < count; i++)
            if (states[i].at != FINISHED)
                advance(store, &states[i], &queries[i], &reads[next++]);
    }
    confirm_absences(store, states, queries, count);
    free(reads);
    free(states);
}
