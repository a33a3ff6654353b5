#include "reprocess/session.h"

#include "base/clock.h"
#include "base/log.h"
#include "queue/routing.h"

enum { GIVE_UP_MS = 60000, FIRST_PAUSE_MS = 500, LONGEST_PAUSE_MS = 16000 };

void cm_reprocess_renew_engine(cm_reprocess_session *session) {
    cm_pipeline_destroy(session->pipeline);
    cm_engine_destroy(session->engine);
    session->engine = cm_engine_create(session->settings);
    session->pipeline = cm_pipeline_create(session->engine);
}

bool cm_reprocess_sift(cm_reprocess_session *session, const cm_kept_report *reports, size_t count,
                       cm_kept_report *harmless, size_t *harmless_count, cm_poison_sink *sink,
                       void *context) {
    cm_batch batch = {count, .suspects = UINT64_MAX};
    for (size_t i = 0; i < count; i++)
        batch.messages[i] = reports[i].message;
    uint64_t poison = 0;
    bool ok = !session->poison_check ||
              cm_poison_check_batch(session->poison_check, &batch, &poison, sink, context);
    *harmless_count = 0;
    for (size_t i = 0; i < count; i++)
        if (!(poison >> i & 1))
            harmless[(*harmless_count)++] = reports[i];
    return ok;
}

typedef struct {
    cm_reprocess_session *session;
    cm_outcome_filter *filter;
    void *context;
    cm_outputs outputs;
    size_t results, result_limit;
    // The reports that are in the pipeline, whose users are all found in one way:
    const cm_kept_report *const *reports;
    cm_stamp stamp;
    bool lacks_key;
} batch_run;

// A dump's stack changes with its symbols, and so do the images that it waits for.
static bool awaits_other_images(const cm_kept_report *report, const cm_outcome *outcome) {
    if (!outcome->verdict || !outcome->crash->dump || !report->images.size)
        return false;
    CM_SCOPED(cm_buf) images = {0};
    cm_list_awaited_images(outcome->crash, &images);
    for (cm_str rest = cm_buf_str(&images); rest.size;) {
        cm_str id = cm_str_next_word(&rest);
        if (!memmem(report->images.data, report->images.size, id.data, id.size))
            return true;
    }
    return false;
}

static void take_outcome(size_t index, const cm_outcome *outcome, void *context) {
    batch_run *run = context;
    const cm_kept_report *report = run->reports[index];
    run->session->watch.steps += 2;
    if (!run->filter(report, outcome, run->context) && !awaits_other_images(report, outcome))
        return;
    if (run->lacks_key && outcome->crash->origin.user.size) {
        run->session->held_for_key++;
        return;
    }
    if (outcome->result.size >= run->result_limit) {
        cm_log(CM_LOG_WARNING, "the result of %.*s is too large; lower --max-result-bytes",
               CM_STR_ARG(outcome->crash->origin.id));
        return;
    }
    cm_output *outputs[CM_MOST_OUTPUTS];
    size_t count = cm_route_outcome(&report->message, outcome, &run->stamp, outputs);
    for (size_t i = 0; i < count; i++)
        CM_VEC_PUSH(&run->outputs, outputs[i]);
    run->results++;
}

static void run_reports(batch_run *run, const cm_kept_report *const *reports, size_t count) {
    cm_str values[CM_BATCH_MESSAGES];
    for (size_t i = 0; i < count; i++)
        values[i] = reports[i]->message.value;
    run->reports = reports;
    run->session->watch.steps++;
    cm_run_after_downloads(run->session->downloads, cm_clock_wall_us(), run->session->pipeline,
                           values, count, take_outcome, run);
    run->session->watch.steps++;
}

// A report that names no worker's settings is taken to have had those of today's workers.
static const cm_stamp *workers_stamp(cm_reprocess_session *session, const cm_kept_report *report) {
    const cm_stamp *stamp = &report->labels.stamp;
    if (!session->has_warned && cm_stamp_differs(&session->stamp, stamp)) {
        cm_stamp_warn(&session->stamp, stamp, "the worker of some of these reports");
        session->has_warned = true;
    }
    return *stamp->user_key ? stamp : &session->backlog->workers_stamp;
}

static void run_with_workers_user(batch_run *run, const cm_kept_report *report,
                                  const cm_stamp *workers) {
    cm_str user = cm_str_of(report->labels.user_hash);
    run->lacks_key = !user.size && strcmp(workers->user_key, CM_NO_USER_KEY) != 0;
    memcpy(run->stamp.user_key, workers->user_key, sizeof workers->user_key);
    cm_pipeline_set_user(run->session->pipeline, &user);
    run_reports(run, &report, 1);
    cm_pipeline_set_user(run->session->pipeline, NULL);
    run->lacks_key = false;
    run->stamp = run->session->stamp;
}

bool cm_reprocess_batch(cm_reprocess_session *session, const cm_kept_report *reports, size_t count,
                        cm_outcome_filter *filter, void *context, cm_error *err) {
    batch_run run = {session, filter, context, .stamp = session->stamp};
    run.result_limit = session->backlog->result_limit(session->backlog);
    const cm_kept_report *under_own_key[CM_BATCH_MESSAGES];
    size_t own_count = 0;
    for (size_t i = 0; i < count; i++) {
        const cm_stamp *workers = workers_stamp(session, &reports[i]);
        if (cm_stamp_has_other_key(&session->stamp, workers))
            run_with_workers_user(&run, &reports[i], workers);
        else
            under_own_key[own_count++] = &reports[i];
    }
    run_reports(&run, under_own_key, own_count);
    bool ok = session->backlog->settle(session->backlog, &run.outputs, err);
    session->published += ok ? run.results : 0;
    for (size_t i = 0; i < run.outputs.count; i++) {
        cm_output *output = run.outputs.items[i];
        if (ok && output->refusal) { // The queue did not take the result.
            session->published--;
            cm_log(CM_LOG_ERROR, "%.*s is rejected, until `reprocess --rejected` is run: %s",
                   CM_STR_ARG(output->input->key), output->refusal->text);
        }
        cm_output_destroy(output);
    }
    free((void *)run.outputs.items);
    return ok;
}

bool cm_reprocess_check_keys(const cm_reprocess_session *session, cm_error *err) {
    return !session->held_for_key ||
           cm_fail(err, CM_DENIED,
                   "%zu crashes were not published, because their worker had another --user-key; "
                   "run this again with that key",
                   session->held_for_key);
}

bool cm_reprocess_retry(cm_reprocess_session *session, cm_reprocess_step *step, void *context,
                        bool never_gives_up, cm_error *err) {
    int64_t failing_since_ms = 0, pause_ms = FIRST_PAUSE_MS;
    for (size_t published = session->published; !step(context, err);
         published = session->published) {
        if (!failing_since_ms || session->published != published)
            failing_since_ms = cm_clock_ms();
        bool is_hopeless = !never_gives_up && cm_clock_ms() - failing_since_ms > GIVE_UP_MS;
        if (err->code != CM_UNAVAILABLE || is_hopeless)
            return false;
        cm_log(CM_LOG_WARNING, "%s; it will be tried again", err->text);
        // The pause is uneven, so that two runs do not keep coming between each other.
        if (cm_stop_wait(session->stop, cm_clock_wall_us() % pause_ms))
            break;
        pause_ms = CM_MIN(2 * pause_ms, LONGEST_PAUSE_MS);
    }
    return true;
}
