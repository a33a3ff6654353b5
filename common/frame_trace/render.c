#include "frame_trace/render.h"

#include <inttypes.h>

#include "base/json_out.h"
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
    static const char *const stand_ins[] = {"", "<optimised out>", "<not in the dump>"};
    cm_text_add_printable(out, variable->name);
    cm_buf_add(out, " = ");
    cm_text_add_printable(out, cm_str_or(variable->value, cm_str_of(stand_ins[variable->state])));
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
    const cm_variable *variables = frame->variables.items;
    for (size_t first = 0, end = 0; first < frame->variables.count; first = end) {
        while (end < frame->variables.count && variables[end].depth == variables[first].depth)
            end++;
        add_call_text(variables + first, variables + end, out);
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

static json_t *hex_json(uint64_t value) { return json_sprintf("0x%" PRIx64, value); }

// Adds the place's members to the object, and returns it.
static json_t *with_place(json_t *object, const cm_code_place *place) {
    json_object_update_new(object,
                           json_pack("{so*so*so*}", "image", cm_json_string_if_any(place->image),
                                     place->image.size ? "offset" : "address",
                                     place->offset ? hex_json(place->offset) : NULL, "function",
                                     cm_json_string_if_any(place->function)));
    return object;
}

static json_t *variable_json(const cm_variable *variable) {
    static const char *const states[] = {"known", "optimised_out", "not_in_dump"};
    bool is_private = variable->value.size && cm_name_is_private(variable->name);
    cm_str value = is_private ? cm_str_of(CM_MASKED_SECRET) : variable->value;
    return json_pack("{ssssso*so*so*so*}", "kind", variable->is_parameter ? "parameter" : "local",
                     "state", states[variable->state], "function",
                     cm_json_string_if_any(variable->function), "name",
                     cm_json_string_if_any(variable->name), "value", cm_json_string_if_any(value),
                     "inline", variable->depth ? json_true() : NULL);
}

static json_t *word_json(const cm_stack_word *word) {
    json_t *object =
        json_pack("{soso}", "at", hex_json(word->address), "value", hex_json(word->value));
    return with_place(object, &word->place);
}

void cm_traced_frame_write_json(const cm_traced_frame *frame, cm_buf *out) {
    json_t *registers = json_object(), *variables = json_array(), *stack = json_array();
    for (int i = 0; i < CM_REGISTER_COUNT; i++)
        if (frame->registers.known >> i & 1)
            json_object_set_new(registers, cm_register_name(frame->arch, (uint8_t)i).text,
                                hex_json(frame->registers.values[i]));
    for (size_t i = 0; i < frame->variables.count; i++)
        json_array_append_new(variables, variable_json(&frame->variables.items[i]));
    for (size_t i = 0; i < frame->word_count; i++)
        json_array_append_new(stack, word_json(&frame->words[i]));
    CM_SCOPED(cm_arena) arena = {0};
    json_t *parameters = cm_json_string_if_any(cm_mask_text(frame->parameters, &arena));
    json_t *object =
        with_place(json_pack("{ss}", "trust", cm_trust_name(frame->trust)), &frame->place);
    json_object_update_new(object,
                           json_pack("{so*sosososo*}", "parameters", parameters, "registers",
                                     registers, "variables", variables, "stack", stack, "truncated",
                                     frame->has_more_words ? json_true() : NULL));
    cm_json_append(out, object);
}
