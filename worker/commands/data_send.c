#include <inttypes.h>

#include "base/log.h"
#include "cli/queue_flags.h"
#include "cli/settings.h"
#include "commands/commands.h"
#include "queue/local/kept.h"
#include "run/folder.h"

static int send_waiting(const cm_arguments *args) {
    const char *folder = cm_flag_text(args, &cm_flag_data, "");
    cm_error err;
    if (!cm_folder_claim(folder, &err))
        return cm_exit_with(&err);
    char *own_store = cm_format("%s/" CM_STORE_FOLDER, folder);
    CM_AUTO(cm_store) store = cm_store_create(cm_flag_text(args, &cm_flag_store, own_store), &err);
    free(own_store);
    CM_AUTO(cm_queue) queue = store ? cm_queue_from_flags(args, store, &err) : NULL;
    cm_submitter *submitter = queue ? queue->open_submitter(queue, true, &err) : NULL;
    if (!submitter)
        return cm_exit_with(&err);
    int64_t count = 0;
    bool ok = cm_kept_hand_over(folder, submitter, &count, &err);
    submitter->close(submitter);
    cm_log(CM_LOG_INFO, "sent %" PRId64 " report%s to %s", count, count == 1 ? "" : "s",
           queue->input_name);
    return ok ? CM_EXIT_DONE : cm_exit_with(&err);
}

const cm_command cm_command_data_send = {
    .name = "data send",
    .summary = "Send the reports that still wait in a folder of 'run' to Kafka.\n"
               "Stop 'run' first. Large reports go by way of --store, or of the folder's own.",
    .flags = (const cm_flag *const[]){&cm_flag_data, CM_KAFKA_FLAGS, &cm_flag_optional_store, NULL},
    .run = send_waiting,
};
