// The secrets that let a client in.
#pragma once

#include "cli/arguments.h"

typedef struct {
    unsigned char digest[32];
} cm_key;

/** All zero is empty. Any thread may read it. */
typedef CM_VEC(cm_key) cm_keys;

/** Takes every value of the flag. Commas and white space part several in one value. */
bool cm_keys_init(cm_keys *keys, const cm_arguments *args, const cm_flag *flag, cm_error *err);
void cm_keys_deinit(cm_keys *keys);

/** The time that it takes says nothing of the keys. */
bool cm_keys_hold(const cm_keys *keys, cm_str given);
