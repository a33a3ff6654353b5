// What a command needs to look at a few reports. Reports that hold their names need no store.
#pragma once

#include "cli/settings.h"

#define CM_ONE_OFF_FLAGS                                                                           \
    &cm_flag_optional_store, CM_STORE_CACHE_FLAGS, &cm_flag_rules, &cm_flag_json

/** Like cm_setup_init, with no caches, so that every thread of an outcome has its chains. */
bool cm_setup_init_one_off(cm_setup *setup, const cm_arguments *args, cm_error *err);
