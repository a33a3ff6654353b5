// The fields of schemas/capture.proto.
#pragma once

#include "base/error.h"
#include "base/str.h"

enum {
    CM_SESSION_ID = 1,
    CM_SESSION_SOURCE,
    CM_SESSION_METADATA,
    CM_SESSION_TRACES,
    CM_SESSION_TOTAL,
    CM_SESSION_DURATION,
    CM_SESSION_PERIOD,
    CM_SESSION_MAPPINGS,
    CM_SESSION_TENANT,
    CM_SESSION_SERVICE,
    CM_SESSION_START,
};
enum { CM_METADATA_PID = 1, CM_METADATA_COMM, CM_METADATA_KERNEL, CM_METADATA_LABELS };
enum { CM_KERNEL_RELEASE = 1, CM_KERNEL_BUILD_ID, CM_KERNEL_PLACE };
enum { CM_LABEL_KEY = 1, CM_LABEL_VALUE };
enum { CM_SOURCE_PSI = 1 };
enum { CM_PSI_RESOURCE = 1 };
enum { CM_COUNTED_TRACE = 1, CM_COUNTED_ON_CPU, CM_COUNTED_OFF_CPU };
enum { CM_STACK_KERNEL_FRAMES = 1, CM_STACK_USER_FRAMES };
enum { CM_USER_FRAME_RESOLVED = 1, CM_USER_FRAME_PLACEHOLDER };
enum { CM_RESOLVED_MAPPING_INDEX = 1, CM_RESOLVED_FILE_OFFSET };
enum { CM_PLACEHOLDER_LABEL = 1, CM_PLACEHOLDER_IP };
enum { CM_MAPPING_BUILD_ID = 1 };
enum { CM_TIME_SECONDS = 1, CM_TIME_NANOS };

typedef enum {
    CM_FIELD_VARINT,
    CM_FIELD_RESOURCE,
    CM_FIELD_FIXED64,
    CM_FIELD_FIXED64_LIST,
    CM_FIELD_STRING,
    CM_FIELD_BYTES,
    CM_FIELD_MESSAGE,
    CM_FIELD_MAP,
    CM_FIELD_DURATION,
    CM_FIELD_TIMESTAMP,
} cm_field_type;

/** A message is a list of these that ends with a NULL name. */
typedef struct cm_session_field {
    const char *name;
    unsigned number;
    cm_field_type type;
    const struct cm_session_field *message;
} cm_session_field;

extern const cm_session_field cm_session_fields[];

/** Checks that every message is whole, and that every field that we know has its type. */
bool cm_session_check(cm_str bytes, cm_error *err);

/** "memory", "cpu" or "io", or NULL. */
const char *cm_resource_name(uint64_t resource);
