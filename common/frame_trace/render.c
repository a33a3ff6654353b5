#include "frame_trace/render.h"

#include <inttypes.h>

#include "base/text.h"
#include "mask/names.h"
#include "mask/text.h"

#define INDENT "       "

static void add_place_text(const cm_code_place *place, const char *between, cm_buf *out) {
    cm_text_add_printable(out, place->image);
    if (place->offset || !place->function.size)
        cm_buf_printf(out, "%s0x%" PRIx64, place->image.size ? "+" : "", place->offset);
    cm_buf_add(out, place->function.size ? between : "");
    cm_text_add_printable(out, place->function);
}

static void add_registers_text(const cm_traced_frame *frame, cm_buf *out) {
    enum { EACH_LINE = 4 };
    size_t count = 0;
    for (int i = 0; i < CM_REGISTER_COUNT; i++) {
        if (!(frame->registers.known >> i & 1))
            continue;
        if (count++ % EACH_LINE == 0)
            cm_buf_add(out, count == 1 ? INDENT "registers" : "\n" INDENT "         ");
        cm_buf_printf(out, "  %s 0x%" PRIx64, cm_register_name(frame->arch, (uint8_t)i).text,
                      frame->registers.values[i]);
    }
    cm_buf_add(out, count ? "\n" : "");
}

static void add_variable_text(const cm_variable *variable, cm_buf *out) {
    cm_text_add_printable(out, variable->name);
    cm_buf_add(out, " = ");
    cm_text_add_printable(out, variable->state == CM_VARIABLE_KNOWN
                                   ? variable->value
                                   : cm_str_of(variable->state == CM_VARIABLE_ABSENT
                                                   ? "<not in the dump>"
                                                   : "<optimised out>"));
}

static void add_call_text(const cm_variable *first, const cm_variable *end, cm_buf *out) {
    cm_buf_add(out, INDENT);
    cm_text_add_printable(out, first->function);
    cm_buf_add_char(out, '(');
    size_t start = out->size;
    for (const cm_variable *each = first; each < end; each++) {
        if (each->is_parameter) {
            cm_buf_add(out, out->size > start ? ", " : "");
            add_variable_text(each, out);
        }
    }
    cm_buf_add(out, first->depth ? ") (inlined)\n" : ")\n");
    for (const cm_variable *each = first; each < end; each++) {
        if (!each->is_parameter) {
            cm_buf_add(out, INDENT "    ");
            add_variable_text(each, out);
            cm_buf_add_char(out, '\n');
        }
    }
}

void cm_traced_frame_write_text(const cm_traced_frame *frame, cm_buf *out) {
    cm_buf_printf(out, "  #%-3zu ", frame->number);
    add_place_text(&frame->place, "  ", out);
    cm_buf_add(out, frame->is_guess ? " (a guess)\n" : "\n");
    for (cm_str rest = frame->parameters, line; cm_str_next_line(&rest, &line);) {
        cm_buf_add(out, INDENT);
        cm_text_add_printable(out, line);
        cm_buf_add_char(out, '\n');
    }
    add_registers_text(frame, out);
    for (size_t first = 0, end = 0; first < frame->variable_count; first = end) {
        while (end < frame->variable_count &&
               frame->variables[end].depth == frame->variables[first].depth)
            end++;
        add_call_text(frame->variables + first, frame->variables + end, out);
    }
    for (size_t i = 0; i < frame->word_count; i++) {
        const cm_stack_word *word = &frame->words[i];
        cm_buf_printf(out, INDENT "0x%" PRIx64 "  0x%0*" PRIx64, word->address,
                      2 * cm_cpu_of(frame->arch)->word, word->value);
        if (word->place.image.size) {
            cm_buf_add(out, "  ");
            add_place_text(&word->place, " ", out);
        }
        cm_buf_add_char(out, '\n');
    }
    cm_buf_add(out, frame->has_more_words ? INDENT "(further words are left out)\n" : "");
}

static void add_place_json(const cm_code_place *place, cm_buf *out) {
    cm_text_add_json_field(out, "image", place->image);
    if (place->offset)
        cm_buf_printf(out, ",\"%s\":\"0x%" PRIx64 "\"", place->image.size ? "offset" : "address",
                      place->offset);
    cm_text_add_json_field(out, "function", place->function);
}

static void add_variable_json(const cm_variable *variable, cm_buf *out) {
    static const char *const states[] = {"known", "optimised_out", "not_in_dump"};
    cm_buf_printf(out, "{\"kind\":\"%s\",\"state\":\"%s\"",
                  variable->is_parameter ? "parameter" : "local", states[variable->state]);
    cm_text_add_json_field(out, "function", variable->function);
    cm_text_add_json_field(out, "name", variable->name);
    bool is_private = variable->value.size && cm_name_is_private(variable->name);
    cm_text_add_json_field(out, "value",
                           is_private ? cm_str_of(CM_MASKED_SECRET) : variable->value);
    cm_buf_add(out, variable->depth ? ",\"inline\":true}" : "}");
}

void cm_traced_frame_write_json(const cm_traced_frame *frame, cm_buf *out) {
    cm_buf_printf(out, "{\"trust\":\"%s\"", cm_trust_name(frame->trust));
    add_place_json(&frame->place, out);
    if (frame->parameters.size) {
        cm_buf_add(out, ",\"parameters\":");
        cm_mask_add_json(out, frame->parameters);
    }
    cm_buf_add(out, ",\"registers\":{");
    size_t start = out->size;
    for (int i = 0; i < CM_REGISTER_COUNT; i++)
        if (frame->registers.known >> i & 1)
            cm_buf_printf(out, "%s\"%s\":\"0x%" PRIx64 "\"", out->size > start ? "," : "",
                          cm_register_name(frame->arch, (uint8_t)i).text,
                          frame->registers.values[i]);
    cm_buf_add(out, "},\"variables\":[");
    for (size_t i = 0; i < frame->variable_count; i++) {
        cm_buf_add(out, i ? "," : "");
        add_variable_json(&frame->variables[i], out);
    }
    cm_buf_add(out, "],\"stack\":[");
    for (size_t i = 0; i < frame->word_count; i++) {
        cm_buf_printf(out, "%s{\"at\":\"0x%" PRIx64 "\",\"value\":\"0x%" PRIx64 "\"", i ? "," : "",
                      frame->words[i].address, frame->words[i].value);
        add_place_json(&frame->words[i].place, out);
        cm_buf_add_char(out, '}');
    }
    cm_buf_add(out, frame->has_more_words ? "],\"truncated\":true}" : "]}");
}
