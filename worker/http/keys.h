// The secrets that let a client in.
#pragma once

#include "base/memory.h"
#include "base/str.h"

typedef struct {
    unsigned char digest[32];
} cm_key;

/** All zero is empty. Any thread may read it. */
typedef CM_VEC(cm_key) cm_keys;

/** Adds the keys in the text, which commas and white space part. */
void cm_keys_add(cm_keys *keys, const char *text);
static inline void cm_keys_deinit(cm_keys *keys) { free(keys->items); }

/** The time that it takes says nothing of the keys. */
bool cm_keys_hold(const cm_keys *keys, cm_str given);
