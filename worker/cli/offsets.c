#include "cli/offsets.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/command.h"
#include "render/text.h"
#include "result/writer.h"

static void add_text(uint64_t offset, const cm_inline_chain *chain, cm_buf *out) {
    size_t start = out->size;
    cm_buf_add_hex(out, offset);
    int width = (int)(out->size - start);
    cm_buf_add(out, chain->depth ? "  " : "  ?? no function covers this offset");
    for (uint32_t depth = 0; depth < chain->depth; depth++) {
        if (depth)
            cm_buf_printf(out, "\n%*s  ", width, "");
        cm_render_location_text(chain, depth, out);
    }
}

static void add_json(uint64_t offset, const cm_inline_chain *chain, cm_buf *out) {
    cm_buf_printf(out, "{\"offset\":\"0x%" PRIx64 "\",\"frames\":[", offset);
    for (uint32_t depth = 0; depth < chain->depth; depth++) {
        cm_buf_add(out, depth ? ",{" : "{");
        cm_result_write_location(chain, depth, out);
        cm_buf_add_char(out, '}');
    }
    cm_buf_add(out, "]}");
}

bool cm_look_up_offset(cm_symmap *map, bool as_json, cm_str text, const char *source, size_t line) {
    cm_location locations[CM_MAX_INLINE_DEPTH];
    cm_inline_chain chain;
    cm_error err;
    uint64_t offset;
    if (!cm_str_to_hex(cm_str_trim(text), &offset)) {
        cm_error_set(&err, CM_MALFORMED, "'%.*s' is not a hex offset", CM_STR_ARG(text));
    } else if (!cm_symmap_lookup(map, offset, true, locations, &chain)) {
        cm_error_set(&err, CM_MALFORMED, "the mapping is damaged");
    } else {
        CM_SCOPED(cm_buf) out = {0};
        (as_json ? add_json : add_text)(offset, &chain, &out);
        cm_buf_add_char(&out, '\n');
        cm_print(cm_buf_str(&out));
        return true;
    }
    cm_print_refusal(source, line, &err, as_json);
    return false;
}

// Such as a column's heading. A mistyped offset starts with a digit, and is refused.
static bool is_title(cm_str line) {
    uint64_t offset;
    return !cm_is_digit(line.data[0]) && !cm_str_to_hex(line, &offset);
}

static bool look_up_lines(cm_symmap *map, bool as_json, cm_str text, size_t *number,
                          cm_buf *title) {
    bool ok = true;
    for (cm_str line; cm_str_next_line(&text, &line);) {
        line = cm_str_trim(line);
        if (++*number == 1 && line.size && line.data[0] != '#' && is_title(line)) {
            cm_buf_add_str(title, line);
        } else if (line.size && line.data[0] != '#' && line.data[0] != '\x1a') {
            if (title->size)
                cm_log(CM_LOG_WARNING, "skipped as a title: %s", cm_buf_cstr(title));
            title->size = 0;
            ok &= cm_look_up_offset(map, as_json, line, "-", *number);
        }
    }
    return ok;
}

bool cm_look_up_stdin(cm_symmap *map, bool as_json) {
    enum { CHUNK = 64 * 1024 };
    CM_SCOPED(cm_buf) pending = {0};
    CM_SCOPED(cm_buf) title = {0};
    CM_SCOPED(cm_arena) arena = {0};
    size_t number = 0;
    bool ok = true;
    for (ssize_t got = 1; got > 0;) {
        fflush(stdout);
        got = TEMP_FAILURE_RETRY(read(STDIN_FILENO, cm_buf_room(&pending, CHUNK), CHUNK));
        pending.size += (size_t)CM_MAX(got, 0);
        cm_str text = cm_buf_str(&pending);
        // UTF-16 is answered at its end, since its lines do not end in one byte.
        bool is_plain = !cm_text_is_utf16(text);
        while (got > 0 && text.size && (!is_plain || text.data[text.size - 1] != '\n'))
            text.size--;
        ok &= look_up_lines(map, as_json, cm_text_decode(text, &arena), &number, &title);
        pending.size -= text.size;
        memmove(pending.data, pending.data + text.size, pending.size);
    }
    return (!title.size || cm_look_up_offset(map, as_json, cm_buf_str(&title), "-", 1)) && ok;
}
