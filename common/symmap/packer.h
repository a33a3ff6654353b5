// Compresses a mapping's pages on other threads, while the next ones are being made.
#pragma once

#include "base/buf.h"

typedef struct cm_packer cm_packer;

/** Calls `make` once, on some thread, and returns when all that it added is compressed. `threads`
 * is the most that are worth starting. */
cm_packer *cm_packer_run(size_t threads, void (*make)(cm_packer *packer, void *context),
                         void *context);
void cm_packer_destroy(cm_packer *packer);
CM_DEFINE_DROP(cm_packer)

enum { CM_PACKER_MOST_PARTS = 8 };

/** From `make`. Copies the parts, which become one zstd frame. Pages are numbered from 0. */
size_t cm_packer_add(cm_packer *packer, const cm_str *parts, size_t count);
cm_str cm_packer_page(const cm_packer *packer, size_t number);
