// An Android tombstone as protobuf, which ApplicationExitInfo gives an app since Android 12.
#include "base/protobuf.h"
#include "report/text/android.h"

// The field numbers of debuggerd's tombstone.proto.
enum { ARCH = 1, FINGERPRINT, REVISION, TIMESTAMP, PID, TID, UID, COMMAND_LINE = 9, SIGNAL };
enum { ABORT_MESSAGE = 14, CAUSES, THREADS, MAP_VALUE = 2, CAUSE_TEXT = 1 };
enum { SIGNAL_NAME = 2, HAS_FAULT_ADDRESS = 8, FAULT_ADDRESS };
enum { THREAD_ID = 1, THREAD_NAME, BACKTRACE = 4 };
enum { RELATIVE_PC = 1, FUNCTION = 4, FILE_NAME = 6, BUILD_ID = 8 };

// All zero where the field is absent.
static cm_protobuf_field field_of(cm_str message, uint64_t number) {
    cm_cursor in = cm_cursor_over(message);
    for (cm_protobuf_field field; cm_protobuf_next(&in, &field);)
        if (field.number == number)
            return field;
    return (cm_protobuf_field){0};
}

static size_t add_thread(cm_draft *draft, uint64_t id, cm_str name) {
    CM_SCOPED(cm_buf) digits = {0};
    cm_buf_add_decimal(&digits, id);
    return cm_draft_add_thread(draft, cm_arena_copy(draft->arena, cm_buf_str(&digits)), name);
}

static void add_frames(cm_draft *draft, cm_str thread) {
    cm_cursor in = cm_cursor_over(thread);
    for (cm_protobuf_field field; cm_protobuf_next(&in, &field);) {
        if (field.number != BACKTRACE)
            continue;
        cm_draft_frame frame = cm_android_frame(field_of(field.bytes, RELATIVE_PC).value,
                                                field_of(field.bytes, FILE_NAME).bytes,
                                                field_of(field.bytes, BUILD_ID).bytes);
        frame.name.function = field_of(field.bytes, FUNCTION).bytes;
        cm_android_name_library(draft->arena, &frame);
        cm_draft_add_frame(draft, frame);
    }
}

static void read_metadata(cm_draft *draft, cm_str bytes) {
    static const char *const cpus[] = {"arm", "arm64", "x86", "x86_64", "riscv64"};
    cm_crash *crash = draft->crash;
    uint64_t cpu = field_of(bytes, ARCH).value;
    cm_str signal = field_of(bytes, SIGNAL).bytes;
    crash->arch = cm_str_of(cpu < CM_COUNT(cpus) ? cpus[cpu] : NULL);
    crash->os = cm_str_of("Android");
    crash->reason = field_of(signal, SIGNAL_NAME).bytes;
    crash->has_fault_address = field_of(signal, HAS_FAULT_ADDRESS).value;
    crash->fault_address = field_of(signal, FAULT_ADDRESS).value;
    cm_draft_set_time(draft, field_of(bytes, TIMESTAMP).bytes);
    cm_draft_add_tag(draft, "fingerprint", field_of(bytes, FINGERPRINT).bytes);
    cm_draft_add_tag(draft, "app", field_of(bytes, COMMAND_LINE).bytes);
    cm_draft_add_message(draft, field_of(bytes, ABORT_MESSAGE).bytes);
}

static bool has_too_many_threads(cm_str bytes) {
    size_t count = 0;
    cm_cursor in = cm_cursor_over(bytes);
    for (cm_protobuf_field field; count <= CM_MAX_THREADS && cm_protobuf_next(&in, &field);)
        count += field.number == THREADS;
    return count > CM_MAX_THREADS;
}

static bool read_proto(cm_report_reader *reader, cm_str bytes, cm_arena *arena, cm_crash *crash,
                       cm_error *err) {
    CM_SCOPED(cm_draft) draft = cm_draft_start(reader, arena, crash, CM_DIALECT_TOOL);
    if ((draft.has_too_many_threads = has_too_many_threads(bytes)))
        return cm_draft_finish(&draft, err);
    read_metadata(&draft, bytes);
    uint64_t crashed_id = field_of(bytes, TID).value;
    bool has_crashed = false;
    cm_cursor in = cm_cursor_over(bytes);
    for (cm_protobuf_field field; cm_protobuf_next(&in, &field);) {
        if (field.number == CAUSES)
            cm_android_add_cause(&draft, field_of(field.bytes, CAUSE_TEXT).bytes);
        if (field.number != THREADS)
            continue;
        cm_str thread = field_of(field.bytes, MAP_VALUE).bytes;
        uint64_t id = field_of(thread, THREAD_ID).value;
        size_t index = add_thread(&draft, id, field_of(thread, THREAD_NAME).bytes);
        crash->crashed = id == crashed_id ? index : crash->crashed;
        has_crashed |= id == crashed_id;
        add_frames(&draft, thread);
    }
    if (!has_crashed && in.failed)
        return cm_fail(err, CM_MALFORMED,
                       "the tombstone breaks off before its crashed thread; is it cut short?");
    if (!has_crashed)
        crash->crashed = add_thread(&draft, crashed_id, (cm_str){0});
    return cm_draft_finish(&draft, err);
}

// There is no magic number, so the first fields must have their types and lead to the signal.
static bool probe(cm_str bytes) {
    cm_cursor in = cm_cursor_over(bytes);
    for (cm_protobuf_field field; cm_protobuf_next(&in, &field);) {
        bool is_number = field.number == ARCH || (field.number >= PID && field.number <= UID);
        if (field.number > THREADS || field.type != (is_number ? CM_WIRE_VARINT : CM_WIRE_BYTES))
            return false;
        if (field.number == SIGNAL)
            return cm_str_starts(field_of(field.bytes, SIGNAL_NAME).bytes, "SIG");
        if (field.number == THREADS)
            return field_of(field_of(field.bytes, MAP_VALUE).bytes, THREAD_ID).value != 0;
    }
    return false;
}

const cm_report_format cm_format_android_proto = {probe, read_proto};
