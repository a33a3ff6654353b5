// Debug files come from anywhere, so they are converted in a child process with limits. A process
// with threads gets one by running `crashmill symbols add` or `crashmill symbols fetch`.
#pragma once

#include "fetch/fetch.h"
#include "process/child.h"

typedef struct {
    const char *store; // Its location.
    uint64_t memory_mib, seconds;
    bool needs_existing_store;
} cm_converter_config;

/** Symbol servers, in the order in which they are asked. It borrows the texts, and owns their list.
 */
typedef struct {
    cm_texts texts; // Each is KIND=URL.
    cm_remote_limits download;
    cm_converter_config converter;
} cm_sources;

static inline void cm_sources_deinit(cm_sources *sources) { free((void *)sources->texts.items); }

/** For the child, which then also ends when its parent does. */
void cm_converter_apply_limits(const cm_converter_config *config);
/** Fails with the cause if a child that has ended did not finish its work. */
bool cm_converter_check(const cm_converter_config *config, const cm_child *child, cm_error *err);

/** Adds the file that `fd` holds, and opens no path that it names. `child` has then ended, and its
 *  output is that of `symbols add --json`. Fails only if it cannot be started. */
bool cm_converter_add(const cm_converter_config *config, int fd, cm_str name, const cm_stop *stop,
                      cm_child *child, cm_error *err);

/** Downloads an image from one of the sources into the store. Fails as cm_fetch does, and with
 *  CM_UNAVAILABLE if it is stopped. */
bool cm_converter_fetch(const cm_sources *sources, size_t source, const cm_image *image,
                        const cm_stop *stop, cm_error *err);
