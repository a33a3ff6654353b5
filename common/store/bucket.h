// Where an S3 bucket is, and which key signs for it.
#pragma once

#include "base/buf.h"
#include "base/error.h"

/** Any thread may call. All zero is empty. */
typedef struct {
    char *name, *first_region;
    char *endpoint;                   // NULL for Amazon's.
    char *_Atomic learned_region;     // NULL until the bucket says that it is elsewhere.
    const char *key, *secret, *token; // The environment's. `key` is NULL for a public bucket.
} cm_bucket;

/** Reads the options of an s3:// URL, without their "?", and the AWS_ variables. */
bool cm_bucket_init(cm_bucket *bucket, cm_str name, cm_str options, cm_error *err);
void cm_bucket_deinit(cm_bucket *bucket);

/** It lives as long as the bucket. */
const char *cm_bucket_region(const cm_bucket *bucket);
/** Takes the region that a server named, unless one was taken before. */
void cm_bucket_learn_region(cm_bucket *bucket, const char *region);
/** The bucket's URL in that region, followed by `rest`. The caller frees it. */
char *cm_bucket_url(const cm_bucket *bucket, const char *region, const char *rest);
