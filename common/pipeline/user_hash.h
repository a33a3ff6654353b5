// Results can count users without naming them.
#pragma once

#include "base/str.h"

/** For one thread at a time. */
typedef struct cm_user_hasher cm_user_hasher;

cm_user_hasher *cm_user_hasher_create(cm_str key);
void cm_user_hasher_destroy(cm_user_hasher *hasher);

/** The first 16 hex digits of HMAC-SHA256, valid until the next call. Empty for no user. */
cm_str cm_hash_user(cm_user_hasher *hasher, cm_str user);
