#include "base/clock.h"
#include "cli/settings.h"
#include "cli/stop.h"
#include "commands.h"
#include "intake/depot.h"

typedef struct {
    const cm_arguments *args;
    cm_setup setup;
    cm_depot *depot;
} service;

// Servers end first, because their requests use the rest.
static void service_deinit(service *self) {
    cm_depot_destroy(self->depot);
    cm_setup_deinit(&self->setup);
}

static bool start(service *self, cm_error *err) {
    return cm_setup_init(&self->setup, self->args, err) &&
           (self->depot = cm_depot_create(self->args, self->setup.settings.store, err));
}

static int serve(const cm_arguments *args) {
    CM_SCOPED(service) self = {.args = args};
    cm_error err;
    cm_stop_on_signals();
    if (!start(&self, &err))
        return cm_exit_with(&err);
    while (!cm_stop_is_requested())
        cm_clock_sleep_ms(50);
    return CM_EXIT_DONE;
}

const cm_command cm_command_serve = {
    .name = "serve",
    .summary = "Take reports and symbols over HTTP.\n"
               "A report is answered once it is in Kafka or, while Kafka is down, on disk.",
    .flags = (const cm_flag *const[]){CM_DEPOT_FLAGS, CM_PIPELINE_FLAGS, NULL},
    .run = serve,
};
