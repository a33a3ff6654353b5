// Small reports of each kind, and a pipeline for them over an empty store.
#pragma once

#include "queue/folder.h"
#include "queue/routing.h"
#include "unit.h"

#define IMAGES "\"images\":[{\"name\":\"lib\",\"id\":\"b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2\"}]"
#define REPORT(frames)                                                                             \
    "{\"id\":\"r\",\"project\":\"a/b\",\"user\":\"ada\"," IMAGES                                   \
    ",\"threads\":[{\"frames\":[" frames "]}]}"
#define NAMED(name) "{\"function\":\"" name "\"}"

#define GROUPED_REPORT REPORT(NAMED("main"))
#define FAILED_REPORT REPORT("\"lib!0x10\"")
#define PROVISIONAL_REPORT                                                                         \
    REPORT(NAMED("a") "," NAMED("b") "," NAMED("c") "," NAMED("d") ",\"lib!0x10\"")
#define MALFORMED_REPORT "{\"threads\":["
// It lies in a store, and ours shows no sign of being that store.
#define STORED_REPORT                                                                              \
    "{\"schema\":\"crashmill.report/1\",\"ref\":\"reports/00/"                                     \
    "00000000000000000000000000000001\"}\n"

typedef struct {
    char folder[32];
    cm_rules *rules;
    cm_settings settings;
    cm_stamp stamp;
    cm_engine *engine;
} fixture;

static inline void fixture_init(fixture *self, const char *user_key) {
    cm_error err;
    *self = (fixture){"/tmp/crashmill-unit-XXXXXX", .rules = cm_rules_create(NULL, 0, &err)};
    assert_non_null(mkdtemp(self->folder));
    self->settings = (cm_settings){.store = cm_store_create(self->folder, &err),
                                   .rules = self->rules,
                                   .memory_bytes = 1 << 20,
                                   .user_key = cm_str_of(user_key),
                                   .max_result_bytes = CM_DEFAULT_MAX_RESULT_BYTES};
    self->stamp = cm_stamp_of_settings(&self->settings);
    self->engine = cm_engine_create(&self->settings);
}

static inline void fixture_deinit(fixture *self) {
    cm_engine_destroy(self->engine);
    cm_store_destroy(self->settings.store);
    cm_rules_destroy(self->rules);
    remove_folder(self->folder);
}

/** What a worker makes of one message. It must not move. */
typedef struct {
    cm_message input;
    const cm_stamp *stamp;
    size_t count;
    cm_output *outputs[CM_MOST_OUTPUTS];
} routed;

static inline void route_outcome(size_t index, const cm_outcome *outcome, void *context) {
    (void)index;
    routed *self = context;
    self->count = cm_route_outcome(&self->input, outcome, self->stamp, self->outputs);
}

static inline void routed_init(routed *self, const fixture *with, cm_str report) {
    *self = (routed){{CM_LITERAL("sender's key"), report, .topic = "crashes.raw"},
                     .stamp = &with->stamp};
    CM_AUTO(cm_pipeline) pipeline = cm_pipeline_create(with->engine);
    cm_pipeline_run(pipeline, &report, 1, route_outcome, self);
}

static inline void routed_deinit(routed *self) {
    while (self->count)
        cm_output_destroy(self->outputs[--self->count]);
}
