// Sends mappings to `crashmill serve`, which adds them to its store.
#pragma once

#include "store/store.h"

/** It keeps its connection, so it must not be used both before and after a fork. */
typedef struct cm_uploader cm_uploader;

bool cm_uploader_takes(const char *store_location);
cm_uploader *cm_uploader_create(const char *url, const char *token, cm_error *err);
void cm_uploader_destroy(cm_uploader *uploader);
CM_DEFINE_DROP(cm_uploader)

/** As cm_store_add, but of `entry` it sets only the sizes. */
bool cm_uploader_send(cm_uploader *uploader, cm_str mapping, cm_store_entry *entry,
                      cm_store_change *change, cm_error *err);
