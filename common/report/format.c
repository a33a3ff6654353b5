#include "report/format.h"

#include "demangle/demangle.h"

// Of the report that this thread is reading. Each name may grow a thousandfold.
static _Thread_local size_t demangled_bytes;
enum { MOST_DEMANGLED_BYTES = 32 << 20 };

void cm_report_reader_reset(cm_report_reader *reader, cm_crash *crash) {
    cm_image_list_clear(&reader->images);
    reader->content_hash = (cm_hash){0};
    reader->client_stacks = (cm_client_stacks){0};
    demangled_bytes = 0;
    *crash = (cm_crash){0};
}

// A demangler for C++ splits a Rust name into its parts, and leaves escapes such as "$LT$". Mangled
// again, the name can be read whole.
static bool demangle_rust_escapes(cm_str name, cm_buf *out) {
    static const char *const escapes[] = {"$LT$", "$u7b$", "$u20$", NULL};
    static const char any_hash[] = "h0123456789abcdef";
    if (!memchr(name.data, '$', name.size) || !cm_str_holds_any(name, escapes))
        return false;
    CM_SCOPED(cm_buf) mangled = {0};
    cm_buf_add(&mangled, "_ZN");
    while (name.size) {
        cm_str part = cm_str_cut(&name, "::");
        if (!name.size && part.size == strlen(any_hash) && cm_str_starts(part, "h") &&
            cm_str_to_hex(cm_str_skip(part, 1), &(uint64_t){0}))
            break;
        cm_buf_add_decimal(&mangled, part.size);
        cm_buf_add_str(&mangled, part);
    }
    cm_buf_printf(&mangled, "%zu%sE", strlen(any_hash), any_hash);
    return cm_demangle(cm_buf_str(&mangled), out);
}

const cm_location *cm_report_location(cm_arena *arena, cm_location given) {
    static const char *const placeholders[] = {
        "", "?", "??", "???", "<redacted>", "<unknown>", "[unknown]", "<null>", "<name omitted>"};
    given.function = cm_str_trim(given.function);
    for (size_t i = 0; i < CM_COUNT(placeholders); i++)
        if (cm_str_is_nocase(given.function, placeholders[i]))
            return NULL;
    CM_SCOPED(cm_buf) readable = {0};
    if (demangled_bytes < MOST_DEMANGLED_BYTES &&
        (cm_is_mangled(given.function) ? cm_demangle : demangle_rust_escapes)(given.function,
                                                                              &readable))
        given.function = cm_arena_copy(arena, cm_buf_str(&readable));
    demangled_bytes += readable.size;
    return cm_arena_duplicate(arena, &given, sizeof given);
}

bool cm_report_check_counts(uint64_t images, uint64_t threads, cm_error *err) {
    if (images > CM_MAX_IMAGES)
        return cm_fail(err, CM_TOO_LARGE, "more images than the limit of %d", CM_MAX_IMAGES);
    return threads <= CM_MAX_THREADS ||
           cm_fail(err, CM_TOO_LARGE, "more threads than the limit of %d", CM_MAX_THREADS);
}

bool cm_report_opens_object(cm_str text) {
    text = cm_str_trim_start(text);
    return cm_str_eat(&text, "{") && cm_str_starts(cm_str_trim_start(text), "\"");
}

// Enough random bytes hold anything, even a line that reads as a frame.
bool cm_report_is_text(cm_str bytes) {
    enum { SAMPLE = 64 * 1024, BYTES_FOR_EACH_STRAY = 25 };
    size_t strays = 0, seen = 0;
    for (size_t i = 0; i < CM_MIN(bytes.size, SAMPLE); i++) {
        char c = bytes.data[i];
        if (!c && i && !bytes.data[i - 1]) // A power cut leaves a run of zeros in a log.
            continue;
        seen++;
        strays += (uint8_t)c < ' ' && !cm_is_space(c) && c != '\x1b';
    }
    return strays * BYTES_FOR_EACH_STRAY <= seen;
}
