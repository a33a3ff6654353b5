#include "profile/session_fields.h"

#include "base/memory.h"
#include "base/protobuf.h"

static const cm_session_field kernel[] = {
    {"release", CM_KERNEL_RELEASE, CM_FIELD_STRING, NULL},
    {"build_id", CM_KERNEL_BUILD_ID, CM_FIELD_BYTES, NULL},
    {"text_addr", CM_KERNEL_PLACE, CM_FIELD_FIXED64, NULL},
    {"kaslr_offset", CM_KERNEL_PLACE, CM_FIELD_VARINT, NULL}, // Earlier agents'.
    {0},
};
static const cm_session_field label[] = {
    {"key", CM_LABEL_KEY, CM_FIELD_STRING, NULL},
    {"value", CM_LABEL_VALUE, CM_FIELD_STRING, NULL},
    {0},
};
static const cm_session_field metadata[] = {
    {"pid", CM_METADATA_PID, CM_FIELD_VARINT, NULL},
    {"comm", CM_METADATA_COMM, CM_FIELD_STRING, NULL}, // Earlier agents'.
    {"kernel_meta", CM_METADATA_KERNEL, CM_FIELD_MESSAGE, kernel},
    {"labels", CM_METADATA_LABELS, CM_FIELD_MAP, label},
    {0},
};
static const cm_session_field psi[] = {{"resource", CM_PSI_RESOURCE, CM_FIELD_RESOURCE, NULL}, {0}};
static const cm_session_field source[] = {{"psi", CM_SOURCE_PSI, CM_FIELD_MESSAGE, psi}, {0}};
static const cm_session_field resolved[] = {
    {"mapping_index", CM_RESOLVED_MAPPING_INDEX, CM_FIELD_VARINT, NULL},
    {"file_offset", CM_RESOLVED_FILE_OFFSET, CM_FIELD_FIXED64, NULL},
    {0},
};
static const cm_session_field placeholder[] = {
    {"label", CM_PLACEHOLDER_LABEL, CM_FIELD_STRING, NULL},
    {"ip", CM_PLACEHOLDER_IP, CM_FIELD_FIXED64, NULL},
    {0},
};
static const cm_session_field user_frame[] = {
    {"resolved", CM_USER_FRAME_RESOLVED, CM_FIELD_MESSAGE, resolved},
    {"placeholder", CM_USER_FRAME_PLACEHOLDER, CM_FIELD_MESSAGE, placeholder},
    {0},
};
static const cm_session_field stack[] = {
    {"kernel_frames", CM_STACK_KERNEL_FRAMES, CM_FIELD_FIXED64_LIST, NULL},
    {"user_frames", CM_STACK_USER_FRAMES, CM_FIELD_MESSAGE, user_frame},
    {0},
};
static const cm_session_field counted[] = {
    {"trace", CM_COUNTED_TRACE, CM_FIELD_MESSAGE, stack},
    {"on_cpu_count", CM_COUNTED_ON_CPU, CM_FIELD_VARINT, NULL},
    {"off_cpu_count", CM_COUNTED_OFF_CPU, CM_FIELD_VARINT, NULL},
    {0},
};
static const cm_session_field mapping[] = {
    {"build_id", CM_MAPPING_BUILD_ID, CM_FIELD_BYTES, NULL},
    {0},
};
static const cm_session_field time_parts[] = {
    {"seconds", CM_TIME_SECONDS, CM_FIELD_VARINT, NULL},
    {"nanos", CM_TIME_NANOS, CM_FIELD_VARINT, NULL},
    {0},
};

const cm_session_field cm_session_fields[] = {
    {"session_id", CM_SESSION_ID, CM_FIELD_STRING, NULL},
    {"source", CM_SESSION_SOURCE, CM_FIELD_MESSAGE, source},
    {"metadata", CM_SESSION_METADATA, CM_FIELD_MESSAGE, metadata},
    {"traces", CM_SESSION_TRACES, CM_FIELD_MESSAGE, counted},
    {"total_samples", CM_SESSION_TOTAL, CM_FIELD_VARINT, NULL},
    {"capture_duration", CM_SESSION_DURATION, CM_FIELD_DURATION, time_parts},
    {"sample_period_nanos", CM_SESSION_PERIOD, CM_FIELD_VARINT, NULL},
    {"mappings", CM_SESSION_MAPPINGS, CM_FIELD_MESSAGE, mapping},
    {"tenant_id", CM_SESSION_TENANT, CM_FIELD_STRING, NULL},
    {"service_id", CM_SESSION_SERVICE, CM_FIELD_STRING, NULL},
    {"capture_start_time", CM_SESSION_START, CM_FIELD_TIMESTAMP, time_parts},
    {0},
};

static bool has_type(const cm_protobuf_field *field, cm_field_type type) {
    switch (type) {
    case CM_FIELD_VARINT:
    case CM_FIELD_RESOURCE:
        return field->type == CM_WIRE_VARINT;
    case CM_FIELD_FIXED64:
        return field->type == CM_WIRE_FIXED64;
    case CM_FIELD_FIXED64_LIST:
        return field->type == CM_WIRE_FIXED64 ||
               (field->type == CM_WIRE_BYTES && field->bytes.size % 8 == 0);
    default:
        return field->type == CM_WIRE_BYTES;
    }
}

// It goes no deeper than the tables do.
static bool check_message(cm_str bytes, const cm_session_field *fields, cm_error *err) {
    cm_cursor in = cm_cursor_over(bytes);
    for (cm_protobuf_field field; cm_protobuf_next(&in, &field);) {
        const cm_session_field *known = NULL;
        for (const cm_session_field *each = fields; each->name; each++)
            if (each->number == field.number && !(known && has_type(&field, known->type)))
                known = each;
        if (known && !has_type(&field, known->type))
            return cm_fail(err, CM_MALFORMED, "%s has the wrong type", known->name);
        if (known && known->message && !check_message(field.bytes, known->message, err))
            return cm_fail_in(err, "%s", known->name);
    }
    return !in.failed || cm_fail(err, CM_MALFORMED, "it is cut short, or is not protobuf");
}

bool cm_session_check(cm_str bytes, cm_error *err) {
    return check_message(bytes, cm_session_fields, err) ||
           cm_fail_in(err, "the profile session is damaged");
}

const char *cm_resource_name(uint64_t resource) {
    static const char *const names[] = {NULL, "memory", "cpu", "io"};
    return resource < CM_COUNT(names) ? names[resource] : NULL;
}
