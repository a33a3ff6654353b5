// A store's folder, served over HTTP on loopback with a delay before each answer.
#pragma once

#include "base/error.h"
#include "base/memory.h"
#include "base/str.h"

typedef struct bench_distant_store bench_distant_store;

/** Borrows `folder`. */
bench_distant_store *bench_distant_store_create(const char *folder, int64_t delay_ms,
                                                cm_error *err);
void bench_distant_store_destroy(bench_distant_store *store);
CM_DEFINE_DROP(bench_distant_store)

const char *bench_distant_store_url(const bench_distant_store *store);
