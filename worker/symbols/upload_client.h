// Sends mappings to `crashmill serve`, which adds them to its store.
#pragma once

#include "store/store.h"

/** It keeps its connection, so it must not be used both before and after a fork. */
typedef struct cm_upload_client cm_upload_client;

/** The word for a change in JSON, as the server answers it. */
const char *cm_store_change_name(cm_store_change change);

/** Whether the location is a web address. */
bool cm_upload_client_takes(const char *store_location);
cm_upload_client *cm_upload_client_create(const char *url, const char *token, cm_error *err);
void cm_upload_client_destroy(cm_upload_client *client);
CM_DEFINE_DROP(cm_upload_client)

/** As cm_store_add, but of `entry` it sets only the sizes. Each failure is CM_UNAVAILABLE or the
 *  connection's own. */
bool cm_upload_client_send(cm_upload_client *client, cm_str mapping, cm_store_entry *entry,
                           cm_store_change *change, cm_error *err);
