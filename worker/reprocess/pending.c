#include "reprocess/pending.h"

#include "base/clock.h"
#include "base/log.h"
#include "model/id.h"
#include "queue/progress.h"
#include "queue/routing.h"
#include "symbols/image_counts.h"

enum {
    LOOK_EVERY_MS = 2000,
    LOOKS_FOR_ONE_MORE = 3,
    // The store's records do not show that a damaged mapping was repaired, or what a source now
    // has.
    AFTER_FAULT_MS = 60000,
    FOR_SOURCES_MS = 601000,
};

typedef struct {
    cm_reprocess_session *session;
    cm_image_counts watched; // The images of the crashed threads that still wait.
    int64_t run_again_at_ms;
    size_t waiting, waiting_in_batch, looks;
    bool is_wary;   // The last process may have died on one of the reports.
    bool has_run;   // Any report, in this reading.
    bool is_cached; // The engine holds what earlier readings left in it.
    cm_error fault; // Of setting a report aside.
} sweeper;

static void sweeper_deinit(sweeper *self) { cm_image_counts_deinit(&self->watched); }

static void run_again_within(sweeper *self, int64_t milliseconds) {
    self->run_again_at_ms = CM_MIN(self->run_again_at_ms, cm_clock_ms() + milliseconds);
}

static void watch_images(sweeper *self, const cm_crash *crash) {
    for (size_t i = 0; crash->thread_count && i < crash->threads[crash->crashed].frame_count; i++) {
        const cm_image *image = cm_frame_image(crash, &crash->threads[crash->crashed].frames[i]);
        cm_counted_image *watched = cm_image_counts_add(&self->watched, image);
        if (watched && image->symbols->state == CM_SYMBOLS_MISSING &&
            cm_hash_is_set(watched->blob)) {
            watched->blob = watched->unwind = (cm_hash){0}; // It was removed, and may come back.
            watched->has_basis = false;
        }
        if (image && image->symbols->state > CM_SYMBOLS_FOUND)
            run_again_within(self, AFTER_FAULT_MS);
    }
}

static bool is_news(const cm_kept_report *report, const cm_outcome *outcome, void *context) {
    sweeper *self = context;
    const cm_verdict *verdict = outcome->verdict;
    if (outcome->refusal) {
        cm_log(CM_LOG_WARNING, "%.*s stays pending: %s", CM_STR_ARG(report->message.key),
               outcome->refusal->text);
        if (outcome->refusal->code == CM_UNAVAILABLE)
            run_again_within(self, AFTER_FAULT_MS);
    }
    bool is_final = verdict && !verdict->failure && !verdict->provisional;
    if (verdict && !is_final)
        watch_images(self, outcome->crash);
    self->waiting_in_batch += !is_final;
    return cm_progress_is_news(outcome, &report->labels);
}

static void reject_poison(const cm_message *message, const cm_error *cause, void *context) {
    sweeper *self = context;
    cm_backlog *backlog = self->session->backlog;
    cm_log(CM_LOG_ERROR, "rejecting %.*s: %s", CM_STR_ARG(message->key), cause->text);
    cm_output *output = cm_route_poison(message, cause, &self->session->stamp);
    if (!self->fault.code)
        backlog->settle(backlog, &(cm_outputs){&output, 1, 1}, &self->fault);
    cm_output_destroy(output);
}

static bool take_batch(const cm_kept_report *reports, size_t count, void *context, cm_error *err) {
    sweeper *self = context;
    cm_kept_report harmless[CM_BATCH_MESSAGES];
    self->has_run = true;
    self->fault.code = CM_OK;
    if (self->is_wary) {
        if (!cm_reprocess_sift(self->session, reports, count, harmless, &count, reject_poison,
                               self))
            return true;
        reports = harmless;
    }
    if (self->fault.code) {
        *err = self->fault;
        return false;
    }
    self->waiting_in_batch = 0;
    if (!cm_reprocess_batch(self->session, reports, count, is_news, self, err))
        return false;
    self->waiting += self->waiting_in_batch;
    return true;
}

static bool read_on(void *context, cm_error *err) {
    sweeper *self = context;
    cm_backlog *backlog = self->session->backlog;
    return backlog->read_pending(backlog, take_batch, self, err);
}

// Adds the ids of the watched images whose symbols are not what they were. The store is asked about
// those that its log of changes names, and now and then about one more, as files may have been
// copied into it.
static void find_changed_images(sweeper *self, cm_string_set *changed) {
    cm_store *store = self->session->settings->store;
    cm_store_follow_changes(store);
    CM_VEC(cm_counted_image *) asked = {0};
    size_t count = self->watched.images.count;
    for (size_t i = 0; i < count; i++) {
        cm_counted_image *each = &self->watched.images.items[i];
        if (!each->has_basis || !cm_store_answer_holds(store, &each->basis) ||
            self->looks % (count * LOOKS_FOR_ONE_MORE) == i * LOOKS_FOR_ONE_MORE)
            CM_VEC_PUSH(&asked, each);
    }
    self->looks++;
    cm_store_query *queries = cm_alloc(asked.count, sizeof *queries);
    for (size_t i = 0; i < asked.count; i++)
        queries[i] = (cm_store_query){.id = asked.items[i]->id,
                                      .code_id = asked.items[i]->code_id,
                                      .name = asked.items[i]->name};
    cm_store_find(store, queries, asked.count);
    for (size_t i = 0; i < asked.count; i++) {
        cm_counted_image *image = asked.items[i];
        const cm_store_entry *now = &queries[i].entry;
        bool is_logged = !image->has_basis || !cm_store_answer_holds(store, &image->basis);
        image->basis = queries[i].basis;
        image->has_basis = queries[i].error.code != CM_UNAVAILABLE;
        bool is_same =
            cm_hash_equal(now->blob, image->blob) && cm_hash_equal(now->unwind.blob, image->unwind);
        cm_id id;
        if (queries[i].error.code != CM_OK || is_same || !cm_id_parse(image->id, &id))
            continue;
        if (!is_logged) // Redis may still have the earlier answer.
            run_again_within(self, AFTER_FAULT_MS);
        image->blob = now->blob;
        image->unwind = now->unwind.blob;
        cm_string_set_add(changed, cm_str_of(id.hex));
    }
    free(queries);
    free((void *)asked.items);
}

// Chooses which of the reports that were run before are to be run again. Returns whether any are.
static bool rewind_backlog(sweeper *self) {
    cm_reprocess_session *session = self->session;
    CM_SCOPED(cm_string_set) changed = {0};
    bool takes_all = cm_clock_ms() >= self->run_again_at_ms;
    if (takes_all) {
        cm_image_counts_deinit(&self->watched);
        self->run_again_at_ms = session->downloads ? cm_clock_ms() + FOR_SOURCES_MS : INT64_MAX;
    } else {
        find_changed_images(self, &changed);
        if (cm_string_set_count(&changed) == 1)
            return false;
    }
    cm_reprocess_renew_engine(session);
    session->backlog->rewind(session->backlog, takes_all ? NULL : &changed);
    return true;
}

bool cm_reprocess_pending(cm_reprocess_session *session, bool watches, cm_error *err) {
    CM_SCOPED(sweeper) self = {.session = session, .is_wary = true};
    do {
        bool is_rewound = rewind_backlog(&self);
        session->published = session->held_for_key = self.waiting = 0;
        if (!cm_reprocess_retry(session, read_on, &self, watches, err))
            return false;
        if (self.is_cached && !self.has_run)
            cm_reprocess_renew_engine(session);
        self.is_cached = self.has_run;
        self.is_wary = self.has_run = false;
        if (session->poison_check)
            cm_poison_check_end_idle_child(session->poison_check);
        if (is_rewound || session->published)
            cm_log(CM_LOG_INFO,
                   "published %zu new results; %zu of the crashes that were run still wait",
                   session->published, self.waiting + session->held_for_key);
        if (!watches)
            return cm_reprocess_check_keys(session, err);
        if (!cm_reprocess_check_keys(session, err))
            cm_log(CM_LOG_ERROR, "%s", err->text);
    } while (!cm_stop_wait(session->stop, LOOK_EVERY_MS));
    return true;
}
